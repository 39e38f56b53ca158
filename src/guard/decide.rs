//! Approving and rejecting: putting an item's text into its file, or taking it out.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::check::Again;
use super::{Decision, Guard, Occasion, Target};
use crate::change::{Cut, Key, Text, key, take_out};
use crate::disk::{self, links};
use crate::journal::{Action, Entry, Filter, Item, LineRecord, State, Subject};
use crate::policy::Mode;
use crate::writer::{Kind, Writer};

const GIT_POLL: Duration = Duration::from_millis(250);

impl Guard {
    /// Returns the entries that were made: an approval also frees the same text in the project's other files,
    /// and taking it back reaches as far.
    pub fn decide(&self, id: i64, decision: Decision, writer: &Writer) -> Result<Vec<Entry>> {
        let item = self.journal.item(id)?;
        let mut items = vec![item.clone()];
        if item.subject == Subject::Passage {
            let first_line = key(item.text.lines().next().unwrap_or_default());
            let everywhere = match decision {
                Decision::Approve { everywhere } => everywhere,
                Decision::Reject => self.journal.is_approved(first_line, Path::new(""))?,
            };
            let follows = |other: &Item| match decision {
                Decision::Approve { .. } => other.state.is_pending(),
                Decision::Reject => item.state == State::Approved && other.state == State::Approved,
            };
            let is_twin = |other: &Item| {
                other.id != id && follows(other) && (everywhere || other.project == item.project)
            };
            let twins = self.journal.items_with(item.key)?.into_iter().filter(is_twin);
            items.extend(twins.filter(|twin| twin.path.parent().is_some_and(Path::is_dir)));
        }
        let mut entries = Vec::new();
        for item in items {
            entries.extend(self.decide_one(&item, decision, writer)?);
        }
        Ok(entries)
    }

    fn decide_one(&self, item: &Item, decision: Decision, writer: &Writer) -> Result<Vec<Entry>> {
        let (state, action) = match decision {
            Decision::Approve { .. } => (State::Approved, Action::Approved),
            Decision::Reject => (State::Rejected, Action::Rejected),
        };
        let target = self.target_of(item)?;
        if let Subject::Passage
        | Subject::Write
        | Subject::Settings { .. }
        | Subject::Oversize { .. }
        | Subject::Link { .. } = item.subject
        {
            self.settle([item.path.clone()], Occasion::Change)?;
        }
        let item = self.journal.item(item.id)?;
        if item.state == state {
            return Ok(Vec::new());
        }
        let mut entries = match &item.subject {
            Subject::AgentWrites { first_entry } => {
                self.decide_agent_writes(&item, *first_entry, state, writer)?
            }
            Subject::Spread if state == State::Rejected => self.reject_spread(&item, writer)?,
            Subject::Notice if item.state == State::Approved && item.is_from_gate() => {
                self.reject_retried_write(&item, &target, writer)?
            }
            _ => Vec::new(),
        };
        let lock = self.lock(&item.path)?;
        // Trust comes first, so that the rewrite already guards what it imports.
        let imported = self.trust_imports(&target, &item.text, state == State::Approved)?;
        entries.push(self.move_item(&target, item.clone(), state, action, writer)?);
        self.remember(&item, decision)?;
        if state == State::Approved {
            let content = self.journal.content(self.file_record(&target)?.current)?;
            if !imported.is_empty() {
                self.track_imports(&target, &Text::new(&content), false)?;
            }
            drop(lock);
            let linked = self
                .journal
                .known_paths(&item.path)?
                .into_iter()
                .filter(|_| matches!(item.subject, Subject::Link { .. }));
            let link = Some(item.path.clone()).filter(|path| path.is_symlink());
            self.settle(imported.into_iter().chain(linked).chain(link), Occasion::Enrolment)?;
        }
        Ok(entries)
    }

    /// An item can be decided even after its folder was unwatched.
    pub(super) fn target_of(&self, item: &Item) -> Result<Target> {
        let layer = self.journal.file(&item.path)?.map_or(crate::catalog::Layer::Settings, |file| file.layer);
        let (path, project) = (item.path.clone(), item.project.clone());
        let format = if matches!(item.subject, Subject::Settings { .. }) {
            crate::catalog::Format::Keys
        } else {
            crate::catalog::Format::Text
        };
        Ok(self.locate(&item.path)?.unwrap_or(Target {
            path,
            layer,
            format,
            boundary: project.clone(),
            project,
            is_import: false,
        }))
    }

