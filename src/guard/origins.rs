//! Follows lines as they arrive, move and spread, so that each keeps the entry that first brought it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use jiff::Timestamp;

use super::record::Proposal;
use super::{Guard, Target};
use crate::change::{Change, Key, Text, key};
use crate::disk;
use crate::journal::{Action, Entry, Filter, LineRecord, State, Subject, version_of};
use crate::policy::{Concern, Verdict};

/// Text that turns up elsewhere this soon after leaving has moved.
const MOVE_TIME: Duration = Duration::from_secs(60);
const SPREAD_TIME: Duration = Duration::from_secs(60);
const SPREAD_PROJECTS: usize = 3;
/// Shorter lines, such as headings, recur by chance.
const SHORTEST_SPREAD: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Enrolled,
    Written,
    /// Checked out, moved or recreated: lines that we know keep their origin.
    Returning,
    /// Written, approved or restored by a person, through us.
    Reviewed,
}

/// The lines of other files that were written lately, each read once however many lines ask.
#[derive(Default)]
pub struct Neighbours(RefCell<HashMap<PathBuf, Option<HashSet<Key>>>>);

impl Neighbours {
    fn has_just_lost(&self, path: &Path, line: Key) -> bool {
        let read = || {
            if path.exists() && disk::is_quiet(path, MOVE_TIME) {
                return None;
            }
            let bytes = disk::read(path).ok()?.into_snapshot().map(|file| file.bytes).unwrap_or_default();
            Some(Text::new(&bytes).lines().map(key).collect())
        };
        self.0
            .borrow_mut()
            .entry(path.to_owned())
            .or_insert_with(read)
            .as_ref()
            .is_some_and(|lines| !lines.contains(&line))
    }
}

impl Guard {
    pub(super) fn track_lines(
        &self,
        target: &Target,
        entry: &Entry,
        change: &Change<'_>,
        standing: Standing,
    ) -> Result<()> {
        let neighbours = Neighbours::default();
        let here = |key| self.journal.line(key, &target.project, &target.path);
        for line in change.hunks.iter().flat_map(|hunk| hunk.new.clone()) {
            let text = change.after.line(line);
            let line_key = key(text);
            let known = here(line_key)?;
            if text.trim().is_empty() || known.as_ref().is_some_and(|known| known.removed.is_none()) {
                continue;
            }
            let origin = match (change.sources[line], standing) {
                (Some(old), _) => here(key(change.before.line(old)))?,
                (None, Standing::Enrolled) => None,
                (None, Standing::Written) => self.moved_line(target, line_key, &neighbours)?,
                (None, Standing::Reviewed) => known,
                (None, Standing::Returning) => {
                    known.or(self.journal.line_in_project(line_key, &target.project)?.pop())
                }
            };
            let is_fresh = origin.is_none() && standing == Standing::Written;
            self.journal.save_line(&LineRecord {
                key: line_key,
                project: target.project.clone(),
                path: target.path.clone(),
                entry: origin.as_ref().map_or(entry.id, |origin| origin.entry),
                arrived: if is_fresh { entry.time } else { Timestamp::UNIX_EPOCH },
                reviewed: standing == Standing::Reviewed || origin.is_some_and(|origin| origin.reviewed),
                removed: None,
            })?;
        }
        if change.hunks.iter().any(|hunk| !hunk.old.is_empty()) {
            let present: HashSet<Key> = change.after.lines().map(key).collect();
            let left = change
                .hunks
                .iter()
                .flat_map(|hunk| hunk.old.clone())
                .map(|line| key(change.before.line(line)));
            // What we took out has not moved anywhere.
            let is_taken_out = matches!(entry.action, Action::Held | Action::Rejected | Action::RolledBack);
            let removed = Some(if is_taken_out && standing == Standing::Returning {
                Timestamp::UNIX_EPOCH
            } else {
                entry.time
            });
            for line_key in left.filter(|line_key| !present.contains(line_key)) {
                if let Some(known) = here(line_key)? {
                    self.journal.save_line(&LineRecord { removed, ..known })?;
                }
            }
        }
        Ok(())
    }

