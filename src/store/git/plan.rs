//! Works out which of a file's held items git has, and what the file therefore needs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::record::{HeldItem, HeldText, Record, SkipReason};
use super::{GitFile, registry};
use crate::disk;
use crate::journal::{Filter, Journal};
use crate::model::{Family, Item, Kind, MOVED_FROM, State, Subject};
use crate::settings;
use crate::store::text::edit_for;
use crate::store::{Direction, FileError, Result};
use crate::text::{Edit, Key, Replacement, decoded, line_keys, replacement};
use crate::writer::git::{Blob, Tracked};

pub(super) struct Plan {
    pub old: Record,
    pub new: Record,
    pub tracked: Tracked,
    pub orphans: Vec<Orphan>,
}

/// Text that a record keeps out of the file although the journal has no item for it, as in a copied repository.
pub struct Orphan {
    pub key: Key,
    /// The accepted content with that text.
    pub restored: Vec<u8>,
}

impl GitFile {
    /// `None` if nothing is set, and nothing is needed.
    pub(super) fn plan(&self, journal: &Journal, hold: Option<&Edit>) -> Result<Option<Plan>> {
        let (old, mut held) = (self.record(), journal.items_in(&[State::Held], &self.path)?);
        if old.is_none() && held.is_empty() && hold.is_none() {
            return Ok(None);
        }
        let uninstalled = registry::uninstalled_at(journal)?;
        held.retain(|item| Some(item.entry) > uninstalled);
        held.sort_by_key(|item| item.entry);
        let former_name = self.former_name(journal)?;
        let tracked = self.tracked(former_name.as_deref()).map_err(FileError::new)?;
        // Git ignores a filter that is named but not configured, and so a name alone does not keep ours out.
        let other_filter = self.other_filter().filter(|name| self.repository.may_define_filter(name));
        let recorded = old.as_ref().map_or(&[][..], |old| &old.items);
        let was_filtered = old.as_ref().is_some_and(|old| old.is_filtered);
        let (mut items, mut orphans) = (Vec::new(), Vec::new());

        for item in recorded.iter().filter(|item| item.entry.is_some() && item.text.is_in_index(&tracked)) {
            let is_wanted = !self.path.is_symlink() && (self.path.exists() || tracked.is_skipped);
            if is_wanted && journal.item_at(item.key, &self.path)?.is_none() {
                let accepted = journal.accepted(&self.path)?;
                let restored = super::filter::restore(item.text.lines(), &tracked, &accepted);
                orphans.extend(restored.map(|restored| Orphan { key: item.key, restored }));
                items.push(item.clone());
            }
        }
        let contents = tracked.sides.iter().filter_map(|blob| blob.content.as_deref());
        let in_index: HashSet<Key> =
            contents.flat_map(|content| Vec::from_iter(line_keys(&decoded(content)))).collect();
        let may_have = |item: &Item| line_keys(&item.text).any(|line| in_index.contains(&line));
        for item in &held {
            let known = recorded.iter().find(|known| known.key == item.key);
            let text = match known {
                // The path has been given a filter since, and its blob can no longer be read.
                Some(known)
                    if was_filtered && other_filter.is_some() && !known.text.is_in_index(&tracked) =>
                {
                    tracked.sides.first().map(|blob| HeldText::Blob(blob.id.to_string()))
                }
                Some(known) if known.entry == Some(item.entry) || known.text.is_in_index(&tracked) => None,
                // The edit stands for its items until the file is clean, which must not wait for each of them.
                _ if hold.is_some() && other_filter.is_none() => None,
                _ if other_filter.is_none() && item.subject == Subject::Passage && !may_have(item) => None,
                _ => self.text_in_git(journal, item, &tracked, other_filter.is_some())?,
            };
            // Text that git has stays known while another branch is checked out.
            let text = text.or_else(|| Some(known?.text.clone()));
            items.extend(text.map(|text| HeldItem { key: item.key, entry: Some(item.entry), text }));
        }
        if let Some(text) = hold.map(|edit| HeldText::Lines(Replacement::all_in(edit)))
            && text.is_in_index(&tracked)
        {
            items.push(HeldItem { key: Key::default(), entry: None, text });
        }
        if old.is_none() && items.is_empty() {
            return Ok(None);
        }

        let is_lines = |item: &HeldItem| matches!(item.text, HeldText::Lines(_));
        let is_missing = match hold {
            Some(edit) => edit.to.is_none(),
            None => journal.file(&self.path)?.is_none_or(|file| file.current.is_none()),
        };
        let is_filtered = other_filter.is_none() && items.iter().any(is_lines);
        let skip_reason = match other_filter {
            Some(name) => Some(SkipReason::OtherFilter(name)),
            None if !items.iter().all(is_lines) => Some(SkipReason::NotLines),
            None => (is_missing && !tracked.sides.is_empty()).then_some(SkipReason::Missing),
        };
        let new = Record {
            name: self.name.clone().into(),
            former_name,
            items,
            is_filtered,
            skip_reason,
            ..Record::default()
        };
        Ok(Some(Plan { old: old.unwrap_or_default(), new, tracked, orphans }))
    }

