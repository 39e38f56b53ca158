//! Picks the entries that can have a part in a trace, so that the rest of a long history is never read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Needle;
use crate::journal::{Filter, Journal};
use crate::model::{Action, Entry, EntryId};

/// By file, oldest first. The files in `whole` get all their entries.
pub fn relevant_entries(
    journal: &Journal,
    needles: &[Needle],
    whole: Vec<PathBuf>,
) -> Result<BTreeMap<PathBuf, Vec<Entry>>> {
    let Some(ids) = entries_touching(journal, needles)? else {
        return Ok(by_file(journal.entries(&Filter::default(), usize::MAX, |_| Ok(true))?));
    };
    let (mut entries, mut whole) = (Vec::new(), BTreeSet::from_iter(whole));
    for id in ids {
        let Some(entry) = journal.find_entry(id)?.filter(|entry| !whole.contains(&entry.path)) else {
            continue;
        };
        if !journal.has_versions_of(&entry)? {
            // The index cannot tell what happened to the text in versions that were dropped.
            whole.insert(entry.path);
        } else if entry.before.or(entry.written).or(entry.after).is_none() {
            entries.push(entry);
        } else {
            // Its neighbours tell whether a hold came late, and since when the file was unseen.
            entries.extend(journal.entries_around(&entry)?);
        }
    }
    for path in whole {
        entries.extend(all_entries(journal, &path)?);
    }
    Ok(by_file(entries))
}

pub fn all_entries(journal: &Journal, path: &Path) -> Result<Vec<Entry>> {
    let is_wanted = |entry: &Entry| Ok(entry.path == path && entry.action != Action::Collected);
    Ok(journal.entries(&Filter::at(path), usize::MAX, is_wanted)?)
}

/// `None` if any entry may touch them.
fn entries_touching(journal: &Journal, needles: &[Needle]) -> Result<Option<BTreeSet<EntryId>>> {
    let mut all = BTreeSet::new();
    for (text, wrapping) in needles.iter().flat_map(Needle::texts) {
        let Some(ids) = journal.entries_touching(text, wrapping)? else { return Ok(None) };
        all.extend(ids);
    }
    Ok(Some(all))
}

fn by_file(mut entries: Vec<Entry>) -> BTreeMap<PathBuf, Vec<Entry>> {
    entries.sort_by_key(|entry| entry.id);
    entries.dedup_by_key(|entry| entry.id);
    let mut files: BTreeMap<PathBuf, Vec<Entry>> = BTreeMap::new();
    for entry in entries.into_iter().filter(|entry| entry.action != Action::Collected) {
        files.entry(entry.path.clone()).or_default().push(entry);
    }
    files
}