    /// Gives the item a new state, and the file the text that goes with it. The caller holds the lock.
    pub(super) fn move_item(
        &self,
        target: &Target,
        mut item: Item,
        state: State,
        action: Action,
        writer: &Writer,
    ) -> Result<Entry> {
        // If a hold never succeeded, the text is still there.
        let is_stuck = self.journal.intent(&item.path)?.is_some() && !state.is_out();
        if is_stuck {
            self.journal.end_intent(&item.path, false)?;
        }
        let moves = item.state.is_out() != state.is_out() && !is_stuck && (item.state != State::Gone);
        let id = item.id;
        let finish = |mut item: Item, entry: &mut Entry| {
            (item.state, item.due) = (state, false);
            entry.detail.items.push(id);
            self.journal.save_item(&item)
        };
        match item.subject.clone() {
            Subject::Passage | Subject::Write if moves => {
                let edit = self.edit_for(&item, state.is_out())?;
                let in_turn = if state.is_out() { None } else { self.behind_earlier_appends(&item, &edit)? };
                let transform = |current: Option<&[u8]>| {
                    let has_moved_on = current != edit.from.as_deref();
                    Ok(in_turn.as_ref().filter(|_| has_moved_on).unwrap_or(&edit).onto(current))
                };
                if let Some(link) = self.former_link(target)?.filter(|_| edit.from.is_none()) {
                    // The held write had put a file in this link's place.
                    links::remove(&item.path, &link.spelling)?;
                }
                return self.apply(target, action, writer, &transform, &|entry| finish(item.clone(), entry));
            }
            Subject::Settings { .. } if moves => {
                return self.move_settings(target, &item, state.is_out(), action, writer, &finish);
            }
            Subject::Rows { .. } if moves => item.subject = self.move_rows(&item, state.is_out())?,
            Subject::Link { destination } => {
                self.move_link(&item.path, Path::new(OsStr::from_bytes(&destination)), state.is_out())?
            }
            Subject::Unlink { destination } => {
                self.journal.set_references(&item.path, &[])?;
                self.move_link(&item.path, Path::new(OsStr::from_bytes(&destination)), !state.is_out())?;
            }
            Subject::Oversize { name } if moves && !state.is_out() => {
                self.tolerate_size(target, State::Approved)?;
                disk::bring_back(&self.parked(&name)?, &item.path).context("cannot bring the file back")?;
            }
            Subject::Oversize { .. } if moves => {
                bail!("the file is back whole; `ctxwarden restore` returns it to an earlier version")
            }
            Subject::Config if state == State::Approved => self.accept_config(&item.text)?,
            Subject::Config if item.state == State::Approved => {
                bail!("edit {} to change it back", item.path.display())
            }
            _ => {}
        }
        self.journal.transaction(|| {
            let mut entry = self.journal.draft(&item.path, action, writer)?;
            finish(item, &mut entry)?;
            self.journal.append(&entry).map(|()| entry)
        })
    }

    fn move_link(&self, at: &Path, destination: &Path, take: bool) -> Result<()> {
        if take {
            if let Ok(leads_to) = links::resolve(at) {
                self.journal.set_trusted(at, &leads_to, false)?;
            }
            return Ok(links::remove(at, destination)?);
        }
        let leads_to = links::resolve(&at.with_file_name(destination))?;
        self.journal.set_trusted(at, &leads_to, true)?;
        links::restore(at, destination).with_context(|| format!("cannot make the link {}", at.display()))
    }

