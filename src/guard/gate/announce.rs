//! Matches a change with the write that a hook announced. Being busy at the time is not enough.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::decoded;
use crate::change::{Change, Key, key};
use crate::guard::{Guard, Target};
use crate::journal::Announcement;
use crate::writer::{Certainty, Kind, Writer};

/// Words with fewer bytes than this can be among the announced ones by chance.
const SHORTEST_MATCH: usize = 16;

/// Words survive the quoting of a shell and the tidying that agents do before they write.
pub(super) fn words_of(text: &str) -> HashSet<Key> {
    let joined = text.replace(['`', '<', '>'], "");
    let unescaped = text.replace("\\n", " ").replace("\\t", " ");
    [text, &joined, &unescaped].into_iter().flat_map(split).map(key).collect()
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}

impl Announcement {
    fn explains(&self, result: Key, added: &HashSet<&str>, seen: &Writer) -> bool {
        let is_someone_else = seen.certainty == Certainty::Exact
            && matches!(seen.kind, Kind::Person | Kind::Installer | Kind::Git);
        let is_announced = || added.iter().all(|word| self.words.contains(&key(word)));
        let is_telling = added.iter().map(|word| word.len()).sum::<usize>() >= SHORTEST_MATCH
            || (!self.is_command && self.result.is_none() && added.len() == self.words.len());
        self.result == Some(result) || (!is_someone_else && is_telling && is_announced())
    }
}

impl Guard {
    /// The writer that a hook announced for this change, or else the one that was seen.
    pub(in crate::guard) fn announced_writer(
        &self,
        target: &Target,
        change: &Change<'_>,
        seen: Writer,
    ) -> Result<Writer> {
        self.announced_at(&target.path, change, seen)
    }

    pub(in crate::guard) fn announced_at(
        &self,
        path: &Path,
        change: &Change<'_>,
        seen: Writer,
    ) -> Result<Writer> {
        let announcements = self.journal.announcements(path)?;
        if announcements.is_empty() {
            return Ok(seen);
        }
        let result = key(&decoded(change.after.bytes()));
        let added = change.after.join(change.added());
        let added = split(&added).collect();
        let Some(Announcement { writer, .. }) =
            announcements.into_iter().find(|announced| announced.explains(result, &added, &seen))
        else {
            return Ok(seen);
        };
        let is_same = seen.certainty == Certainty::Exact && seen.agent == writer.agent;
        Ok(if is_same { Writer { process: seen.process, ancestry: seen.ancestry, ..writer } } else { writer })
    }
}
