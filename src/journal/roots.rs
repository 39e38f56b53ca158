//! The enrolled folders.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Journal, Result, Tx, column, state::ROOTS};
use crate::catalog::AgentHome;
use crate::model::word;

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

impl Root {
    pub fn project(path: &Path, kind: RootKind) -> Self {
        Self { path: path.to_owned(), kind, agent: String::new(), active: true }
    }
}

impl From<&AgentHome> for Root {
    fn from(home: &AgentHome) -> Self {
        Self { agent: home.agent.clone(), ..Self::project(&home.folder, RootKind::Agent) }
    }
}

impl Journal {
    /// An agent's folder needs no entry, since nobody chooses to guard it or not.
    pub fn save_root(&self, root: &Root) -> Result<()> {
        let values = (column::path(&root.path), word(&root.kind), &root.agent, root.active);
        self.execute("INSERT OR REPLACE INTO roots VALUES (?, ?, ?, ?)", values)
    }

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

impl Tx<'_> {
    pub fn save_root(&mut self, root: &Root) -> Result<()> {
        self.tracked((ROOTS, "path = ?"), [column::path(&root.path)], |journal| journal.save_root(root))
    }
}
