//! The one path for every change: read it, gather facts, decide, commit, and only then rewrite.

use std::cell::Cell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Engine, imports};
use crate::catalog::Format;
use crate::disk::links;
use crate::evidence::Attribution;
use crate::journal;
use crate::model::{Action, Mode, State, Trigger, Writer};
use crate::policy::{self, Decision};
use crate::store::{self, Applied, Error, FileError, Handled, Retry, Site, VANISH_WAIT, WRITER_WAIT, Write};
use crate::text::Edit;
use crate::writer::git::Operation;

/// `sync` does not wait longer than this for a file that never stops changing.
const MAX_WAIT: Duration = Duration::from_secs(5);
/// The wait may have passed in a queue, so a file gets this many more looks before it is a gap.
const LAST_TRIES: usize = 5;
/// The cause of the gap that such a file is.
pub const UNSETTLED: &str = "it keeps changing, so it could not be checked; stop the program that writes it";
const GIT_POLL: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
#[must_use]
pub struct Outcome {
    pub retry: Option<Retry>,
    /// What the file imports or links to, which needs watching and checking too.
    pub follow: Vec<PathBuf>,
    /// Those of them that it only orders read.
    pub ordered: Vec<PathBuf>,
    /// It names other files to load or run than before.
    pub has_new_additions: bool,
}

impl Engine {
    /// Handles whatever happened at `path`. `waited` is how long it has been unsettled.
    /// A file that cannot be read or cleaned becomes a gap, so the only error is the journal's.
    pub fn check(&self, path: &Path, trigger: Trigger, waited: Duration) -> journal::Result<Outcome> {
        let Some(target) = self.locate(path)? else {
            return self.check_unguarded(path, trigger, waited);
        };
        let links_before = path.is_symlink().then(|| self.journal.references_from(path)).transpose()?;
        let (is_old, has_changed) = (self.predates_coverage(&target)?, Cell::new(false));
        let is_poison = |real: &Path| self.evidence().is_poison(&target, real);
        let mut site = self.lock(&target)?;
        site.waited = waited;
        site.trigger = self.trigger_for(&target, trigger, is_old)?;
        site.is_poison = &is_poison;
        let mut result = self.check_site(&site, &has_changed);
        for _ in 0..if waited > MAX_WAIT { LAST_TRIES } else { 0 } {
            let Ok(Some(Retry::Unsettled(delay))) = result else { break };
            std::thread::sleep(delay);
            result = self.check_site(&site, &has_changed);
        }
        // Settings can name other files with no change to their guarded keys.
        let may_name_others = is_old || has_changed.get() || target.format == Format::Keys;
        let (has_new_additions, too_many) =
            if may_name_others { self.track_additions(&target)? } else { (false, None) };
        if is_old {
            self.track_references_anew(&target)?;
        }
        let references = self.journal.references_from(path)?;
        let retry = match result {
            Ok(Some(Retry::Unsettled(_))) if waited > MAX_WAIT => {
                self.note_gap(path, Some(&FileError::new(UNSETTLED)))?;
                Some(Retry::Later(Retry::PAUSE))
            }
            Ok(retry @ Some(Retry::Unsettled(_))) => retry,
            Ok(retry) => {
                self.note_gap(path, imports::excess(&references).or(too_many).as_ref()).map(|()| retry)?
            }
            Err(Error::File(_)) if links::is_too_long(path) && !links::is_present(path) => {
                self.note_gap(path, None).map(|()| None)?
            }
            Err(Error::File(error)) if error.kind == ErrorKind::WouldBlock && waited < WRITER_WAIT => {
                Retry::SOON
            }
            Err(Error::File(error)) => {
                self.note_gap(path, Some(&error))?;
                (error.kind == ErrorKind::ResourceBusy).then_some(Retry::Later(VANISH_WAIT))
            }
            Err(Error::Journal(error)) => return Err(error),
        };
        drop(site);
        for link in references
            .iter()
            .filter(|link| link.is_link && links_before.as_ref().is_some_and(|old| !old.contains(link)))
        {
            // The file behind it may have imports, which some agents resolve beside the link.
            self.locate(&link.target)?.map_or(Ok(()), |linked| self.track_references_anew(&linked))?;
        }
        if target.format != Format::Text && links_before.is_none() {
            // Only a part of it is guarded under its own name, and an import would bring in the whole.
            let _ = self.recheck_imports_of(path, trigger)?;
        }
        Ok(Outcome {
            retry,
            has_new_additions,
            ordered: references.iter().filter(|one| one.is_order).map(|one| one.target.clone()).collect(),
            follow: references.into_iter().map(|reference| reference.target).collect(),
        })
    }

