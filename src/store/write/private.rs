//! Rewrites a file of which the state folder may keep no copy. So no step may need one for its repair.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::fallback::{becomes_quiet, busy};
use super::in_place::{
    LEASE_WAIT, Rewrite, common_prefix, create, finish, open_for_writing, read_if_unedited,
};
use super::swap::{discard, make_twin, sync_folder_of};
use crate::disk::{self, Snapshot};
use crate::faults::crash_point;
use crate::store::{Result, WRITER_WAIT};
use crate::system::Excluding;
use crate::text::encode;

/// A process that looked the name up just before the exchange may not have the file open yet.
const OPENING_TIME: Duration = Duration::from_millis(10);

pub fn rewrite_privately(path: &Path, from: Option<&Snapshot>, to: &[u8]) -> Result<Rewrite> {
    let Some(from) = from else { return Ok(create(path, to, 0o600)?) };
    let exchanged = exchange(path, from, to);
    discard_twin(path);
    match exchanged? {
        Rewrite::Unavailable => overwrite(path, from, to),
        result => Ok(result),
    }
}

pub fn discard_twin(path: &Path) {
    discard(&twin_of(path));
}

fn twin_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.ctxwarden.twin", path.file_name().unwrap_or_default().display()))
}

fn exchange(path: &Path, from: &Snapshot, to: &[u8]) -> io::Result<Rewrite> {
    let twin = twin_of(path);
    let (file, metadata) = match disk::open(path, false) {
        _ if !disk::is_same_file(path, from.stamp) => return Ok(Rewrite::Changed),
        opened => opened?,
    };
    discard(&twin);
    if metadata.nlink() > 1 || make_twin(&file, &metadata, to, &twin).is_err() {
        return Ok(Rewrite::Unavailable);
    }
    let Ok(lease) = disk::lease_within(&file, Excluding::Writers, LEASE_WAIT) else {
        return Ok(Rewrite::Unavailable);
    };
    if read_if_unedited(&file, &from.bytes, false)?.is_none() || !disk::is_same_file(path, from.stamp) {
        return Ok(Rewrite::Changed);
    }
    crash_point("before-swap");
    let swap = || renameat_with(CWD, path, CWD, &twin, RenameFlags::EXCHANGE);
    if swap().is_err() {
        return Ok(Rewrite::Unavailable);
    }
    drop(lease);
    crash_point("after-swap");
    // Whoever was opening the file has got the old one. Their save wins, unless a later one replaced ours.
    let (mut aside, mut live, mut result) = (Some(from.bytes.clone()), Some(to.to_vec()), Rewrite::Done);
    loop {
        let (is_closed, saved) = (is_closed_soon(&twin), content(&twin));
        if (is_closed && saved == aside) || content(path) != live {
            return sync_folder_of(path).map(|()| result);
        }
        swap()?;
        (aside, live, result) = (live, saved, Rewrite::Changed);
    }
}

fn content(path: &Path) -> Option<Vec<u8>> {
    disk::read(path).ok()?.into_snapshot().map(|file| file.bytes)
}

fn is_closed_soon(path: &Path) -> bool {
    let deadline = Instant::now() + WRITER_WAIT;
    while Instant::now() < deadline {
        std::thread::sleep(OPENING_TIME);
        if !disk::is_being_written(path) {
            return true;
        }
    }
    false
}

/// For a file that must keep its inode. Blank lines mean nothing at the end of JSON, TOML or YAML, so they
/// make up the difference in length, and the file is whole after each call.
fn overwrite(path: &Path, from: &Snapshot, to: &[u8]) -> Result<Rewrite> {
    let Some(file) = open_for_writing(path, from.stamp)? else { return Ok(Rewrite::Changed) };
    let lease = disk::lease_within(&file, Excluding::Everyone, LEASE_WAIT).ok();
    if lease.is_none() && !becomes_quiet(path) {
        return Err(busy());
    }
    if read_if_unedited(&file, &from.bytes, false)?.is_none() {
        return Ok(Rewrite::Changed);
    }
    write_padded(&file, &from.bytes, to)?;
    drop(lease);
    Ok(finish(&file, path, from.stamp)?)
}

fn write_padded(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let line_end = encode("\n", Encoding::for_bom(new).map_or(UTF_8, |(encoding, _)| encoding));
    let padded = |bytes: &[u8]| -> Vec<u8> {
        bytes.iter().chain(line_end.iter().cycle()).take(old.len().max(new.len())).copied().collect()
    };
    let (grown, image) = (padded(old), padded(new));
    // Growing comes first, so that a full disk leaves the old text whole.
    if let Err(error) = file.write_all_at(&grown[old.len()..], old.len() as u64) {
        file.set_len(old.len() as u64)?;
        return Err(error);
    }
    crash_point("after-grow");
    let first_difference = common_prefix(&grown, &image);
    file.write_all_at(&image[first_difference..], first_difference as u64)?;
    crash_point("after-write");
    file.set_len(new.len() as u64)
}
