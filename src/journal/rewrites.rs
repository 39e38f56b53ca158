//! Rewrites under way, and files that a swap displaced: all that recovery needs after a kill.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::{Journal, Result, column};

/// The content of a file before and after a rewrite. `None` is no file.
#[derive(Clone, Debug)]
pub struct Intent {
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

impl Intent {
    /// That of a settings file has no content on either side.
    pub fn is_private(&self) -> bool {
        self.old.is_none() && self.new.is_none()
    }
}

#[derive(Clone, Debug)]
pub struct Displaced {
    pub name: String,
    pub path: PathBuf,
    pub time: Timestamp,
    /// The content that has been accounted for.
    pub seen: Vec<u8>,
}

impl Journal {
    pub fn intent(&self, path: &Path) -> Result<Option<Intent>> {
        self.one("SELECT old, new FROM intents WHERE path = ?", [column::path(path)], |row| {
            Ok(Intent { old: row.get(0)?, new: row.get(1)? })
        })
    }

    pub fn set_intent(&self, path: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO intents VALUES (?, ?, ?)", (column::path(path), old, new))
    }

    pub fn end_intent(&self, path: &Path, carried_out: bool) -> Result<()> {
        self.transaction(|| {
            let sql = "UPDATE displaced SET seen = iif(?, merging, seen), merging = NULL WHERE path = ? AND merging IS NOT NULL";
            self.execute(sql, (carried_out, column::path(path)))?;
            self.execute("DELETE FROM intents WHERE path = ?", [column::path(path)])
        })
    }

    pub fn displaced(&self, path: &Path) -> Result<Vec<Displaced>> {
        self.all(
            "SELECT name, time, seen FROM displaced WHERE path = ? ORDER BY time",
            [column::path(path)],
            |row| {
                Ok(Displaced {
                    name: row.get(0)?,
                    path: path.to_owned(),
                    time: column::time(row.get(1)?),
                    seen: row.get(2)?,
                })
            },
        )
    }

    pub fn add_displaced(&self, file: &Displaced) -> Result<()> {
        let values = (&file.name, column::path(&file.path), file.time.as_microsecond(), &file.seen);
        self.execute("INSERT INTO displaced VALUES (?, ?, ?, ?, NULL)", values)
    }

    pub fn set_merging(&self, name: &str, content: &[u8]) -> Result<()> {
        self.execute("UPDATE displaced SET merging = ? WHERE name = ?", (content, name))
    }

    pub fn rename_displaced(&self, old: &Path, new: &Path) -> Result<()> {
        let sql = "UPDATE displaced SET path = ? WHERE path = ? AND merging IS NULL";
        self.execute(sql, (column::path(new), column::path(old)))
    }

    pub fn forget_displaced(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM displaced WHERE name = ?", [name])
    }

    /// The paths with work that no file event will prompt.
    pub fn unfinished_paths(&self) -> Result<Vec<PathBuf>> {
        let sql = "SELECT path FROM intents UNION SELECT path FROM displaced \
                   UNION SELECT path FROM items WHERE state = 'flagged' AND due";
        self.all(sql, [], |row| column::get_path(row, 0))
    }
}
