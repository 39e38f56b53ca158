//! What the filter does to content on its way out of git and into it.

use super::GitFile;
use super::setup::{ATTRIBUTE, FILTER};
use crate::text::{Replacement, replacement};
use crate::writer::git::{self, Blob, Tracked};

/// `content` with the held lines that the index has. `None` if that changes nothing.
pub(super) fn restore(lines: &[Replacement], tracked: &Tracked, content: &[u8]) -> Option<Vec<u8>> {
    let has = |blob: &Blob, run: &Replacement| {
        blob.content.as_ref().is_some_and(|content| replacement::has_any(std::slice::from_ref(run), content))
    };
    let mut restored = content.to_vec();
    for side in &tracked.sides {
        let mut runs = lines.to_vec();
        if tracked.file_size.is_none() {
            // Each side of a conflict may have brought some of the lines, or removed them.
            runs.retain(|run| {
                tracked.side_that(|blob| has(blob, run)).is_some_and(|first| first.id == side.id)
            });
        }
        if let Some(original) = side.content.as_ref().filter(|original| replacement::has_any(&runs, original))
        {
            restored = replacement::put_back(&runs, original, &restored);
        }
    }
    (restored != content).then_some(restored)
}

impl GitFile {
    /// The filter that the attributes name apart from ours. A repository can name ours too, which would run itself.
    pub fn other_filter(&self) -> Option<String> {
        self.repository.filter_of(&self.name, ATTRIBUTE).filter(|name| name != FILTER)
    }

    /// What git is to write into the working tree.
    pub fn smudge(&self, content: Vec<u8>) -> Vec<u8> {
        let Some(record) = self.record().filter(|record| record.is_filtered) else { return content };
        match replacement::replace(&record.lines(), &content) {
            // Git cannot record an empty file as unchanged if its blob is not empty.
            kept if kept.is_empty() && !content.is_empty() => b"\n".to_vec(),
            kept => kept,
        }
    }

    /// What git is to store. Only what the index still has is put back, so that a fix can be pulled.
    /// `decode` reads a blob that another filter has made.
    pub fn clean(
        &self,
        content: &[u8],
        decode: &dyn Fn(&[u8]) -> Option<Vec<u8>>,
    ) -> Result<Vec<u8>, git::Error> {
        let Some(record) = self.record().filter(|record| record.is_filtered) else {
            return Ok(content.to_vec());
        };
        let (lines, mut tracked) = (record.lines(), self.tracked(record.former_name.as_deref())?);
        for blob in tracked.sides.iter_mut().chain(&mut tracked.base) {
            let unread = blob.content.as_deref().filter(|content| !replacement::has_any(&lines, content));
            blob.content = unread.and_then(decode).or(blob.content.take());
        }
        Ok(restore(&lines, &tracked, content).unwrap_or_else(|| content.to_vec()))
    }
}
