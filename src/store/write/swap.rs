//! Replaces a file whole and keeps the old one, for when it cannot be rewritten under a lease.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{CWD, RenameFlags, XattrFlags, renameat_with};

use super::in_place::{Rewrite, create, open_for_writing, read_if_unedited, remove_if_empty};
use crate::disk::{self, Snapshot, Stamp};
use crate::faults::crash_point;
use crate::system::Excluding;
use crate::text::Text;

/// Linux allows no more for the names of a file's extended attributes, or for one value.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// Comparing larger files would leave them in place for too long.
const MAX_COMPARED_BYTES: u64 = 256 << 20;

/// Atomically moves the file to `park` and leaves `replacement`, or nothing, in its place.
/// Whoever has it open goes on writing to the parked file, so no byte is lost.
pub fn displace(
    path: &Path,
    from: &Snapshot,
    replacement: Option<&[u8]>,
    park: &Path,
) -> io::Result<Rewrite> {
    let may_grow = Text::new(&from.bytes).is_terminated();
    swap(path, from.stamp, replacement, park, |file| {
        Ok(read_if_unedited(file, &from.bytes, may_grow)?.is_some())
    })
}

/// Removes a parked file, and a replacement that was never finished.
pub fn discard(park: &Path) {
    let _ = (fs::remove_file(park), fs::remove_file(park.with_extension("new")));
}

fn swap(
    path: &Path,
    stamp: Stamp,
    replacement: Option<&[u8]>,
    park: &Path,
    is_as_judged: impl FnOnce(&File) -> io::Result<bool>,
) -> io::Result<Rewrite> {
    let (file, metadata) = match disk::open(path, false) {
        _ if !disk::is_same_file(path, stamp) => return Ok(Rewrite::Changed),
        opened => opened?,
    };
    let give_up = |result| {
        discard(park);
        Ok(result)
    };
    let flags = match replacement {
        // A swap would split the hard links, and leave the old text under the other names.
        Some(_) if metadata.nlink() > 1 => return Ok(Rewrite::Unavailable),
        Some(bytes) if make_twin(&file, &metadata, bytes, park).is_err() => {
            return give_up(Rewrite::Unavailable);
        }
        Some(_) => RenameFlags::EXCHANGE,
        None => RenameFlags::NOREPLACE,
    };
    if !is_as_judged(&file)? || !disk::is_same_file(path, stamp) {
        return give_up(Rewrite::Changed);
    }
    crash_point("before-swap");
    if renameat_with(CWD, path, CWD, park, flags).is_err() {
        return give_up(if disk::is_same_file(path, stamp) {
            Rewrite::Unavailable
        } else {
            Rewrite::Changed
        });
    }
    crash_point("after-swap");
    if !disk::is_same_file(park, stamp) {
        // Something else took the name just before the swap.
        renameat_with(CWD, park, CWD, path, flags)?;
        return give_up(Rewrite::Changed);
    }
    sync_folder_of(park)?;
    Ok(Rewrite::Done)
}

/// Makes a file like `original` but for its content. It gets its name only once it is whole.
pub(super) fn make_twin(original: &File, metadata: &Metadata, bytes: &[u8], path: &Path) -> io::Result<()> {
    let unfinished = path.with_extension("new");
    let _ = create(&unfinished, bytes, 0o600)?;
    let twin = File::open(&unfinished)?;
    std::os::unix::fs::fchown(&twin, Some(metadata.uid()), Some(metadata.gid()))?;
    let (mut names, mut value) = (vec![0; MAX_ATTRIBUTE_BYTES], vec![0; MAX_ATTRIBUTE_BYTES]);
    let length = rustix::fs::flistxattr(original, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        // Some are the system's own to set.
        let _ = rustix::fs::fgetxattr(original, name, &mut value[..])
            .and_then(|length| rustix::fs::fsetxattr(&twin, name, &value[..length], XattrFlags::empty()));
    }
    twin.set_permissions(metadata.permissions())?;
    fs::rename(unfinished, path)
}

