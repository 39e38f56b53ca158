//! Follows lines as they arrive and move, so that each keeps the entry that first brought it.

use std::collections::HashSet;
use std::path::Path;

use super::Engine;
use crate::evidence::Neighbours;
use crate::journal::{FileRecord, LineRecord, Place, Presence, Reach, Result, Tx};
use crate::model::{Action, Entry, Item, State};
use crate::store::Target;
use crate::text::{Change, Key, Text, key};

/// How the new lines of a change came to be in their file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Enrolled,
    /// They were there at first sight.
    Found,
    Written,
    /// Checked out, moved or recreated, so lines that we know keep their origin.
    Returning,
    /// Written, approved or restored by a person, through us.
    Reviewed,
}

impl Engine {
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
            if text.trim().is_empty()
                || known.as_ref().is_some_and(|known| known.presence == Presence::Present)
            {
                continue;
            }
            let origin = match (change.sources[line], standing) {
                (Some(old), _) => here(key(change.before.line(old)))?,
                (None, Standing::Enrolled | Standing::Found) => None,
                (None, Standing::Written) => self.evidence().moved_line(target, line_key, &neighbours)?,
                (None, Standing::Reviewed) => known,
                (None, Standing::Returning) => {
                    known.or(self.journal.line_in_project(line_key, &target.project)?.pop())
                }
            };
            let written = match &origin {
                None => (standing == Standing::Written).then_some(entry.time),
                // An undo brings the line back as it was, so that it still counts as text that spread.
                Some(origin) => origin.written.filter(|_| entry.action == Action::RolledBack),
            };
            self.journal.save_line(&LineRecord {
                key: line_key,
                project: target.project.clone(),
                path: target.path.clone(),
                entry: origin.as_ref().map_or(entry.id, |origin| origin.entry),
                written,
                reviewed: standing == Standing::Reviewed || origin.is_some_and(|origin| origin.reviewed),
                presence: Presence::Present,
            })?;
        }
        let old_lines: Vec<usize> = change.hunks.iter().flat_map(|hunk| hunk.old.clone()).collect();
        if old_lines.is_empty() {
            return Ok(());
        }
        let present: HashSet<Key> = change.after.lines().map(key).collect();
        let is_ours = standing == Standing::Returning
            && matches!(entry.action, Action::Held | Action::Rejected | Action::RolledBack);
        let presence = if is_ours { Presence::TakenOut } else { Presence::Left(entry.time) };
        for line_key in old_lines.into_iter().map(|line| key(change.before.line(line))) {
            if !present.contains(&line_key)
                && let Some(known) = here(line_key)?
            {
                self.journal.save_line(&LineRecord { presence, ..known })?;
            }
        }
        Ok(())
    }

    /// A moved file takes along its lines' history, its approvals, its items and its parked copies.
    pub(super) fn move_records(
        &self,
        tx: &mut Tx<'_>,
        old_path: &Path,
        target: &Target,
        content: &Text<'_>,
    ) -> Result<()> {
        let Some(old) = self.journal.file(old_path)? else { return Ok(()) };
        if let Some(tips) = self.journal.tips(&old.project)? {
            self.journal.save_tips(&target.project, &tips)?;
        }
        self.journal.rename_displaced(old_path, &target.path)?;
        self.carry_lines(tx, &old, target, content)?;
        for item in
            self.journal.items_in(&[State::Held, State::Flagged, State::Unreviewed, State::Gone], old_path)?
        {
            // Where the whole folder has moved, equal content does not tell which project this is.
            let place = self.journal.place_of(&item)?;
            if place.is_unmoved() && self.journal.item_at(item.key, &target.path)?.is_none() {
                let item = Item { path: target.path.clone(), project: target.project.clone(), ..item };
                tx.save_item(&item)?;
                self.journal.save_place(
                    item.id,
                    &Place { was_held: place.was_held, ..self.journal.save_present_place(&item)? },
                )?;
            }
        }
        Ok(())
    }

    /// Approved text stays approved when it is reflowed as a whole.
    pub(super) fn carry_approvals(
        &self,
        tx: &mut Tx<'_>,
        target: &Target,
        change: &Change<'_>,
    ) -> Result<()> {
        let project = Reach::Project(&target.project);
        for reflow in &change.reflows {
            let old = reflow
                .old
                .iter()
                .map(|&line| self.journal.is_approved(key(change.before.line(line)), project));
            if !old.collect::<Result<Vec<bool>>>()?.contains(&false) {
                reflow
                    .new
                    .iter()
                    .try_for_each(|&line| tx.set_approved(key(change.after.line(line)), project, true))?;
            }
        }
        Ok(())
    }

    /// Copies the records and approvals of a file's lines to its new path or project.
    pub(super) fn carry_lines(
        &self,
        tx: &mut Tx<'_>,
        old: &FileRecord,
        new: &Target,
        content: &Text<'_>,
    ) -> Result<()> {
        for line_key in content.lines().map(key) {
            if self.journal.is_approved(line_key, Reach::Project(&old.project))? {
                tx.set_approved(line_key, Reach::Project(&new.project), true)?;
            }
            if let Some(line) = self.journal.line(line_key, &old.project, &old.path)? {
                let (path, project) = (new.path.clone(), new.project.clone());
                self.journal.save_line(&LineRecord { path, project, presence: Presence::Present, ..line })?;
            }
        }
        Ok(())
    }
}
