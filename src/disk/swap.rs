//! Replaces a file whole and keeps the old one, for when it cannot be rewritten under a lease.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::read::{self, Stamp};
use super::rewrite::{Rewrite, create, open_for_writing};
use super::sync_folder_of;
use crate::faults::crash_point;

/// Atomically moves the file to `park` and leaves `replacement`, or nothing, in its place.
/// Whoever has it open goes on writing to the parked file, so no byte is lost.
pub fn displace(path: &Path, stamp: Stamp, replacement: Option<&[u8]>, park: &Path) -> io::Result<Rewrite> {
    let Some(metadata) = fs::symlink_metadata(path).ok().filter(|now| Stamp::of(now).inode == stamp.inode)
    else {
        return Ok(Rewrite::Changed);
    };
    let flags = match replacement {
        // A swap would split the hard links, and leave the old text under the other names.
        Some(_) if metadata.nlink() > 1 => return Ok(Rewrite::Unavailable),
        Some(bytes) => {
            let _ = create(park, bytes, metadata.mode() & 0o7777)?;
            if std::os::unix::fs::chown(park, Some(metadata.uid()), Some(metadata.gid())).is_err() {
                fs::remove_file(park)?;
                return Ok(Rewrite::Unavailable);
            }
            RenameFlags::EXCHANGE
        }
        None => RenameFlags::NOREPLACE,
    };
    crash_point("before-swap");
    if renameat_with(CWD, path, CWD, park, flags).is_err() {
        if replacement.is_some() {
            fs::remove_file(park)?;
        }
        return Ok(Rewrite::Unavailable);
    }
    crash_point("after-swap");
    if Stamp::of(&fs::symlink_metadata(park)?).inode != stamp.inode {
        // Another file took the name just before the swap.
        renameat_with(CWD, park, CWD, path, flags)?;
        if replacement.is_some() {
            fs::remove_file(park)?;
        }
        return Ok(Rewrite::Changed);
    }
    sync_folder_of(park)?;
    Ok(Rewrite::Done)
}

/// Moves a file that is too large to read into `park`, by copying it where it cannot be swapped.
pub fn evict(path: &Path, stamp: Stamp, replacement: Option<&[u8]>, park: &Path) -> io::Result<Rewrite> {
    match displace(path, stamp, replacement, park)? {
        Rewrite::Unavailable => {}
        done_or_changed => return Ok(done_or_changed),
    }
    let Some(mut file) = open_for_writing(path, stamp)? else {
        return Ok(Rewrite::Changed);
    };
    let mut copy = File::create_new(park)?;
    let copied =
        io::copy(&mut file, &mut copy).and_then(|_| copy.sync_all()).and_then(|()| sync_folder_of(park));
    let now = Stamp::of(&file.metadata()?);
    if copied.is_err() || (now.size, now.modified) != (stamp.size, stamp.modified) {
        fs::remove_file(park)?;
        return copied.map(|()| Rewrite::Changed);
    }
    match replacement {
        Some(bytes) => {
            file.write_all_at(bytes, 0)?;
            file.set_len(bytes.len() as u64)?;
        }
        None => fs::remove_file(path)?,
    }
    Ok(Rewrite::Done)
}

/// Copies an evicted file back over whatever the journal has already saved from `path`.
pub fn bring_back(park: &Path, path: &Path) -> io::Result<()> {
    let (mut source, metadata) = read::open(park, false)?;
    let _ = create(path, b"", metadata.mode() & 0o7777)?;
    let stamp = Stamp::of(&fs::symlink_metadata(path)?);
    let mut file = open_for_writing(path, stamp)?.ok_or(ErrorKind::NotFound)?;
    let length = io::copy(&mut source, &mut file)?;
    file.set_len(length)?;
    file.sync_all()
}
