//! Work that time brings rather than a write: memory that ages, and text that can now be judged.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::assess::{DETECTOR_FAILED, assess};
use super::record::Proposal;
use super::{Blamed, Guard};
use crate::catalog::{Format, Layer};
use crate::change::{Change, Text, key};
use crate::journal::{Action, Entry, LineRecord, State, Subject};
use crate::policy::{Concern, Mode, Verdict};
use crate::writer::Writer;

impl Guard {
    pub fn upkeep(&self) -> Result<()> {
        self.judge_again()?;
        let Some(age) = self.setup.config.expire_after else { return Ok(()) };
        self.memory_files()?.iter().try_for_each(|path| self.expire(path, age))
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
        // Headings and separators are the file's frame, not memories.
        let is_memory = |line: &Blamed| {
            !line.text.starts_with('#') && line.text.contains(char::is_alphabetic) && line.text != "v1"
        };
        Ok(self
            .blame(path)?
            .into_iter()
            .enumerate()
            .filter(|(_, line)| is_stale(line) && is_memory(line))
            .collect())
    }

    pub fn is_memory_entry(&self, id: i64) -> Result<bool> {
        let Some(entry) = self.journal.find_entry(id)? else { return Ok(false) };
        Ok(self.journal.file(&entry.path)?.is_some_and(|file| file.layer == Layer::Memory))
    }

    /// A person vouches for the lines that an entry brought, so that they do not expire.
    pub fn mark_reviewed(&self, id: i64, writer: &Writer) -> Result<Entry> {
        let path = self.journal.entry(id)?.path;
        let _lock = self.lock(&path)?;
        let file = self.file_record(&self.require_target(&path)?)?;
        let content = self.journal.content(file.current)?;
        self.journal.transaction(|| {
            for text in Text::new(&content).lines() {
                if let Some(line) =
                    self.journal.line(key(text), &file.project, &path)?.filter(|line| line.entry == id)
                {
                    self.journal.save_line(&LineRecord { reviewed: true, ..line })?;
                }
            }
            self.journal.entry(self.journal.note(
                Some(&path),
                Action::Approved,
                writer,
                &format!("reviewed the lines of entry {id}"),
            )?)
        })
    }

    fn expire(&self, path: &Path, age: Duration) -> Result<()> {
        let Some(target) = self.locate(path)?.filter(|target| target.format == Format::Text) else {
            return Ok(());
        };
        if self.mode_for(path)? == Mode::Observe || self.journal.gap(path)?.is_some() {
            return Ok(());
        }
        let _lock = self.lock(path)?;
        let reason = format!("No person reviewed this memory within {}.", humantime::format_duration(age));
        let concern = Concern::new(Verdict::Hold, "expired", reason);
        let stale = self.stale_lines(path, age)?.into_iter();
        let lines: Vec<_> = stale
            .map(|(at, line)| (at, Proposal::of(concern.clone(), Subject::Passage, line.text)))
            .collect();
        if lines.is_empty() { Ok(()) } else { self.hold_accepted_lines(&target, Action::Expired, lines) }
    }

    /// Text that was held only because the detector failed gets its real verdict.
    fn judge_again(&self) -> Result<()> {
        for mut item in self.journal.held_for(DETECTOR_FAILED)? {
            let Some(target) = self.locate(&item.path)?.filter(|_| item.subject == Subject::Passage) else {
                continue;
            };
            let vet = |import: &str| self.vet_import(&target, import, false);
            let judged = assess(
                &Change::between(b"", item.text.as_bytes()),
                target.layer,
                &self.setup.detection,
                &vet,
            );
            let verdict = judged.iter().map(|passage| passage.verdict).max();
            item.findings = judged.into_iter().flat_map(|passage| passage.findings).collect();
            if item.findings.iter().any(|finding| finding.family == DETECTOR_FAILED) {
                // Still failing, so the others would too.
                break;
            }
            let _lock = self.lock(&item.path)?;
            match verdict {
                Some(Verdict::Hold) => self.journal.save_item(&item)?,
                flagged => {
                    let state = if flagged.is_some() { State::Flagged } else { State::Gone };
                    self.move_item(&target, item, state, Action::Recovered, &Writer::default())?;
                }
            }
        }
        Ok(())
    }
}
