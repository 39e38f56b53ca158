//! What the user has yet to be told. It waits here until a daemon can deliver it.

use anyhow::Result;

use super::Journal;

#[derive(Clone, Copy, Debug)]
pub struct Alert {
    pub id: i64,
    pub entry: i64,
    pub item: Option<i64>,
}

impl Journal {
    pub fn raise_alert(&self, entry: i64, item: Option<i64>) -> Result<()> {
        self.execute("INSERT INTO alerts (entry, item) VALUES (?, ?)", (entry, item))
    }

    pub fn alerts(&self) -> Result<Vec<Alert>> {
        self.all("SELECT id, entry, item FROM alerts ORDER BY id", [], |row| {
            Ok(Alert { id: row.get(0)?, entry: row.get(1)?, item: row.get(2)? })
        })
    }

    pub fn dismiss_alert(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM alerts WHERE id = ?", [id])
    }
}
