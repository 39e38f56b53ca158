//! Work that time brings rather than a write: memory that ages, and text that can now be judged.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::Engine;
use super::blame::Blamed;
use crate::catalog::Format;
use crate::journal::{LineRecord, SESSION_LIFE};
use crate::model::{Action, Entry, EntryId, Family, Item, Layer, State, Subject, Trigger, Writer};
use crate::policy::{self, Case, Ruling, Unit, UnitFacts};
use crate::store;
use crate::text::{Change, Text, key};

/// The folder, in the state folder, where the gates record each session's unjudged skills.
pub const POSTPONED_FOLDER: &str = "postponed";

impl Engine {
    pub fn upkeep(&self) -> Result<()> {
        self.follow_renames(self.journal.pending()?)?;
        self.end_stale_items()?;
        self.follow_system_policy()?;
        self.keep_gate_link()?;
        self.update_all_git()?;
        self.scrub()?;
        self.forget_ended_sessions();
        self.judge_again()?;
        self.apply_new_deny_patterns()?;
        let Some(age) = self.setup.config.expire_after else { return Ok(()) };
        self.memory_files()?.iter().try_for_each(|path| self.expire(path, age))
    }

    fn forget_ended_sessions(&self) {
        for session in fs::read_dir(self.dirs().state.join(POSTPONED_FOLDER)).into_iter().flatten().flatten()
        {
            let age = session
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if age > Some(SESSION_LIFE) {
                let _ = fs::remove_dir_all(session.path());
            }
        }
    }

    pub fn memory_files(&self) -> Result<Vec<PathBuf>> {
        let files = self.journal.present_files()?.into_iter().filter(|file| file.layer == Layer::Memory);
        Ok(files.map(|file| file.path).collect())
    }

    /// The lines of a memory file, counted from 0, that are at least `age` old and that no person has reviewed.
    pub fn stale_lines(&self, path: &Path, age: Duration) -> Result<Vec<(usize, Blamed)>> {
        let cutoff = Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN);
        let is_stale =
            |line: &Blamed| !line.reviewed && line.entry.as_ref().is_some_and(|entry| entry.time <= cutoff);
        // Headings, separators and Codex's version mark are not memories.
        let is_memory =
            |text: &str| !text.starts_with('#') && text.contains(char::is_alphabetic) && text != "v1";
        Ok(self
            .blame(path)?
            .into_iter()
            .enumerate()
            .filter(|(_, line)| is_stale(line) && is_memory(&line.text))
            .collect())
    }

    pub fn is_memory_entry(&self, id: EntryId) -> Result<bool> {
        let Some(entry) = self.journal.find_entry(id)? else { return Ok(false) };
        Ok(self.journal.file(&entry.path)?.is_some_and(|file| file.layer == Layer::Memory))
    }

    /// A person vouches for the lines that an entry brought, so that they do not expire.
    pub fn mark_reviewed(&self, id: EntryId, writer: &Writer) -> Result<Entry> {
        let target = self.require_target(&self.journal.entry(id)?.path)?;
        let file = self.lock(&target)?.file_record()?;
        self.journal.record(&file.path, Action::Approved, writer, |tx| {
            tx.entry.detail.note = format!("reviewed the lines of entry {id}");
            for text in Text::new(&self.journal.accepted(&file.path)?).lines() {
                if let Some(line) =
                    self.journal.line(key(text), &file.project, &file.path)?.filter(|line| line.entry == id)
                {
                    self.journal.save_line(&LineRecord { reviewed: true, ..line })?;
                }
            }
            Ok(())
        })
    }

    fn expire(&self, path: &Path, age: Duration) -> Result<()> {
        let target = self.locate(path)?.filter(|target| target.format == Format::Text);
        let (Some(target), None) = (target, self.journal.gap(path)?) else { return Ok(()) };
        let (site, mut lines) = (self.lock(&target)?, Vec::new());
        for (at, line) in self.stale_lines(path, age)? {
            let unit = Unit::passage(at..at + 1, line.text, false);
            let is_approved = self.evidence().is_approved(&target, &unit)?;
            lines.push((unit, UnitFacts { is_approved, expired_after: Some(age), ..UnitFacts::default() }));
        }
        Ok(self.recheck_lines(&site, Action::Expired, lines)?)
    }

    /// Text that was held only because the detector failed gets its real verdict.
    fn judge_again(&self) -> Result<()> {
        for item in self.journal.held_for(Family::DetectorFailed)? {
            let is_judged_alone = matches!(item.subject, Subject::Passage | Subject::Rows { .. });
            let Some(target) = self.locate(&item.path)?.filter(|_| is_judged_alone) else { continue };
            let change = Change::between(b"", item.text.as_bytes());
            let units = store::for_format(target.format).units(&change);
            let units = self.evidence().examine(&target, &change, units, Trigger::Recheck);
            // It is out already, so the mode has had its say.
            let rulings = policy::decide(&Case::scan(target.layer, units).with_role(target.role)).rulings;
            if rulings.iter().any(|ruling| ruling.has(Family::DetectorFailed)) {
                // It still fails, so the others would too.
                break;
            }
            let state = match rulings.iter().any(Ruling::is_held) {
                true => State::Held,
                false if rulings.is_empty() => State::Gone,
                false => State::Flagged,
            };
            let item =
                Item { findings: rulings.into_iter().flat_map(|ruling| ruling.findings).collect(), ..item };
            self.move_item(
                &self.lock(&target)?,
                &item,
                state,
                (Action::Recovered, &Writer::default()),
                &|_| Ok(()),
            )?;
        }
        Ok(())
    }
}
