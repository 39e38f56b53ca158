//! The working trees in which something is set. The list is plain files, so that uninstalling needs no journal.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::record::Record;
use super::{GitFile, lock, setup};
use crate::journal::{self, Journal};
use crate::model::EntryId;
use crate::store::write;
use crate::writer::git::Repository;

const FOLDER: &str = "worktrees";
/// The setting with the last entry whose holds get no filter, because ctxwarden was uninstalled after it.
pub const UNINSTALLED_AT: &str = "git filters removed at";

pub(super) fn uninstalled_at(journal: &Journal) -> journal::Result<Option<EntryId>> {
    Ok(journal.setting(UNINSTALLED_AT)?.and_then(|id| id.parse().ok()).map(EntryId))
}

/// Keeps our other threads and processes out of git's folders. No other lock is taken while this one is held.
pub(super) fn lock(state: &Path) -> io::Result<File> {
    fs::create_dir_all(state.join("locks"))?;
    let file = File::options().append(true).create(true).open(state.join("locks/git"))?;
    file.lock().map(|()| file)
}

pub(super) fn add(state: &Path, repository: &Repository) -> io::Result<()> {
    let content =
        [repository.worktree(), repository.common_dir()].map(|path| path.as_os_str().as_bytes()).join(&0);
    let file = state.join(FOLDER).join(&blake3::hash(&content).to_hex()[..32]);
    if file.exists() { Ok(()) } else { write::replace(&file, Some(&content)) }
}

/// The files that have a record. A working tree that has none left, or is gone, is tidied up and forgotten.
pub fn recorded_files(state: &Path) -> io::Result<Vec<PathBuf>> {
    let listed: Vec<_> = fs::read_dir(state.join(FOLDER)).into_iter().flatten().flatten().collect();
    let (_lock, mut files) = ((!listed.is_empty()).then(|| lock(state)).transpose()?, Vec::new());
    for listed in listed {
        let content = fs::read(listed.path()).unwrap_or_default();
        let Some((worktree, common_dir)) = content.split_once_str("\0") else { continue };
        let [worktree, common_dir] = [worktree, common_dir].map(|path| Path::new(OsStr::from_bytes(path)));
        let repository = Repository::git_worktree_of(worktree).filter(|found| found.worktree() == worktree);
        let records = repository.map(|found| Record::all_in(found.git_dir())).unwrap_or_default();
        if records.is_empty() && setup::update_shared(common_dir).is_ok() {
            fs::remove_file(listed.path())?;
        }
        files.extend(records.into_iter().map(|record| worktree.join(record.name)));
    }
    Ok(files)
}

/// Undoes all that is set in any repository, and tells how that went for each file.
pub fn remove_all(state: &Path) -> io::Result<Vec<(PathBuf, io::Result<()>)>> {
    let remove = |file: GitFile| {
        let tracked = file.repository.tracked(&file.name).map_err(io::Error::other)?;
        let empty = Record { name: file.name.clone().into(), ..Record::default() };
        let is_done = file.carry_out(state, file.record().unwrap_or_default(), empty, &tracked, true)?;
        if is_done { Ok(()) } else { Err(lock::busy()) }
    };
    let files = recorded_files(state)?.into_iter().filter_map(|path| GitFile::at(&path));
    let results = files.map(|file| (file.path.clone(), remove(file))).collect();
    recorded_files(state).map(|_| results)
}
