//! Every version of every file, stored once by content.

use super::{Journal, JournalError, Result};
use crate::model::{Version, version_of};

impl Journal {
    pub fn store(&self, content: &[u8]) -> Result<Version> {
        let version = version_of(content);
        if !self.is_stored(version)? {
            self.execute("INSERT OR REPLACE INTO versions VALUES (?, ?)", (version, content))?;
        }
        Ok(version)
    }

    pub fn is_stored(&self, version: Version) -> Result<bool> {
        self.any("SELECT 1 FROM versions WHERE hash = ? AND typeof(content) = 'blob'", [version])
    }

    /// `None` if `gc` has dropped it.
    pub fn kept_content(&self, version: Version) -> Result<Option<Vec<u8>>> {
        Ok(self.one("SELECT content FROM versions WHERE hash = ?", [version], |row| row.get(0))?.flatten())
    }

    /// The content of a version; no version is an empty file.
    pub fn content(&self, version: Option<Version>) -> Result<Vec<u8>> {
        self.load(version).map(Option::unwrap_or_default)
    }

    /// The same, but no version is no file.
    pub fn load(&self, version: Option<Version>) -> Result<Option<Vec<u8>>> {
        let Some(version) = version else { return Ok(None) };
        let content = self.kept_content(version)?.ok_or(JournalError::DroppedVersion)?;
        if version_of(&content) == version { Ok(Some(content)) } else { Err(JournalError::DamagedVersion) }
    }

    pub(super) fn version_faults(&self) -> Result<Vec<String>> {
        let altered =
            self.all("SELECT hash, content FROM versions WHERE content IS NOT NULL", [], |row| {
                Ok(row.get_ref(0)?.as_bytes().ok()
                    != row.get_ref(1)?.as_bytes().ok().map(version_of).as_ref().map(|hash| &hash[..]))
            })?;
        let is_lost =
            |column| format!("({column} IS NOT NULL AND {column} NOT IN (SELECT hash FROM versions))");
        let sql = format!(
            "SELECT id FROM entries WHERE {}",
            ["before", "written", "after"].map(is_lost).join(" OR ")
        );
        let mut faults =
            self.all(&sql, [], |row| Ok(format!("the text of entry {} is missing", row.get::<_, i64>(0)?)))?;
        match altered.into_iter().filter(|&altered| altered).count() {
            0 => {}
            count => faults.push(format!("stored versions that no longer match their hash: {count}")),
        }
        Ok(faults)
    }
}