/// Moves a file that is too large to read into `park`, by copying it where it cannot be swapped.
/// If `park` is taken, as it is when a write is repeated, only one copy is kept.
pub fn evict(path: &Path, stamp: Stamp, replacement: Option<&[u8]>, park: &Path) -> io::Result<Rewrite> {
    if !park.exists() {
        return move_to(path, stamp, replacement, park);
    }
    if Stamp::at(path).is_none_or(|now| (now.size, now.modified) != (stamp.size, stamp.modified)) {
        return Ok(Rewrite::Changed);
    }
    // The later copy is the one to keep, since its writer may still be adding to it.
    let later = park.with_extension("again");
    discard(&later);
    let result = move_to(path, stamp, replacement, &later)?;
    if result == Rewrite::Done {
        crash_point("before-replacing-copy");
        fs::rename(&later, park).and_then(|()| sync_folder_of(park))?;
    }
    Ok(result)
}

/// Whether two large files have the same bytes, and nobody is writing to the second.
pub fn is_copy(path: &Path, park: &Path) -> bool {
    let hash = |path: &Path| {
        let (file, metadata) = disk::open(path, false).ok()?;
        let mut hasher = blake3::Hasher::new();
        (metadata.len() <= MAX_COMPARED_BYTES)
            .then(|| hasher.update_reader(file).ok().map(|read| read.finalize()))?
    };
    !disk::is_being_written(park) && hash(path).is_some_and(|own| hash(park) == Some(own))
}

fn move_to(path: &Path, stamp: Stamp, replacement: Option<&[u8]>, park: &Path) -> io::Result<Rewrite> {
    match swap(path, stamp, replacement, park, |_| Ok(true))? {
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
    let bytes = replacement.unwrap_or_default();
    file.write_all_at(bytes, 0)?;
    file.set_len(bytes.len() as u64)?;
    drop(file);
    if replacement.is_none() {
        remove_if_empty(path, stamp);
    }
    Ok(Rewrite::Done)
}

/// Changes to the ends of a file that is too large to hold in memory.
#[derive(Default)]
pub struct Splice {
    /// Takes the place of the first `replaced` bytes.
    pub head: Vec<u8>,
    pub replaced: u64,
    pub tail: Vec<u8>,
}

/// Copies an evicted file back over `found`, unless someone has written to `path` since that was read.
pub fn bring_back(
    park: &Path,
    splice: &Splice,
    path: &Path,
    found: Option<&Snapshot>,
) -> io::Result<Rewrite> {
    let (mut source, metadata) = disk::open(park, false)?;
    source.seek(io::SeekFrom::Start(splice.replaced))?;
    if found.is_none() && create(path, b"", metadata.mode() & 0o7777)? != Rewrite::Done {
        return Ok(Rewrite::Changed);
    }
    let old = found.map_or(&[][..], |found| &found.bytes);
    let stamp = Stamp::of(&fs::symlink_metadata(path)?);
    let Some(file) = open_for_writing(path, stamp)? else { return Ok(Rewrite::Changed) };
    // Where there are leases, other writers wait until the copy is whole.
    let _lease = disk::lease_within(&file, Excluding::Everyone, Duration::ZERO).ok();
    let mut file = &file;
    let mut present = Vec::new();
    file.take(old.len() as u64 + 1).read_to_end(&mut present)?;
    if present != old {
        return Ok(Rewrite::Changed);
    }
    // The length is set first, so that what is appended during the copy lands behind it.
    let middle = metadata.len().saturating_sub(splice.replaced);
    file.set_len(middle + (splice.head.len() + splice.tail.len()) as u64)?;
    file.rewind()?;
    let mut content = splice.head.as_slice().chain(source.take(middle)).chain(splice.tail.as_slice());
    if let Err(error) = io::copy(&mut content, &mut file) {
        file.set_len(old.len() as u64)?;
        return file.write_all_at(old, 0).and(Err(error));
    }
    file.sync_all().map(|()| Rewrite::Done)
}

/// Makes a new name in a folder durable.
pub(super) fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
