//! Rewrites a file in place, so that its mode, links and every concurrent append survive.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use super::read::{self, Snapshot, Stamp};
use crate::change::Text;
use crate::faults::crash_point;
use crate::system::Excluding;

const LEASE_WAIT: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Rewrite {
    Done,
    /// The file is no longer what was judged. Nothing was written.
    Changed,
    /// This method is not possible here and now. Nothing was written.
    Unavailable,
}

/// Replaces the bytes of `from` with `to`, keeping whatever was appended since `from` was read.
/// Without a lease, a write that lands between our read and our truncate would be lost.
pub fn rewrite(path: &Path, from: &Snapshot, to: &[u8], leased: bool) -> io::Result<Rewrite> {
    let Some(mut file) = open_for_writing(path, from.stamp)? else {
        return Ok(Rewrite::Changed);
    };
    let holder = file.try_clone()?;
    let lease = match leased.then(|| read::lease_within(&holder, Excluding::Everyone, LEASE_WAIT)) {
        Some(Err(_)) => return Ok(Rewrite::Unavailable),
        other => other,
    };
    let mut present = Vec::with_capacity(from.bytes.len() + 1);
    (&mut file).take(read::MOST_BYTES + 1).read_to_end(&mut present)?;
    let Some(appended) = present.strip_prefix(&from.bytes[..]) else {
        return Ok(Rewrite::Changed);
    };
    // Bytes that continue an unfinished line belong to that line, which may be one that we cut.
    let continues_line = !appended.is_empty() && !Text::new(&from.bytes).is_terminated();
    if continues_line || present.len() as u64 != file.metadata()?.len() {
        return Ok(Rewrite::Changed);
    }
    let separator: &[u8] = if appended.is_empty() || Text::new(to).is_terminated() { b"" } else { b"\n" };
    overwrite(&file, &present, &[to, separator, appended].concat())?;
    drop(lease);
    crash_point("after-truncate");
    file.sync_data()?;
    let is_same_file = Stamp::at(path).is_some_and(|stamp| stamp.inode == from.stamp.inode);
    Ok(if is_same_file { Rewrite::Done } else { Rewrite::Changed })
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

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// What `present` should be, if it is a rewrite of `from` into `to` that was killed half way,
/// followed by anything appended since.
pub fn repaired(from: &[u8], to: &[u8], present: &[u8]) -> Option<Vec<u8>> {
    let written = common_prefix(present, to).min(from.len());
    let old_tail = &from[written..];
    let grown = to.get(from.len()..).unwrap_or_default();
    let appended = present[written..].strip_prefix(old_tail)?.strip_prefix(grown)?;
    Some([to, appended].concat())
}

/// `None` if another file has taken the name. A read-only mode on the user's own file is no bar.
pub(super) fn open_for_writing(path: &Path, stamp: Stamp) -> io::Result<Option<File>> {
    let opened = match read::open(path, true) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let (file, metadata) = read::open(path, false)?;
            file.set_permissions(Permissions::from_mode(metadata.mode() | 0o200)).map_err(|_| error)?;
            let opened = read::open(path, true);
            file.set_permissions(metadata.permissions())?;
            opened
        }
        other => other,
    };
    match opened {
        Ok((file, metadata)) => Ok((Stamp::of(&metadata).inode == stamp.inode).then_some(file)),
        Err(_) if fs::symlink_metadata(path).ok().is_none_or(|now| Stamp::of(&now).inode != stamp.inode) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Removes a file that has not been written since it was read.
pub fn remove(path: &Path, from: &Snapshot) -> io::Result<Rewrite> {
    if Stamp::at(path).is_none_or(|now| {
        (now.inode, now.size, now.modified) != (from.stamp.inode, from.stamp.size, from.stamp.modified)
    }) {
        return Ok(Rewrite::Changed);
    }
    fs::remove_file(path).map(|()| Rewrite::Done)
}

/// Makes a file where there is none.
pub fn create(path: &Path, bytes: &[u8], mode: u32) -> io::Result<Rewrite> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = match File::options().append(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(Rewrite::Changed),
        other => other?,
    };
    file.write_all(bytes)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    file.sync_all()?;
    Ok(Rewrite::Done)
}

#[cfg(test)]
mod tests {
    use super::repaired;

    #[test]
    fn only_a_half_written_image_is_repaired() {
        let (long, short) = (b"a\nBAD\nb\n", b"a\nb\n");
        assert_eq!(repaired(long, short, b"a\nb\nD\nb\nlater\n").unwrap(), b"a\nb\nlater\n");
        assert_eq!(repaired(short, long, b"a\nb\nD\nb\nlater\n").unwrap(), b"a\nBAD\nb\nlater\n");
        assert_eq!(repaired(long, short, b"something else\n"), None);
        assert_eq!(repaired(long, short, short), None);
    }
}
