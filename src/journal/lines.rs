//! Where each accepted line came from.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::Row;

use super::{Journal, Result, column};
use crate::model::EntryId;
use crate::text::Key;

#[derive(Clone, Debug)]
pub struct LineRecord {
    pub key: Key,
    pub project: PathBuf,
    pub path: PathBuf,
    pub entry: EntryId,
    /// `None` for a line that was not newly written, but found, checked out or moved.
    pub written: Option<Timestamp>,
    pub reviewed: bool,
    pub presence: Presence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Present,
    Left(Timestamp),
    /// We took it out, so it has not moved anywhere.
    TakenOut,
}

fn read(row: &Row<'_>) -> rusqlite::Result<LineRecord> {
    Ok(LineRecord {
        key: row.get(0)?,
        project: column::get_path(row, 1)?,
        path: column::get_path(row, 2)?,
        entry: row.get(3)?,
        written: Some(row.get(4)?).filter(|&time| time != 0).map(column::time),
        reviewed: row.get(5)?,
        presence: match row.get(6)? {
            None => Presence::Present,
            Some(0) => Presence::TakenOut,
            Some(time) => Presence::Left(column::time(time)),
        },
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

    /// The line in any project, those files first that still have it or lost it last.
    pub fn line_anywhere(&self, key: Key, most: i64) -> Result<Vec<LineRecord>> {
        let sql = "SELECT * FROM lines WHERE key = ? ORDER BY removed DESC NULLS FIRST LIMIT ?";
        self.all(sql, (key, most), read)
    }

    /// The files that have the line as newly written text, from `since` on.
    pub fn line_arrivals(&self, key: Key, since: Option<Timestamp>, most: i64) -> Result<Vec<LineRecord>> {
        let sql = "SELECT * FROM lines WHERE key = ? AND arrived >= ? AND removed IS NULL LIMIT ?";
        self.all(sql, (key, since.map_or(1, |time| time.as_microsecond()), most), read)
    }

    pub fn save_line(&self, line: &LineRecord) -> Result<()> {
        let values = (
            line.key,
            column::path(&line.project),
            column::path(&line.path),
            line.entry,
            line.written.map_or(0, |time| time.as_microsecond()),
            line.reviewed,
            match line.presence {
                Presence::Present => None,
                Presence::TakenOut => Some(0),
                Presence::Left(time) => Some(time.as_microsecond()),
            },
        );
        self.execute("INSERT OR REPLACE INTO lines VALUES (?, ?, ?, ?, ?, ?, ?)", values)
    }

    pub fn forget_line(&self, key: Key, project: &Path, path: &Path) -> Result<()> {
        let values = (key, column::path(project), column::path(path));
        self.execute("DELETE FROM lines WHERE key = ? AND project = ? AND path = ?", values)
    }
}
