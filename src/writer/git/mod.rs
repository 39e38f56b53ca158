//! What a repository says about where text came from.
//!
//! Repositories are only read: nothing that one configures is ever run.

mod attributes;
mod history;
mod ignored;
mod jj;
mod operation;
mod refs;
mod reftable;
#[cfg(test)]
mod tests;
mod tracked;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use gix::ObjectId;
use serde::{Deserialize, Serialize};

use super::small_file;
use crate::model::{Certainty, Commit, Kind, Writer};
use history::History;
pub use jj::side_lines;
pub use operation::Operation;
pub use refs::git_dirs_in;
pub use tracked::{Blob, Loss, Tracked};

const MAX_LINK_HOPS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the git repository at {}: {cause}; check it with `git fsck`", .path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("cannot read the reftable of {}: {cause}; this needs git 2.45 or later on the PATH", .path.display())]
    Reftable { path: PathBuf, cause: String },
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
    jj: Option<jj::Workspace>,
    /// Whether git's HEAD and index belong to this working tree. They do not in a workspace that only jj knows.
    is_git_worktree: bool,
    opened: OnceCell<Result<gix::Repository, String>>,
    reftable: OnceCell<Result<reftable::Refs, String>>,
    reftable_logs: OnceCell<Option<BTreeMap<String, Vec<refs::Move>>>>,
}

impl Repository {
    /// The innermost working tree of git or jj around an absolute path, which need not exist.
    pub fn containing(file: &Path) -> Option<Self> {
        file.ancestors().find_map(Self::at)
    }

    /// The same as git sees it, and so do agents that look for `.git`.
    pub fn git_worktree_of(file: &Path) -> Option<Self> {
        file.ancestors().find(|folder| git_folders(&folder.join(".git")).is_some()).and_then(Self::at)
    }

    fn at(worktree: &Path) -> Option<Self> {
        let (jj, own) = (jj::Workspace::at(worktree), git_folders(&worktree.join(".git")));
        let is_git_worktree = own.is_some();
        let jj = jj.filter(|jj| is_git_worktree || !jj::may_have_come_by_git(worktree, jj));
        let (git_dir, common_dir) = own.or_else(|| git_folders(&jj.as_ref()?.git_dir))?;
        let (worktree, (opened, reftable, reftable_logs)) = (worktree.to_owned(), Default::default());
        Some(Self { worktree, git_dir, common_dir, jj, is_git_worktree, opened, reftable, reftable_logs })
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

    /// The folder that stands for all working trees of the repository.
    pub fn project(&self) -> &Path {
        let jj =
            self.jj.as_ref().filter(|jj| !self.is_git_worktree && self.common_dir.starts_with(&jj.shared));
        let own = jj.and_then(|jj| jj.shared.parent()).unwrap_or(&self.common_dir);
        own.parent().filter(|_| [".git", ".jj"].iter().any(|name| own.ends_with(name))).unwrap_or(own)
    }

    /// The kind of hash that names the objects.
    pub fn hash_kind(&self) -> Result<gix::hash::Kind, Error> {
        Ok(self.store()?.object_hash())
    }

    /// Every commit that a ref, a stash entry or the HEAD of any worktree names. Store these at
    /// enrolment: a later commit can forge its date, but cannot become their ancestor.
    pub fn tips(&self) -> Vec<String> {
        BTreeSet::from_iter(refs::tips(self)).iter().map(ObjectId::to_string).collect()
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
        let Some(name) = self.real_path_at(rev, file)?.and_then(|real| self.relative(&real)) else {
            return Ok(None);
        };
        let entry = self.tree_at(rev)?.lookup_entry_by_path(name).map_err(|cause| self.unreadable(cause))?;
        let blob = entry.filter(|entry| entry.mode().is_blob()).map(|entry| entry.object()).transpose();
        Ok(blob.map_err(|cause| self.unreadable(cause))?.map(|blob| blob.detach().data))
    }

    /// Where a path led by the links of a revision; `None` if that is outside the repository.
    pub fn real_path_at(&self, rev: &str, file: &Path) -> Result<Option<PathBuf>, Error> {
        let (tree, mut path) = (self.tree_at(rev)?, self.relative(file));
        for _ in 0..MAX_LINK_HOPS {
            let Some(current) = path else { break };
            let mut link = None;
            // A tree has nothing below a link, so only one of the names can be one.
            for name in current.ancestors().filter(|name| name.file_name().is_some()) {
                if let Some(entry) =
                    tree.lookup_entry_by_path(name).map_err(|cause| self.unreadable(cause))?
                {
                    link = entry.mode().is_link().then_some((name, entry));
                    break;
                }
            }
            let Some((name, entry)) = link else { return Ok(Some(self.worktree.join(&current))) };
            let destination = entry.object().map_err(|cause| self.unreadable(cause))?.detach().data;
            let rest = current.strip_prefix(name).unwrap_or(&current);
            path = inside(&name.with_file_name(OsStr::from_bytes(&destination)).join(rest));
        }
        Ok(None)
    }

    /// Every file and link in a revision, as a path in this working tree.
    pub fn files_at(&self, rev: &str) -> Result<BTreeSet<PathBuf>, Error> {
        let entries =
            self.tree_at(rev)?.traverse().breadthfirst.files().map_err(|cause| self.unreadable(cause))?;
        let files = entries.into_iter().filter(|entry| entry.mode.is_blob_or_symlink());
        Ok(files.filter_map(|entry| self.absolute(&entry.filepath)).collect())
    }

    /// The commit that a revision has for the submodule in this folder.
    pub fn submodule_at(&self, rev: &str, folder: &Path) -> Result<Option<String>, Error> {
        let Some(name) = self.relative(folder) else { return Ok(None) };
        let entry = self.tree_at(rev)?.lookup_entry_by_path(name).map_err(|cause| self.unreadable(cause))?;
        Ok(entry.filter(|entry| entry.mode().is_commit()).map(|entry| entry.object_id().to_string()))
    }

    /// Every path in the index.
    pub fn tracked_files(&self) -> Result<Vec<PathBuf>, Error> {
        let index = self.index()?;
        Ok(index.entries().iter().filter_map(|entry| self.absolute(entry.path(&index))).collect())
    }

    fn absolute(&self, name: &[u8]) -> Option<PathBuf> {
        Some(self.worktree.join(inside(Path::new(OsStr::from_bytes(name)))?))
    }

    fn tree_at(&self, rev: &str) -> Result<gix::Tree<'_>, Error> {
        let store = self.store()?;
        (self.resolve(rev)?)
            .and_then(|id| store.find_object(id).ok()?.peel_to_tree().ok())
            .ok_or_else(|| Error::UnknownRevision(rev.to_owned()))
    }

