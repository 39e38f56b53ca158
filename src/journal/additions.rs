//! The files that settings add to what is guarded.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::Row;

use super::{Journal, Result, column};
use crate::catalog::{Added, Addition};

fn read(row: &Row<'_>) -> rusqlite::Result<Addition> {
    Ok(Addition {
        source: column::get_path(row, 0)?,
        folder: column::get_path(row, 1)?,
        added: column::get_json(row, 2)?,
        since: column::time(row.get(3)?),
    })
}

impl Journal {
    pub fn additions(&self) -> Result<Vec<Addition>> {
        self.all("SELECT * FROM additions", [], read)
    }

    /// One that was already there keeps its time.
    pub fn set_additions(&self, source: &Path, wanted: &[(PathBuf, Added)]) -> Result<()> {
        let known = self.all("SELECT * FROM additions WHERE source = ?", [column::path(source)], read)?;
        let is_same =
            |old: &Addition, (folder, added): &(PathBuf, Added)| (&old.folder, &old.added) == (folder, added);
        let mut gone = known.iter().filter(|old| !wanted.iter().any(|new| is_same(old, new))).peekable();
        let mut new = wanted.iter().filter(|new| !known.iter().any(|old| is_same(old, new))).peekable();
        if gone.peek().is_none() && new.peek().is_none() {
            return Ok(());
        }
        let (source, now) = (column::path(source), Timestamp::now().as_microsecond());
        self.transaction(|| {
            for Addition { folder, added, .. } in gone {
                let sql = "DELETE FROM additions WHERE source = ? AND folder = ? AND added = ?";
                self.execute(sql, (source, column::path(folder), column::json(added)))?;
            }
            for (folder, added) in new {
                let sql = "INSERT OR IGNORE INTO additions VALUES (?, ?, ?, ?)";
                self.execute(sql, (source, column::path(folder), column::json(added), now))?;
            }
            Ok(())
        })
    }
}