    fn former_name(&self, journal: &Journal) -> Result<Option<PathBuf>> {
        let moves = journal
            .entries(&Filter::at(&self.path), 1, |entry| Ok(entry.detail.note.starts_with(MOVED_FROM)))?;
        let path = moves.first().map(|entry| Path::new(&entry.detail.note[MOVED_FROM.len()..]));
        let name = path.and_then(|path| path.strip_prefix(self.repository.worktree()).ok());
        Ok(name.filter(|name| self.repository.in_head(name).is_some()).map(Path::to_owned))
    }

    /// Text that was only staged here does not count, or the next commit would publish it unseen.
    fn text_in_git(
        &self,
        journal: &Journal,
        item: &Item,
        tracked: &Tracked,
        has_other_filter: bool,
    ) -> Result<Option<HeldText>> {
        let entry = journal.entry(item.entry)?;
        let came_by_git = entry.writer.kind == Kind::Git;
        // With `reject --text`, a person has chosen the removal.
        let is_chosen = item.has(Family::KeptOut) && !came_by_git;
        let Some(blob) = tracked.sides.first().filter(|_| !is_chosen) else { return Ok(None) };
        let (content, whole) = (blob.content.as_deref(), HeldText::Blob(blob.id.to_string()));
        let text = match &item.subject {
            Subject::Passage | Subject::Write => {
                // A purge may have dropped the text.
                let Ok(hold) = edit_for(journal, item, Direction::Out) else { return Ok(None) };
                let lines = HeldText::Lines(Replacement::all_in(&hold));
                if has_other_filter && !lines.is_in_index(tracked) {
                    // The blob may be encrypted, but the index tells the size of the file that it stands for.
                    let written = u32::try_from(journal.content(entry.written)?.len()).ok();
                    (came_by_git || tracked.file_size == written).then_some(whole)
                } else {
                    Some(lines)
                }
            }
            Subject::Link { destination } => (content == Some(destination)).then_some(whole),
            Subject::Oversize { .. } => content.is_none_or(disk::is_oversize).then_some(whole),
            Subject::Settings { .. } => {
                let guarded = content.and_then(|content| settings::extract(&self.path, content).ok());
                let has_entry =
                    |guarded: settings::Guarded| item.text.lines().any(|line| guarded.has_all(line));
                guarded.map_or(came_by_git, has_entry).then_some(whole)
            }
            _ => None,
        };
        let names = [Some(self.name.clone()), self.former_name(journal)?];
        let is_committed = |text: &HeldText| {
            came_by_git
                || names.iter().flatten().any(|name| self.repository.head_has(name, &|blob| text.is_in(blob)))
        };
        Ok(text.filter(|text| text.is_in_index(tracked) && is_committed(text)))
    }

    /// `current` with the item's text where the index has it, which may no longer be where it was written.
    /// `hold` is the edit that took it out.
    pub(in crate::store) fn with_item(&self, item: &Item, hold: &Edit, current: &[u8]) -> Option<Vec<u8>> {
        let tracked = self.repository.tracked(&self.name).ok()?;
        let known =
            self.record().and_then(|record| record.items.into_iter().find(|known| known.key == item.key));
        let lines = known.map_or_else(|| Replacement::all_in(hold), |known| known.text.lines().to_vec());
        let is_whole = |blob: &Blob| {
            let has = |content: &Vec<u8>| lines.chunks(1).all(|run| replacement::has_any(run, content));
            blob.content.as_ref().is_some_and(has)
        };
        tracked.side_that(is_whole)?;
        super::filter::restore(&lines, &tracked, current)
    }
}
