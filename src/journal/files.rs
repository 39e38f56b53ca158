//! What is known about each guarded file, and which files cannot be guarded.

use std::path::{Path, PathBuf};

use rusqlite::Row;

use super::{Journal, Result, column};
use crate::catalog::Layer;
use crate::model::{Version, word};

#[derive(Clone, Debug)]
pub struct FileRecord {
    pub path: PathBuf,
    pub project: PathBuf,
    pub layer: Layer,
    /// What the next change is compared with. It outlives a deletion or an emptying.
    pub baseline: Option<Version>,
    /// What we last left on disk.
    pub current: Option<Version>,
    pub mode: u32,
}

/// Lost coverage.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Gap {
    pub path: String,
    pub cause: String,
}

impl Gap {
    pub fn new(path: &Path, cause: impl Into<String>) -> Self {
        Self { path: path.to_string_lossy().into_owned(), cause: cause.into() }
    }
}

fn read(row: &Row<'_>) -> rusqlite::Result<FileRecord> {
    Ok(FileRecord {
        path: column::get_path(row, 0)?,
        project: column::get_path(row, 1)?,
        layer: column::get_word(row, 2)?,
        baseline: row.get(3)?,
        current: row.get(4)?,
        mode: row.get(5)?,
    })
}

impl Journal {
    pub fn file(&self, path: &Path) -> Result<Option<FileRecord>> {
        self.one("SELECT * FROM files WHERE path = ?", [column::path(path)], read)
    }

    /// Whether we have looked at this file or database before.
    pub fn knows(&self, path: &Path) -> Result<bool> {
        self.any(
            "SELECT 1 FROM files WHERE path = ?1 UNION ALL SELECT 1 FROM stores WHERE path = ?1",
            [column::path(path)],
        )
    }

    /// What we last left in the file.
    pub fn accepted(&self, path: &Path) -> Result<Vec<u8>> {
        self.content(self.file(path)?.and_then(|file| file.current))
    }

    /// The files that were there when we last looked.
    pub fn present_files(&self) -> Result<Vec<FileRecord>> {
        self.all("SELECT * FROM files WHERE current IS NOT NULL", [], read)
    }

    pub fn files_with_baseline(&self, version: Version) -> Result<Vec<FileRecord>> {
        self.all("SELECT * FROM files WHERE baseline = ? LIMIT 64", [version], read)
    }

    pub fn save_file(&self, file: &FileRecord) -> Result<()> {
        let (path, project) = (column::path(&file.path), column::path(&file.project));
        let values = (path, project, word(&file.layer), file.baseline, file.current, file.mode);
        // A hold leaves the record as it was, and each page that is not written makes it quicker.
        let sql = "INSERT OR REPLACE INTO files SELECT ?1, ?2, ?3, ?4, ?5, ?6 EXCEPT SELECT * FROM files WHERE path = ?1";
        self.execute(sql, values)
    }

    /// Every path at or below `folder` whose disappearance or change we would have to handle.
    pub fn known_paths(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let [path, source, target] = ["path", "source", "target"].map(column::at_or_below);
        let sql = format!(
            "SELECT path FROM files WHERE {path} AND current IS NOT NULL UNION SELECT path FROM gaps WHERE {path}
             UNION SELECT path FROM intents WHERE {path} UNION SELECT path FROM displaced WHERE {path}
             UNION SELECT path FROM stores WHERE {path}
             UNION SELECT source FROM refs WHERE {source} UNION SELECT target FROM refs WHERE {target}"
        );
        self.all(&sql, [column::path(folder)], |row| column::get_path(row, 0))
    }

    /// Every file and store that we have seen, or have kept text out of.
    pub fn paths_with_history(&self) -> Result<Vec<PathBuf>> {
        let sql = "SELECT path FROM files UNION SELECT path FROM stores UNION SELECT path FROM items";
        self.all(sql, [], |row| column::get_path(row, 0))
    }

    pub fn projects_below(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let below = column::at_or_below("project");
        let sql =
            format!("SELECT project FROM files WHERE {below} UNION SELECT project FROM tips WHERE {below}");
        self.all(&sql, [column::path(folder)], |row| column::get_path(row, 0))
    }

    pub fn gap(&self, path: &Path) -> Result<Option<String>> {
        self.one("SELECT cause FROM gaps WHERE path = ?", [column::path(path)], |row| row.get(0))
    }

    pub fn gaps(&self) -> Result<Vec<Gap>> {
        self.all("SELECT * FROM gaps", [], |row| {
            Ok(Gap::new(&column::get_path(row, 0)?, row.get::<_, String>(1)?))
        })
    }

    pub fn set_gap(&self, path: &Path, cause: Option<&str>) -> Result<()> {
        match cause {
            Some(cause) => {
                self.execute("INSERT OR REPLACE INTO gaps VALUES (?, ?)", (column::path(path), cause))
            }
            None => self.execute("DELETE FROM gaps WHERE path = ?", [column::path(path)]),
        }
    }
}
