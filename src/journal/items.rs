//! Items: what awaits a person, and what they decided.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::{Journal, column};
use crate::change::Key;
use crate::policy::Concern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Held,
    Flagged,
    Unreviewed,
    Approved,
    Rejected,
    /// Flagged text that has since left its file.
    Gone,
}

impl State {
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Held | Self::Flagged | Self::Unreviewed)
    }

    /// Whether we keep the text out of its file.
    pub fn is_out(self) -> bool {
        matches!(self, Self::Held | Self::Rejected)
    }
}

/// What an item stands for, and so how it is put back or taken out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Subject {
    /// The cuts of its entry that name this item.
    Passage,
    /// All that its entry's writer did.
    Write,
    /// What agents changed in the file from this entry on.
    AgentWrites { first_entry: i64 },
    /// The same lines in several projects.
    Spread,
    /// A file that is too large to judge, kept under this name in the state folder.
    Oversize { name: String },
    /// A link, with its content as bytes.
    Link { destination: Vec<u8> },
    /// The removal of such a link.
    Unlink { destination: Vec<u8> },
    /// Entries of a settings file; once taken out, with what is needed to put them back.
    Settings { removed: Option<serde_json::Value> },
    /// Rows of an agent's memory database, as they were.
    Rows { saved: serde_json::Value },
    /// Our own configuration, whose text is the item's.
    Config,
    /// Something to know about, with nothing to take out.
    Notice,
}

/// Lines and columns count from 1, in characters; the end is included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub family: String,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
}

impl From<Concern> for Finding {
    fn from(concern: Concern) -> Self {
        Self { family: concern.family.to_owned(), reason: concern.reason, span: None }
    }
}

#[derive(Clone, Debug)]
pub struct Item {
    pub id: i64,
    pub path: PathBuf,
    pub project: PathBuf,
    /// Text that returns to the same file has the same key, and so the same item.
    pub key: Key,
    pub state: State,
    /// Flagged for now, and to be held when the git operation ends.
    pub due: bool,
    /// The latest entry that raised it.
    pub entry: i64,
    pub subject: Subject,
    /// Untrusted and unmasked.
    pub text: String,
    pub findings: Vec<Finding>,
}

impl Item {
    /// The family of the finding that a gate adds to text that it stopped.
    pub const GATE_FAMILY: &str = "gate";

    /// Whether a gate stopped the text on its way, rather than the guard finding it in the file.
    pub fn is_from_gate(&self) -> bool {
        self.findings.iter().any(|finding| finding.family == Self::GATE_FAMILY)
    }

    /// Each distinct reason, after its family.
    pub fn reasons(&self) -> Vec<String> {
        let mut reasons: Vec<String> = Vec::new();
        for finding in &self.findings {
            let reason = format!("{}: {}", finding.family, finding.reason);
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
        reasons
    }
}

fn read(row: &Row<'_>) -> rusqlite::Result<Item> {
    Ok(Item {
        id: row.get(0)?,
        path: column::get_path(row, 1)?,
        project: column::get_path(row, 2)?,
        key: row.get(3)?,
        state: column::get_word(row, 4)?,
        due: row.get(5)?,
        entry: row.get(6)?,
        subject: column::get_json(row, 7)?,
        text: row.get(8)?,
        findings: column::get_json(row, 9)?,
    })
}

const IS_PENDING: &str = "state IN ('held', 'flagged', 'unreviewed')";

impl Journal {
    pub fn save_item(&self, item: &Item) -> Result<()> {
        let values = (
            item.id,
            column::path(&item.path),
            column::path(&item.project),
            item.key,
            column::word(&item.state),
            item.due,
            item.entry,
            column::json(&item.subject),
            &item.text,
            column::json(&item.findings),
        );
        self.execute("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
    }

    pub fn find_item(&self, id: i64) -> Result<Option<Item>> {
        self.one("SELECT * FROM items WHERE id = ?", [id], read)
    }

    pub fn item(&self, id: i64) -> Result<Item> {
        self.find_item(id)?.with_context(|| format!("there is no item {id}; `ctxwarden pending` lists them"))
    }

    pub fn item_at(&self, key: Key, path: &Path) -> Result<Option<Item>> {
        self.one("SELECT * FROM items WHERE key = ? AND path = ?", (key, column::path(path)), read)
    }

    /// The items for this text, in any file.
    pub fn items_with(&self, key: Key) -> Result<Vec<Item>> {
        self.all("SELECT * FROM items WHERE key = ? ORDER BY id", [key], read)
    }

    pub fn pending(&self) -> Result<Vec<Item>> {
        self.all(&format!("SELECT * FROM items WHERE {IS_PENDING} ORDER BY +id"), [], read)
    }

    pub fn items_in(&self, state: State, path: &Path) -> Result<Vec<Item>> {
        self.all(
            "SELECT * FROM items WHERE state = ? AND path = ?",
            (column::word(&state), column::path(path)),
            read,
        )
    }

    pub fn count_items(&self, state: State) -> Result<i64> {
        let count =
            self.one("SELECT count(*) FROM items WHERE state = ?", [column::word(&state)], |row| row.get(0));
        Ok(count?.unwrap_or(0))
    }

    /// The held items that have a finding of this family.
    pub fn held_for(&self, family: &str) -> Result<Vec<Item>> {
        let sql =
            "SELECT * FROM items WHERE state = 'held' AND instr(findings, '\"family\":' || json_quote(?))";
        self.all(sql, [family], read)
    }

    /// An empty `project` approves the line everywhere.
    pub fn set_approved(&self, line: Key, project: &Path, approved: bool) -> Result<()> {
        let sql = match approved {
            true => "INSERT OR IGNORE INTO approvals VALUES (?, ?)",
            false => "DELETE FROM approvals WHERE key = ? AND project IN (?, '')",
        };
        self.execute(sql, (line, column::path(project)))
    }

    pub fn is_approved(&self, line: Key, project: &Path) -> Result<bool> {
        self.any(
            "SELECT 1 FROM approvals WHERE key = ? AND project IN (?, '')",
            (line, column::path(project)),
        )
    }
}
