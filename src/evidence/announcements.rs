//! Matches a change with the write that a hook announced. Being busy at the time is not enough.

use std::collections::HashSet;
use std::path::Path;

use super::Evidence;
use crate::journal::{Announcement, Result};
use crate::model::{Certainty, Kind, Writer};
use crate::text::{Change, Key, decoded, key};

/// Words with fewer bytes than this can be among the announced ones by chance.
const SHORTEST_MATCH: usize = 16;

/// Words survive the quoting of a shell and the tidying that agents do before they write.
pub fn words_of(text: &str) -> HashSet<Key> {
    let joined = text.replace(['`', '<', '>'], "");
    let unescaped = text.replace("\\n", " ").replace("\\t", " ");
    [text, &joined, &unescaped].into_iter().flat_map(split).map(key).collect()
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn explains(announced: &Announcement, result: Key, added: &HashSet<&str>, seen: &Writer) -> bool {
    let is_someone_else =
        seen.certainty == Certainty::Exact && matches!(seen.kind, Kind::Person | Kind::Installer | Kind::Git);
    let is_announced = || added.iter().all(|word| announced.words.contains(&key(word)));
    let is_distinctive = added.iter().map(|word| word.len()).sum::<usize>() >= SHORTEST_MATCH
        || (!announced.is_command && announced.result.is_none() && added.len() == announced.words.len());
    announced.result == Some(result) || (!is_someone_else && is_distinctive && is_announced())
}

impl Evidence<'_> {
    /// The writer that a hook announced for this change, or else the one that was seen.
    pub(super) fn announced_writer(&self, path: &Path, change: &Change<'_>, seen: Writer) -> Result<Writer> {
        let announcements = self.journal.announcements(path)?;
        if announcements.is_empty() {
            return Ok(seen);
        }
        let (result, added) = (key(&decoded(change.after.bytes())), change.after.join(change.added()));
        let added = split(&added).collect();
        let found = announcements.into_iter().find(|announced| explains(announced, result, &added, &seen));
        let Some(Announcement { writer, .. }) = found else { return Ok(seen) };
        let is_same = seen.certainty == Certainty::Exact && seen.agent == writer.agent;
        Ok(if is_same { Writer { process: seen.process, ancestry: seen.ancestry, ..writer } } else { writer })
    }
}
