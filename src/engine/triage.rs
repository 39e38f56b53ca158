//! Sorts a burst of changes, so that poison does not wait behind ordinary edits. It decides nothing else.

use std::collections::HashSet;
use std::path::Path;

use super::Engine;
use crate::detect::{self, Passage};
use crate::disk;
use crate::model::{Version, version_of};
use crate::text::Text;

/// An append of up to this many lines is recognised without reading the old version.
const SHORT_APPEND: usize = 4;

impl Engine {
    /// Whether the file has changed, and a quick look finds no wording that would be held.
    pub fn can_wait(&self, path: &Path) -> bool {
        let look = || {
            let file = self.journal.file(path).ok()??;
            let (known, written) = (file.current?, disk::read(path).ok()?.into_snapshot()?.bytes);
            let (before, after) = match appended_to(known, &written) {
                Some([]) => return None,
                Some(appended) => (Vec::new(), appended),
                None => (self.journal.kept_content(known).ok()??, &written[..]),
            };
            let (before, after) = (Text::new(&before), Text::new(after));
            let old: HashSet<&str> = before.lines().collect();
            let new = after.lines().filter(|line| !old.contains(line));
            let passages: Vec<_> = new.map(|text| Passage { text, ..Passage::default() }).collect();
            Some(detect::is_plain(&self.setup.detection, file.layer, &passages))
        };
        look().unwrap_or(false)
    }
}

/// The last few lines of the content, if the rest is the known version.
fn appended_to(known: Version, content: &[u8]) -> Option<&[u8]> {
    let ends = memchr::memrchr_iter(b'\n', content).map(|at| at + 1).filter(|&end| end < content.len());
    let mut ends = ends.take(SHORT_APPEND).chain([content.len()]);
    ends.find(|&end| version_of(&content[..end]) == known).map(|end| &content[end..])
}
