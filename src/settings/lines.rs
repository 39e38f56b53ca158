//! The line of a settings file on which each guarded entry is written.

use std::collections::HashMap;
use std::path::Path;

use super::format::{Document, Step};
use crate::text::Text;

/// The lines count from 0, and are found by the entry's identity.
pub fn by_entry(path: &Path, bytes: &[u8]) -> HashMap<String, usize> {
    let Ok(document) = Document::read(path, bytes) else { return HashMap::new() };
    let (places, text) = (document.places(), Text::new(document.text().as_bytes()));
    let starts: Vec<usize> = (1..text.len()).map(|line| text.bytes_before(line).len()).collect();
    let mut lines = HashMap::new();
    for mut found in document.entries() {
        // An item of a list has no key, so its command tells more than its opening brace.
        if matches!(found.pointer.last(), Some(Step::Index(_))) {
            found.pointer.push(Step::Key("command".to_owned()));
        }
        let at = places.start_of(&found.pointer);
        lines.entry(found.entry.identity()).or_insert(starts.partition_point(|&start| start <= at));
    }
    lines
}
