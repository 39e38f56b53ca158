//! Finds the entries that pass a filter, through whichever index suits it.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::chain::SEALED;
use super::entries::read;
use super::index::{Index, WRITER_NAMES, Wrapping, query_for};
use super::{Journal, JournalError, Result, column};
use crate::model::{Entry, EntryId, Writer};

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
    /// Text that the entry changed. This only narrows the search, so the caller must still check each entry.
    pub text: Option<String>,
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    OldestFirst,
    NewestFirst,
}

/// Where the entries to be tested come from.
enum Source {
    Table,
    /// The entries of the filter's path, which has nothing below it.
    File,
    /// Those that match this query in the index of terms.
    Terms(String),
}

impl Journal {
    /// The latest `most` entries that pass the filter and `keep`, oldest first.
    pub fn entries(
        &self,
        filter: &Filter,
        most: usize,
        keep: impl FnMut(&Entry) -> Result<bool>,
    ) -> Result<Vec<Entry>> {
        let mut found = self.entries_in_order(filter, Order::NewestFirst, most, keep)?;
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
        self.entries_in_order(filter, Order::OldestFirst, most, keep)
    }

    fn entries_in_order(
        &self,
        filter: &Filter,
        order: Order,
        most: usize,
        mut keep: impl FnMut(&Entry) -> Result<bool>,
    ) -> Result<Vec<Entry>> {
        let _snapshot = self.snapshot()?;
        let (mut parts, mut found) = (self.parts_to_search(filter)?, Vec::new());
        if order == Order::NewestFirst {
            parts.reverse();
        }
        let memory = filter.memory.own.iter().chain(&filter.memory.shared);
        let memory = column::json(&Vec::from_iter(memory.map(|path| path.to_string_lossy())));
        for (source, ids) in parts {
            let values = (
                filter.path.as_deref().map(column::path),
                filter.since.map(|time| time.as_microsecond()),
                filter.until.map(|time| time.as_microsecond()),
                &filter.session,
                &filter.writer,
                &memory,
                if let Source::Terms(query) = &source { Some(query) } else { None },
                ids.start(),
                ids.end(),
            );
            let statement = self.db.prepare_cached(&sql_for(filter, &source, order));
            let mut statement = self.explain(statement, JournalError::Read)?;
            let mut entries = self.explain(statement.query_map(values, read), JournalError::Read)?;
            while found.len() < most
                && let Some(entry) = entries.next()
            {
                let entry = self.explain(entry, JournalError::Read)?;
                if filter.covers(&entry.path, &entry.writer) && keep(&entry)? {
                    found.push(entry);
                }
            }
            if found.len() == most {
                break;
            }
        }
        Ok(found)
    }

    /// Stretches of ids, oldest first, each with the quickest way to search it.
    fn parts_to_search(&self, filter: &Filter) -> Result<Vec<(Source, RangeInclusive<i64>)>> {
        let (first, last) = self.ids_within(filter)?.into_inner();
        if let Some(ids) = filter
            .text
            .as_deref()
            .map(|text| self.entries_touching(text, wrapping_of(text)))
            .transpose()?
            .flatten()
        {
            let ids = ids.into_iter().filter(|id| (first..=last).contains(&id.0));
            return Ok(ids.map(|id| (Source::Table, id.0..=id.0)).collect());
        }
        let is_file = self.is_one_file(filter)?;
        let unindexed = if is_file { Source::File } else { Source::Table };
        let has_terms = !is_file || filter.session.is_some() || filter.writer.is_some();
        let Some(query) = query_for(filter).filter(|_| has_terms) else {
            return Ok(vec![(unindexed, first..=last)]);
        };
        let EntryId(indexed) = self.indexed_up_to(Index::Terms)?;
        let parts =
            [(Source::Terms(query), first..=last.min(indexed)), (unindexed, first.max(indexed + 1)..=last)];
        Ok(parts.into_iter().filter(|(_, ids)| !ids.is_empty()).collect())
    }

    /// The clock may have been set back, so entries between these ids can still be outside the filter's times.
    fn ids_within(&self, filter: &Filter) -> Result<RangeInclusive<i64>> {
        let bound = |time: Option<Timestamp>, sql: &str| {
            time.map(|time| self.one(sql, [time.as_microsecond()], |row| row.get::<_, i64>(0))).transpose()
        };
        let since =
            "SELECT coalesce(min(id), ~(1 << 63)) FROM entries INDEXED BY entries_by_time WHERE time >= ?";
        let until = "SELECT coalesce(max(id), 0) FROM entries INDEXED BY entries_by_time WHERE time <= ?";
        let next = filter.above_id.map_or(1, |id| id.0.saturating_add(1));
        let first = bound(filter.since, since)?.flatten().unwrap_or(next).max(next);
        Ok(first..=bound(filter.until, until)?.flatten().unwrap_or(i64::MAX))
    }

    fn is_one_file(&self, filter: &Filter) -> Result<bool> {
        let has_memory = !filter.memory.own.is_empty() || !filter.memory.shared.is_empty();
        let Some(path) = filter.path.as_deref().filter(|_| !has_memory) else { return Ok(false) };
        let sql = "SELECT 1 FROM entries WHERE path > rtrim(?1, '/') || '/' AND path < rtrim(?1, '/') || '0'";
        Ok(!self.any(sql, [column::path(path)])?)
    }
}

fn wrapping_of(text: &str) -> Wrapping {
    if text.contains('\n') { Wrapping::AnyLines } else { Wrapping::OneLine }
}

/// The parameters are those of `entries_in_order`.
fn sql_for(filter: &Filter, source: &Source, order: Order) -> String {
    let (tables, id) = match source {
        Source::Terms(_) => {
            ("entry_terms(?7) CROSS JOIN entries ON id = entry_terms.rowid", "entry_terms.rowid")
        }
        Source::Table | Source::File => ("entries", "id"),
    };
    let by_path = match source {
        Source::File => "path = ?1".to_owned(),
        // A plus keeps SQLite from an index that would make it sort all the entries.
        _ => format!("({} OR +path IN (SELECT value FROM json_each(?6)))", column::at_or_below("+path")),
    };
    let conditions = [
        (filter.path.is_some(), by_path),
        (filter.since.is_some(), "+time >= ?2".to_owned()),
        (filter.until.is_some(), "+time <= ?3".to_owned()),
        (filter.session.is_some(), "instr(writer, ?4) AND instr(writer ->> 'session', ?4) = 1".to_owned()),
        (filter.is_whole_session, "writer ->> 'session' = ?4".to_owned()),
        (
            filter.writer.is_some(),
            format!("?5 COLLATE NOCASE IN (SELECT value FROM json_each({WRITER_NAMES}))"),
        ),
        (true, format!("{id} BETWEEN ?8 AND ?9")),
    ];
    let conditions: Vec<String> =
        conditions.into_iter().filter(|(asked, _)| *asked).map(|(_, sql)| sql).collect();
    let direction = if order == Order::NewestFirst { "DESC" } else { "ASC" };
    format!("SELECT {SEALED} FROM {tables} WHERE {} ORDER BY {id} {direction}", conditions.join(" AND "))
}