    fn resolve(&self, revision: &str) -> Result<Option<ObjectId>, Error> {
        if let Some(refs) = self.reftable() {
            refs.as_ref()
                .map_err(|cause| Error::Reftable { path: self.worktree.clone(), cause: cause.clone() })?;
            return Ok(reftable::resolve(&self.git_dir, revision));
        }
        let store = self.store()?;
        let by_git = |revision: &str| store.rev_parse_single(revision).ok().map(gix::Id::detach);
        let by_jj = || by_git(&self.in_git_words(revision)?);
        // Where git is used too, it may have moved a branch since jj last looked.
        Ok(match revision.split(['~', '^']).next() {
            _ if self.is_git_worktree => by_git(revision).or_else(by_jj),
            Some("HEAD" | "@") => by_jj(),
            _ => by_jj().or_else(|| by_git(revision)),
        })
    }

    /// `None` if the refs are plain files.
    fn reftable(&self) -> Option<&Result<reftable::Refs, String>> {
        let storage = self.store().ok()?.config_snapshot().string("extensions.refStorage")?;
        (storage.starts_with(b"reftable"))
            .then(|| self.reftable.get_or_init(|| reftable::refs(&self.git_dir)))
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

/// The private and the shared folder that a `.git` is or leads to.
fn git_folders(mark: &Path) -> Option<(PathBuf, PathBuf)> {
    let git_dir = match fs::metadata(mark).ok()?.is_file() {
        true => mark.parent()?.join(small_file::read(mark)?.strip_prefix("gitdir:")?.trim()),
        false => mark.to_owned(),
    };
    let git_dir = git_dir.canonicalize().ok()?;
    let common_dir = match small_file::read(&git_dir.join("commondir")) {
        Some(link) => git_dir.join(link.trim()).canonicalize().ok()?,
        None => git_dir.clone(),
    };
    (git_dir.join("HEAD").is_file() && common_dir.join("objects").is_dir()).then_some((git_dir, common_dir))
}

/// A relative path without `.` and `..`, unless it leaves its root.
pub fn inside(path: &Path) -> Option<PathBuf> {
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
