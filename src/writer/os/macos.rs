//! Processes as macOS shows them.
//!
//! FSEvents reports a write long after the file was closed, so open files are not looked for.

use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use libproc::bsd_info::BSDInfo;
use libproc::proc_pid::{pidinfo, pidpath};
use libproc::processes::{ProcFilter, pids_by_type};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Identity, Launch, Status, wanted_variable};

const NO_DEVICE: u32 = u32::MAX;

fn inspect<T>(pid: u32, kind: ProcessRefreshKind, read: impl Fn(&Process) -> T) -> Option<T> {
    let pid = Pid::from_u32(pid);
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, kind);
    system.process(pid).map(read)
}

/// Milliseconds since 1970.
pub fn clock() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.map_or(0, |elapsed| elapsed.as_millis() as u64)
}

pub fn newest_pid() -> Option<u32> {
    None
}

pub fn pids() -> Vec<u32> {
    let uid = rustix::process::getuid().as_raw();
    pids_by_type(ProcFilter::ByUID { uid }).unwrap_or_default()
}

pub fn status(pid: u32) -> Option<Status> {
    let info = pidinfo::<BSDInfo>(i32::try_from(pid).ok()?, 0).ok()?;
    let name = info.pbi_comm.map(|letter| letter as u8);
    let name = name.split(|byte| *byte == 0).next()?;
    Some(Status {
        id: Identity { pid, born: info.pbi_start_tvsec * 1000 + info.pbi_start_tvusec / 1000 },
        parent: info.pbi_ppid,
        name: String::from_utf8_lossy(name).into_owned(),
        image: 0,
        // The process state says "running" for sleepers too.
        running: false,
        ended: info.pbi_status == libc::SZOMB,
        terminal: info.e_tdev != NO_DEVICE,
    })
}

pub fn launch(pid: u32, wanted: fn(&str) -> bool) -> Launch {
    let kind = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_environ(UpdateKind::Always);
    let launch = inspect(pid, kind, |process| Launch {
        arguments: (process.cmd().iter()).map(|argument| argument.to_string_lossy().into_owned()).collect(),
        variables: (process.environ().iter())
            .filter_map(|entry| wanted_variable(entry.as_bytes(), wanted))
            .collect(),
    });
    launch.unwrap_or_default()
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    let kind = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
    inspect(pid, kind, |process| process.cwd().map(PathBuf::from))?
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    pidpath(i32::try_from(pid).ok()?).ok().map(PathBuf::from)
}

pub fn bytes_written(_pid: u32) -> Option<u64> {
    None
}

pub fn reads_terminal(pid: u32) -> bool {
    status(pid).is_some_and(|status| status.terminal)
}

pub fn open_files(_pid: u32) -> impl Iterator<Item = (u32, PathBuf)> {
    std::iter::empty()
}

pub fn writing(_pid: u32, _descriptor: u32) -> Option<(u64, Metadata)> {
    None
}
