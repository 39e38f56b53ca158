//! Rewrites a file in place, so that its mode, links and every concurrent append survive.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use crate::disk::{self, Snapshot, Stamp};
use crate::faults::crash_point;
use crate::system::Excluding;
use crate::text::Text;

pub(super) const LEASE_WAIT: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Rewrite {
    Done,
    /// The file is no longer what was judged. Nothing was written.
    Changed,
    /// This method is not possible here and now. Nothing was written.
    Unavailable,
}

/// Makes a file's whole old and new content durable.
type SaveIntent<'a> = &'a dyn Fn(&[u8], &[u8]) -> crate::journal::Result<()>;

/// Replaces the bytes of `from` with `to` under a lease, keeping whatever was appended since `from` was
/// read. Those bytes have to move, so `journal` first gets the whole old and new content, for recovery.
pub fn rewrite(
    path: &Path,
    from: &Snapshot,
    to: &[u8],
    journal: SaveIntent<'_>,
) -> crate::store::Result<Rewrite> {
    let Some(file) = open_for_writing(path, from.stamp)? else {
        return Ok(Rewrite::Changed);
    };
    crash_point("after-open");
    // Decoding takes long, so it comes before the lease.
    let may_grow = Text::new(&from.bytes).is_terminated();
    let separator: &[u8] = if Text::new(to).is_terminated() { b"" } else { b"\n" };
    let Ok(lease) = disk::lease_within(&file, Excluding::Everyone, LEASE_WAIT) else {
        return Ok(Rewrite::Unavailable);
    };
    match read_if_unedited(&file, &from.bytes, may_grow)? {
        Some(present) if present.len() == from.bytes.len() => overwrite(&file, &present, to)?,
        Some(present) if present.len() as u64 <= disk::MAX_BYTES => {
            let new = [to, separator, &present[from.bytes.len()..]].concat();
            journal(&present, &new)?;
            overwrite(&file, &present, &new)?;
        }
        _ => return Ok(Rewrite::Changed),
    }
    drop(lease);
    Ok(finish(&file, path, from.stamp)?)
}

/// The same for a file that is not being written: a write between our read and our truncate would be lost.
pub fn rewrite_unleased(path: &Path, from: &Snapshot, to: &[u8]) -> io::Result<Rewrite> {
    let Some(file) = open_for_writing(path, from.stamp)? else {
        return Ok(Rewrite::Changed);
    };
    if read_if_unedited(&file, &from.bytes, false)?.is_none() {
        return Ok(Rewrite::Changed);
    }
    overwrite(&file, &from.bytes, to)?;
    finish(&file, path, from.stamp)
}

pub(super) fn finish(file: &File, path: &Path, stamp: Stamp) -> io::Result<Rewrite> {
    crash_point("after-truncate");
    file.sync_data()?;
    Ok(if disk::is_same_file(path, stamp) { Rewrite::Done } else { Rewrite::Changed })
}

/// The content of a newly opened file, if it still begins with `judged`. Bytes behind an unfinished
/// line belong to that line, which may be one that we cut, so such a file may not grow.
pub(super) fn read_if_unedited(file: &File, judged: &[u8], may_grow: bool) -> io::Result<Option<Vec<u8>>> {
    let mut present = Vec::with_capacity(judged.len() + 1);
    file.take(disk::MAX_BYTES + 1).read_to_end(&mut present)?;
    Ok((present.starts_with(judged) && (may_grow || present.len() == judged.len())).then_some(present))
}

fn overwrite(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let shared = old.len().min(new.len());
    // Growing comes first, so that a full disk leaves the old text whole.
    if let Err(error) = file.write_all_at(&new[shared..], shared as u64) {
        file.set_len(old.len() as u64)?;
        return Err(error);
    }
    crash_point("after-grow");
    let first_difference = common_prefix(old, new);
    file.write_all_at(&new[first_difference..shared], first_difference as u64)?;
    crash_point("after-write");
    file.set_len(new.len() as u64)
}

pub(super) fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// `None` if another file has taken the name. A read-only mode on the user's own file is no bar.
pub(super) fn open_for_writing(path: &Path, stamp: Stamp) -> io::Result<Option<File>> {
    let opened = match disk::open(path, true) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let (file, metadata) = disk::open(path, false)?;
            file.set_permissions(Permissions::from_mode(metadata.mode() | 0o200)).map_err(|_| error)?;
            let opened = disk::open(path, true);
            file.set_permissions(metadata.permissions())?;
            opened
        }
        other => other,
    };
    match opened {
        Ok((file, metadata)) => Ok((Stamp::of(&metadata).inode == stamp.inode).then_some(file)),
        Err(_) if !disk::is_same_file(path, stamp) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Removes a file that is empty and, as far as can be told, closed. Any other stays.
pub fn remove_if_empty(path: &Path, stamp: Stamp) {
    let is_closed = disk::is_open(path) != Some(true);
    if is_closed && Stamp::at(path).is_some_and(|now| (now.inode, now.size) == (stamp.inode, 0)) {
        // In a read-only folder it stays, which does no harm.
        let _ = fs::remove_file(path);
    }
}

/// Makes a file where there is none.
pub fn create(path: &Path, bytes: &[u8], mode: u32) -> io::Result<Rewrite> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = match File::options().append(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(Rewrite::Changed),
        other => other?,
    };
    file.set_permissions(Permissions::from_mode(mode))?;
    if let Err(error) = file.write_all(bytes) {
        // On a full disk, half a file would pass for someone's edit.
        fs::remove_file(path)?;
        return Err(error);
    }
    file.sync_all()?;
    Ok(Rewrite::Done)
}
