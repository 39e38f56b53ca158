//! Keeps what each entry did with the lines that any needle matches.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Needle;
use super::lifetimes::versions_left;
use super::relevant::{all_entries, relevant_entries};
use crate::detect::mask_credentials;
use crate::journal::{Journal, KeptRow};
use crate::model::{Action, Entry, EntryId, Subject, Version};
use crate::text::{Text, key};

/// Lines of a file, or whole rows of a store.
pub type Lines = BTreeSet<String>;

pub struct Step {
    pub entry: Entry,
    pub effect: Effect,
}

pub enum Effect {
    /// The file as it was, as its writer left it, and as it stayed.
    Versions { before: Lines, written: Lines, left: Lines },
    /// For rows, and where the versions were dropped: what came, and what went.
    Parts { came: Lines, went: Lines },
    /// A gate stopped these before they reached the file or the prompt.
    Stopped(Lines),
}

#[derive(Default)]
pub struct History {
    pub files: BTreeMap<PathBuf, Vec<Step>>,
    /// Rows that the agent has since deleted, which leaves no entry.
    pub forgotten: Vec<(PathBuf, String)>,
    pub has_dropped_versions: bool,
    /// The lines that have a credential. Some are known for one only by their neighbours.
    pub secret: Lines,
}

struct Reader<'a> {
    journal: &'a Journal,
    needles: &'a [Needle],
    versions: HashMap<Option<Version>, Option<Lines>>,
    /// Most lines recur in many versions.
    verdicts: HashMap<String, bool>,
    /// What entries brought or replaced, as far as that is known without their versions and items.
    came: HashMap<EntryId, Lines>,
    went: HashMap<EntryId, Lines>,
    secret: Lines,
}

impl History {
    pub fn read(journal: &Journal, needles: &[Needle]) -> Result<Self> {
        let (versions, verdicts, came, went, secret) = Default::default();
        let mut reader = Reader { journal, needles, versions, verdicts, came, went, secret };
        let mut rows = journal.kept_rows()?;
        rows.retain(|row| !reader.found(&[&row.text]).is_empty());
        let stores = if rows.is_empty() { Vec::new() } else { journal.store_paths()? };
        let mut files = relevant_entries(journal, needles, stores)?;
        let mut has_dropped_versions = journal.has_dropped_versions()?;
        has_dropped_versions |=
            files.values().flatten().any(|entry| reader.lines_in(entry.written).is_none());
        if has_dropped_versions {
            files.iter().try_for_each(|(path, entries)| reader.place_surviving_lines(path, entries))?;
            // A line that was moved names an entry of the file that it came from.
            let mut read = HashSet::new();
            for &id in reader.came.keys() {
                let Some(first) = journal.find_entry(id)? else { continue };
                if !journal.has_versions_of(&first)? && read.insert(first.path.clone()) {
                    files.insert(first.path.clone(), all_entries(journal, &first.path)?);
                }
            }
        }
        let forgotten = reader.place_rows(&files, rows)?;
        let mut history = Self { forgotten, has_dropped_versions, ..Self::default() };
        for (path, entries) in files {
            let left = versions_left(journal, &entries);
            let mut steps = Vec::new();
            for (entry, left) in entries.into_iter().zip(left) {
                steps.push(Step { effect: reader.effect(&entry, left)?, entry });
            }
            history.files.insert(path, steps);
        }
        Ok(Self { secret: reader.secret, ..history })
    }
}

