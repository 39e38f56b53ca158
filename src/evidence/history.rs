//! Where text was before: in an item, in git or in another file.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use jiff::Timestamp;

use super::attribution::Checkout;
use super::{Evidence, all};
use crate::catalog::Format;
use crate::disk;
use crate::journal::{Filter, LineRecord, Presence, Result};
use crate::model::{Entry, Item, State, Subject, item_key, version_of};
use crate::policy::{Past, Unit, UnitKind};
use crate::store::{Target, Write};
use crate::text::{Key, Text, key, line_keys};
use crate::writer::git::Arrival;

/// Text that turns up elsewhere this soon after leaving has moved.
const MOVE_TIME: Duration = Duration::from_secs(60);

/// The lines of other files that were written lately, each read once however many lines ask.
#[derive(Default)]
pub struct Neighbours(RefCell<HashMap<PathBuf, Option<HashSet<Key>>>>);

impl Neighbours {
    pub(super) fn has_just_lost(&self, path: &Path, line: Key) -> bool {
        let read = || {
            if path.exists() && disk::is_quiet(path, MOVE_TIME) {
                return None;
            }
            let bytes = disk::read(path).ok()?.into_snapshot().map(|file| file.bytes).unwrap_or_default();
            Some(Text::new(&bytes).lines().map(key).collect())
        };
        let mut files = self.0.borrow_mut();
        files.entry(path.to_owned()).or_insert_with(read).as_ref().is_some_and(|lines| !lines.contains(&line))
    }
}

