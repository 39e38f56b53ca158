//! Approving and rejecting: putting an item's text into its file, or taking it out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Engine;
use crate::catalog::Format;
use crate::disk::links;
use crate::journal::{self, Filter, LineRecord, Presence, Reach, Tx};
use crate::model::{
    Action, Choice, Detail, Entry, EntryId, Family, Item, ItemId, Kind, Layer, State, Subject, Trigger,
    Writer,
};
use crate::pending;
use crate::store::{self, Target};
use crate::text::{Cut, Key, Text, key, line_keys, take_out};

/// Adds to the entry of a decision.
type Note<'a> = &'a dyn Fn(&mut Detail);

/// False where the item's text is not something that approving it lets into a guarded file.
pub(super) fn has_text_to_approve(item: &Item) -> bool {
    !matches!(item.subject, Subject::Config | Subject::KeptOut) && !store::settings::is_removal(item)
}

impl Engine {
    /// Returns the entries that were made, the item's own first.
    pub fn decide(&self, id: ItemId, choice: Choice, writer: &Writer) -> Result<Vec<Entry>> {
        let item = self.journal.item(id)?;
        if item.subject == Subject::KeptOut {
            return self.decide_kept_out(&item, choice, writer);
        }
        self.follow_renames([self.copies_of(&item)?, vec![item]].concat())?;
        let item = self.journal.item(id)?;
        let others = self.also_covered(&item, choice)?;
        let decided_with = (!others.is_empty()).then_some(id);
        let decide =
            |item| self.decide_noting(item, choice, writer, &|detail| detail.decided_with = decided_with);
        let mut entries = decide(&item)?;
        // One file that cannot be written must not leave the text in all those after it.
        let results: Vec<_> = others.iter().map(decide).collect();
        for result in results {
            entries.extend(result?);
        }
        if choice != Choice::Reject {
            entries.extend(self.end_keeping_out(&item, writer)?);
        }
        Ok(entries)
    }

    /// A decision covers the item's copies. An approval also frees the same passage in their projects' other
    /// files, and taking it back reaches as far.
    pub(super) fn also_covered(&self, item: &Item, choice: Choice) -> Result<Vec<Item>> {
        let first_line = key(item.text.lines().next().unwrap_or_default());
        let everywhere = match choice {
            Choice::Approve { everywhere } => everywhere,
            Choice::Reject => self.journal.is_approved(first_line, Reach::Everywhere)?,
        };
        let follows = |other: &Item| match choice {
            Choice::Approve { .. } => other.state.is_pending(),
            Choice::Reject => item.state == State::Approved && other.state == State::Approved,
        };
        let copies = self.copies_of(item)?;
        let projects: BTreeSet<&PathBuf> = copies.iter().chain([item]).map(|copy| &copy.project).collect();
        let is_twin = |other: &Item| {
            item.subject == Subject::Passage
                && follows(other)
                && (everywhere || projects.contains(&other.project))
        };
        let mut others = self.journal.items_with(item.key)?;
        others.extend(copies.iter().filter(|part| part.key != item.key).cloned());
        others.retain(|other| {
            other.id != item.id
                && (is_twin(other) || copies.iter().any(|copy| copy.id == other.id))
                && self.journal.place_of(other).is_ok_and(|place| place.is_unmoved())
        });
        Ok(others)
    }

    /// Once an item is decided, its copies are those that were decided with it.
    fn copies_of(&self, item: &Item) -> journal::Result<Vec<Item>> {
        if item.state.is_pending() {
            return pending::copies_of(&self.journal, item);
        }
        let decided_with = |item| self.last_decision(item).map(|entry| entry?.detail.decided_with);
        let Some(first) = decided_with(item)? else { return Ok(Vec::new()) };
        let (mut same_text, mut copies) = (self.journal.items_with(item.key)?, Vec::new());
        if item.has(Family::Plugin) {
            let since = Filter::default().starting_with(item.entry);
            let decided = self
                .journal
                .entries(&since, usize::MAX, |entry| Ok(entry.detail.decided_with == Some(first)))?;
            let parts = BTreeSet::from_iter(decided.iter().flat_map(|entry| &entry.detail.items));
            same_text = parts.into_iter().map(|&id| self.journal.item(id)).collect::<journal::Result<_>>()?;
        }
        for other in same_text.iter().filter(|other| other.id != item.id && other.state == item.state) {
            copies.extend((decided_with(other)? == Some(first)).then(|| other.clone()));
        }
        Ok(copies)
    }

