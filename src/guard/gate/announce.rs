//! Matches a change with the write that a hook announced. Being busy at the time is not enough.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::decoded;
use crate::change::{Change, Key, key};
use crate::guard::{Guard, Target};
use crate::journal::Announcement;
use crate::writer::{Certainty, Kind, Writer};

/// Fewer words than this can be in a shell command by chance.
const FEWEST_COMMAND_WORDS: usize = 3;

/// Words survive the quoting of a shell and the tidying that agents do before they write.
pub(super) fn words_of(text: &str) -> HashSet<Key> {
    let joined = text.replace(['`', '<', '>'], "");
    let unescaped = text.replace("\\n", " ").replace("\\t", " ");
    [text, &joined, &unescaped].into_iter().flat_map(split).collect()
}

fn split(text: &str) -> impl Iterator<Item = Key> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(key)
}

impl Announcement {
    fn explains(&self, result: Key, added: &HashSet<Key>, seen: &Writer) -> bool {
        let is_someone_else = seen.certainty == Certainty::Exact
            && matches!(seen.kind, Kind::Person | Kind::Installer | Kind::Git);
        match self.result {
            Some(foreseen) if foreseen == result => true,
            _ if is_someone_else || !added.is_subset(&self.words) => false,
            _ if self.is_command => added.len() >= FEWEST_COMMAND_WORDS,
            foreseen => !added.is_empty() || (foreseen.is_none() && self.words.is_empty()),
        }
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
        let added = split(&change.after.join(change.added())).collect();
        let Some(Announcement { writer, .. }) =
            announcements.into_iter().find(|announced| announced.explains(result, &added, &seen))
        else {
            return Ok(seen);
        };
        let is_same = seen.certainty == Certainty::Exact && seen.agent == writer.agent;
        Ok(if is_same { Writer { process: seen.process, ancestry: seen.ancestry, ..writer } } else { writer })
    }
}
