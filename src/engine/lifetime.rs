//! An item ends when its text or file goes, and is open again if that returns.

use std::collections::HashSet;
use std::path::Path;

use super::Engine;
use crate::journal::{Filter, Place, Result, Tx};
use crate::model::{Action, Family, Item, Kind, State, Subject, Writer};
use crate::store;
use crate::text::{Change, Key, Text, key, line_keys};

fn keys_of(text: &Text<'_>) -> HashSet<Key> {
    (0..text.len()).map(|line| key(&text.readable(line))).collect()
}

fn letters(text: &str) -> String {
    text.split_whitespace().collect()
}

impl Engine {
    /// `change` is the one that the entry has just made to the file's baseline.
    pub(super) fn update_items(&self, tx: &mut Tx<'_>, change: &Change<'_>) -> Result<()> {
        // Another branch lacks the file only for a while, and what we remove ourselves is held, not gone.
        let is_deleted = tx.entry.action == Action::Deleted && tx.entry.writer.kind != Kind::Git;
        let states = [State::Flagged, State::Unreviewed, State::Gone]
            .into_iter()
            .chain(is_deleted.then_some(State::Held));
        let mut items = self.journal.items_in(&Vec::from_iter(states), &tx.entry.path)?;
        items.retain(|item| {
            !tx.entry.detail.items.contains(&item.id) && store::destination_of(&item.subject).is_none()
        });
        if items.is_empty() {
            return Ok(());
        }
        let (before, after) = (keys_of(&change.before), keys_of(&change.after));
        let all_letters = std::cell::LazyCell::new(|| letters(&change.after.join(0..change.after.len())));
        let (existed, exists) = (tx.entry.before.is_some(), tx.entry.after.is_some());
        for item in items {
            let is_in = |lines: &HashSet<Key>| line_keys(&item.text).all(|line| lines.contains(&line));
            let has_left = || match item.subject {
                _ if item.text.trim().is_empty() || item.has(Family::Removal) => false,
                Subject::Passage | Subject::Settings { .. } => {
                    !line_keys(&item.text).any(|line| after.contains(&line))
                }
                Subject::Write | Subject::AgentWrites { .. } => !item
                    .text
                    .lines()
                    .map(letters)
                    .any(|line| !line.is_empty() && all_letters.contains(&line)),
                // The notice is of settings that were removed, and they are back.
                Subject::Notice => is_in(&after),
                _ => false,
            };
            match item.state {
                State::Held if self.journal.place_of(&item)?.is_unmoved() => self.end(tx, item)?,
                State::Held => {}
                State::Gone if self.journal.is_kept_out(&item)? => {
                    let has_file_returned = exists && !existed && self.journal.place_of(&item)?.is_unmoved();
                    if has_file_returned {
                        self.open_again(tx, item, State::Held)?;
                    }
                }
                State::Gone if is_in(&after) && !is_in(&before) && self.may_open_again(&item)? => {
                    let is_unreviewed = matches!(item.subject, Subject::AgentWrites { .. });
                    self.open_again(
                        tx,
                        item,
                        if is_unreviewed { State::Unreviewed } else { State::Flagged },
                    )?;
                }
                State::Gone => {}
                // Rejecting a removal is how it is undone, so that stays open.
                _ if (!exists && !item.has(Family::Removal) && item.subject != Subject::Spread)
                    || has_left() =>
                {
                    self.end(tx, item)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn may_open_again(&self, item: &Item) -> Result<bool> {
        let is_approved = self.evidence().are_approved(&item.project, &item.text)?;
        Ok(!is_approved && !item.findings.is_empty() && item.subject != Subject::Notice)
    }

    pub(super) fn end(&self, tx: &mut Tx<'_>, item: Item) -> Result<()> {
        let was_held = item.state == State::Held;
        self.journal.save_place(item.id, &Place { was_held, ..self.journal.place_of(&item)? })?;
        tx.transition(item, State::Gone)
    }

    fn open_again(&self, tx: &mut Tx<'_>, item: Item, state: State) -> Result<()> {
        self.journal.save_present_place(&item)?;
        tx.entry.detail.items.push(item.id);
        tx.transition(item, state)
    }

    /// Whether someone removed the folder of the item's file. A file that was held whole is not there to be
    /// deleted, so this is the only sign that it is no longer wanted.
    fn is_folder_removed(&self, item: &Item) -> Result<bool> {
        let is_missing = |folder: &Path| folder.try_exists().is_ok_and(|exists| !exists);
        if item.subject == Subject::Notice
            || !item.path.parent().is_some_and(is_missing)
            || !self.journal.place_of(item)?.is_unmoved()
        {
            return Ok(false);
        }
        let entry = self.journal.entry(item.entry)?;
        let last = self.journal.entries(&Filter::at(&item.path), 1, |_| Ok(true))?.pop();
        let remover = last.filter(|last| last.action == Action::Deleted).map(|last| last.writer.kind);
        // Another branch may have the folder, and an agent must not end a flag on what it removed.
        let may_return = entry.writer.kind == Kind::Git || matches!(remover, Some(Kind::Git | Kind::Agent));
        let is_about_deletion = matches!(item.subject, Subject::Unlink { .. })
            || (entry.before.is_some() && entry.written.is_none());
        Ok(!may_return && !is_about_deletion)
    }

    /// Ends the items on things whose going brings no change of a baseline.
    pub(super) fn end_stale_items(&self) -> Result<()> {
        for item in self.journal.pending()? {
            let is_gone = match &item.subject {
                _ if item.subject != Subject::Spread && self.is_folder_removed(&item)? => true,
                _ if item.state == State::Held => false,
                Subject::Link { .. } => {
                    std::fs::read_link(&item.path).ok() != store::destination_of(&item.subject)
                }
                Subject::Rows { .. } => !item.path.exists(),
                Subject::Spread => {
                    let arrivals =
                        line_keys(&item.text).map(|line| self.journal.line_arrivals(line, None, 1));
                    arrivals.collect::<Result<Vec<_>>>()?.iter().all(Vec::is_empty)
                }
                _ => false,
            };
            if is_gone {
                self.journal.record(&item.path.clone(), Action::Deleted, &Writer::default(), |tx| {
                    (tx.entry.detail.note, tx.entry.detail.items) =
                        ("what was pending is gone".to_owned(), vec![item.id]);
                    self.end(tx, item)
                })?;
            }
        }
        Ok(())
    }
}