    /// The entry that last approved or rejected the item, since it was last raised.
    pub(super) fn last_decision(&self, item: &Item) -> journal::Result<Option<Entry>> {
        let is_decision = |entry: &Entry| {
            Ok(matches!(entry.action, Action::Approved | Action::Rejected)
                && entry.detail.items.contains(&item.id))
        };
        Ok(self.journal.entries(&Filter::at(&item.path).starting_with(item.entry), 1, is_decision)?.pop())
    }

    pub(super) fn decide_one(&self, item: &Item, choice: Choice, writer: &Writer) -> Result<Vec<Entry>> {
        self.decide_noting(item, choice, writer, &|_| ())
    }

    fn decide_noting(
        &self,
        item: &Item,
        choice: Choice,
        writer: &Writer,
        note: Note<'_>,
    ) -> Result<Vec<Entry>> {
        if store::for_item(item).is_some() {
            self.sync_path(&item.path)?;
        }
        crate::faults::crash_point("before-decision");
        self.decide_synced(&self.journal.item(item.id)?, choice, writer, note)
    }

    /// Decides an item whose file has just been checked.
    pub(super) fn decide_synced(
        &self,
        item: &Item,
        choice: Choice,
        writer: &Writer,
        note: Note<'_>,
    ) -> Result<Vec<Entry>> {
        let is_approval = choice != Choice::Reject;
        let (state, action) = if is_approval {
            (State::Approved, Action::Approved)
        } else {
            (State::Rejected, Action::Rejected)
        };
        if is_approval && self.is_forbidden(item) {
            let file = self.dirs().policy_file.display();
            bail!(
                "the system policy denies the text of item {}, so it cannot be approved; reject it, or ask whoever keeps {file}",
                item.id
            );
        }
        let target = self.target_of(item)?;
        let item = self.ready_to_decide(item.clone(), is_approval)?;
        let mut entries = match item.subject {
            _ if item.state == state => return Ok(Vec::new()),
            Subject::Config if item.state == State::Approved => {
                bail!("edit {} to change it back", item.path.display())
            }
            Subject::AgentWrites { first_entry } => {
                self.decide_agent_writes(&item, first_entry, state, writer)?
            }
            Subject::Spread if !is_approval => self.reject_spread(&item, writer)?,
            Subject::Notice if item.state == State::Approved && item.has(Family::Gate) => {
                self.reject_retried_write(&item, &target, writer)?
            }
            _ => Vec::new(),
        };
        let site = self.lock(&target)?;
        // Trust comes first, so that the rewrite already guards what it brings in.
        let trusted = self.trust(&target, &item, is_approval)?;
        let moved = self.move_item(&site, &item, state, (action, writer), &|tx| {
            note(&mut tx.entry.detail);
            self.remember(tx, &item, choice)
        });
        if moved.is_err() && is_approval {
            self.trust(&target, &item, false)?;
        }
        entries.push(moved?);
        drop(site);
        if is_approval {
            self.sync_paths(trusted, Trigger::Enrolment)?;
        }
        Ok(entries)
    }

    /// Whether the system policy keeps anyone from approving the item.
    pub fn is_forbidden(&self, item: &Item) -> bool {
        has_text_to_approve(item) && self.setup.forbids(&item.text)
    }

    /// An item can be decided even after its folder was unwatched.
    pub(super) fn target_of(&self, item: &Item) -> Result<Target> {
        let layer = self.journal.file(&item.path)?.map_or(Layer::Settings, |file| file.layer);
        let format = if matches!(item.subject, Subject::Settings { .. }) || store::settings::is_removal(item)
        {
            Format::Keys
        } else {
            Format::Text
        };
        let (name, project) = (item.path.clone(), item.project.clone());
        let unwatched = Target {
            path: name.clone(),
            name,
            layer,
            format,
            boundary: project.clone(),
            project,
            is_import: false,
            role: Default::default(),
        };
        Ok(self.locate(&item.path)?.unwrap_or(unwatched))
    }

