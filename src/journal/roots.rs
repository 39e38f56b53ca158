//! The enrolled folders.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Journal, column};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RootKind {
    Watched,
    Configured,
    Agent,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Root {
    pub path: PathBuf,
    pub kind: RootKind,
    /// Empty for a project folder.
    pub agent: String,
    /// An unwatched folder stays on record, since a folder is enrolled only once.
    pub active: bool,
}

impl Journal {
    pub fn roots(&self) -> Result<Vec<Root>> {
        self.all("SELECT * FROM roots", [], |row| {
            Ok(Root {
                path: column::get_path(row, 0)?,
                kind: column::get_word(row, 1)?,
                agent: row.get(2)?,
                active: row.get(3)?,
            })
        })
    }

    pub fn save_root(&self, root: &Root) -> Result<()> {
        let values = (column::path(&root.path), column::word(&root.kind), &root.agent, root.active);
        self.execute("INSERT OR REPLACE INTO roots VALUES (?, ?, ?, ?)", values)
    }

    /// The commits that the repository had at enrolment, if it was there then.
    pub fn tips(&self, project: &Path) -> Result<Option<Vec<String>>> {
        self.one("SELECT commits FROM tips WHERE project = ?", [column::path(project)], |row| {
            column::get_json(row, 0)
        })
    }

    pub fn save_tips(&self, project: &Path, commits: &[String]) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO tips VALUES (?, ?)",
            (column::path(project), column::json(&commits)),
        )
    }
}
