//! Knows a folder again after it was renamed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

/// A file system gives a deleted folder's inode to the next new one, so the time of birth is part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FolderId {
    pub inode: i64,
    /// In nanoseconds, where the file system records it.
    pub born: Option<i64>,
}

impl FolderId {
    pub fn at(folder: &Path) -> Option<Self> {
        let metadata = folder.metadata().ok().filter(|metadata| metadata.is_dir())?;
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Some(Self { inode: metadata.ino().cast_signed(), born: born.map(|time| time.as_nanos() as i64) })
    }
}

/// What git and jj keep at the top of a working tree.
pub const WORKTREE_MARKS: [&str; 2] = [".git", ".jj"];

pub fn is_worktree(folder: &Path) -> bool {
    WORKTREE_MARKS.iter().any(|mark| folder.join(mark).exists())
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The folder that people move or delete as one project: the file's working tree, or else the folder that holds
/// it or its agent's folder. A repository around `state` is the user's home, which is no project.
pub fn project_folder<'a>(file: &'a Path, project: &Path, state: &Path) -> &'a Path {
    let is_project = |folder: &&Path| !state.starts_with(folder) && is_worktree(folder);
    let inside = file.ancestors().take_while(|folder| folder.starts_with(project));
    let hidden = inside.filter(|folder| is_hidden(folder)).last();
    file.ancestors().skip(1).find(is_project).or(hidden.unwrap_or(file).parent()).unwrap_or(file)
}
