//! Accepts many flags in one go, and takes that back. Neither changes a file.

use anyhow::{Result, ensure};

use super::Engine;
use crate::journal::{self, Filter, LineRecord, Presence, Reach, Tx};
use crate::model::{Accepted, Action, Choice, Entry, EntryId, Family, Item, State, Trigger, Writer};
use crate::pending::HeldLines;
use crate::text::line_keys;

impl Engine {
    /// Passes over each item whose text is held by now, or is no longer what the person was shown. Returns the entry
    /// that stands for the whole, and one for each item.
    pub fn accept_flags(&self, shown: &[Item], note: &str, writer: &Writer) -> Result<(Entry, Vec<Entry>)> {
        let whole = self.journal.note(None, Action::Approved, writer, note)?;
        for shown in shown {
            if self.journal.file(&shown.path)?.is_some() {
                self.sync_path(&shown.path)?;
            }
        }
        let (mut entries, held) = (Vec::new(), HeldLines::in_journal(&self.journal)?);
        for shown in shown {
            let item = self.journal.item(shown.id)?;
            if !held.is_plain_flag(&item) || item.entry != shown.entry || item.text != shown.text {
                continue;
            }
            let mut approved_before = Vec::new();
            for (at, line) in line_keys(&item.text).enumerate() {
                approved_before
                    .extend(self.journal.is_approved(line, Reach::Project(&item.project))?.then_some(at));
            }
            let accepted = Accepted { with: whole.id, state: item.state, approved_before };
            entries.extend(self.decide_synced(
                &item,
                Choice::Approve { everywhere: false },
                writer,
                &|detail| {
                    detail.accepted = Some(accepted.clone());
                },
            )?);
        }
        Ok((whole, entries))
    }

    /// Makes the items pending again, apart from those that were decided or raised anew since.
    pub fn undo_acceptance(&self, whole: EntryId, writer: &Writer) -> Result<Vec<Entry>> {
        let is_part =
            |entry: &Entry| Ok(entry.detail.accepted.as_ref().is_some_and(|part| part.with == whole));
        let parts = self.journal.entries(&Filter::default().starting_with(whole), usize::MAX, is_part)?;
        let entry = self.journal.find_entry(whole)?.filter(|entry| entry.detail.imported.is_some());
        ensure!(
            !parts.is_empty() || entry.is_some(),
            "entry {whole} accepted no flags; `approve --under` and `approve --import` print the id to give"
        );
        let withdrawal = entry.map(|entry| self.withdraw_import(&entry, writer)).transpose()?;
        let mut entries = Vec::from_iter(withdrawal.flatten());
        // Of items that share a line, the first one approved it, and so is the last to be undone.
        for part in parts.into_iter().rev() {
            let (Some(&id), Some(accepted)) = (part.detail.items.first(), &part.detail.accepted) else {
                continue;
            };
            let item = self.journal.item(id)?;
            if item.state == State::Approved
                && self.last_decision(&item)?.is_some_and(|last| last.id == part.id)
            {
                entries.push(self.flag_again(&item, accepted, writer)?);
            }
        }
        Ok(entries)
    }

    fn flag_again(&self, item: &Item, accepted: &Accepted, writer: &Writer) -> Result<Entry> {
        let target = self.target_of(item)?;
        let site = self.lock(&target)?;
        let state = if self.has_left_its_file(item)? { State::Gone } else { accepted.state };
        let withdraw = |tx: &mut Tx<'_>| {
            let lines = line_keys(&item.text).enumerate();
            for (_, line) in lines.filter(|(at, _)| !accepted.approved_before.contains(at)) {
                tx.set_approved(line, Reach::Project(&item.project), false)?;
                if let Some(known) = self.journal.line(line, &item.project, &item.path)? {
                    self.journal.save_line(&LineRecord { reviewed: false, ..known })?;
                }
            }
            Ok(())
        };
        let entry = self.move_item(&site, item, state, (Action::Reopened, writer), &withdraw)?;
        let distrusted = self.trust(&target, item, false)?;
        drop(site);
        self.sync_paths(distrusted, Trigger::Change)?;
        Ok(entry)
    }

    fn has_left_its_file(&self, item: &Item) -> journal::Result<bool> {
        let mut known = Vec::new();
        for line in line_keys(&item.text) {
            known.extend(self.journal.line(line, &item.project, &item.path)?);
        }
        let is_any_present = known.iter().any(|line| line.presence == Presence::Present);
        Ok(!known.is_empty() && !is_any_present && !item.has(Family::Removal))
    }
}
