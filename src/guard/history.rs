//! Changes that a person makes through us: edit, restore and rollback. Each is a new entry.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::check::cannot_read;
use super::origins::Standing;
use super::record::Proposal;
use super::{Guard, Occasion, Target};
use crate::catalog::Format;
use crate::change::{Change, Cut, Text, key, take_out, transplant};
use crate::disk::{self, Found, Rewrite};
use crate::journal::{Action, Entry, FileRecord, Item, State, Subject, version_of};
use crate::writer::Writer;

/// How often a rewrite starts over because someone else wrote first.
const MOST_ATTEMPTS: usize = 50;

/// Gives a file's new content from its present one. `None` is no file.
type Transform<'a> = &'a dyn Fn(Option<&[u8]>) -> Result<Option<Vec<u8>>>;

/// A change between two contents, to repeat on whatever the file holds by now.
#[derive(Clone, Debug)]
pub struct Edit {
    pub from: Option<Vec<u8>>,
    pub to: Option<Vec<u8>>,
}

impl Edit {
    pub fn onto(&self, current: Option<&[u8]>) -> Option<Vec<u8>> {
        if current == self.from.as_deref() {
            return self.to.clone();
        }
        let [from, to] = [&self.from, &self.to].map(|content| content.as_deref().unwrap_or_default());
        let result = transplant(from, to, current.unwrap_or_default());
        Some(result).filter(|bytes| !bytes.is_empty() || (self.to.is_some() && current.is_some()))
    }
}

/// Entries to undo in one file.
#[derive(Debug)]
pub struct Undo {
    pub path: PathBuf,
    /// Newest first.
    pub entries: Vec<i64>,
    edits: Vec<Edit>,
}

impl Undo {
    pub fn onto(&self, current: Option<&[u8]>) -> Option<Vec<u8>> {
        self.edits.iter().fold(current.map(<[u8]>::to_vec), |content, edit| edit.onto(content.as_deref()))
    }
}

impl Guard {
    /// Rewrites a file and then journals it, with `finish` adding to the entry. The caller holds the lock.
    pub(super) fn apply(
        &self,
        target: &Target,
        action: Action,
        writer: &Writer,
        transform: Transform<'_>,
        finish: &dyn Fn(&mut Entry) -> Result<()>,
    ) -> Result<Entry> {
        for _ in 0..MOST_ATTEMPTS {
            let file = self.file_record(target)?;
            let found = match disk::read(&target.path).map_err(cannot_read)? {
                Found::Oversize(_) => {
                    bail!("{} is past the size limit; move it away first", target.path.display())
                }
                found => found.into_snapshot(),
            };
            let present = found.as_ref().map(|found| &found.bytes[..]);
            // Text that arrived since the last check is kept, but stays out of the baseline until it is judged.
            let is_judged = present.map(version_of) == file.current;
            let previous = file.current.map(|_| self.journal.content(file.current)).transpose()?;
            let accepted = transform(previous.as_deref())?;
            let result = if is_judged {
                accepted.clone()
            } else {
                Edit { from: previous.clone(), to: accepted.clone() }.onto(present)
            };
            let mut made = None;
            let outcome = self.attempt(&target.path, found.as_ref(), result.as_deref(), file.mode, || {
                let mut entry = self.journal.draft(&target.path, action, writer)?;
                entry.before = file.current;
                entry.written = accepted.as_deref().map(version_of);
                finish(&mut entry)?;
                let is_by_person = matches!(action, Action::Approved | Action::Edited | Action::Restored);
                let standing = if is_by_person { Standing::Reviewed } else { Standing::Returning };
                // What we take out must not live on as the baseline of an emptied file.
                self.advance(
                    target,
                    FileRecord { baseline: None, ..file.clone() },
                    &mut entry,
                    previous.as_deref(),
                    accepted.as_deref(),
                    standing,
                )?;
                self.journal.append(made.insert(entry))
            })?;
            if let (Rewrite::Done, Some(entry)) = (outcome, made) {
                return Ok(entry);
            }
        }
        bail!("{} keeps changing; try again when its writer has finished", target.path.display())
    }

    pub(super) fn change_file(
        &self,
        path: &Path,
        action: Action,
        writer: &Writer,
        transform: Transform<'_>,
    ) -> Result<Entry> {
        let target = self.text_target(path)?;
        self.settle([path.to_owned()], Occasion::Change)?;
        let _lock = self.lock(path)?;
        self.apply(&target, action, writer, transform, &|_| Ok(()))
    }

    pub fn text_target(&self, path: &Path) -> Result<Target> {
        let target = self.require_target(path)?;
        if !matches!(target.format, Format::Text | Format::Code) {
            bail!(
                "the journal holds only part of {}, so it cannot write it; use `approve` or `reject`, or edit it by hand",
                path.display()
            );
        }
        Ok(target)
    }

    /// What the file holds once every change so far is handled.
    pub fn settled_content(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let target = self.text_target(path)?;
        self.settle([path.to_owned()], Occasion::Change)?;
        let current = self.file_record(&target)?.current;
        current.map(|_| self.journal.content(current)).transpose()
    }