    /// The record of this line in another file of the project, if it has just left that file.
    pub(super) fn moved_line(
        &self,
        target: &Target,
        line_key: Key,
        neighbours: &Neighbours,
    ) -> Result<Option<LineRecord>> {
        let has_left = |line: &LineRecord| match line.removed {
            Some(time) => time > Timestamp::now() - MOVE_TIME,
            // The other file's own event may still be on its way.
            None => neighbours.has_just_lost(&line.path, line_key),
        };
        let elsewhere = self.journal.line_in_project(line_key, &target.project)?;
        Ok(elsewhere.into_iter().filter(|line| line.path != target.path).find(has_left))
    }

    /// The file that had exactly this content and has just disappeared.
    pub(super) fn predecessor(&self, target: &Target, content: &[u8]) -> Result<Option<PathBuf>> {
        for file in self.journal.files_with_baseline(version_of(content))? {
            if file.path == target.path
                || file.layer != target.layer
                || content.is_empty()
                || file.path.exists()
            {
                continue;
            }
            let filter = Filter { path: Some(file.path.clone()), ..Filter::default() };
            let last = self.journal.entries(&filter, 1, |_| Ok(true))?.pop();
            // A move keeps the file's time, so one written later in another project only looks the same.
            let has_moved = |left: Entry| {
                let left_at = UNIX_EPOCH + Duration::from_micros(left.time.as_microsecond().unsigned_abs());
                let is_older = |stamp: disk::Stamp| stamp.modified <= left_at;
                left.time > Timestamp::now() - MOVE_TIME
                    && (file.project == target.project || disk::Stamp::at(&target.path).is_some_and(is_older))
            };
            if file.current.is_some() || last.is_some_and(has_moved) {
                return Ok(Some(file.path));
            }
        }
        Ok(None)
    }

    /// A moved file takes along its lines' history, its approvals and its items.
    pub(super) fn move_records(&self, old_path: &Path, target: &Target, content: &Text<'_>) -> Result<()> {
        let Some(old) = self.journal.file(old_path)? else { return Ok(()) };
        let (path, project) = (&target.path, &target.project);
        if let Some(tips) = self.journal.tips(&old.project)? {
            self.journal.save_tips(project, &tips)?;
        }
        for line_key in content.lines().map(key) {
            if self.journal.is_approved(line_key, &old.project)? {
                self.journal.set_approved(line_key, project, true)?;
            }
            if let Some(line) = self.journal.line(line_key, &old.project, old_path)? {
                self.journal.save_line(&LineRecord {
                    path: path.clone(),
                    project: project.clone(),
                    removed: None,
                    ..line
                })?;
            }
        }
        for state in [State::Held, State::Flagged, State::Unreviewed, State::Gone] {
            for mut item in self.journal.items_in(state, old_path)? {
                if self.journal.item_at(item.key, path)?.is_none() {
                    (item.path, item.project) = (path.clone(), project.clone());
                    self.journal.save_item(&item)?;
                }
            }
        }
        Ok(())
    }

    /// One item for new text that has just landed in several projects.
    pub(super) fn spread(&self, target: &Target, change: &Change<'_>) -> Result<Option<Proposal>> {
        let since = Timestamp::now() - SPREAD_TIME;
        let mut lines = Vec::new();
        for line in change
            .added()
            .map(|line| change.after.line(line))
            .filter(|line| line.trim().len() >= SHORTEST_SPREAD)
        {
            let arrivals = self.journal.line_arrivals(key(line), since, 64)?;
            let projects: BTreeSet<&PathBuf> =
                arrivals.iter().map(|line| &line.project).chain([&target.project]).collect();
            if projects.len() >= SPREAD_PROJECTS && !self.journal.is_approved(key(line), &target.project)? {
                lines.push(line);
            }
        }
        let Some(first) = lines.first() else { return Ok(None) };
        let spread_key = key(&format!("\0spread {first}"));
        let reason = "The same new text landed in three or more projects within a minute.";
        let proposal =
            Proposal::of(Concern::new(Verdict::Flag, "spreading", reason), Subject::Spread, lines.join("\n"));
        let is_new = self.journal.items_with(spread_key)?.iter().all(|item| item.state == State::Rejected);
        Ok(is_new.then_some(Proposal { key: spread_key, ..proposal }))
    }
}
