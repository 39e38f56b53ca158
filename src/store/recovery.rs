//! Finishes a rewrite that was cut short.

use super::write::{self, Progress};
use super::{Applied, Patch, Result, Site};
use crate::journal::Intent;
use crate::model::{Action, Family, Finding, Item, State, Writer};
use crate::policy::Ruling;
use crate::text::{Key, key};

/// How often a repair starts over because someone else wrote first.
const MAX_REPAIRS: usize = 20;

impl Site<'_> {
    /// Repairs only an image that it recognises, and keeps whatever was added around it.
    pub(super) fn recover(&self) -> Result<()> {
        let (journal, path) = (self.journal, &self.target.path);
        let Some(Intent { old, new }) = journal.intent(path)? else { return Ok(()) };
        for _ in 0..MAX_REPAIRS {
            let found = self.read_file()?.into_snapshot();
            let present = found.as_ref().map(|found| &found.bytes[..]);
            let owed = match (old.as_deref(), new.as_deref(), present) {
                (Some(old), Some(new), Some(present)) => match write::progress(old, new, present) {
                    Progress::Owed(owed) => Some(owed),
                    Progress::Unrecognised => return self.give_up(),
                    progress => return Ok(journal.end_intent(path, progress == Progress::Done)?),
                },
                (old, new, present) if old == present => new.map(<[u8]>::to_vec),
                (_, new, present) => {
                    let is_done = new.zip(present).is_some_and(|(new, present)| present.starts_with(new));
                    return Ok(journal.end_intent(path, is_done)?);
                }
            };
            // A repair can be cut short too, so it has an intent of its own.
            let patch = Patch::rewrite(path, found.as_ref(), owed.as_deref(), self.file_record()?.mode);
            let applied = self.apply(journal.commit(patch, || Ok(()))?);
            if super::error::not_cleaned(applied)? == Applied::Done {
                return journal.transaction(|| {
                    let note = "finished a rewrite that had been cut short";
                    journal.note(Some(path), Action::Recovered, &Writer::default(), note)?;
                    Ok(journal.end_intent(path, true)?)
                });
            }
            journal.set_intent(path, old.as_deref(), new.as_deref())?;
        }
        Err(write::busy())
    }

    fn give_up(&self) -> Result<()> {
        self.journal.transaction(|| {
            // With a gap, the rewrite was refused rather than cut short.
            if self.journal.gap(&self.target.path)?.is_none() {
                let reason =
                    "A rewrite of this file was cut short, and it has changed since. Check it for leftover text.";
                self.report_interruption(key(""), reason)?;
            }
            Ok(self.journal.end_intent(&self.target.path, false)?)
        })
    }

    /// Ends an item whose cause has passed.
    pub(super) fn end_item(&self, item: Item, note: &str) -> Result<()> {
        self.journal.record(&self.target.path, Action::Recovered, &Writer::default(), |tx| {
            (tx.entry.detail.note, tx.entry.detail.items) = (note.to_owned(), vec![item.id]);
            tx.transition(item, State::Gone)
        })?;
        Ok(())
    }

    pub(super) fn report_interruption(&self, key: Key, reason: &str) -> Result<()> {
        let notice = Ruling::notice(key, Finding::new(Family::Interrupted, reason));
        let (path, project) = (&self.target.path, &self.target.project);
        self.journal.record(path, Action::Flagged, &Writer::default(), |tx| tx.raise(project, notice))?;
        Ok(())
    }
}