impl Reader<'_> {
    /// The lines, or rows, that any needle finds.
    fn found(&mut self, parts: &[&str]) -> Lines {
        let found = self.matching(parts);
        if !found.is_empty() && parts.len() > 1 {
            let whole = parts.join("\n");
            let masked = mask_credentials(&whole);
            let kept: HashSet<&str> = masked.split('\n').collect();
            self.secret.extend(found.iter().filter(|line| !kept.contains(line.as_str())).cloned());
        }
        found
    }

    fn matching(&mut self, parts: &[&str]) -> Lines {
        let mut found = Lines::new();
        if let [Needle::Phrase(phrase)] = self.needles {
            found.extend(phrase.among(parts.iter().copied()).into_iter().map(|at| parts[at].to_owned()));
            found.retain(|line| !line.trim().is_empty());
            return found;
        }
        for &part in parts {
            let is_claimed = || self.needles.iter().any(|needle| needle.claims(part));
            if *self.verdicts.entry(part.to_owned()).or_insert_with(is_claimed) {
                found.insert(part.to_owned());
            }
        }
        found
    }

    /// `None` if the version was dropped or damaged.
    fn lines_in(&mut self, version: Option<Version>) -> Option<Lines> {
        if !self.versions.contains_key(&version) {
            let lines = self.journal.kept(version).unwrap_or_default().map(|content| {
                let text = Text::new(&content);
                let lines: Vec<_> = (0..text.len()).map(|line| text.readable(line)).collect();
                self.found(&Vec::from_iter(lines.iter().map(|line| &**line)))
            });
            self.versions.insert(version, lines);
        }
        self.versions[&version].clone()
    }

    fn effect(&mut self, entry: &Entry, left: Option<Option<Version>>) -> Result<Effect> {
        if let Some(left) = left {
            let is_finished_hold = entry.action == Action::Recovered && entry.written.is_none();
            let sides = if is_finished_hold { [left; 3] } else { [entry.before, entry.written, left] };
            if let [before, Some(written), Some(left)] = sides.map(|side| self.lines_in(side)) {
                return Ok(Effect::Versions { before: before.unwrap_or_default(), written, left });
            }
        }
        let mut came = self.came.remove(&entry.id).unwrap_or_default();
        let mut went = self.went.remove(&entry.id).unwrap_or_default();
        for &id in &entry.detail.items {
            let Some(item) = self.journal.find_item(id)? else { continue };
            let is_row = matches!(item.subject, Subject::Rows { .. });
            let lines: Vec<&str> = if is_row { vec![&item.text] } else { item.text.lines().collect() };
            let is_stored = is_row || (left.is_some() && item.subject == Subject::Passage);
            let (comes, goes) = match entry.action {
                Action::Blocked => (true, false),
                _ if !is_stored => continue,
                Action::Held => (true, is_row || item.state.is_out()),
                Action::Enrolled | Action::Flagged | Action::Approved => (true, false),
                Action::Rejected | Action::Expired | Action::Deleted | Action::RolledBack => (false, true),
                _ => continue,
            };
            for line in self.found(&lines) {
                came.extend(comes.then(|| line.clone()));
                went.extend(goes.then_some(line));
            }
        }
        Ok(if entry.action == Action::Blocked { Effect::Stopped(came) } else { Effect::Parts { came, went } })
    }

    /// A line that is in a kept version still names the entry that brought it.
    fn place_surviving_lines(&mut self, path: &Path, entries: &[Entry]) -> Result<()> {
        let Some(file) = self.journal.file(path)? else { return Ok(()) };
        let lines: Lines = entries.iter().filter_map(|entry| self.lines_in(entry.after)).flatten().collect();
        for line in lines {
            if let Some(record) = self.journal.line(key(&line), &file.project, path)? {
                self.came.entry(record.entry).or_default().insert(line);
            }
        }
        Ok(())
    }

    /// The text of a row was saved just after its entry, which names the row. Returns the rows that are forgotten.
    fn place_rows(
        &mut self,
        files: &BTreeMap<PathBuf, Vec<Entry>>,
        rows: Vec<KeptRow>,
    ) -> Result<Vec<(PathBuf, String)>> {
        let (mut stores, mut forgotten) = (Vec::new(), Vec::new());
        for path in self.journal.store_paths()? {
            stores.extend(files.get(&path).zip(self.journal.store_record(&path)?));
        }
        for row in rows {
            let has_row = stores.iter().any(|(_, store)| store.judged.contains(&row.fingerprint));
            for (entries, store) in &stores {
                let is_live = store.judged.contains(&row.fingerprint);
                let names_row = |entry: &&Entry| entry.detail.note.starts_with(&row.name);
                let (earlier, later) =
                    entries.split_at(entries.partition_point(|entry| entry.time <= row.time));
                let enrolled = || earlier.first().filter(|_| is_live || (!has_row && stores.len() == 1));
                let Some(entry) = earlier.iter().rfind(names_row).or_else(enrolled) else { continue };
                self.came.entry(entry.id).or_default().insert(row.text.clone());
                match later.iter().filter(names_row).find(|entry| entry.action != Action::Held) {
                    _ if is_live => {}
                    Some(edit) => drop(self.went.entry(edit.id).or_default().insert(row.text.clone())),
                    None => forgotten.push((entry.path.clone(), row.text.clone())),
                }
            }
        }
        Ok(forgotten)
    }
}
