//! Replaces one of git's files under git's own lock, which is held only for an instant and never waited for.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::disk::{self, Stamp};
use crate::faults::crash_point;

pub fn busy() -> io::Error {
    io::Error::new(ErrorKind::ResourceBusy, "git is at work in the repository")
}

pub fn is_busy(error: &io::Error) -> bool {
    error.kind() == ErrorKind::ResourceBusy
}

fn lock_and_draft(file: &Path) -> [PathBuf; 2] {
    ["lock", "ctxwarden"].map(|extension| file.with_added_extension(extension))
}

/// Removes what a kill left behind. A lock is ours only if it is the same file as our draft.
pub fn clear(file: &Path) -> io::Result<()> {
    let [lock, draft] = lock_and_draft(file);
    let Ok(left) = draft.symlink_metadata() else { return Ok(()) };
    if disk::is_same_file(&lock, Stamp::of(&left)) {
        fs::remove_file(lock)?;
    }
    fs::remove_file(draft)
}

/// `read` is the file as the new content was made from it; if it has changed since, git was busy.
/// The file keeps its mode, and its time too, by which git knows the entries of the index that it must check again.
pub fn replace(file: &Path, read: Option<Stamp>, content: Option<&[u8]>) -> io::Result<()> {
    let [lock, draft] = lock_and_draft(file);
    if lock.exists() {
        return Err(busy());
    }
    let replace = || {
        let mut new = File::create_new(&draft)?;
        new.write_all(content.unwrap_or_default())?;
        if let Ok(old) = fs::metadata(file) {
            new.set_permissions(old.permissions())?;
            if file.ends_with("index") {
                new.set_modified(old.modified()?)?;
            }
        }
        new.sync_all()?;
        take(&lock, &draft)
            .map_err(|error| if error.kind() == ErrorKind::AlreadyExists { busy() } else { error })?;
        crash_point("git-lock");
        match content {
            _ if Stamp::at(file) != read => fs::remove_file(&lock).and(Err(busy())),
            Some(_) => fs::rename(&lock, file),
            None => fs::remove_file(file).and_then(|()| fs::remove_file(&lock)),
        }
    };
    let result = replace();
    clear(file).and(result)
}

fn take(lock: &Path, draft: &Path) -> io::Result<()> {
    match fs::hard_link(draft, lock) {
        // Some file systems have no hard links.
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            File::create_new(lock).and_then(|_| fs::rename(draft, lock))
        }
        linked => linked,
    }
}
