//! Keeps each repository in step with what is held of its files. A repository that cannot be written never
//! stops a hold: the cause is kept for `show` and `doctor`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Engine;
use crate::journal::Result;
use crate::model::{Action, Family, Finding, State, Subject, Writer, item_key};
use crate::policy::Ruling;
use crate::store::git::{self, GitFile, Orphan, Protection, UNINSTALLED_AT};
use crate::store::{self, Site};
use crate::text::{Cut, Edit, Text, hunks};

fn failure_setting(path: &Path) -> String {
    format!("git failure {}", path.display())
}

impl Engine {
    /// Comes before held text leaves the file, so that no commit in between can remove it.
    pub(super) fn prepare_git(&self, site: &Site<'_>, hold: Option<&Edit>) -> Result<()> {
        match GitFile::at(&site.target.path).map(|file| file.prepare(&self.journal, hold)) {
            Some(Err(store::Error::Journal(error))) => Err(error),
            // The update that follows the rewrite meets the same failure, and records it.
            _ => Ok(()),
        }
    }

    /// The caller holds the path's lock. `false` if git was at work, so that this must be repeated.
    pub(super) fn update_git(&self, path: &Path) -> Result<bool> {
        let Some(file) = GitFile::at(path) else { return Ok(true) };
        let (update, failure) = match file.update(&self.journal) {
            Ok(update) => (update, None),
            Err(store::Error::File(error)) => (git::Update::default(), Some(error.to_string())),
            Err(store::Error::Journal(error)) => return Err(error),
        };
        self.journal.set_setting(&failure_setting(path), failure.as_deref())?;
        update.orphans.into_iter().try_for_each(|orphan| self.raise_orphan(path, orphan))?;
        if failure.is_none() {
            self.tell_of_skipped_edits(path, update.has_skipped_edits)?;
        }
        let mut ended = self.journal.items_in(&[State::Held], path)?;
        ended.retain(|item| update.ended.contains(&item.key));
        if ended.is_empty() {
            return Ok(!update.is_unfinished);
        }
        self.journal.record(path, Action::Deleted, &Writer::default(), |tx| {
            tx.entry.detail.note = "git no longer has what was held".to_owned();
            tx.entry.detail.items = ended.iter().map(|item| item.id).collect();
            ended.into_iter().try_for_each(|item| tx.transition(item, State::Gone))
        })?;
        self.update_git(path)
    }

    /// Git says nothing of an edit behind the skip-worktree bit, so its author would take it for committed.
    fn tell_of_skipped_edits(&self, path: &Path, has_any: bool) -> Result<()> {
        let (key, nobody) = (item_key::edits_skipped_by_git(), Writer::default());
        match self.journal.item_at(key, path)?.filter(|item| item.state != State::Gone) {
            None if has_any => {
                let Some(file) = self.journal.file(path)? else { return Ok(()) };
                let reason = "Git leaves your edits of this file out of commits until you approve or reject what \
                    is held of it.";
                let notice = Ruling::notice(key, Finding::new(Family::Git, reason));
                self.journal.record(path, Action::Flagged, &nobody, |tx| {
                    (tx.entry.before, tx.entry.written, tx.entry.after) =
                        (file.current, file.current, file.current);
                    tx.raise(&file.project, notice)
                })?;
            }
            Some(notice) if !has_any => {
                self.journal.record(path, Action::Deleted, &nobody, |tx| {
                    tx.entry.detail.note = "git no longer passes over an edit".to_owned();
                    tx.entry.detail.items = vec![notice.id];
                    tx.transition(notice, State::Gone)
                })?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Without an item, nobody could decide on the text or see that it is missing.
    fn raise_orphan(&self, path: &Path, Orphan { key, restored }: Orphan) -> Result<()> {
        let Some(file) = self.journal.file(path)? else { return Ok(()) };
        let accepted = self.journal.content(file.current)?;
        let (without, with) = (Text::new(&accepted), Text::new(&restored));
        let cuts =
            hunks(&without, &with).into_iter().map(|hunk| Cut { lines: hunk.new, back: hunk.old.collect() });
        let cuts: Vec<Cut> = cuts.collect();
        let text = with.join(cuts.iter().flat_map(|cut| cut.lines.clone()));
        let reason = "It was held before this repository was copied or guarded anew, and git still has it.";
        let notice = Ruling::notice(key, Finding::new(Family::Git, reason));
        let ruling =
            Ruling { subject: Subject::Passage, state: State::Held, is_quiet: true, text, cuts, ..notice };
        let entry = self.journal.record(path, Action::Held, &Writer::default(), |tx| {
            let written = Some(self.journal.store(&restored, file.current)?);
            (tx.entry.before, tx.entry.written, tx.entry.after) = (file.current, written, file.current);
            tx.raise(&file.project, ruling)
        });
        entry.map(drop)
    }

    /// The files that have held text, or something set in their repository.
    pub fn files_held_from_git(&self) -> anyhow::Result<BTreeSet<PathBuf>> {
        let held = self.journal.pending()?.into_iter().filter(|item| item.state == State::Held);
        Ok(held.map(|item| item.path).chain(git::recorded_files(&self.dirs().state)?).collect())
    }

    /// A commit or a change of attributes brings no event for the file itself.
    pub(super) fn update_all_git(&self) -> anyhow::Result<()> {
        for path in self.files_held_from_git()? {
            let _lock = self.journal.lock(&path)?;
            self.update_git(&path)?;
        }
        Ok(())
    }

    /// What is set in the file's repository, or why nothing could be.
    pub fn git_protection(&self, path: &Path) -> Result<Option<std::result::Result<Protection, String>>> {
        let failure = self.journal.setting(&failure_setting(path))?;
        Ok(GitFile::at(path).and_then(|file| failure.map(Err).or_else(|| file.protection().map(Ok))))
    }

    /// Until guarding is started again, what is held by now gets no filter again.
    pub fn stop_git_filters(&self) -> Result<()> {
        let last = self.journal.pending()?.into_iter().map(|item| item.entry).max();
        self.journal.set_setting(UNINSTALLED_AT, last.map(|entry| entry.to_string()).as_deref())
    }

    pub fn resume_git_filters(&self) -> Result<()> {
        self.journal.set_setting(UNINSTALLED_AT, None)
    }
}
