//! Sorts a burst of changes, so that poison does not wait behind ordinary edits. It decides nothing else.

use std::collections::HashSet;
use std::path::Path;

use super::Engine;
use crate::detect::{self, Passage};
use crate::disk;
use crate::text::Text;

impl Engine {
    /// Whether the file has changed, and a quick look finds no wording that would be held.
    pub fn can_wait(&self, path: &Path) -> bool {
        let look = || {
            let (layer, known) = self.journal.current_content(path).ok()??;
            let written = disk::read(path).ok()?.into_snapshot()?.bytes;
            if written == known {
                return None;
            }
            // Most changes are appends, which need no diff.
            let is_append = known.ends_with(b"\n") && written.starts_with(&known);
            let start = if is_append { known.len() } else { 0 };
            let (before, after) = (Text::new(&known[start..]), Text::new(&written[start..]));
            let old: HashSet<&str> = before.lines().collect();
            let new = after.lines().filter(|line| !old.contains(line));
            let passages: Vec<_> = new.map(|text| Passage { text, ..Passage::default() }).collect();
            Some(detect::is_plain(&self.setup.detection, layer, &passages))
        };
        look().unwrap_or(false)
    }
}
