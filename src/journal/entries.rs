//! The entries: one for each thing that happened. Only a purge ever changes one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rusqlite::Row;

use super::chain::SEALED;
use super::state::StateChange;
use super::{Filter, Journal, JournalError, Result, column};
use crate::model::{Action, Detail, Entry, EntryId, Item, Subject, Version, word};
use crate::text::line_keys;

/// Each costs a gate two versions to read, before every prompt.
const MAX_WITHDRAWALS: usize = 200;

#[derive(serde::Serialize, serde::Deserialize)]
struct StoredDetail {
    #[serde(flatten)]
    detail: Detail,
    /// Format 2 has none.
    state: Option<Vec<StateChange>>,
}

impl StoredDetail {
    /// Entries are sealed, so no migration can rewrite them. Format 2 had these facts only in its notes.
    fn upgraded(self, action: Action) -> Detail {
        let Self { mut detail, state } = self;
        detail.counts_line_feeds_only = state.is_none();
        match (state, action) {
            (None, Action::Paused) => {
                detail.until = detail.note.rsplit(' ').next().and_then(|time| time.parse().ok())
            }
            (None, Action::Unguarded) => {
                detail.is_uncleaned = detail.note.contains("held text is still in it")
            }
            _ => {}
        }
        detail
    }
}

pub(super) fn read(row: &Row<'_>) -> rusqlite::Result<Entry> {
    // One edited entry must not hide the rest from an investigation.
    let (action, writer, detail) =
        match (column::get_word(row, 3), column::get_json(row, 4), column::get_json(row, 8)) {
            (Ok(action), Ok(writer), Ok(detail)) => (action, writer, StoredDetail::upgraded(detail, action)),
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
    pub(super) fn append(&self, entry: &Entry, changes: Vec<StateChange>) -> Result<()> {
        let values = (
            entry.id,
            entry.time.as_microsecond(),
            column::path(&entry.path),
            word(&entry.action),
            column::json(&entry.writer),
            entry.before,
            entry.written,
            entry.after,
            column::json(&StoredDetail { detail: entry.detail.clone(), state: Some(changes) }),
        );
        self.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, zeroblob(32))", values)?;
        self.seal(entry.id.0)
    }

    pub fn find_entry(&self, id: EntryId) -> Result<Option<Entry>> {
        self.one(&format!("SELECT {SEALED} FROM entries WHERE id = ?"), [id], read)
    }

    /// The latest entries with text from outside, oldest first.
    pub fn entries_from_outside(&self, limit: usize) -> Result<Vec<Entry>> {
        let sql = "SELECT * FROM entries INDEXED BY entries_from_outside WHERE instr(detail, '\"kind\":\"outside\"') ORDER BY id DESC LIMIT ?";
        Ok(self.all(sql, [limit as i64], read)?.into_iter().rev().collect())
    }

    pub fn entry(&self, id: EntryId) -> Result<Entry> {
        self.find_entry(id)?.ok_or(JournalError::NoEntry(id))
    }

    /// The entry that raised an item, with that item's own writer. An unreviewed item stands for a run of entries,
    /// and gets the origins of them all.
    pub fn entry_of(&self, item: &Item) -> Result<Entry> {
        let mut entry = self.entry(item.entry)?;
        if let Subject::AgentWrites { first_entry } = item.subject {
            let filter = Filter::at(&item.path).starting_with(first_entry);
            let run = self.entries(&filter, usize::MAX, |earlier| Ok(earlier.id < entry.id))?;
            entry.detail.origins.splice(0..0, run.into_iter().flat_map(|earlier| earlier.detail.origins));
        }
        if entry.origins_of_item(item).is_empty() {
            // Text that is raised some time after it was written keeps the origin of that write.
            let mut earlier = BTreeSet::new();
            for line in line_keys(&item.text) {
                earlier.extend(self.line(line, &item.project, &item.path)?.map(|line| line.entry));
            }
            for id in earlier.into_iter().filter(|&id| id != item.entry) {
                entry
                    .detail
                    .origins
                    .extend(self.find_entry(id)?.into_iter().flat_map(|own| own.detail.origins));
            }
        }
        Ok(Entry { writer: entry.writer_of(item.id), ..entry })
    }

    /// Whether the guard was paused when this entry was written. Pauses are recorded under the state folder.
    pub fn was_paused_at(&self, id: EntryId, state: &Path) -> Result<bool> {
        let sql = format!(
            "SELECT {SEALED} FROM entries WHERE path = ? AND id < ? AND action IN ('paused', 'resumed')
             ORDER BY id DESC LIMIT 1"
        );
        let until = self.one(&sql, (column::path(state), id), read)?.and_then(|entry| entry.detail.until);
        Ok(until.zip(self.find_entry(id)?).is_some_and(|(until, entry)| entry.time < until))
    }

    /// The entries of one file around this one, from the last before it that has versions to the next that has.
    pub fn entries_around(&self, entry: &Entry) -> Result<Vec<Entry>> {
        let nearest = |side: &str, order: &str| {
            format!(
                "coalesce((SELECT id FROM entries WHERE path = ?1 AND id {side} ?2 AND action != 'collected'
                 AND coalesce(before, written) NOTNULL ORDER BY id {order} LIMIT 1), "
            )
        };
        let (first, last) = (nearest("<", "DESC") + "0)", format!("{}{})", nearest(">", "ASC"), i64::MAX));
        let sql = format!("SELECT {SEALED} FROM entries WHERE path = ?1 AND id BETWEEN {first} AND {last}");
        self.all(&sql, (column::path(&entry.path), entry.id), read)
    }

    /// Whether the file was ever judged with this content.
    pub fn has_had(&self, path: &Path, version: Version) -> Result<bool> {
        let sql = "SELECT 1 FROM entries WHERE path = ? AND ? IN (written, after) ORDER BY id DESC";
        self.any(sql, (column::path(path), version))
    }

    /// The folders in which the agents that wrote this file were working.
    pub fn working_folders(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let sql = "SELECT DISTINCT writer ->> 'cwd' FROM entries WHERE path = ? AND json_valid(writer) \
                   AND writer ->> 'kind' = 'agent' AND writer ->> 'cwd' NOTNULL";
        self.all(sql, [column::path(path)], |row| column::get_path(row, 0))
    }

    /// The latest entries by which a person changed the file in order to take something out, newest first.
    /// With `since`, only those after the file last became that version.
    pub fn withdrawals(&self, path: &Path, since: Option<Version>) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT {SEALED} FROM entries WHERE path = ?1 AND before IS NOT after
             AND action IN ('rejected', 'rolled-back', 'restored', 'edited')
             AND id > coalesce((SELECT id FROM entries WHERE ?2 NOTNULL AND path = ?1 AND after = ?2 ORDER BY id DESC LIMIT 1), 0)
             ORDER BY id DESC LIMIT {MAX_WITHDRAWALS}"
        );
        self.all(&sql, (column::path(path), since), read)
    }
}
