//! Decisions that can be taken back, leaving the item pending as it was. Taking back is a new entry.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::Engine;
use crate::journal::{self, FileRecord, LineRecord, Reach, Tx};
use crate::model::{Action, Choice, Entry, Item, State, Subject, Trigger, Writer};
use crate::text::{Key, line_keys};

/// A choice, with how things stood before it.
#[derive(Debug)]
pub struct Decided {
    pub item: Item,
    pub choice: Choice,
    pub entries: Vec<Entry>,
    /// Each item that it closed, as it was and with the state that it got.
    closed: Vec<(Item, State)>,
    files: Vec<FileRecord>,
    lines: Vec<LineState>,
}

#[derive(Debug)]
struct LineState {
    key: Key,
    project: PathBuf,
    path: PathBuf,
    record: Option<LineRecord>,
    is_approved: bool,
    is_approved_everywhere: bool,
}

impl Engine {
    /// Decides an item only if it is still what the person was shown.
    pub fn decide_shown(&self, shown: &Item, choice: Choice, writer: &Writer) -> Result<Decided> {
        if self.journal.file(&shown.path)?.is_some() {
            self.sync_path(&shown.path)?;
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
        for covered in [&item].into_iter().chain(&self.also_covered(&item, choice)?) {
            files.extend(self.journal.file(&covered.path)?);
            lines.extend(self.line_states(covered)?);
        }
        let entries = self.decide(item.id, choice, writer)?;
        let paths: BTreeSet<&PathBuf> = entries.iter().map(|entry| &entry.path).collect();
        let mut closed = Vec::new();
        for earlier in pending.into_iter().filter(|earlier| paths.contains(&earlier.path)) {
            let state = self.journal.item(earlier.id)?.state;
            closed.extend((!state.is_pending()).then_some((earlier, state)));
        }
        Ok(Decided { item, choice, entries, closed, files, lines })
    }

    fn line_states(&self, item: &Item) -> Result<Vec<LineState>> {
        let state = |key| {
            let record = self.journal.line(key, &item.project, &item.path)?;
            Ok(LineState {
                key,
                project: item.project.clone(),
                path: item.path.clone(),
                record,
                is_approved: self.journal.is_approved(key, Reach::Project(&item.project))?,
                is_approved_everywhere: self.journal.is_approved(key, Reach::Everywhere)?,
            })
        };
        line_keys(&item.text).map(state).collect()
    }

    /// Takes a decision back. What others have written since stays.
    pub fn reopen(&self, decided: &Decided, writer: &Writer) -> Result<()> {
        let paths: BTreeSet<PathBuf> = decided.files.iter().map(|file| file.path.clone()).collect();
        self.sync_paths(paths, Trigger::Change)?;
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
            self.reopen_item(decided, earlier, *state, writer)?;
        }
        Ok(())
    }

    fn reopen_item(&self, decided: &Decided, earlier: &Item, state: State, writer: &Writer) -> Result<()> {
        let (journal, target) = (&self.journal, self.target_of(earlier)?);
        let site = self.lock(&target)?;
        self.move_item(
            &site,
            &journal.item(earlier.id)?,
            earlier.state,
            (Action::Reopened, writer),
            &|tx| {
                tx.save_item(&Item { due: earlier.due, ..journal.item(earlier.id)? })?;
                if state == State::Approved && earlier.subject == Subject::Config {
                    tx.accept_config(&String::from_utf8_lossy(
                        &journal.content(journal.entry(earlier.entry)?.before)?,
                    ))?;
                }
                decided.lines.iter().try_for_each(|line| self.restore_line(tx, line))?;
                // A deleted file gets back the baseline that had outlived it.
                let file = decided.files.iter().find(|file| file.path == earlier.path);
                match (file, journal.file(&earlier.path)?) {
                    (Some(file), Some(now)) if now.current == file.current => journal.save_file(file),
                    _ => Ok(()),
                }
            },
        )?;
        let distrusted = self.trust(&target, earlier, false)?;
        drop(site);
        self.sync_paths(distrusted, Trigger::Change)
    }

    fn restore_line(&self, tx: &mut Tx<'_>, line: &LineState) -> journal::Result<()> {
        let project = Reach::Project(&line.project);
        tx.set_approved(line.key, project, false)?;
        if line.is_approved {
            tx.set_approved(
                line.key,
                if line.is_approved_everywhere { Reach::Everywhere } else { project },
                true,
            )?;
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
