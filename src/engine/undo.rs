//! `edit`, `restore` and `rollback`. Each is a new entry, so each can be undone in turn.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Engine;
use super::edit::Finish;
use crate::catalog::Format;
use crate::journal::{self, Reach, Tx};
use crate::model::{Action, Entry, EntryId, Item, State, Subject, Trigger, Writer};
use crate::settings::Guarded;
use crate::store::{self, Site, Target, text::Transform};
use crate::text::{Change, Edit, Key, key, line_keys};

/// Entries to undo in one file.
#[derive(Debug, Default)]
pub struct Undo {
    pub path: PathBuf,
    /// Newest first.
    pub entries: Vec<EntryId>,
    edits: Vec<Edit>,
}

impl Undo {
    pub fn onto(&self, current: Option<&[u8]>) -> Option<Vec<u8>> {
        self.edits.iter().fold(current.map(<[u8]>::to_vec), |content, edit| edit.onto(content.as_deref()))
    }
}

impl Engine {
    pub(super) fn change_text(
        &self,
        path: &Path,
        by: (Action, &Writer),
        transform: Transform<'_>,
        finish: Finish<'_>,
    ) -> Result<Entry> {
        let target = self.undoable_target(path)?;
        self.sync_path(path)?;
        let site = self.lock(&target)?;
        if matches!(by.0, Action::Edited | Action::Restored | Action::RolledBack) {
            self.require_allowed(&site, transform)?;
        }
        let plan = || match target.format {
            Format::Keys => store::settings::edit(&site, transform, by.0 == Action::RolledBack),
            _ => store::text::edit(&site, transform),
        };
        Ok(self.change(&site, by, None, &plan, finish)?)
    }

    /// A person's own change is not judged, but it cannot add what the system policy denies.
    fn require_allowed(&self, site: &Site<'_>, transform: Transform<'_>) -> Result<()> {
        if self.setup.detection.system_deny.is_empty() {
            return Ok(());
        }
        let before = self.journal.load(site.file_record()?.current)?;
        let after = transform(before.as_deref()).unwrap_or_default();
        let change = Change::between(before.as_deref().unwrap_or_default(), &after);
        ensure!(
            !self.setup.forbids(&change.after.join(change.added())),
            "this would add text that the system policy denies; leave that out, or ask whoever keeps {}",
            self.dirs().policy_file.display()
        );
        Ok(())
    }

    /// Of a settings file, the guarded keys can be made what they were.
    pub fn undoable_target(&self, path: &Path) -> Result<Target> {
        let target = self.require_target(path)?;
        if target.format == Format::Keys { Ok(target) } else { self.text_target(path) }
    }

    /// An old value that we bring back is flagged again if it was when it left, and a removal is over once
    /// its entries are back. What a person restores by its entry's id is their own choice.
    pub(super) fn follow_returned_settings(&self, tx: &mut Tx<'_>) -> journal::Result<()> {
        let guarded = |version| {
            self.journal.content(version).map(|form| Guarded::from_text(&String::from_utf8_lossy(&form)))
        };
        let (before, after) = (guarded(tx.entry.before)?, guarded(tx.entry.after)?);
        for item in self.journal.items_in(&[State::Gone, State::Flagged], &tx.entry.path)? {
            let has_returned = item.text.lines().any(|line| after.has_all(line) && !before.has_all(line));
            if store::settings::is_removal(&item) {
                if item.state == State::Flagged && has_returned && after.has_all(&item.text) {
                    tx.transition(item, State::Gone)?;
                }
            } else if item.state == State::Gone && has_returned && tx.entry.action != Action::Restored {
                tx.transition(item, State::Flagged)?;
            }
        }
        Ok(())
    }

    pub fn text_target(&self, path: &Path) -> Result<Target> {
        let target = self.require_target(path)?;
        ensure!(
            target.format.is_loaded_whole(),
            "the journal holds only part of {}, so it cannot write it; use `approve` or `reject`, or edit it by hand",
            path.display()
        );
        Ok(target)
    }

