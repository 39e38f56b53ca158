//! What is different where jj keeps the working tree.
//!
//! jj has no index and runs no filter. It records every change of a file in its working-copy commit, and rebases
//! that commit's descendants.

mod conflict;
mod message;
mod workspace;

use std::collections::HashSet;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::{Repository, refs};
pub use conflict::side_lines;
pub use workspace::Workspace;

/// The most sides of a conflict that are read.
const MAX_SIDES: usize = 8;
/// How long after it wrote a file git may still be busy with the same checkout.
const CHECKOUT_TIME: Duration = Duration::from_secs(600);

/// Git never checks out a `.git`, but it does check out a `.jj`. So a commit could bring a forged workspace, in
/// which its own text would pass for a commit that is being edited.
pub fn may_have_come_by_git(folder: &Path, jj: &Workspace) -> bool {
    let Some(outer) = folder.parent().and_then(Repository::git_worktree_of) else { return false };
    let is_tracked = || {
        let prefix = outer.relative(folder)?.join("");
        let index = outer.index().ok()?;
        Some(index.prefixed_entries(prefix.as_os_str().as_encoded_bytes().as_bstr()).is_some())
    };
    // The index does not list the files until git has let go of its lock.
    let is_arriving =
        outer.git_dir.join("index.lock").exists() && jj.age().is_none_or(|age| age < CHECKOUT_TIME);
    is_arriving || is_tracked().unwrap_or(true)
}

impl Repository {
    pub fn is_jj(&self) -> bool {
        self.jj.is_some()
    }

    /// Whether jj wrote the file from a commit. What it only found in the file and recorded does not count.
    /// `content` is `None` for a link or a missing file.
    pub fn is_checked_out_by_jj(&self, file: &Path, content: Option<&[u8]>) -> bool {
        let (Some(jj), Some(name)) = (&self.jj, self.relative(file)) else { return false };
        let link = file.read_link().ok().map(|link| link.into_os_string().into_vec());
        let content = link.as_deref().or(content);
        if content.is_none() && file.exists() {
            return false;
        }
        jj.has_checked_out(&|commit| match (self.blob_in(commit, &name), content) {
            (Some(id), Some(content))
                if self.blob(id).content.is_some_and(|blob| is_same(&blob, content)) =>
            {
                true
            }
            (_, Some(content)) => self.is_conflict_in(commit, &name, content) && !jj.is_older_than(file),
            (id, None) => id.is_none(),
        })
    }

    /// A commit with a conflict keeps each side's files in a folder of its own.
    fn is_conflict_in(&self, commit: ObjectId, name: &Path, content: &[u8]) -> bool {
        let content = String::from_utf8_lossy(content);
        let lines = side_lines(content.lines());
        if !lines.contains(&None) {
            return false;
        }
        let folders =
            (0..MAX_SIDES).flat_map(|side| ["side", "base"].map(|kind| format!(".jjconflict-{kind}-{side}")));
        let blobs = folders.filter_map(|folder| self.blob_in(commit, &PathBuf::from(folder).join(name)));
        let sides: Vec<Vec<u8>> = blobs.filter_map(|id| self.blob(id).content).collect();
        let known: HashSet<&[u8]> = sides.iter().flat_map(|side| side.lines()).collect();
        !sides.is_empty()
            && lines.iter().flatten().all(|line| line.is_empty() || known.contains(line.as_bytes()))
    }

    /// Whether the working-copy commit is more than a place for uncommitted changes: it has a description,
    /// a name or a child.
    pub fn is_editing_commit(&self) -> bool {
        let Some((jj, id)) = self.jj.as_ref().and_then(|jj| Some((jj, jj.working_commit()?))) else {
            return false;
        };
        let Some(commit) = self.store().ok().and_then(|store| store.find_commit(id).ok()) else {
            return false;
        };
        // Once git has moved HEAD, jj's next command leaves the commit and starts a new one.
        let is_left = refs::head(self) != commit.parent_ids().next().map(gix::Id::detach);
        !is_left
            && !self.has_jj_in_head()
            && (!commit.message_raw_sloppy().trim().is_empty()
                || jj.view().heads().all(|head| head != id)
                || jj.view().names().any(|(_, named)| named == id))
    }

    /// A `.jj` that a commit has is no workspace of the user's.
    fn has_jj_in_head(&self) -> bool {
        let tree = || self.store().ok()?.find_commit(refs::head(self)?).ok()?.tree().ok();
        tree().is_some_and(|tree| {
            tree.iter().flatten().any(|entry| entry.filename().eq_ignore_ascii_case(b".jj"))
        })
    }

    /// Spells jj's `@-`, `name@remote`, bookmarks and tags so that git knows them. `HEAD` is the same as `@-`.
    pub(super) fn in_git_words(&self, revision: &str) -> Option<String> {
        let jj = self.jj.as_ref()?;
        let (name, steps) = revision.split_at(revision.find(['~', '^']).unwrap_or(revision.len()));
        let bare = name.trim_end_matches('-');
        let start = match bare {
            "@" if bare != name => jj.working_commit()?.to_string(),
            "@" | "HEAD" => refs::head(self)?.to_string(),
            _ => match bare.rsplit_once('@') {
                Some((bookmark, remote)) if !remote.starts_with('{') => {
                    format!("refs/remotes/{remote}/{bookmark}")
                }
                _ => jj.view().names().find(|(known, _)| known == bare.as_bytes())?.1.to_string(),
            },
        };
        Some(format!("{start}~{}{steps}", name.len() - bare.len()))
    }
}

/// jj can be set to convert line ends.
fn is_same(blob: &[u8], content: &[u8]) -> bool {
    blob == content || content.replace("\r\n", "\n") == blob
}
