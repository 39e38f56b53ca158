//! What the index and the commits have at one path.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::index::entry::{Flags, Stage};

use super::{Error, Repository, refs};
use crate::disk::MAX_BYTES;

/// How far back from HEAD the removal of a text is looked for, and in how many refs the text itself.
const MAX_COMMITS: usize = 400;

#[derive(Clone, Debug)]
pub struct Blob {
    pub id: ObjectId,
    /// `None` if it is past the size limit, or a partial clone lacks it.
    pub content: Option<Vec<u8>>,
}

pub enum Loss {
    /// A commit that led to HEAD removed it.
    Removed,
    /// No ref has it, as after a reset or a forced push.
    Unreachable,
}

/// The index's entries for one path.
#[derive(Debug, Default)]
pub struct Tracked {
    /// One blob, or the sides of a conflict.
    pub sides: Vec<Blob>,
    /// The common ancestor in a conflict.
    pub base: Option<Blob>,
    /// The size of the working file when git last found it unchanged. `None` in a conflict.
    pub file_size: Option<u32>,
    /// Whether it has the skip-worktree bit.
    pub is_skipped: bool,
}

impl Tracked {
    /// The first blob that passes the test. In a conflict there is none if a side has removed what is asked for.
    pub fn side_that(&self, has: impl Fn(&Blob) -> bool) -> Option<&Blob> {
        let is_removed = self.base.as_ref().is_some_and(&has) && !self.sides.iter().all(&has);
        self.sides.iter().find(|side| !is_removed && has(side))
    }
}

impl Repository {
    pub fn index(&self) -> Result<gix::index::File, Error> {
        let (hash, file) = (self.store()?.object_hash(), self.git_dir.join("index"));
        // gix would wait for ever on a pipe.
        if file.exists() && !file.is_file() {
            return Err(self.unreadable("index is not a regular file"));
        }
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        gix::index::File::at_or_default(file, hash, false, options).map_err(|cause| self.unreadable(cause))
    }

    /// `name` is relative to the working tree, here and below.
    pub fn tracked(&self, name: &Path) -> Result<Tracked, Error> {
        let (index, mut tracked) = (self.index()?, Tracked::default());
        let entries = index.entry_range(name.as_os_str().as_encoded_bytes().as_bstr());
        for entry in &index.entries()[entries.unwrap_or_default()] {
            match entry.stage() {
                Stage::Base => tracked.base = Some(self.blob(entry.id)),
                _ => tracked.sides.push(self.blob(entry.id)),
            }
            if entry.stage() == Stage::Unconflicted {
                tracked.file_size = Some(entry.stat.size);
                tracked.is_skipped = entry.flags.contains(Flags::SKIP_WORKTREE);
            }
        }
        Ok(tracked)
    }

    pub fn in_head(&self, name: &Path) -> Option<Blob> {
        Some(self.blob(self.blob_in(refs::head(self)?, name)?))
    }

    /// Whether the file passes the test in HEAD. Where refs cannot be read, it is taken to.
    pub fn head_has(&self, name: &Path, has: &dyn Fn(&Blob) -> bool) -> bool {
        match refs::head(self) {
            Some(_) => self.in_head(name).is_some_and(|blob| has(&blob)),
            None => self.reftable().is_some_and(Result::is_err),
        }
    }

    /// How HEAD came to lack something for good. `None` if HEAD has it, or is only an older branch.
    pub fn loss_of(&self, name: &Path, has: &dyn Fn(&Blob) -> bool) -> Option<Loss> {
        let (store, head) = (self.store().ok()?, refs::head(self)?);
        let mut lacking = HashSet::new();
        let mut is_in =
            |commit| self.blob_in(commit, name).is_some_and(|id| lacking.insert(id) && has(&self.blob(id)));
        let (mut queue, mut seen) = (VecDeque::from([head]), HashSet::new());
        while let Some(id) = queue.pop_front().filter(|_| seen.len() < MAX_COMMITS) {
            if !seen.insert(id) {
                continue;
            } else if is_in(id) {
                return (id != head).then_some(Loss::Removed);
            } else if let Ok(commit) = store.find_commit(id) {
                queue.extend(commit.parent_ids().map(gix::Id::detach));
            }
        }
        (!refs::tips(self).into_iter().take(MAX_COMMITS).any(is_in)).then_some(Loss::Unreachable)
    }

    pub(super) fn blob_in(&self, commit: ObjectId, name: &Path) -> Option<ObjectId> {
        let tree = self.store().ok()?.find_commit(commit).ok()?.tree().ok()?;
        Some(tree.lookup_entry_by_path(name).ok()??.object_id())
    }

    pub(super) fn blob(&self, id: ObjectId) -> Blob {
        let read = || {
            let store = self.store().ok()?;
            store.find_header(id).ok().filter(|header| header.size() <= MAX_BYTES)?;
            Some(store.find_blob(id).ok()?.take_data())
        };
        Blob { id, content: read() }
    }
}
