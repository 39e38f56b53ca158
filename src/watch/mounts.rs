//! The mounted volumes. Linux sends no file event when one comes; macOS does, and has no such table.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use tokio::net::unix::pipe::Receiver;

const TABLE: &str = "/proc/self/mountinfo";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Mount {
    pub folder: PathBuf,
    /// The table's line, which tells two volumes on one folder apart.
    line: Vec<u8>,
}

pub fn all() -> BTreeSet<Mount> {
    let mount = |line: &[u8]| {
        let folder = unescape(line.split(|&byte| byte == b' ').nth(4)?);
        Some(Mount { folder, line: line.to_vec() })
    };
    fs::read(TABLE).unwrap_or_default().split(|&byte| byte == b'\n').filter_map(mount).collect()
}

/// Calls `notify` at the start, and whenever a volume is mounted or unmounted.
pub async fn on_change(notify: impl Fn()) -> io::Result<()> {
    // The table is never read from here. It only wakes its waiter at each change, as a pipe would.
    let table = Receiver::from_file_unchecked(File::open(TABLE)?)?;
    loop {
        table.readable().await?;
        let _ = table.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        notify();
    }
}

/// The table writes spaces, line ends and backslashes as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.extend(u8::from_str_radix(&String::from_utf8_lossy(digits), 8));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}
