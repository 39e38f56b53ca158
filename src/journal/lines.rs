//! Where each accepted line came from.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Row;

use super::{Journal, column};
use crate::change::Key;

#[derive(Clone, Debug)]
pub struct LineRecord {
    pub key: Key,
    pub project: PathBuf,
    pub path: PathBuf,
    pub entry: i64,
    pub arrived: Timestamp,
    pub reviewed: bool,
    pub removed: Option<Timestamp>,
}

fn read(row: &Row<'_>) -> rusqlite::Result<LineRecord> {
    Ok(LineRecord {
        key: row.get(0)?,
        project: column::get_path(row, 1)?,
        path: column::get_path(row, 2)?,
        entry: row.get(3)?,
        arrived: column::time(row.get(4)?),
        reviewed: row.get(5)?,
        removed: row.get::<_, Option<i64>>(6)?.map(column::time),
    })
}

impl Journal {
    pub fn line(&self, key: Key, project: &Path, path: &Path) -> Result<Option<LineRecord>> {
        let values = (key, column::path(project), column::path(path));
        self.one("SELECT * FROM lines WHERE key = ? AND project = ? AND path = ?", values, read)
    }

    /// The line in the project's files, now or earlier. A few are enough to tell where it came from.
    pub fn line_in_project(&self, key: Key, project: &Path) -> Result<Vec<LineRecord>> {
        self.all(
            "SELECT * FROM lines WHERE key = ? AND project = ? LIMIT 16",
            (key, column::path(project)),
            read,
        )
    }

    /// The files that have the line and got it after `since`.
    pub fn line_arrivals(&self, key: Key, since: Timestamp, most: i64) -> Result<Vec<LineRecord>> {
        let sql = "SELECT * FROM lines WHERE key = ? AND arrived >= ? AND removed IS NULL LIMIT ?";
        self.all(sql, (key, since.as_microsecond(), most), read)
    }

    pub fn save_line(&self, line: &LineRecord) -> Result<()> {
        let values = (
            line.key,
            column::path(&line.project),
            column::path(&line.path),
            line.entry,
            line.arrived.as_microsecond(),
            line.reviewed,
            line.removed.map(|time| time.as_microsecond()),
        );
        self.execute("INSERT OR REPLACE INTO lines VALUES (?, ?, ?, ?, ?, ?, ?)", values)
    }

    pub fn forget_line(&self, key: Key, project: &Path, path: &Path) -> Result<()> {
        let values = (key, column::path(project), column::path(path));
        self.execute("DELETE FROM lines WHERE key = ? AND project = ? AND path = ?", values)
    }

    /// Carries a file's lines, items and their approvals over to the project that it is now part of.
    pub fn rename_project(
        &self,
        path: &Path,
        old: &Path,
        new: &Path,
        lines: impl Iterator<Item = Key>,
    ) -> Result<()> {
        self.execute("UPDATE items SET project = ? WHERE path = ?", (column::path(new), column::path(path)))?;
        for key in lines {
            if let Some(line) = self.line(key, old, path)? {
                self.save_line(&LineRecord { project: new.to_owned(), ..line })?;
            }
            if self.is_approved(key, old)? {
                self.set_approved(key, new, true)?;
            }
        }
        Ok(())
    }
}
