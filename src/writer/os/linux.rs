//! Processes as `/proc` shows them.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::path::PathBuf;

use super::{Identity, Launch, Status, wanted_variable};

const KERNEL_THREAD: u64 = 0x0020_0000;
const EXITING: u64 = 0x4;
/// `USER_HZ` is 100 on every architecture that Rust supports.
const TICK_MS: u64 = 10;

/// `fs::read` would ask for the size first, which `/proc` does not know.
fn read(path: &str, limit: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    let mut file = File::open(path).ok()?.take(limit);
    file.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// A short record, which the kernel hands over in one piece.
fn record(path: &str) -> Option<String> {
    let mut buffer = [0; 1024];
    let length = File::open(path).ok()?.read(&mut buffer).ok()?;
    Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
}

fn field<'a>(record: &'a str, name: &str) -> Option<&'a str> {
    let value = record.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.trim())
}

/// Milliseconds since boot.
pub fn clock() -> u64 {
    let uptime = record("/proc/uptime").unwrap_or_default();
    let seconds = uptime.split(' ').next().unwrap_or_default();
    seconds.replace('.', "").parse().unwrap_or(0) * TICK_MS
}

/// The PID handed out last, to a process or a thread.
pub fn newest_pid() -> Option<u32> {
    let load = record("/proc/loadavg")?;
    load.split_whitespace().next_back()?.parse().ok()
}

pub fn pids() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// `None` also for threads, the kernel's included.
pub fn status(pid: u32) -> Option<Status> {
    let stat = record(&format!("/proc/{pid}/stat"))?;
    // The name may itself hold spaces and brackets.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split(' ').collect();
    // Fields are numbered as in proc_pid_stat(5).
    let text = |number: usize| fields.get(number - 3).copied().unwrap_or_default();
    let number = |number| text(number).parse::<u64>().unwrap_or(0);
    if number(9) & KERNEL_THREAD != 0 || text(38) == "-1" {
        return None;
    }
    Some(Status {
        id: Identity { pid, born: number(22) * TICK_MS },
        parent: text(4).parse().ok()?,
        name: name.to_owned(),
        image: number(48) ^ number(51).rotate_left(32),
        running: matches!(text(3), "R" | "D"),
        ended: matches!(text(3), "Z" | "X") || number(9) & EXITING != 0,
        terminal: number(7) != 0,
    })
}

pub fn launch(pid: u32, wanted: fn(&str) -> bool) -> Launch {
    let command = read(&format!("/proc/{pid}/cmdline"), 8 << 10).unwrap_or_default();
    let environment = read(&format!("/proc/{pid}/environ"), 256 << 10).unwrap_or_default();
    let command = String::from_utf8_lossy(&command);
    let arguments = command.split('\0').filter(|argument| !argument.is_empty()).map(str::to_owned);
    let variables = environment.split(|byte| *byte == 0).filter_map(|entry| wanted_variable(entry, wanted));
    Launch { arguments: arguments.collect(), variables: variables.collect() }
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// Bytes written to anything, by the process and by the children that it has waited for.
pub fn bytes_written(pid: u32) -> Option<u64> {
    let counters = record(&format!("/proc/{pid}/io"))?;
    field(&counters, "wchar:")?.parse().ok()
}

pub fn reads_terminal(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/fd/0"))
        .is_ok_and(|input| input.starts_with("/dev/pts") || input.to_string_lossy().starts_with("/dev/tty"))
}

/// Descriptors and their paths. Only links are read, so a hung mount cannot block us.
pub fn open_files(pid: u32) -> impl Iterator<Item = (u32, PathBuf)> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd"));
    entries.into_iter().flatten().flatten().filter_map(|entry| {
        let descriptor = entry.file_name().to_str()?.parse().ok()?;
        Some((descriptor, fs::read_link(entry.path()).ok()?))
    })
}

/// The offset of a descriptor that is open for writing, and the file behind it.
pub fn writing(pid: u32, descriptor: u32) -> Option<(u64, Metadata)> {
    let info = record(&format!("/proc/{pid}/fdinfo/{descriptor}"))?;
    let flags = i32::from_str_radix(field(&info, "flags:")?, 8).ok()?;
    if flags & (libc::O_WRONLY | libc::O_RDWR) == 0 {
        return None;
    }
    let file = fs::metadata(format!("/proc/{pid}/fd/{descriptor}")).ok()?;
    Some((field(&info, "pos:")?.parse().ok()?, file))
}