    /// What the file holds once every change so far is handled.
    pub fn synced_content(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        self.text_target(path)?;
        self.sync_path(path)?;
        Ok(self.journal.load(self.journal.file(path)?.and_then(|file| file.current))?)
    }

    /// Applies a person's own edit as approved, in any mode.
    pub fn edit(&self, path: &Path, from: Option<Vec<u8>>, to: Vec<u8>, writer: &Writer) -> Result<Entry> {
        let target = self.text_target(path)?;
        let change = Change::between(from.as_deref().unwrap_or_default(), &to);
        let added = change.after.join(change.added());
        let imported = self.trust_imports(&target, &added, true)?;
        let edit = Edit { from, to: Some(to) };
        let entry =
            self.change_text(path, (Action::Edited, writer), &|current| edit.onto(current), &|tx| {
                line_keys(&added)
                    .try_for_each(|line| tx.set_approved(line, Reach::Project(&target.project), true))?;
                self.close_returned(tx)
            })?;
        self.sync_paths(imported, Trigger::Enrolment).map(|()| entry)
    }

    /// Makes a file what it was just after an entry, or just before it.
    pub fn restore(&self, id: EntryId, before: bool, writer: &Writer) -> Result<Entry> {
        let entry = self.journal.entry(id)?;
        ensure!(
            entry.before.is_some() || entry.written.is_some(),
            "entry {id} holds no version of a file; `ctxwarden log FILE` lists those that do"
        );
        let content = self.journal.load(if before { entry.before } else { entry.after })?;
        self.change_text(&entry.path, (Action::Restored, writer), &|_| content.clone(), &|tx| {
            self.close_returned(tx)
        })
    }

    /// Held text that a person has put back by other means must not be put back twice.
    fn close_returned(&self, tx: &mut Tx<'_>) -> journal::Result<()> {
        let (before, after) = (self.journal.content(tx.entry.before)?, self.journal.content(tx.entry.after)?);
        let change = Change::between(&before, &after);
        let added: HashSet<Key> = change.added().map(|line| key(change.after.line(line))).collect();
        let mut held = self.journal.items_in(&[State::Held], &tx.entry.path)?;
        held.retain(|item| !item.text.is_empty() && line_keys(&item.text).all(|line| added.contains(&line)));
        held.into_iter().try_for_each(|item| tx.transition(item, State::Approved))
    }

    /// How to undo what these entries left in their files. Enrolment left nothing.
    pub fn undo_plan(&self, entries: Vec<Entry>) -> Result<Vec<Undo>> {
        let mut files: BTreeMap<PathBuf, Undo> = BTreeMap::new();
        for entry in entries.into_iter().rev().filter(|entry| entry.before != entry.after) {
            if !matches!(entry.action, Action::Enrolled | Action::Configured | Action::Moved) {
                let undo =
                    files.entry(entry.path.clone()).or_insert(Undo { path: entry.path, ..Undo::default() });
                undo.entries.push(entry.id);
                undo.edits.push(Edit {
                    from: self.journal.load(entry.after)?,
                    to: self.journal.load(entry.before)?,
                });
            }
        }
        Ok(files.into_values().collect())
    }

    pub fn roll_back(&self, undo: &Undo, writer: &Writer) -> Result<Entry> {
        self.change_text(&undo.path, (Action::RolledBack, writer), &|current| undo.onto(current), &|tx| {
            self.items_undone(undo)?.into_iter().try_for_each(|item| tx.transition(item, State::Gone))
        })
    }

    /// The items in the file that stand for nothing but what is to be undone.
    pub fn items_undone(&self, undo: &Undo) -> journal::Result<Vec<Item>> {
        let mut items = self.journal.items_in(&[State::Flagged, State::Unreviewed], &undo.path)?;
        items.retain(|item| {
            undo.entries.contains(&item.entry)
                && match item.subject {
                    Subject::Write => true,
                    Subject::AgentWrites { first_entry } => first_entry == item.entry,
                    _ => false,
                }
        });
        Ok(items)
    }
}
