//! Keeps git working while text that it has is held, so that nobody commits a removal that they did not choose.
//!
//! A filter on the one path takes held lines out of what git checks out, and puts them back into what it stores.
//! Where a filter cannot do that, the path gets git's skip-worktree bit.

mod filter;
mod index;
mod lock;
mod plan;
mod record;
mod registry;
mod setup;

use std::io;
use std::path::{Path, PathBuf};

use super::Result;
use crate::disk;
use crate::journal::Journal;
use crate::model::{Kind, Version, version_of};
use crate::text::{Edit, Key};
use crate::writer::git::{self, Loss, Operation, Repository, Tracked};
use record::Record;

pub use plan::Orphan;
pub use record::SkipReason;
pub use registry::{UNINSTALLED_AT, recorded_files, remove_all};

/// A path in a working tree.
pub struct GitFile {
    repository: Repository,
    path: PathBuf,
    /// Relative to the working tree.
    name: PathBuf,
}

/// What is set in the repository for one file.
pub struct Protection {
    pub items: Vec<Key>,
    pub skip_reason: Option<SkipReason>,
    /// The folder with git's `config` and `info/attributes`.
    pub git_folder: PathBuf,
}

/// What an update found, and leaves to its caller.
#[derive(Default)]
pub struct Update {
    /// Held items whose text git had, and has dropped.
    pub ended: Vec<Key>,
    pub orphans: Vec<Orphan>,
    /// The file has changed behind its skip-worktree bit, so git does not see the change.
    pub has_skipped_edits: bool,
    /// Git was at work, so the update must be repeated.
    pub is_unfinished: bool,
}

impl GitFile {
    pub fn at(path: &Path) -> Option<Self> {
        let repository = Repository::git_worktree_of(path.parent()?)?;
        let name = path.strip_prefix(repository.worktree()).ok()?.to_owned();
        Some(Self { repository, path: path.to_owned(), name })
    }

    /// A file that the index lacks, as after `git rm --cached` or a move, is what HEAD has under either name.
    fn tracked(&self, former_name: Option<&Path>) -> Result<Tracked, git::Error> {
        let mut tracked = self.repository.tracked(&self.name)?;
        if tracked.sides.is_empty() {
            let mut names = former_name.into_iter().chain([self.name.as_path()]);
            tracked.sides.extend(names.find_map(|name| self.repository.in_head(name)));
        }
        Ok(tracked)
    }

    pub fn protection(&self) -> Option<Protection> {
        let Record { items, skip_reason, .. } = self.record().filter(|record| !record.items.is_empty())?;
        let items = items.into_iter().map(|item| item.key).collect();
        Some(Protection { items, skip_reason, git_folder: self.repository.common_dir().to_owned() })
    }

    /// Comes before held text leaves the file. `hold` is the edit of a hold that has no item yet.
    pub fn prepare(&self, journal: &Journal, hold: Option<&Edit>) -> Result<()> {
        let Some(plan) = self.plan(journal, hold)? else { return Ok(()) };
        self.carry_out(journal.folder(), plan.old, plan.new, &plan.tracked, false)?;
        Ok(())
    }

    /// Makes the repository agree with the held items. It can be cut short and repeated at any point.
    pub fn update(&self, journal: &Journal) -> Result<Update> {
        let Some(plan) = self.plan(journal, None)? else { return Ok(Update::default()) };
        let mut update = Update { orphans: plan.orphans, ..Update::default() };
        for item in plan.new.items.iter().filter(|item| !item.text.is_in_index(&plan.tracked)) {
            let has_ended =
                match (self.repository.loss_of(&self.name, &|blob| item.text.is_in(blob)), item.entry) {
                    (Some(Loss::Removed), _) => true,
                    // Undoing a commit must not cost text that was written here.
                    (Some(Loss::Unreachable), Some(entry)) => journal.entry(entry)?.writer.kind == Kind::Git,
                    _ => false,
                };
            if has_ended {
                // A rebase passes through commits that its result does not keep.
                match self.repository.operation() {
                    Some(Operation::Editing) | None => update.ended.push(item.key),
                    Some(_) => update.is_unfinished = true,
                }
            }
        }
        update.is_unfinished |= !self.carry_out(journal.folder(), plan.old, plan.new, &plan.tracked, true)?;
        update.has_skipped_edits = self.record().is_some_and(|record| self.has_skipped_edits(&record));
        Ok(update)
    }

    fn has_skipped_edits(&self, record: &Record) -> bool {
        match record.skip_reason {
            // A file at the path ends the skip, but a link does not.
            Some(SkipReason::Missing) => record.owns_skip_bit && self.path.is_symlink(),
            _ => record.skipped_version.is_some_and(|version| version != self.version_on_disk()),
        }
    }

    fn version_on_disk(&self) -> Version {
        let file = disk::read(&self.path).ok().and_then(disk::Found::into_snapshot);
        version_of(&file.map(|file| file.bytes).unwrap_or_default())
    }

    /// The record always names at least what is set, so that a kill leaves nothing behind that is not known.
    /// `false` if git held a lock that is needed.
    fn carry_out(
        &self,
        state: &Path,
        old: Record,
        mut new: Record,
        tracked: &Tracked,
        is_file_final: bool,
    ) -> io::Result<bool> {
        let _lock = registry::lock(state)?;
        if !new.items.is_empty() {
            registry::add(state, &self.repository)?;
        }
        let has_lost_items = old.items.iter().any(|item| !new.items.contains(item));
        new.is_index_stale = old.is_index_stale || has_lost_items || (old.is_filtered && !new.is_filtered);
        new.owns_skip_bit = old.owns_skip_bit;
        // A hold or a decision rewrites the file, which is no edit by the user.
        new.skipped_version = old.skipped_version.filter(|_| old.items == new.items);
        self.save_record(&new)?;
        let set_up = setup::update(&self.repository);
        let mut is_done = !set_up.as_ref().is_err_and(lock::is_busy);
        if let Err(error) = &set_up
            && new.is_filtered
            && (is_done || !setup::is_set(&self.repository, &self.name))
        {
            new.is_filtered = false;
            new.skip_reason.get_or_insert(SkipReason::NoFilter(error.to_string()));
        }
        self.save_fallback(&new, tracked)?;
        let must_skip =
            new.skip_reason.is_some() && new.items.iter().any(|item| item.text.is_in_index(tracked));
        new.owns_skip_bit |= must_skip && !tracked.is_skipped;
        new.skipped_version = (new.skipped_version)
            .or_else(|| is_file_final.then(|| self.version_on_disk()))
            .filter(|_| must_skip && new.owns_skip_bit);
        self.save_record(&new)?;

        let is_skipped = if new.owns_skip_bit { must_skip } else { tracked.is_skipped };
        match self.update_index(&new, tracked, is_skipped, is_file_final) {
            Err(error) if lock::is_busy(&error) => is_done = false,
            updated => {
                updated?;
                new.owns_skip_bit &= must_skip;
                new.is_index_stale &= !is_file_final;
            }
        }
        if new.items.is_empty() && is_done && is_file_final {
            self.remove_record()?;
            return set_up.map(|()| true);
        }
        self.save_record(&new).map(|()| is_done)
    }
}