impl Evidence<'_> {
    pub(super) fn earlier_item(&self, target: &Target, unit: &Unit) -> Result<Option<Item>> {
        match unit.kind {
            // A removal that was once undone may still be meant the next time.
            UnitKind::Setting { is_removal: true, .. } | UnitKind::Unlink => Ok(None),
            // One item can stand for several entries.
            UnitKind::Setting { .. } => {
                let items = self.journal.items_in(&[State::Held, State::Rejected], &target.path)?;
                let has_entry = |item: &Item| {
                    item.subject != Subject::Notice && line_keys(&item.text).any(|line| line == unit.key)
                };
                Ok(items.into_iter().find(has_entry))
            }
            _ => self.journal.item_at(unit.key, &target.path),
        }
    }

    pub(super) fn past(
        &self,
        target: &Target,
        unit: &Unit,
        checkout: Option<&Checkout>,
        neighbours: &Neighbours,
    ) -> Result<Past> {
        let is_checked_out_code =
            matches!(unit.kind, UnitKind::Code(_)) && checkout.is_some() && !unit.text.trim().is_empty();
        let is_passage = matches!(unit.kind, UnitKind::Passage { .. }) || is_checked_out_code;
        if !is_passage && !matches!(unit.kind, UnitKind::Setting { .. }) {
            return Ok(Past::Unknown);
        }
        // What is kept out of one file of the project is not old text in another.
        let is_out = |item: &Item| item.project == target.project && item.state.is_out();
        let may_be_old = !self.journal.items_with(unit.key)?.iter().any(is_out);
        let Some(checkout) = checkout else {
            let has_moved = |line| Ok(self.moved_line(target, line, neighbours)?.is_some());
            let is_old = is_passage && may_be_old && all(line_keys(&unit.text), has_moved)?;
            return Ok(if is_old { Past::Old } else { Past::Unknown });
        };
        // An item that ended while its text was held has never been accepted.
        let has_ended =
            self.journal.item_at(unit.key, &target.path)?.is_some_and(|item| item.state == State::Gone);
        let is_judged = |line| {
            let here = self.journal.line(line, &target.project, &target.path)?;
            let was_held = has_ended && here.is_some_and(|here| here.presence == Presence::TakenOut);
            Ok(!was_held && self.is_judged(target, line)?)
        };
        if may_be_old && all(line_keys(&unit.text), is_judged)? {
            return Ok(Past::Judged);
        }
        let lines: Vec<&str> =
            unit.text.lines().filter(|line| is_passage && !line.trim().is_empty()).collect();
        let sources: Vec<_> = checkout.sources(target, &lines).into_iter().flatten().collect();
        let are_old = sources.len() == lines.len()
            && sources.iter().all(|source| source.arrival == Arrival::BeforeEnrolment);
        Ok(match sources.into_iter().next() {
            Some(_) if may_be_old && are_old => Past::Old,
            Some(source) => Past::Commit(source.commit),
            None => Past::Unknown,
        })
    }

    /// Whether a new script is the same as one that the project has accepted, as in a plugin's next version.
    pub(super) fn is_accepted_code(&self, write: &Write<'_>) -> Result<bool> {
        let Write { target, content: Some(content), .. } = write else { return Ok(false) };
        if target.format != Format::Code || self.setup.forbids(&write.change.after.join(write.change.added()))
        {
            return Ok(false);
        }
        if self.is_shared_code(write)? {
            return Ok(true);
        }
        if !write.change.before.is_empty() {
            return Ok(false);
        }
        for twin in self.journal.files_with_baseline(version_of(content))? {
            let is_namesake = twin.path != target.path && twin.path.file_name() == target.path.file_name();
            let is_open = || {
                Result::<_>::Ok(
                    !self
                        .journal
                        .items_in(&[State::Flagged, State::Held, State::Rejected], &twin.path)?
                        .is_empty(),
                )
            };
            if is_namesake && twin.project == target.project && twin.current.is_some() && !is_open()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether an import or the system policy approves the script's new content.
    pub(super) fn is_shared_code(&self, write: &Write<'_>) -> Result<bool> {
        let Write { target, change, .. } = write;
        Ok(target.format == Format::Code
            && self.is_line_approved(&target.project, item_key::code(change.after.bytes()))?)
    }

    /// Whether a file of the project has, or had, the line.
    pub(super) fn is_judged(&self, target: &Target, line: Key) -> Result<bool> {
        Ok(!self.journal.line_in_project(line, &target.project)?.is_empty())
    }

    /// The record of this line in another file of the project, if it has just left that file, or if that is
    /// the same file in another worktree. A new worktree may be edited before we have seen it checked out.
    pub fn moved_line(
        &self,
        target: &Target,
        line_key: Key,
        neighbours: &Neighbours,
    ) -> Result<Option<LineRecord>> {
        let has_left = |line: &LineRecord| match line.presence {
            Presence::Left(time) => time > Timestamp::now() - MOVE_TIME,
            // The other file's own event may still be on its way.
            Presence::Present => neighbours.has_just_lost(&line.path, line_key),
            Presence::TakenOut => false,
        };
        let is_in_other_worktree = |line: &LineRecord| {
            let Ok(name) = target.path.strip_prefix(&target.boundary) else { return false };
            let top = line.path.ancestors().nth(name.iter().count()).filter(|_| line.path.ends_with(name));
            line.presence == Presence::Present && top.is_some_and(disk::is_worktree)
        };
        let mut elsewhere = self.journal.line_in_project(line_key, &target.project)?.into_iter();
        Ok(elsewhere.find(|line| line.path != target.path && (is_in_other_worktree(line) || has_left(line))))
    }

    /// The file that had exactly this content and has just disappeared, or given way to a link.
    pub(super) fn predecessor(&self, target: &Target, content: &[u8]) -> Result<Option<PathBuf>> {
        let mut files = self.journal.files_with_baseline(version_of(content))?;
        // A rename keeps the last names of a path.
        let shared =
            |path: &Path| path.iter().rev().zip(target.path.iter().rev()).take_while(|(a, b)| a == b).count();
        // A file that is moved twice comes from the path that it left last.
        let last_entry = |path: &Path| self.journal.entries(&Filter::at(path), 1, |_| Ok(true)).ok()?.pop();
        files.sort_by_cached_key(|file| {
            let left = file.current.is_none().then(|| last_entry(&file.path).map(|entry| entry.id));
            std::cmp::Reverse((shared(&file.path), left.is_none(), left))
        });
        for file in files {
            if file.path == target.path
                || file.layer != target.layer
                || content.is_empty()
                || (file.path.exists() && !file.path.is_symlink())
            {
                continue;
            }
            let last = self.journal.entries(&Filter::at(&file.path), 1, |_| Ok(true))?.pop();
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
}
