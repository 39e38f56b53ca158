//! Decisions that can be taken back, leaving the item pending as it was. Taking back is a new entry.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{Decision, Guard, Occasion};
use crate::change::{Key, Text, key};
use crate::disk::links;
use crate::journal::{Action, Entry, FileRecord, Item, LineRecord, State, Subject};
use crate::writer::Writer;

/// A decision, with how things stood before it.
#[derive(Debug)]
pub struct Decided {
    pub item: Item,
    pub decision: Decision,
    pub entries: Vec<Entry>,
    /// Each item that it closed, as it was and with the state that it got.
    closed: Vec<(Item, State)>,
    files: Vec<FileRecord>,
    lines: Vec<LineStanding>,
}

#[derive(Debug)]
struct LineStanding {
    key: Key,
    project: PathBuf,
    path: PathBuf,
    record: Option<LineRecord>,
    /// The project in which it was approved; empty for everywhere.
    approved_in: Option<PathBuf>,
}

impl Guard {
    /// Decides an item only if it is still what the person was shown.
    pub fn decide_shown(&self, shown: &Item, decision: Decision, writer: &Writer) -> Result<Decided> {
        if self.journal.file(&shown.path)?.is_some() {
            self.settle([shown.path.clone()], Occasion::Change)?;
        }
        let pending = self.journal.pending()?;
        let Some(item) = pending.iter().find(|item| item.id == shown.id).cloned() else {
            bail!("item {} is no longer pending", shown.id);
        };
        ensure!(
            item.text == shown.text && is_same_write(&item, shown),
            "item {} has changed; look again",
            item.id
        );
        let (mut files, mut lines) = (Vec::new(), Vec::new());
        for twin in pending.iter().filter(|twin| twin.key == item.key && twin.project == item.project) {
            if twin.id == item.id || item.subject == Subject::Passage {
                files.extend(self.journal.file(&twin.path)?);
                lines.extend(self.standings(twin)?);
            }
        }
        let entries = self.decide(item.id, decision, writer)?;
        let paths: BTreeSet<&PathBuf> = entries.iter().map(|entry| &entry.path).collect();
        let mut closed = Vec::new();
        for earlier in pending.into_iter().filter(|earlier| paths.contains(&earlier.path)) {
            let state = self.journal.item(earlier.id)?.state;
            closed.extend((!state.is_pending()).then_some((earlier, state)));
        }
        Ok(Decided { item, decision, entries, closed, files, lines })
    }

    fn standings(&self, item: &Item) -> Result<Vec<LineStanding>> {
        let standing = |key| {
            let mut approved_in = None;
            for scope in [&item.project, Path::new("")] {
                if self.journal.is_approved(key, scope)? {
                    approved_in = Some(scope.to_owned());
                }
            }
            let record = self.journal.line(key, &item.project, &item.path)?;
            Ok(LineStanding {
                key,
                project: item.project.clone(),
                path: item.path.clone(),
                record,
                approved_in,
            })
        };
        item.text.lines().filter(|line| !line.trim().is_empty()).map(key).map(standing).collect()
    }

    /// Takes a decision back. What others have written since stays.
    pub fn reopen(&self, decided: &Decided, writer: &Writer) -> Result<()> {
        let paths: BTreeSet<PathBuf> = decided.files.iter().map(|file| file.path.clone()).collect();
        self.settle(paths, Occasion::Change)?;
        for (earlier, state) in &decided.closed {
            let now = self.journal.item(earlier.id)?;
            ensure!(
                now.state == *state && now.entry == earlier.entry,
                "item {} has changed since",
                earlier.id
            );
        }
        // Rejecting an agent's writes, or text that spread, rewrites files by entries of their own.
        let rewrites =
            decided.entries.iter().filter(|entry| entry.detail.items.is_empty()).cloned().collect();
        for undo in self.undo_plan(rewrites)? {
            self.roll_back(&undo, writer)?;
        }
        for (earlier, state) in &decided.closed {
            match state {
                State::Gone => self.journal.save_item(earlier)?,
                _ => self.reopen_item(earlier, writer)?,
            }
        }
        self.journal.transaction(|| {
            decided.lines.iter().try_for_each(|line| self.restore_standing(line))?;
            // A deleted file gets back the baseline that had outlived it.
            for earlier in &decided.files {
                if self.journal.file(&earlier.path)?.is_some_and(|now| now.current == earlier.current) {
                    self.journal.save_file(earlier)?;
                }
            }
            Ok(())
        })
    }

    fn reopen_item(&self, earlier: &Item, writer: &Writer) -> Result<()> {
        let target = self.target_of(earlier)?;
        let lock = self.lock(&earlier.path)?;
        let mut now = self.journal.item(earlier.id)?;
        let was_approved = now.state == State::Approved;
        if was_approved && now.subject == Subject::Config {
            let accepted = self.journal.content(self.journal.entry(now.entry)?.before)?;
            self.accept_config(&String::from_utf8_lossy(&accepted))?;
            now.state = earlier.state;
        }
        self.move_item(&target, now, earlier.state, Action::Reopened, writer)?;
        self.journal.save_item(&Item { due: earlier.due, ..self.journal.item(earlier.id)? })?;
        if was_approved && !self.trust_imports(&target, &earlier.text, false)?.is_empty() {
            let content = self.journal.content(self.file_record(&target)?.current)?;
            self.track_imports(&target, &Text::new(&content), false)?;
        }
        if let Subject::Link { .. } = earlier.subject {
            // A flagged link is in place again, but putting it there trusted it.
            if let Ok(leads_to) = links::resolve(&earlier.path) {
                self.journal.set_trusted(&earlier.path, &leads_to, false)?;
            }
            drop(lock);
            self.settle(self.journal.known_paths(&earlier.path)?, Occasion::Change)?;
        }
        Ok(())
    }

    fn restore_standing(&self, line: &LineStanding) -> Result<()> {
        self.journal.set_approved(line.key, &line.project, false)?;
        if let Some(scope) = &line.approved_in {
            self.journal.set_approved(line.key, scope, true)?;
        }
        match &line.record {
            Some(record) => self.journal.save_line(record),
            None => self.journal.forget_line(line.key, &line.project, &line.path),
        }
    }
}

/// A passage that returns is the same passage; any other item then stands for a different write.
fn is_same_write(item: &Item, shown: &Item) -> bool {
    item.entry == shown.entry || item.subject == Subject::Passage
}
