//! What the gates remember: the writes that hooks announced, what sessions loaded, and memory databases.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::Row;

use super::{Journal, Result, column};
use crate::model::{EntryId, ItemId, Version, Writer};
use crate::text::Key;

/// The agent may wait this long for the user's permission before it writes.
const ANNOUNCEMENT_LIFE: Duration = Duration::from_secs(3600);
/// A session can be resumed, with all that it once loaded.
pub const SESSION_LIFE: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Clone, Debug)]
pub struct Announcement {
    pub writer: Writer,
    /// A shell command that names the file, and may only read it.
    pub is_command: bool,
    /// The file's text afterwards, if that could be foreseen.
    pub result: Option<Key>,
    pub words: HashSet<Key>,
}

#[derive(Clone, Debug)]
pub struct Load {
    pub path: PathBuf,
    pub version: Version,
    pub items: Vec<ItemId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoreRecord {
    pub stamp: String,
    /// Why it could not be read.
    pub problem: Option<String>,
    pub judged: HashSet<Key>,
}

pub(super) fn packed(keys: &HashSet<Key>) -> Vec<u8> {
    keys.iter().flatten().copied().collect()
}

pub(super) fn get_keys(row: &Row<'_>, index: usize) -> rusqlite::Result<HashSet<Key>> {
    Ok(row.get_ref(index)?.as_bytes()?.as_chunks().0.iter().copied().collect())
}

fn ago(time: Duration) -> i64 {
    (Timestamp::now() - time).as_microsecond()
}

impl Journal {
    pub fn announce(&self, path: &Path, call: Key, announcement: &Announcement) -> Result<()> {
        let Announcement { writer, is_command, result, words } = announcement;
        let values = (
            column::path(path),
            call,
            ago(Duration::ZERO),
            column::json(writer),
            is_command,
            result,
            packed(words),
        );
        self.transaction(|| {
            self.execute("DELETE FROM announcements WHERE time < ?", [ago(ANNOUNCEMENT_LIFE)])?;
            self.execute("INSERT OR REPLACE INTO announcements VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        })
    }

    /// Newest first.
    pub fn announcements(&self, path: &Path) -> Result<Vec<Announcement>> {
        let sql = "SELECT writer, is_command, result, words FROM announcements \
                   WHERE path = ? AND time >= ? ORDER BY time DESC";
        self.all(sql, (column::path(path), ago(ANNOUNCEMENT_LIFE)), |row| {
            Ok(Announcement {
                writer: column::get_json(row, 0)?,
                is_command: row.get(1)?,
                result: row.get(2)?,
                words: get_keys(row, 3)?,
            })
        })
    }

    pub fn withdraw_announcement(&self, path: &Path, call: Key) -> Result<()> {
        self.execute("DELETE FROM announcements WHERE path = ? AND call = ?", (column::path(path), call))
    }

    pub fn save_load(&self, session: &str, load: &Load) -> Result<()> {
        let values =
            (session, column::path(&load.path), load.version, column::json(&load.items), ago(Duration::ZERO));
        self.execute("INSERT OR REPLACE INTO loads VALUES (?, ?, ?, ?, ?)", values)
    }

    pub fn loads(&self, session: &str) -> Result<Vec<Load>> {
        self.all("SELECT path, version, items FROM loads WHERE session = ?", [session], |row| {
            Ok(Load {
                path: column::get_path(row, 0)?,
                version: row.get(1)?,
                items: column::get_json(row, 2)?,
            })
        })
    }

    pub fn forget_loads(&self, session: &str) -> Result<()> {
        self.execute("DELETE FROM loads WHERE session = ?", [session])
    }

    /// Records the milestone, and returns whether this is its first time.
    pub fn reach(&self, milestone: &str) -> Result<bool> {
        if self.any("SELECT 1 FROM milestones WHERE name = ?", [milestone])? {
            return Ok(false);
        }
        self.transaction(|| {
            self.execute("DELETE FROM loads WHERE time < ?", [ago(SESSION_LIFE)])?;
            self.execute("DELETE FROM milestones WHERE time < ?", [ago(SESSION_LIFE)])?;
            self.execute("INSERT OR REPLACE INTO milestones VALUES (?, ?)", (milestone, ago(Duration::ZERO)))
        })?;
        Ok(true)
    }

    /// The entry behind the latest alert that is waiting.
    pub fn last_alert(&self) -> Result<Option<EntryId>> {
        self.one("SELECT entry FROM alerts ORDER BY id DESC", [], |row| row.get(0))
    }

    pub fn store_record(&self, path: &Path) -> Result<Option<StoreRecord>> {
        self.one("SELECT stamp, problem, judged FROM stores WHERE path = ?", [column::path(path)], |row| {
            Ok(StoreRecord { stamp: row.get(0)?, problem: row.get(1)?, judged: get_keys(row, 2)? })
        })
    }

    pub fn save_store_record(&self, path: &Path, record: &StoreRecord) -> Result<()> {
        if self.store_record(path)?.as_ref() == Some(record) {
            return Ok(());
        }
        let values = (column::path(path), &record.stamp, &record.problem, packed(&record.judged));
        self.execute("INSERT OR REPLACE INTO stores VALUES (?, ?, ?, ?)", values)
    }
}
