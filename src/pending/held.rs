//! Tells the flags that can be accepted in one go from those whose approval would free held text.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::journal::{Journal, Result};
use crate::model::Item;
use crate::text::{Key, key, line_keys};

/// For each project, the longest line of each item that is held or about to be. Shorter ones recur by chance.
pub struct HeldLines(HashMap<PathBuf, HashSet<Key>>);

impl HeldLines {
    pub fn in_journal(journal: &Journal) -> Result<Self> {
        let mut projects: HashMap<PathBuf, HashSet<Key>> = HashMap::new();
        for item in journal.pending()?.into_iter().filter(|item| !item.is_flag()) {
            let longest = item.text.lines().max_by_key(|line| line.len()).map(key);
            projects.entry(item.project).or_default().extend(longest);
        }
        Ok(Self(projects))
    }

    /// An approval holds for its text in the whole project.
    pub fn is_plain_flag(&self, item: &Item) -> bool {
        let is_held = |lines: &HashSet<Key>| line_keys(&item.text).any(|line| lines.contains(&line));
        item.is_flag() && !self.0.get(&item.project).is_some_and(is_held)
    }
}