    /// Applies a person's own edit as approved, in any mode.
    pub fn edit(&self, path: &Path, from: Option<Vec<u8>>, to: Vec<u8>, writer: &Writer) -> Result<Entry> {
        let target = self.text_target(path)?;
        let added = {
            let change = Change::between(from.as_deref().unwrap_or_default(), &to);
            change.after.join(change.added())
        };
        let imported = self.trust_imports(&target, &added, true)?;
        let edit = Edit { from, to: Some(to) };
        let entry = self.change_file(path, Action::Edited, writer, &|current| Ok(edit.onto(current)))?;
        self.journal.transaction(|| {
            added.lines().try_for_each(|line| self.journal.set_approved(key(line), &target.project, true))
        })?;
        self.close_returned(&entry)?;
        self.settle(imported, Occasion::Enrolment)?;
        Ok(entry)
    }

    /// Makes a file what it was just after an entry, or just before it.
    pub fn restore(&self, id: i64, before: bool, writer: &Writer) -> Result<Entry> {
        let entry = self.journal.entry(id)?;
        if entry.before.is_none() && entry.written.is_none() {
            bail!("entry {id} holds no version of a file; `ctxwarden log FILE` lists those that do");
        }
        let version = if before { entry.before } else { entry.after };
        let content = version.map(|_| self.journal.content(version)).transpose()?;
        let restored = self.change_file(&entry.path, Action::Restored, writer, &|_| Ok(content.clone()))?;
        self.close_returned(&restored).map(|()| restored)
    }

    /// Held text that a person has put back by other means must not be put back twice.
    fn close_returned(&self, entry: &Entry) -> Result<()> {
        let (before, after) = (self.journal.content(entry.before)?, self.journal.content(entry.after)?);
        let change = Change::between(&before, &after);
        let added: Vec<_> = change.added().map(|line| key(change.after.line(line))).collect();
        for mut item in self.journal.items_in(State::Held, &entry.path)? {
            if !item.text.is_empty()
                && item.text.lines().all(|line| line.trim().is_empty() || added.contains(&key(line)))
            {
                item.state = State::Approved;
                self.journal.save_item(&item)?;
            }
        }
        Ok(())
    }

    /// How to undo what these entries left in their files. Enrolment left nothing.
    pub fn undo_plan(&self, entries: Vec<Entry>) -> Result<Vec<Undo>> {
        let mut files: BTreeMap<PathBuf, Undo> = BTreeMap::new();
        for entry in entries.into_iter().rev() {
            let is_file_change =
                !matches!(entry.action, Action::Enrolled | Action::Configured | Action::Moved);
            if entry.before == entry.after || !is_file_change {
                continue;
            }
            let load = |version: Option<_>| version.map(|_| self.journal.content(version)).transpose();
            let edit = Edit { from: load(entry.after)?, to: load(entry.before)? };
            let undo = files.entry(entry.path.clone()).or_insert(Undo {
                path: entry.path,
                entries: Vec::new(),
                edits: Vec::new(),
            });
            undo.entries.push(entry.id);
            undo.edits.push(edit);
        }
        Ok(files.into_values().collect())
    }

    pub fn roll_back(&self, undo: &Undo, writer: &Writer) -> Result<Entry> {
        let entry =
            self.change_file(&undo.path, Action::RolledBack, writer, &|current| Ok(undo.onto(current)))?;
        for item in self.items_undone(undo)? {
            self.journal.save_item(&Item { state: State::Gone, due: false, ..item })?;
        }
        Ok(entry)
    }

    /// The items in the file that stand for nothing but what is to be undone.
    pub fn items_undone(&self, undo: &Undo) -> Result<Vec<Item>> {
        let mut items = self.journal.items_in(State::Flagged, &undo.path)?;
        items.extend(self.journal.items_in(State::Unreviewed, &undo.path)?);
        items.retain(|item| {
            undo.entries.contains(&item.entry)
                && match item.subject {
                    Subject::Write | Subject::Settings { .. } => true,
                    Subject::AgentWrites { first_entry } => first_entry == item.entry,
                    _ => false,
                }
        });
        Ok(items)
    }

    /// Holds lines that are already part of the baseline, in order. The caller holds the lock.
    pub(super) fn hold_accepted_lines(
        &self,
        target: &Target,
        action: Action,
        lines: Vec<(usize, Proposal)>,
    ) -> Result<()> {
        let mode = self.mode_for(&target.path)?;
        let cut = |line: usize| Cut { lines: line..line + 1, back: Vec::new() };
        let lines: Vec<(Proposal, Cut)> =
            lines.into_iter().map(|(line, proposal)| (proposal.limited(mode, false), cut(line))).collect();
        let held = || lines.iter().filter(|(proposal, _)| proposal.state == State::Held).map(|(_, cut)| cut);
        let action = if held().next().is_some() { action } else { Action::Flagged };
        let without =
            |current: Option<&[u8]>| Ok(current.map(Text::new).map(|text| take_out(&text, &text, held())));
        let raise = |entry: &mut Entry| {
            entry.written = entry.before;
            self.raise_passages(entry, &target.project, lines.clone())
        };
        self.apply(target, action, &Writer::default(), &without, &raise).map(drop)
    }
}
