//! Every version of every file, stored once by content, as a delta of an earlier version.
//!
//! The base of a file's nth version is the one numbered n without its lowest set bit, as in Subversion's skip
//! deltas. So reading a version takes at most log n steps, and a line is stored at most log n times.

use std::collections::HashSet;

use super::delta::Delta;
use super::{Journal, JournalError, Result};
use crate::model::{Entry, Version, version_of};

/// A row of `deltas`.
struct Step {
    id: i64,
    hash: Version,
    number: i64,
    base: Option<i64>,
    delta: Delta,
}

impl Journal {
    /// `earlier` is the version that the content is an edit of.
    pub fn store(&self, content: &[u8], earlier: Option<Version>) -> Result<Version> {
        let version = version_of(content);
        if self.is_stored(version)? {
            return Ok(version);
        }
        if self.is_packing_owed()? {
            self.execute("INSERT OR REPLACE INTO versions VALUES (?, ?)", (version, content))?;
        } else {
            self.pack(version, content, earlier)?;
        }
        Ok(version)
    }

    pub(super) fn pack(&self, version: Version, content: &[u8], earlier: Option<Version>) -> Result<()> {
        let earlier = match earlier.map(|earlier| self.steps_to(earlier)) {
            None | Some(Err(JournalError::DamagedVersion)) => Vec::new(),
            Some(steps) => steps?,
        };
        let number = earlier.last().map_or(0, |step| step.number + 1);
        // After `gc`, even the first step may have a higher number than the one that is due.
        let kept = earlier.partition_point(|step| step.number <= number & (number - 1)).max(1);
        let (base, delta) = delta_after(earlier.get(..kept).unwrap_or_default(), content)?;
        let values = (version, number, base, delta.head, delta.tail, delta.middle);
        self.execute("INSERT OR IGNORE INTO deltas VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)?;
        self.execute("DELETE FROM versions WHERE hash = ?", [version])
    }

    pub fn is_stored(&self, version: Version) -> Result<bool> {
        let sql = "SELECT 1 FROM deltas WHERE hash = ?1 \
                   UNION ALL SELECT 1 FROM versions WHERE hash = ?1 AND typeof(content) = 'blob'";
        self.any(sql, [version])
    }

    /// Whether every version that the entry names is stored.
    pub fn has_versions_of(&self, entry: &Entry) -> Result<bool> {
        let mut versions = [entry.before, entry.written, entry.after].into_iter().flatten();
        versions.try_fold(true, |has_all, version| Ok(has_all && self.is_stored(version)?))
    }

    /// `None` if `gc` has dropped it.
    pub fn kept_content(&self, version: Version) -> Result<Option<Vec<u8>>> {
        // Packing moves a version from the first table to the second, so this order never misses it.
        let whole = self.one("SELECT content FROM versions WHERE hash = ?", [version], |row| row.get(0))?;
        if let Some(content) = whole.flatten() {
            return Ok(Some(content));
        }
        let steps = self.steps_to(version)?;
        (!steps.is_empty()).then(|| content_after(&steps).ok_or(JournalError::DamagedVersion)).transpose()
    }

    /// For work on all versions, which one damaged version must not stop.
    pub(super) fn undamaged_content(&self, version: Version) -> Result<Option<Vec<u8>>> {
        match self.kept_content(version) {
            Err(JournalError::DamagedVersion) => Ok(None),
            content => content,
        }
    }

    /// The content of a version; no version is an empty file.
    pub fn content(&self, version: Option<Version>) -> Result<Vec<u8>> {
        self.load(version).map(Option::unwrap_or_default)
    }

    /// The same, but no version is no file.
    pub fn load(&self, version: Option<Version>) -> Result<Option<Vec<u8>>> {
        let Some(version) = version else { return Ok(None) };
        if let Some((_, content)) = self.loaded.borrow().as_ref().filter(|(loaded, _)| *loaded == version) {
            return Ok(Some(content.clone()));
        }
        let content = self.checked_content(version)?;
        self.loaded.replace(Some((version, content.clone())));
        Ok(Some(content))
    }

    fn checked_content(&self, version: Version) -> Result<Vec<u8>> {
        let content = self.kept_content(version)?.ok_or(JournalError::DroppedVersion)?;
        if version_of(&content) == version { Ok(content) } else { Err(JournalError::DamagedVersion) }
    }

    /// The deltas that build a version, first one first. Empty if it is not packed.
    fn steps_to(&self, version: Version) -> Result<Vec<Step>> {
        // One statement reads one snapshot, so `gc` cannot change a base halfway through.
        let sql = "WITH RECURSIVE steps AS (
                       SELECT * FROM deltas WHERE hash = ?
                       UNION ALL SELECT deltas.* FROM steps JOIN deltas ON deltas.id = steps.base AND deltas.id < steps.id)
                   SELECT * FROM steps";
        let read = |row: &rusqlite::Row<'_>| -> rusqlite::Result<Step> {
            let delta = Delta { head: row.get(4)?, tail: row.get(5)?, middle: row.get(6)? };
            Ok(Step { id: row.get(0)?, hash: row.get(1)?, number: row.get(2)?, base: row.get(3)?, delta })
        };
        let steps: Option<Vec<Step>> =
            self.all(sql, [version], |row| Ok(read(row).ok()))?.into_iter().rev().collect();
        steps
            .filter(|steps| steps.first().is_none_or(|first| first.base.is_none()))
            .ok_or(JournalError::DamagedVersion)
    }

    /// Every version whose text is kept.
    pub(super) fn stored_versions(&self) -> Result<Vec<Version>> {
        let sql = "SELECT hash FROM deltas UNION ALL SELECT hash FROM versions WHERE content IS NOT NULL";
        Ok(self.all(sql, [], |row| Ok(row.get(0).ok()))?.into_iter().flatten().collect())
    }

    pub fn has_dropped_versions(&self) -> Result<bool> {
        self.any("SELECT 1 FROM versions INDEXED BY versions_dropped WHERE content IS NULL", [])
    }

    /// Drops the text of these versions. Those that were built on them get another base.
    pub fn drop_versions(&self, versions: &HashSet<Version>) -> Result<()> {
        let sql = "SELECT own.hash, base.hash FROM deltas own JOIN deltas base ON base.id = own.base ORDER BY own.id";
        let links: Vec<(Version, Version)> = self.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        for (version, _) in
            links.iter().filter(|(own, base)| !versions.contains(own) && versions.contains(base))
        {
            let Some(content) = self.undamaged_content(*version)? else { continue };
            let mut steps = self.steps_to(*version)?;
            steps.pop();
            steps.truncate(
                steps.iter().rposition(|step| !versions.contains(&step.hash)).map_or(0, |at| at + 1),
            );
            let (base, delta) = delta_after(&steps, &content)?;
            let sql = "UPDATE deltas SET base = ?, head = ?, tail = ?, middle = ? WHERE hash = ?";
            self.execute(sql, (base, delta.head, delta.tail, delta.middle, version))?;
        }
        self.loaded.take();
        for version in versions {
            self.execute("DELETE FROM deltas WHERE hash = ?", [version])?;
            self.execute("INSERT OR REPLACE INTO versions VALUES (?, NULL)", [version])?;
        }
        Ok(())
    }

    pub(super) fn version_faults(&self) -> Result<Vec<String>> {
        let is_lost = |column| {
            format!(
                "({column} IS NOT NULL AND {column} NOT IN (SELECT hash FROM deltas) \
                 AND {column} NOT IN (SELECT hash FROM versions))"
            )
        };
        let sql = format!(
            "SELECT id FROM entries WHERE {}",
            ["before", "written", "after"].map(is_lost).join(" OR ")
        );
        let mut faults =
            self.all(&sql, [], |row| Ok(format!("the text of entry {} is missing", row.get::<_, i64>(0)?)))?;
        let versions = self.stored_versions()?.into_iter();
        match versions.filter(|&version| self.checked_content(version).is_err()).count() {
            0 => {}
            count => faults.push(format!("stored versions that no longer match their hash: {count}")),
        }
        Ok(faults)
    }
}

fn content_after(steps: &[Step]) -> Option<Vec<u8>> {
    steps.iter().try_fold(Vec::new(), |base, step| step.delta.apply(base))
}

/// The base and delta that give `content` after these steps. Damage must not spread, so a damaged base is not used.
fn delta_after(steps: &[Step], content: &[u8]) -> Result<(Option<i64>, Delta)> {
    let base = steps.last().zip(content_after(steps)).filter(|(last, base)| version_of(base) == last.hash);
    let (id, base) = base.map_or((None, Vec::new()), |(last, base)| (Some(last.id), base));
    Ok((id, Delta::between(&base, content).map_err(JournalError::Folder)?))
}
