//! What a repository says about where text came from.
//!
//! Repositories are only read, in this process: nothing that one configures is ever run.

mod attributes;
mod history;
mod operation;
mod refs;
#[cfg(test)]
mod tests;
mod tracked;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use gix::ObjectId;
use serde::{Deserialize, Serialize};

use super::small_file;
use crate::model::{Certainty, Commit, Kind, Writer};
use history::History;
pub use operation::Operation;
pub use refs::git_dirs_in;
pub use tracked::{Blob, Loss, Tracked};

const MAX_LINK_HOPS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the git repository at {}: {cause}; check it with `git fsck`", .path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("`{0}` names no commit in this repository; a shallow clone may need `git fetch` first")]
    UnknownRevision(String),
}

/// How a commit came to be in the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arrival {
    BeforeEnrolment,
    Fetched,
    /// Made here since enrolment, even if pushed since; or of unknown origin.
    Local,
}

/// The commit that introduced some text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub commit: String,
    /// As the commit states it: untrusted text.
    pub author: String,
    /// Inferred if the search ended before it could rule out an older commit.
    pub certainty: Certainty,
    /// How the commit that put the text at this path arrived.
    pub arrival: Arrival,
}

impl From<Source> for Commit {
    fn from(source: Source) -> Self {
        Self { id: source.commit, author: source.author, certainty: source.certainty }
    }
}

impl From<Source> for Writer {
    fn from(source: Source) -> Self {
        Self {
            kind: Kind::Git,
            certainty: source.certainty,
            evidence: Some("the text is in this commit".into()),
            commit: Some(source.commit),
            author: Some(source.author),
            ..Self::default()
        }
    }
}

/// Turns a file's content into the text whose lines are looked for; `None` if it cannot be read.
pub type Form<'a> = &'a dyn Fn(&[u8]) -> Option<Vec<u8>>;

/// One working tree. Make a new value for each change: it keeps what it has read.
pub struct Repository {
    worktree: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    opened: OnceCell<Result<gix::Repository, String>>,
}

impl Repository {
    /// The innermost working tree around an absolute path, which need not exist.
    pub fn containing(file: &Path) -> Option<Self> {
        file.ancestors().find_map(Self::at)
    }

    fn at(worktree: &Path) -> Option<Self> {
        let mut git_dir = worktree.join(".git");
        if fs::metadata(&git_dir).ok()?.is_file() {
            let link = small_file::read(&git_dir)?;
            git_dir = worktree.join(link.strip_prefix("gitdir:")?.trim());
        }
        let git_dir = git_dir.canonicalize().ok()?;
        let common_dir = match small_file::read(&git_dir.join("commondir")) {
            Some(link) => git_dir.join(link.trim()).canonicalize().ok()?,
            None => git_dir.clone(),
        };
        let is_real = git_dir.join("HEAD").is_file() && common_dir.join("objects").is_dir();
        is_real.then(|| Self { worktree: worktree.to_owned(), git_dir, common_dir, opened: OnceCell::new() })
    }

    pub fn worktree(&self) -> &Path {
        &self.worktree
    }

    /// The folder with this worktree's own index.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// The folder that all worktrees of the repository share, with links resolved.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Every commit that a ref, a stash entry or the HEAD of any worktree names. Store these at
    /// enrolment: a later commit can forge its date, but cannot become their ancestor.
    pub fn tips(&self) -> Vec<String> {
        let Ok(store) = self.store() else { return Vec::new() };
        BTreeSet::from_iter(refs::tips(self, store)).iter().map(ObjectId::to_string).collect()
    }

    /// The commit that introduced exactly this content at this path, line ends aside.
    ///
    /// A merge made here is `Local`: ask [`Repository::origins_of`] about its lines.
    pub fn source_of(&self, file: &Path, content: &[u8], enrolled_tips: &[String]) -> Option<Source> {
        History::new(self, file, &|_| None, enrolled_tips)?.source_of(content)
    }

    /// For each line, the commit that introduced it to this file, for content that git put
    /// together from several commits. Conflict markers and uncommitted lines get `None`.
    pub fn origins_of(&self, file: &Path, lines: &[&str], enrolled_tips: &[String]) -> Vec<Option<Source>> {
        self.origins_in(file, &|content| Some(content.to_vec()), lines, enrolled_tips)
    }

    /// The same for lines of the form in which the file is compared, such as the entries of a settings file.
    pub fn origins_in(
        &self,
        file: &Path,
        form: Form<'_>,
        lines: &[&str],
        enrolled_tips: &[String],
    ) -> Vec<Option<Source>> {
        let mut history = History::new(self, file, form, enrolled_tips);
        let origin = |line: &&str| history.as_mut()?.origin_of(line);
        lines.iter().map(origin).collect()
    }

    /// The file's content in a revision, following links; `None` if it was not there.
    pub fn version_at(&self, rev: &str, file: &Path) -> Result<Option<Vec<u8>>, Error> {
        let store = self.store()?;
        let tree = (store.rev_parse_single(rev).ok())
            .and_then(|id| id.object().ok()?.peel_to_tree().ok())
            .ok_or_else(|| Error::UnknownRevision(rev.to_owned()))?;
        let mut path = self.relative(file);
        for _ in 0..MAX_LINK_HOPS {
            let Some(current) = path else { break };
            let entry = tree.lookup_entry_by_path(&current);
            let entry = entry.map_err(|cause| self.unreadable(cause))?;
            let Some(entry) = entry.filter(|entry| entry.mode().is_blob_or_symlink()) else { break };
            let blob = entry.object().map_err(|cause| self.unreadable(cause))?;
            let content = blob.detach().data;
            if !entry.mode().is_link() {
                return Ok(Some(content));
            }
            path = inside(&current.with_file_name(&*String::from_utf8_lossy(&content)));
        }
        Ok(None)
    }

    fn relative(&self, file: &Path) -> Option<PathBuf> {
        inside(file.strip_prefix(&self.worktree).ok()?)
    }

    fn unreadable(&self, cause: impl ToString) -> Error {
        Error::Unreadable { path: self.worktree.clone(), cause: cause.to_string() }
    }

    fn store(&self) -> Result<&gix::Repository, Error> {
        let opened = self.opened.get_or_init(|| self.open()).as_ref();
        opened.map_err(|cause| self.unreadable(cause))
    }

    fn open(&self) -> Result<gix::Repository, String> {
        // gix would wait for ever on a pipe.
        for name in ["config", "packed-refs", "shallow", "objects/info/alternates"] {
            if fs::metadata(self.common_dir.join(name)).is_ok_and(|file| !file.is_file()) {
                return Err(format!("{name} is not a regular file"));
            }
        }
        let options = gix::open::Options::isolated()
            .open_path_as_is(true)
            .config_overrides(["gitoxide.objects.allocLimit=128m"]);
        let mut store = options.open(&self.git_dir).map_err(|cause| cause.to_string())?;
        // A replacement could make new text seem part of a commit from before enrolment.
        store.objects.ignore_replacements = true;
        Ok(store)
    }
}

/// A relative path without `.` and `..`, unless it leaves its root.
fn inside(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => plain.push(name),
            Component::CurDir => {}
            Component::ParentDir if plain.pop() => {}
            _ => return None,
        }
    }
    Some(plain)
}
