//! Reads small files that another program controls.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

const LIMIT: u64 = 1 << 20;
const WHOLE_LIMIT: u64 = 16 << 20;

/// A regular file, or the last megabyte of a log.
pub fn read(path: &Path) -> Option<String> {
    let (mut file, size) = open(path)?;
    file.seek(SeekFrom::Start(size.saturating_sub(LIMIT))).ok()?;
    let mut bytes = Vec::new();
    file.take(LIMIT).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// A regular file that means nothing in part.
pub fn read_whole(path: &Path) -> Option<Vec<u8>> {
    let (file, size) = open(path).filter(|(_, size)| *size <= WHOLE_LIMIT)?;
    let mut bytes = Vec::new();
    file.take(size).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// A pipe or device in the file's place cannot block us.
fn open(path: &Path) -> Option<(File, u64)> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let size = file.metadata().ok().filter(|file| file.is_file())?.len();
    Some((file, size))
}
