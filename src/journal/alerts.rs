//! What the user has yet to be told. It waits here until every channel has delivered it.

use super::{Journal, Result};
use crate::model::{EntryId, ItemId};

#[derive(Clone, Copy, Debug)]
pub struct Alert {
    pub id: i64,
    pub entry: EntryId,
    pub item: Option<ItemId>,
}

/// Each channel keeps its own place, so that one that is away holds up no other.
const CHANNELS: [&str; 3] = ["log", "command", "desktop"];

fn place_of(channel: &str) -> String {
    debug_assert!(CHANNELS.contains(&channel));
    format!("alerts told to {channel}")
}

impl Journal {
    pub fn raise_alert(&self, entry: EntryId, item: Option<ItemId>) -> Result<()> {
        // SQLite alone would use the id of a deleted row again, which a channel has already passed.
        let sql = "INSERT INTO alerts SELECT 1 + max(id), ?, ? FROM (
                       SELECT coalesce(max(id), 0) AS id FROM alerts UNION ALL
                       SELECT CAST(value AS INTEGER) FROM meta WHERE name GLOB 'alerts told to *')";
        self.execute(sql, (entry, item))
    }

    pub fn alerts_after(&self, id: i64) -> Result<Vec<Alert>> {
        self.all("SELECT id, entry, item FROM alerts WHERE id > ? ORDER BY id", [id], |row| {
            Ok(Alert { id: row.get(0)?, entry: row.get(1)?, item: row.get(2)? })
        })
    }

    /// The last alert that the channel delivered.
    pub fn last_told(&self, channel: &str) -> Result<i64> {
        Ok(self.setting(&place_of(channel))?.and_then(|id| id.parse().ok()).unwrap_or(0))
    }

    pub fn set_last_told(&self, channel: &str, id: i64) -> Result<()> {
        self.transaction(|| {
            self.set_setting(&place_of(channel), Some(&id.to_string()))?;
            let told_to_all = CHANNELS
                .iter()
                .try_fold(id, |least, channel| self.last_told(channel).map(|told| told.min(least)))?;
            self.execute("DELETE FROM alerts WHERE id <= ?", [told_to_all])
        })
    }

    /// The latest entry and the id of each unreviewed item that has changed since this entry.
    pub fn unreviewed_since(&self, entry: EntryId) -> Result<Vec<(EntryId, ItemId)>> {
        let sql = "SELECT entry, id FROM items WHERE state = 'unreviewed' AND entry > ? ORDER BY entry";
        self.all(sql, [entry], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
