//! For each line of a file: when it came, from whom, and whether a person reviewed it.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Engine;
use crate::catalog::Format;
use crate::journal;
use crate::model::{Action, Commit, Detail, Entry, EntryId, ItemId, ItemsCommit, Kind, Writer};
use crate::text::{Key, Text, key, line_keys};

#[derive(Clone, Debug)]
pub struct Blamed {
    pub text: String,
    /// The entry that brought the line, with that line's origins as its only detail; `None` for a blank one.
    pub entry: Option<Entry>,
    pub reviewed: bool,
}

impl Engine {
    pub fn blame(&self, path: &Path) -> Result<Vec<Blamed>> {
        let is_store = self.locate(path)?.is_some_and(|target| target.format == Format::Mnemopi);
        ensure!(
            !is_store,
            "a database has no lines to blame; `ctxwarden log {}` lists its rows",
            path.display()
        );
        let file = self.journal.file(path)?.with_context(|| {
            format!("the journal knows no file {}; name its folder with `ctxwarden watch`", path.display())
        })?;
        let content = self.journal.content(file.current)?;
        let mut entries: HashMap<EntryId, Entry> = HashMap::new();
        let mut blamed = Vec::new();
        for text in Text::new(&content).lines() {
            let line = self.journal.line(key(text), &file.project, path)?;
            let entry = match line.as_ref().map(|line| entries.entry(line.entry)) {
                Some(Occupied(known)) => Some(known.into_mut()),
                Some(Vacant(slot)) => self.journal.find_entry(*slot.key())?.map(|entry| slot.insert(entry)),
                None => None,
            };
            let entry = entry.map(|entry| {
                let origins = entry.origins_of([key(text)]).into_iter().cloned().collect();
                let (path, writer) = (entry.path.clone(), entry.writer.clone());
                Entry { path, writer, detail: Detail { origins, ..Detail::default() }, ..*entry }
            });
            blamed.push(Blamed {
                text: text.to_owned(),
                entry,
                reviewed: line.is_some_and(|line| line.reviewed),
            });
        }
        Ok(blamed)
    }

    /// Gives each of the entry's items its own commit. The entry is named after that of its gravest item.
    pub(super) fn note_commits(
        &self,
        entry: &mut Entry,
        written: &Text<'_>,
        commits: &BTreeMap<usize, Commit>,
    ) -> journal::Result<()> {
        let mut noted: Vec<ItemsCommit> = Vec::new();
        let mut note = |commit: &Commit, item: Option<ItemId>| match noted
            .iter_mut()
            .find(|known| known.commit == *commit)
        {
            Some(known) => known.items.extend(item),
            None => noted.push(ItemsCommit { items: Vec::from_iter(item), commit: commit.clone() }),
        };
        let keyed: Vec<_> = commits.iter().map(|(&line, commit)| (key(written.line(line)), commit)).collect();
        let mut gravest: Option<(bool, Commit)> = None;
        for &id in entry.detail.items.iter().filter(|_| !commits.is_empty()) {
            let item = self.journal.item(id)?;
            let lines: HashSet<Key> = line_keys(&item.text).collect();
            let own = keyed.iter().filter(|(line, _)| lines.contains(line)).map(|(_, commit)| *commit);
            let Some(commit) = Commit::common(own) else { continue };
            note(&commit, Some(id));
            let is_held = item.state.is_out() || item.due;
            if gravest.as_ref().is_none_or(|(was_held, _)| is_held && !was_held) {
                gravest = Some((is_held, commit));
            }
        }
        commits.values().for_each(|commit| note(commit, None));
        if let Some((_, commit)) = gravest {
            entry.writer =
                entry.writer.clone().with_commit(Commit { certainty: entry.writer.certainty, ..commit });
        }
        entry.detail.commits = noted;
        Ok(())
    }

    /// One checkout can bring lines from many commits, and enrolment names none: ask git for each line.
    pub fn name_commits(&self, path: &Path, lines: &mut [Blamed]) {
        let Some(repository) = self.evidence().repository_of(path) else { return };
        let is_from_git = |entry: &Entry| entry.writer.kind == Kind::Git || entry.action == Action::Enrolled;
        let mut asked: Vec<&mut Blamed> =
            lines.iter_mut().filter(|line| line.entry.as_ref().is_some_and(is_from_git)).collect();
        let texts: Vec<&str> = asked.iter().map(|line| line.text.as_str()).collect();
        let sources = repository.origins_of(path, &texts, &[]);
        for (line, source) in asked.iter_mut().zip(sources) {
            if let (Some(entry), Some(source)) = (&mut line.entry, source) {
                entry.writer = Writer::from(source);
            }
        }
    }
}