    fn check_site(&self, site: &Site<'_>, has_changed: &Cell<bool>) -> store::Result<Option<Retry>> {
        if self.journal.intent(&site.target.path)?.is_some() {
            // Reading the file finishes a hold that was cut short.
            self.prepare_git(site, None)?;
        }
        let retry = store::at(site.target)?.read(site, &|write| {
            has_changed.set(true);
            self.handle(site, write)
        })?;
        if matches!(retry, Some(Retry::Unsettled(_))) {
            return Ok(retry);
        }
        if !has_changed.get() {
            // Whoever was seen near the file must not be blamed for its next change.
            self.witness.forget(&site.target.path);
        }
        let retry = self.hold_due_items(site)?.or(retry);
        let is_git_updated = self.update_git(&site.target.path)?;
        Ok(retry.or((!is_git_updated).then_some(Retry::Later(GIT_POLL))))
    }

    fn handle(&self, site: &Site<'_>, write: &Write<'_>) -> store::Result<Handled> {
        let (evidence, is_change) = (self.evidence(), site.trigger == Trigger::Change);
        if is_change && site.waited < WRITER_WAIT && self.git_operation(site) == Some(Operation::Running) {
            return Ok(Handled::Unsettled(Retry::PAUSE));
        }
        let attribution =
            if is_change { evidence.attribute(&self.witness, write)? } else { Attribution::default() };
        let case = evidence.case(write, site.trigger, attribution)?;

        let Decision { rulings, review } = policy::decide(&case);

        let mut plan = write.store.take_out(site, write, rulings)?;
        let doubts = self.doubts(write.target, plan.versions.as_ref(), Some((write, &case)))?;
        let patch = std::mem::take(&mut plan.patch);
        let is_kept = patch.is_empty();
        let lines = plan
            .versions
            .as_ref()
            .filter(|_| !is_kept && write.file.is_some() && write.target.format.is_loaded_whole());
        let hold = lines.map(|versions| Edit { from: versions.written.clone(), to: versions.kept.clone() });
        let committed =
            self.journal.commit(patch, || self.record_write(write, &case, plan, review, &doubts))?;
        if is_kept {
            return Ok(Handled::Kept);
        }
        crate::faults::crash_point("after-commit");
        self.prepare_git(site, hold.as_ref())?;
        Ok(match site.carry_out(committed)? {
            Applied::Done => Handled::TakenOut,
            Applied::Outdated => Handled::Unsettled(Duration::ZERO),
        })
    }

    /// Holds what had to wait for a git operation, once that has ended.
    fn hold_due_items(&self, site: &Site<'_>) -> store::Result<Option<Retry>> {
        let path = &site.target.path;
        for item in self.journal.items_in(&[State::Flagged], path)?.into_iter().filter(|item| item.due) {
            if self.git_operation(site).is_some() || self.mode_for(path)? == Mode::Observe {
                return Ok(Some(Retry::Later(GIT_POLL)));
            }
            let writer = self.journal.entry_of(&item)?.writer;
            self.move_item(site, &item, State::Held, (Action::Held, &writer), &|_| Ok(()))?;
        }
        Ok(None)
    }

    pub(super) fn git_operation(&self, site: &Site<'_>) -> Option<Operation> {
        self.evidence().repository_of(&site.target.path)?.operation()
    }

    /// Makes the file a gap without reading it. `false` if it has a rewrite that was cut short, which must be finished.
    pub fn set_aside(&self, path: &Path, cause: &str) -> journal::Result<bool> {
        if self.journal.intent(path)?.is_some() {
            return Ok(false);
        }
        self.note_gap(path, Some(&FileError::new(cause))).map(|()| true)
    }

    pub(super) fn note_gap(&self, path: &Path, error: Option<&FileError>) -> journal::Result<()> {
        let (journal, cause) = (&self.journal, error.map(FileError::to_string));
        if journal.gap(path)? == cause {
            return Ok(());
        }
        let (Some(error), Some(cause)) = (error, cause) else { return journal.set_gap(path, None) };
        let entry = journal.record(path, Action::Unguarded, &Writer::default(), |tx| {
            journal.set_gap(path, Some(&cause))?;
            (tx.entry.detail.note, tx.entry.detail.is_uncleaned) = (cause, error.is_uncleaned);
            journal.raise_alert(tx.entry.id, None)
        });
        entry.map(drop)
    }
}
