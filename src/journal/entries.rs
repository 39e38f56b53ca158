//! The entries: one for each thing that happened. Only a purge ever changes one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::chain::SEALED;
use super::{Journal, Version, column};
use crate::change::Cut;
use crate::writer::Writer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Enrolled,
    Created,
    Changed,
    Deleted,
    Moved,
    Held,
    Flagged,
    Approved,
    Rejected,
    Reopened,
    Edited,
    Restored,
    RolledBack,
    Expired,
    Recovered,
    Unguarded,
    Refused,
    Blocked,
    Watched,
    Unwatched,
    Paused,
    Resumed,
    Configured,
    Collected,
    Started,
    Stopped,
    Downtime,
    /// Never written: it stands for an entry that can no longer be read.
    Damaged,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// What happened, in words that quote no guarded text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// The items that this entry raised or decided.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<i64>,
    /// Where the passage items stand in the written version, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<ItemCut>,
    /// When a downtime began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemCut {
    pub item: i64,
    #[serde(flatten)]
    pub cut: Cut,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: i64,
    pub time: Timestamp,
    /// The state folder, for what concerns no file.
    pub path: PathBuf,
    pub action: Action,
    pub writer: Writer,
    /// The file as it was, as the writer left it, and as we left it. `None` is no file.
    pub before: Option<Version>,
    pub written: Option<Version>,
    pub after: Option<Version>,
    pub detail: Detail,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// A file, or a folder above it.
    pub path: Option<PathBuf>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// The start of a session id.
    pub session: Option<String>,
    /// A kind of writer, or the name of an agent, process, package, package manager or author.
    pub writer: Option<String>,
    pub above_id: Option<i64>,
}

fn read(row: &Row<'_>) -> rusqlite::Result<Entry> {
    // One edited entry must not hide the rest from an investigation.
    let (action, writer, detail) =
        match (column::get_word(row, 3), column::get_json(row, 4), column::get_json(row, 8)) {
            (Ok(action), Ok(writer), Ok(detail)) => (action, writer, detail),
            (_, writer, _) => {
                let note = "this entry cannot be read; run `ctxwarden verify`".to_owned();
                (Action::Damaged, writer.unwrap_or_default(), Detail { note, ..Detail::default() })
            }
        };
    Ok(Entry {
        id: row.get(0)?,
        time: column::time(row.get(1)?),
        path: column::get_path(row, 2)?,
        action,
        writer,
        before: row.get(5)?,
        written: row.get(6)?,
        after: row.get(7)?,
        detail,
    })
}

impl Journal {
    /// A new entry, to fill in and `append` within the same transaction.
    pub fn draft(&self, path: &Path, action: Action, writer: &Writer) -> Result<Entry> {
        Ok(Entry {
            id: self.next_id()?,
            time: Timestamp::now(),
            path: path.to_owned(),
            action,
            writer: writer.clone(),
            before: None,
            written: None,
            after: None,
            detail: Detail::default(),
        })
    }

    pub fn append(&self, entry: &Entry) -> Result<()> {
        let values = (
            entry.id,
            entry.time.as_microsecond(),
            column::path(&entry.path),
            column::word(&entry.action),
            column::json(&entry.writer),
            entry.before,
            entry.written,
            entry.after,
            column::json(&entry.detail),
        );
        self.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, zeroblob(32))", values)?;
        self.seal(entry.id)
    }

    /// Appends an entry that changes no file.
    pub fn note(&self, path: Option<&Path>, action: Action, writer: &Writer, note: &str) -> Result<i64> {
        self.transaction(|| {
            let mut entry = self.draft(path.unwrap_or(&self.folder), action, writer)?;
            entry.detail.note = note.to_owned();
            self.append(&entry).map(|()| entry.id)
        })
    }

    pub fn find_entry(&self, id: i64) -> Result<Option<Entry>> {
        self.one(&format!("SELECT {SEALED} FROM entries WHERE id = ?"), [id], read)
    }

    pub fn entry(&self, id: i64) -> Result<Entry> {
        self.find_entry(id)?.with_context(|| format!("there is no entry {id}; `ctxwarden log` lists them"))
    }

    /// The latest `most` entries that pass the filter and `keep`, oldest first.
    pub fn entries(
        &self,
        filter: &Filter,
        most: usize,
        mut keep: impl FnMut(&Entry) -> Result<bool>,
    ) -> Result<Vec<Entry>> {
        let is_file = |path: &&PathBuf| {
            self.any("SELECT 1 FROM files WHERE path = ?", [column::path(path)]).unwrap_or(false)
        };
        let by_path = match filter.path.as_ref().filter(is_file) {
            Some(_) => "path = ?1".to_owned(),
            // The plus keeps SQLite walking back from the newest entry instead of sorting them all.
            None => column::at_or_below("+path"),
        };
        let names = "writer ->> 'kind', writer ->> 'agent', writer ->> '$.process.name', writer ->> 'package', \
                     writer ->> 'package_manager', writer ->> 'author'";
        // The last condition always stands, so that all six parameters can be bound.
        let conditions = [
            (filter.path.is_some(), by_path),
            (filter.since.is_some(), "id >= (SELECT min(id) FROM entries INDEXED BY entries_by_time WHERE time >= ?2) AND +time >= ?2".to_owned()),
            (filter.until.is_some(), "+time <= ?3".to_owned()),
            (filter.session.is_some(), "instr(writer, ?4) AND instr(writer ->> 'session', ?4) = 1".to_owned()),
            (filter.writer.is_some(), format!("?5 COLLATE NOCASE IN ({names})")),
            (true, "id > ?6".to_owned()),
        ];
        let conditions: Vec<String> =
            conditions.into_iter().filter(|(asked, _)| *asked).map(|(_, sql)| sql).collect();
        let sql = format!("SELECT {SEALED} FROM entries WHERE {} ORDER BY id DESC", conditions.join(" AND "));
        let values = (
            filter.path.as_deref().map(column::path),
            filter.since.map(|time| time.as_microsecond()),
            filter.until.map(|time| time.as_microsecond()),
            &filter.session,
            &filter.writer,
            filter.above_id.unwrap_or(0),
        );
        let mut found = Vec::new();
        for entry in self.db.prepare(&sql)?.query_map(values, read)? {
            let entry = entry?;
            if found.len() == most {
                break;
            } else if keep(&entry)? {
                found.push(entry);
            }
        }
        found.reverse();
        Ok(found)
    }
}