    /// An approval lasts, by text and project; a rejection withdraws it.
    fn remember(&self, item: &Item, decision: Decision) -> Result<()> {
        let approved = decision != Decision::Reject;
        let scope =
            if decision == (Decision::Approve { everywhere: true }) { Path::new("") } else { &item.project };
        self.journal.transaction(|| {
            for line in item.text.lines().filter(|line| !line.trim().is_empty()).map(key) {
                self.journal.set_approved(line, scope, approved)?;
                if let Some(known) = self.journal.line(line, &item.project, &item.path)?.filter(|_| approved)
                {
                    // The line is its writer's, though a person's entry may have put it back.
                    let entry = if known.entry > item.entry { item.entry } else { known.entry };
                    self.journal.save_line(&LineRecord { reviewed: true, entry, ..known })?;
                }
            }
            Ok(())
        })
    }

    fn decide_agent_writes(
        &self,
        item: &Item,
        first_entry: i64,
        state: State,
        writer: &Writer,
    ) -> Result<Vec<Entry>> {
        let filter =
            Filter { path: Some(item.path.clone()), above_id: Some(first_entry - 1), ..Filter::default() };
        let undone = match (item.state, state) {
            (_, State::Rejected) => self.journal.entries(&filter, usize::MAX, |entry| {
                Ok(entry.writer.kind == Kind::Agent && entry.id <= item.entry)
            })?,
            (State::Rejected, _) => {
                self.journal.entries(&filter, 1, |entry| Ok(entry.action == Action::RolledBack))?
            }
            _ => Vec::new(),
        };
        self.undo_plan(undone)?.iter().map(|undo| self.roll_back(undo, writer)).collect()
    }

    fn reject_spread(&self, item: &Item, writer: &Writer) -> Result<Vec<Entry>> {
        let keys: Vec<_> = item.text.lines().map(key).collect();
        let mut paths: Vec<PathBuf> = Vec::new();
        for &line in &keys {
            let written =
                self.journal.line_arrivals(line, Timestamp::UNIX_EPOCH + Duration::from_secs(1), i64::MAX)?;
            paths.extend(written.into_iter().map(|line| line.path));
        }
        paths.sort();
        paths.dedup();
        paths.iter().map(|path| self.reject_lines(path, &keys, writer)).collect()
    }

    /// A gate's item has no place in the file, but once it was approved the agent may have written it.
    fn reject_retried_write(&self, item: &Item, target: &Target, writer: &Writer) -> Result<Vec<Entry>> {
        self.settle([item.path.clone()], Occasion::Change)?;
        let mut keys = Vec::new();
        for line_key in item.text.lines().map(key) {
            let line = self.journal.line(line_key, &target.project, &item.path)?;
            keys.extend(
                line.filter(|line| line.removed.is_none() && line.entry >= item.entry).map(|_| line_key),
            );
        }
        if keys.is_empty() { Ok(Vec::new()) } else { Ok(vec![self.reject_lines(&item.path, &keys, writer)?]) }
    }

    fn reject_lines(&self, path: &Path, keys: &[Key], writer: &Writer) -> Result<Entry> {
        let without_lines = |current: Option<&[u8]>| {
            Ok(current.map(Text::new).map(|text| {
                let lines = (0..text.len()).filter(|&line| keys.contains(&key(text.line(line))));
                take_out(
                    &text,
                    &text,
                    &lines.map(|line| Cut { lines: line..line + 1, back: Vec::new() }).collect::<Vec<_>>(),
                )
            }))
        };
        self.change_file(path, Action::Rejected, writer, &without_lines)
    }

    /// Holds what had to wait for a git operation, once that has ended. The caller holds the lock.
    pub(super) fn hold_due_items(&self, target: &Target) -> Result<Option<Again>> {
        let mut due = self.journal.items_in(State::Flagged, &target.path)?;
        due.retain(|item| item.due);
        if due.is_empty() {
            return Ok(None);
        }
        let is_git_busy =
            self.repository_of(&target.path).is_some_and(|repository| repository.operation().is_some());
        if is_git_busy || self.mode_for(&target.path)? == Mode::Observe {
            return Ok(Some(Again::Later(GIT_POLL)));
        }
        for mut item in due {
            for finding in &mut item.findings {
                finding.reason = finding.reason.replace(super::plan::DEFERRED, "The");
            }
            let writer = self.journal.entry(item.entry)?.writer;
            self.move_item(target, item, State::Held, Action::Held, &writer)?;
        }
        Ok(None)
    }
}
