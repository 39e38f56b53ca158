//! The entries: one for each thing that happened. Only a purge ever changes one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::Row;

use super::chain::SEALED;
use super::state::StateChange;
use super::{Journal, JournalError, Result, column};
use crate::model::{Action, Detail, Entry, EntryId, Item, Subject, Version, Writer, word};
use crate::text::line_keys;

/// Each costs a gate two versions to read, before every prompt.
const MAX_WITHDRAWALS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// A file, or a folder above it.
    pub path: Option<PathBuf>,
    /// What counts as part of `path`, though it lies elsewhere.
    pub memory: ProjectMemory,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// The start of a session id.
    pub session: Option<String>,
    /// Whether `session` is a whole id, which longer ones do not match.
    pub is_whole_session: bool,
    /// A kind of writer, or the name of an agent, process, package, package manager or author.
    pub writer: Option<String>,
    pub above_id: Option<EntryId>,
}

/// A project's memory in the agents' own folders.
#[derive(Clone, Debug, Default)]
pub struct ProjectMemory {
    /// The project's folder and its other worktrees.
    pub folders: Vec<PathBuf>,
    pub own: Vec<PathBuf>,
    /// Memory for all projects, of which only what was written from `folders` counts.
    pub shared: Vec<PathBuf>,
}

impl ProjectMemory {
    pub fn has_folder(&self, folder: &Path) -> bool {
        self.folders.iter().any(|own| folder.starts_with(own))
    }
}

impl Filter {
    /// Whether what this writer did at `path` passes the filter's path.
    pub fn covers(&self, path: &Path, writer: &Writer) -> bool {
        let is_among = |files: &[PathBuf]| files.iter().any(|file| file == path);
        let is_from_project =
            || writer.cwd.as_ref().is_some_and(|cwd| self.memory.has_folder(Path::new(cwd)));
        self.path.as_ref().is_none_or(|own| path.starts_with(own))
            || is_among(&self.memory.own)
            || (is_among(&self.memory.shared) && is_from_project())
    }

    pub fn at(path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..Self::default() }
    }

    pub fn starting_with(self, first: EntryId) -> Self {
        Self { above_id: Some(EntryId(first.0 - 1)), ..self }
    }
}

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

fn read(row: &Row<'_>) -> rusqlite::Result<Entry> {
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

    pub fn sessions_starting_with(&self, start: &str) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT writer ->> 'session' FROM entries \
                   WHERE instr(writer, ?1) AND instr(writer ->> 'session', ?1) = 1 ORDER BY 1";
        self.all(sql, [start], |row| row.get(0))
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

    /// The latest `most` entries that pass the filter and `keep`, oldest first.
    pub fn entries(
        &self,
        filter: &Filter,
        most: usize,
        keep: impl FnMut(&Entry) -> Result<bool>,
    ) -> Result<Vec<Entry>> {
        let mut found = self.entries_in_order(filter, "DESC", most, keep)?;
        found.reverse();
        Ok(found)
    }

    /// The same from the other end.
    pub fn earliest_entries(
        &self,
        filter: &Filter,
        most: usize,
        keep: impl FnMut(&Entry) -> Result<bool>,
    ) -> Result<Vec<Entry>> {
        self.entries_in_order(filter, "ASC", most, keep)
    }

    fn entries_in_order(
        &self,
        filter: &Filter,
        direction: &str,
        most: usize,
        mut keep: impl FnMut(&Entry) -> Result<bool>,
    ) -> Result<Vec<Entry>> {
        let is_file = |path: &&PathBuf| {
            self.any("SELECT 1 FROM files WHERE path = ?", [column::path(path)]).unwrap_or(false)
        };
        let by_path = match filter.path.as_ref().filter(is_file) {
            Some(_) => "path = ?1".to_owned(),
            // The plus keeps SQLite walking back from the newest entry instead of sorting them all.
            None => {
                format!("({} OR +path IN (SELECT value FROM json_each(?7)))", column::at_or_below("+path"))
            }
        };
        let memory = filter.memory.own.iter().chain(&filter.memory.shared);
        let memory: Vec<_> = memory.map(|path| path.to_string_lossy()).collect();
        let names = "writer ->> 'kind', writer ->> 'agent', writer ->> '$.process.name', writer ->> 'package', \
                     writer ->> 'package_manager', writer ->> 'author'";
        let is_an_author = "writer ->> 'kind' = 'git' AND json_valid(detail) AND ?5 COLLATE NOCASE IN \
                            (SELECT value ->> 'author' FROM json_each(detail, '$.commits'))";
        // The last condition always stands, so that all seven parameters can be bound.
        let conditions = [
            (filter.path.is_some(), by_path),
            (filter.since.is_some(), "id >= (SELECT min(id) FROM entries INDEXED BY entries_by_time WHERE time >= ?2) AND +time >= ?2".to_owned()),
            (filter.until.is_some(), "+time <= ?3".to_owned()),
            (filter.session.is_some(), "instr(writer, ?4) AND instr(writer ->> 'session', ?4) = 1".to_owned()),
            (filter.is_whole_session, "writer ->> 'session' = ?4".to_owned()),
            (filter.writer.is_some(), format!("(?5 COLLATE NOCASE IN ({names}) OR {is_an_author})")),
            (true, "id > ?6 AND ?7 NOTNULL".to_owned()),
        ];
        let conditions: Vec<String> =
            conditions.into_iter().filter(|(asked, _)| *asked).map(|(_, sql)| sql).collect();
        let sql = format!(
            "SELECT {SEALED} FROM entries WHERE {} ORDER BY id {direction}",
            conditions.join(" AND ")
        );
        let values = (
            filter.path.as_deref().map(column::path),
            filter.since.map(|time| time.as_microsecond()),
            filter.until.map(|time| time.as_microsecond()),
            &filter.session,
            &filter.writer,
            filter.above_id.map_or(0, |id| id.0),
            column::json(&memory),
        );
        let mut found = Vec::new();
        let mut statement = self.explain(self.db.prepare(&sql), JournalError::Read)?;
        for entry in self.explain(statement.query_map(values, read), JournalError::Read)? {
            let entry = self.explain(entry, JournalError::Read)?;
            if found.len() == most {
                break;
            } else if filter.covers(&entry.path, &entry.writer) && keep(&entry)? {
                found.push(entry);
            }
        }
        Ok(found)
    }
}