    /// Records a person's word on what an item imports or links to, and returns the paths that this affects.
    pub(super) fn trust(&self, target: &Target, item: &Item, is_trusted: bool) -> Result<Vec<PathBuf>> {
        let Some(destination) =
            store::destination_of(&item.subject).filter(|_| matches!(item.subject, Subject::Link { .. }))
        else {
            return Ok(self.trust_imports(target, &item.text, is_trusted)?);
        };
        self.journal.set_trusted(
            &item.path,
            &links::resolve(&item.path.with_file_name(destination))?,
            is_trusted,
        )?;
        Ok(self.journal.known_paths(&item.path)?.into_iter().chain([item.path.clone()]).collect())
    }

    /// An approval lasts, by text and project; a rejection withdraws it.
    fn remember(&self, tx: &mut Tx<'_>, item: &Item, choice: Choice) -> journal::Result<()> {
        let is_approval = choice != Choice::Reject;
        if item.subject == Subject::Config {
            return if is_approval { tx.accept_config(&item.text) } else { Ok(()) };
        }
        let reach = match choice {
            Choice::Approve { everywhere: true } => Reach::Everywhere,
            _ => Reach::Project(&item.project),
        };
        for line in line_keys(&item.text) {
            tx.set_approved(line, reach, is_approval)?;
            if let Some(known) = self.journal.line(line, &item.project, &item.path)?.filter(|_| is_approval) {
                // The line is its writer's, though a person's entry may have put it back.
                self.journal.save_line(&LineRecord {
                    reviewed: true,
                    entry: known.entry.min(item.entry),
                    ..known
                })?;
            }
        }
        Ok(())
    }

    fn decide_agent_writes(
        &self,
        item: &Item,
        first: EntryId,
        state: State,
        writer: &Writer,
    ) -> Result<Vec<Entry>> {
        let filter = Filter::at(&item.path).starting_with(first);
        let is_agents = |entry: &Entry| Ok(entry.writer.kind == Kind::Agent && entry.id <= item.entry);
        let undone = match (item.state, state) {
            (_, State::Rejected) => self.journal.entries(&filter, usize::MAX, is_agents)?,
            (State::Rejected, _) => {
                self.journal.entries(&filter, 1, |entry| Ok(entry.action == Action::RolledBack))?
            }
            _ => Vec::new(),
        };
        self.undo_plan(undone)?.iter().map(|undo| self.roll_back(undo, writer)).collect()
    }

    fn reject_spread(&self, item: &Item, writer: &Writer) -> Result<Vec<Entry>> {
        let lines: Vec<Key> = line_keys(&item.text).collect();
        let paths = pending::files_with_lines(&self.journal, &item.text)?;
        paths.iter().map(|path| self.reject_lines(path, &lines, writer)).collect()
    }

    /// A gate's item has no place in the file, but once it was approved the agent may have written it.
    fn reject_retried_write(&self, item: &Item, target: &Target, writer: &Writer) -> Result<Vec<Entry>> {
        self.sync_path(&item.path)?;
        let mut written = Vec::new();
        for line in line_keys(&item.text) {
            let known = self.journal.line(line, &target.project, &item.path)?;
            written.extend(
                known
                    .filter(|known| known.presence == Presence::Present && known.entry >= item.entry)
                    .map(|_| line),
            );
        }
        if written.is_empty() {
            Ok(Vec::new())
        } else {
            Ok(vec![self.reject_lines(&item.path, &written, writer)?])
        }
    }

    fn reject_lines(&self, path: &Path, keys: &[Key], writer: &Writer) -> Result<Entry> {
        let without_lines = |text: Text<'_>| {
            let lines = (0..text.len()).filter(|&line| keys.contains(&key(text.line(line))));
            take_out(
                &text,
                &text,
                &lines.map(|line| Cut { lines: line..line + 1, back: Vec::new() }).collect::<Vec<_>>(),
            )
        };
        self.change_text(
            path,
            (Action::Rejected, writer),
            &|current| current.map(Text::new).map(without_lines),
            &|_| Ok(()),
        )
    }

    /// Ends the pending items in a folder that was only ever a test.
    pub fn dismiss(&self, folder: &Path, writer: &Writer) -> Result<()> {
        for item in self.journal.pending()?.into_iter().filter(|item| item.path.starts_with(folder)) {
            self.journal
                .record(&item.path.clone(), Action::Deleted, writer, |tx| tx.transition(item, State::Gone))?;
        }
        Ok(())
    }
}
