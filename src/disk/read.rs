//! Reads that cannot hang, follow a link or exhaust memory.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use crate::catalog::secrets;
use crate::system::{Excluding, Lease};
use crate::text::{decoded, line_count};

pub const MAX_BYTES: u64 = 8 << 20;
pub const MAX_LINES: usize = 500_000;
/// The close event comes a moment before the kernel lets go of the file.
const CLOSING_TIME: Duration = Duration::from_millis(2);
/// Without leases, a file written more recently than this is taken to be open.
const WRITING_TIME: Duration = Duration::from_millis(20);

/// Differs whenever the file was written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub inode: (u64, u64),
    pub size: u64,
    pub modified: SystemTime,
    pub changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            inode: (metadata.dev(), metadata.ino()),
            size: metadata.len(),
            modified: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub bytes: Vec<u8>,
    pub stamp: Stamp,
    pub mode: u32,
}

#[derive(Debug)]
pub enum Found {
    Missing,
    File(Snapshot),
    Oversize,
}

impl Found {
    pub fn into_snapshot(self) -> Option<Snapshot> {
        match self {
            Self::File(snapshot) => Some(snapshot),
            _ => None,
        }
    }
}

/// Reads the file at a path that has been resolved. A folder counts as no file.
pub fn read(path: &Path) -> io::Result<Found> {
    match read_regular(path) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory
            ) =>
        {
            Ok(Found::Missing)
        }
        other => other,
    }
}

/// The content of whatever the path leads to. `None` is no file.
pub fn read_content(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let content = super::links::resolve(path).and_then(|real| match read(&real)? {
        Found::Oversize => Err(io::Error::other(format!("it is past {}; make it smaller", limits()))),
        found => Ok(found.into_snapshot().map(|file| file.bytes)),
    });
    content.map_err(|error| io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display())))
}

pub fn is_oversize(bytes: &[u8]) -> bool {
    bytes.len() as u64 > MAX_BYTES || line_count(bytes) > MAX_LINES
}

pub fn limits() -> String {
    format!("the limit of {} MiB or {MAX_LINES} lines", MAX_BYTES >> 20)
}

/// Whether the file at a resolved path must never be copied or sent, by its name or by its content.
pub fn is_secret(real: &Path) -> bool {
    let content = || read(real).ok().and_then(Found::into_snapshot).map(|file| decoded(&file.bytes));
    secrets::is_secret_name(real) || content().is_some_and(|text| secrets::is_secret_content(real, &text))
}

fn read_regular(path: &Path) -> io::Result<Found> {
    let (file, metadata) = open(path, false)?;
    let stamp = Stamp::of(&metadata);
    if stamp.size > MAX_BYTES {
        return Ok(Found::Oversize);
    }
    let mut bytes = Vec::with_capacity(stamp.size as usize + 1);
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if is_oversize(&bytes) {
        return Ok(Found::Oversize);
    }
    Ok(Found::File(Snapshot { bytes, stamp, mode: metadata.mode() & 0o7777 }))
}

pub fn open(path: &Path, write: bool) -> io::Result<(File, Metadata)> {
    // Looking first keeps devices closed: opening one can itself have effects.
    require_regular(&fs::symlink_metadata(path)?)?;
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = File::options().read(true).write(write).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    require_regular(&metadata)?;
    Ok((file, metadata))
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    let name = match metadata.file_type() {
        kind if kind.is_file() => return Ok(()),
        kind if kind.is_dir() => return Err(ErrorKind::IsADirectory.into()),
        kind if kind.is_fifo() => "a named pipe (FIFO)",
        kind if kind.is_socket() => "a socket",
        kind if kind.is_symlink() => "a link",
        _ => "a device",
    };
    Err(io::Error::other(format!("it is {name}, not a regular file")))
}

/// Whether the name itself still is the file that was stamped, and not a link to it.
pub fn is_same_file(path: &Path, stamp: Stamp) -> bool {
    fs::symlink_metadata(path).is_ok_and(|now| now.is_file() && Stamp::of(&now).inode == stamp.inode)
}

/// Whether nothing has written the file for this long.
pub fn is_quiet(path: &Path, time: Duration) -> bool {
    Stamp::at(path).and_then(|stamp| stamp.modified.elapsed().ok()).is_none_or(|age| age >= time)
}

/// Whether a process has the file open for writing, so that it may be half written.
pub fn is_being_written(path: &Path) -> bool {
    is_leased_out(path, Excluding::Writers).unwrap_or_else(|| !is_quiet(path, WRITING_TIME))
}

/// Whether any process has the file open; `None` where the system cannot tell.
pub fn is_open(path: &Path) -> Option<bool> {
    is_leased_out(path, Excluding::Everyone)
}

fn is_leased_out(path: &Path, excluding: Excluding) -> Option<bool> {
    let (file, _) = open(path, false).ok()?;
    match lease_within(&file, excluding, CLOSING_TIME) {
        Ok(_) => Some(false),
        Err(error) => (error.kind() == ErrorKind::WouldBlock).then_some(true),
    }
}

pub fn lease_within(file: &File, excluding: Excluding, time: Duration) -> io::Result<Lease<'_>> {
    let deadline = Instant::now() + time;
    loop {
        match Lease::take(file, excluding) {
            Err(error) if error.kind() == ErrorKind::WouldBlock && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_micros(50));
            }
            result => return result,
        }
    }
}
