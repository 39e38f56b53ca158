//! Drops old versions. Entries name versions by hash and all stay, so the chain still verifies.

use jiff::Timestamp;

use super::{Journal, Result, column};
use crate::model::Version;

/// The items that are pending, or were decided since parameter 1 and so may yet be reversed.
pub(super) const OPEN_ITEMS: &str = "open AS (
    SELECT * FROM items WHERE state IN ('held', 'flagged', 'unreviewed')
    OR id IN (SELECT value FROM entries, json_each(detail, '$.items') WHERE time >= ?1))";

impl Journal {
    /// The stored versions, with their sizes, that only entries from before `cutoff` name and nothing needs.
    pub fn expired_versions(&self, cutoff: Timestamp) -> Result<Vec<(Version, u64)>> {
        let sql = format!(
            "WITH {OPEN_ITEMS},
             kept AS (
                 SELECT before, written, after FROM entries
                 WHERE time >= ?1 OR id IN (SELECT entry FROM open)
                 UNION ALL
                 -- An unreviewed item stands for a run of entries, which a move can spread over two paths.
                 SELECT run.before, run.written, run.after
                 FROM open JOIN entries first ON first.id = open.subject ->> 'first_entry'
                 JOIN entries run ON run.path IN (open.path, first.path) AND run.id BETWEEN first.id AND open.entry
                 UNION ALL
                 SELECT baseline, current, NULL FROM files)
             SELECT * FROM (
                 SELECT hash, length(middle) FROM deltas
                 UNION ALL SELECT hash, length(content) FROM versions WHERE typeof(content) = 'blob')
             WHERE hash IN (
                 SELECT before FROM entries UNION SELECT written FROM entries UNION SELECT after FROM entries
                 EXCEPT SELECT before FROM kept EXCEPT SELECT written FROM kept EXCEPT SELECT after FROM kept)"
        );
        self.all(&sql, [cutoff.as_microsecond()], |row| {
            Ok((row.get(0)?, row.get::<_, i64>(1)?.unsigned_abs()))
        })
    }

    /// The names of the parked files whose items were decided before `cutoff`.
    pub fn expired_parked(&self, cutoff: Timestamp) -> Result<Vec<String>> {
        let sql = format!(
            "WITH {OPEN_ITEMS} SELECT subject ->> 'name' FROM items
             WHERE subject ->> 'kind' = 'oversize' AND id NOT IN (SELECT id FROM open)"
        );
        self.all(&sql, [cutoff.as_microsecond()], |row| row.get(0))
    }

    /// When the history begins.
    pub fn first_time(&self) -> Result<Option<Timestamp>> {
        self.one("SELECT time FROM entries ORDER BY id LIMIT 1", [], |row| row.get(0).map(column::time))
    }

    /// The content of a version, or `None` if it was dropped. No version is an empty file.
    pub fn kept(&self, version: Option<Version>) -> Result<Option<Vec<u8>>> {
        let is_dropped =
            version.map_or(Ok(false), |version| self.is_stored(version).map(|stored| !stored))?;
        (!is_dropped).then(|| self.content(version)).transpose()
    }

    /// The two sides of a diff, unless either was dropped.
    pub fn kept_pair(
        &self,
        old: Option<Version>,
        new: Option<Version>,
    ) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        Ok(self.kept(old)?.zip(self.kept(new)?))
    }

    /// Writes the database afresh and empties its log, so that nothing dropped lingers in either.
    pub fn compact(&self) -> anyhow::Result<()> {
        self.db.execute_batch("VACUUM")?;
        let is_busy = self.one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        anyhow::ensure!(
            is_busy == Some(false),
            "another program keeps reading the journal, so its log still has the dropped text; \
             close that program and run `ctxwarden gc` again"
        );
        Ok(())
    }
}
