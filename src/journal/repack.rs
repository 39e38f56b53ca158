//! Turns the whole versions of an earlier format into deltas, a few at a time.

use std::time::Instant;

use super::{Filter, Journal, Result};
use crate::model::{Entry, EntryId, version_of};

/// Set by the migration, to the last entry whose versions are packed.
const PACKED_UP_TO: &str = "packed up to";
/// A hold has to wait for the transaction in which a batch is packed.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_ENTRIES: usize = 200;

impl Journal {
    /// Until the old versions are packed, new ones are stored whole too. They have no base yet, and a daemon of
    /// the earlier release may still be running.
    pub(super) fn is_packing_owed(&self) -> Result<bool> {
        Ok(self.setting(PACKED_UP_TO)?.is_some())
    }

    /// Goes on until all is packed or the deadline has passed.
    pub fn pack_old_versions(&self, deadline: Option<Instant>) -> Result<()> {
        while self.is_packing_owed()? && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            if self.transaction(|| self.pack_batch())? {
                // If the disk has no room for this, later entries use the free pages.
                let _ = self.compact();
            }
            self.let_others_write();
        }
        Ok(())
    }

    /// Returns whether it was the last.
    fn pack_batch(&self) -> Result<bool> {
        let Some(done) = self.setting(PACKED_UP_TO)? else { return Ok(false) };
        let filter = Filter { above_id: done.parse().ok().map(EntryId), ..Filter::default() };
        let (mut last, mut bytes) = (None, 0);
        for entry in self.earliest_entries(&filter, BATCH_ENTRIES, |_| Ok(true))? {
            if bytes < BATCH_BYTES {
                bytes += self.pack_versions_of(&entry)?;
                last = Some(entry.id.to_string());
            }
        }
        self.set_setting(PACKED_UP_TO, last.as_deref())?;
        Ok(last.is_none())
    }

    /// Returns their size. A damaged one stays as it is, for `verify` to report.
    fn pack_versions_of(&self, entry: &Entry) -> Result<usize> {
        let mut bytes = 0;
        for version in [entry.before, entry.after, entry.written].into_iter().flatten() {
            let sql = "SELECT content FROM versions WHERE hash = ? AND typeof(content) = 'blob'";
            let whole: Option<Vec<u8>> = self.one(sql, [version], |row| row.get(0))?;
            if let Some(content) = whole.filter(|content| version_of(content) == version) {
                self.pack(version, &content, entry.before)?;
                bytes += content.len();
            }
        }
        Ok(bytes)
    }
}
