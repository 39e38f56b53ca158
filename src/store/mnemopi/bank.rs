//! One mnemopi database: reading what omp could recall, and hiding it the way omp itself does.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::edits::RowEdit;

const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
const ROW_COLUMNS: &str = "id content source timestamp metadata_json valid_until superseded_by";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Table {
    Working,
    Episodic,
    Facts,
}

impl Table {
    pub fn name(self) -> &'static str {
        match self {
            Self::Working => "working_memory",
            Self::Episodic => "episodic_memory",
            Self::Facts => "facts",
        }
    }

    fn needs(self) -> String {
        match self {
            Self::Working => format!("{ROW_COLUMNS} consolidated_at"),
            Self::Episodic => format!("{ROW_COLUMNS} summary_of"),
            Self::Facts => "fact_id subject predicate object timestamp source_msg_id".to_owned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowId {
    pub table: Table,
    pub id: String,
}

/// A row that recall can return. All of it is untrusted.
pub struct Row {
    pub id: RowId,
    /// All of it that a model can take for words.
    pub text: String,
    /// The column that is meant for those.
    pub content: String,
    pub source: String,
    pub date: String,
    pub metadata: Value,
    indexed: Option<String>,
}

/// A row's text, and what omp's full-text index has in its place, if anything.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wording {
    pub text: String,
    indexed: Option<String>,
}

impl Row {
    pub fn wording(&self) -> Wording {
        Wording { text: self.content.clone(), indexed: self.indexed.clone() }
    }
}

/// Rows, and all that is needed to bring them back once hidden.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    pub rows: Vec<RowId>,
    pub edits: Vec<RowEdit>,
    /// Hidden rows as they were, and deleted facts, column by column.
    undo: Vec<(Table, Map<String, Value>)>,
}

pub struct Bank {
    db: Connection,
    tables: Vec<Table>,
}

pub fn log_of(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

fn io_error(error: rusqlite::Error) -> io::Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            io::Error::new(io::ErrorKind::ResourceBusy, "another program keeps the database locked")
        }
        _ => io::Error::other(error),
    }
}

fn text_of(value: ValueRef<'_>) -> String {
    match value {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Null => String::new(),
    }
}

/// omp prints a row's source after its text. One of a few words, such as `coding-agent-learn`, can say nothing.
fn is_label(source: &str) -> bool {
    source.len() <= 32
        && source.is_ascii()
        && source.split(|letter: char| !letter.is_alphanumeric()).count() <= 3
}

/// omp compares times as text, in this form.
fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

impl Bank {
    /// Takes the write lock, if the file can be written, so that no commit is half done. It lasts until `commit`.
    pub fn open(path: &Path) -> io::Result<Self> {
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let has_log = fs::metadata(log_of(path)).is_ok_and(|log| log.len() > 0);
        let connect = || {
            let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            // Merely looking must not rewrite the file.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
            db.execute_batch(if db.is_readonly("main")? { "BEGIN" } else { "BEGIN IMMEDIATE" })?;
            Ok(db)
        };
        let mut bank = Self { db: connect().map_err(io_error)?, tables: Vec::new() };
        let unknown = |what: String| {
            io::Error::other(format!(
                "its schema is unknown ({what}), so it is left alone; upgrade ctxwarden"
            ))
        };
        for table in [Table::Working, Table::Episodic, Table::Facts] {
            let columns = bank.names("SELECT name FROM pragma_table_info(?)", table.name())?;
            match table.needs().split(' ').find(|name| !columns.contains(*name)) {
                None => bank.tables.push(table),
                // omp makes its tables one by one.
                Some(_) if columns.is_empty() => {}
                Some(name) => return Err(unknown(format!("{} has no column {name}", table.name()))),
            }
        }
        let is_blank = bank.names("SELECT name FROM sqlite_schema WHERE type = ?", "table")?.is_empty();
        if !is_blank && !bank.tables.contains(&Table::Working) {
            return Err(unknown("there is no table working_memory".to_owned()));
        }
        Ok(bank)
    }

    fn names(&self, sql: &str, parameter: &str) -> io::Result<HashSet<String>> {
        let mut query = self.db.prepare(sql).map_err(io_error)?;
        let names = query.query_map([parameter], |row| row.get_ref(0).map(text_of));
        names.and_then(Iterator::collect).map_err(io_error)
    }

    pub fn commit(self) -> io::Result<()> {
        self.db.execute_batch("COMMIT").map_err(io_error)
    }

    pub fn live_rows(&self) -> io::Result<Vec<Row>> {
        let mut rows = Vec::new();
        for &table in &self.tables {
            let sql = match table {
                // omp recalls the subject and predicate of a fact that has no object.
                Table::Facts => "SELECT fact_id, object, source_msg_id, timestamp, NULL, NULL, \
                    iif(coalesce(object, '') = '', trim(concat_ws(' ', subject, predicate)), '') FROM facts WHERE ? NOTNULL"
                    .into(),
                _ => format!(
                    "SELECT id, content, source, timestamp, metadata_json, {}, source FROM {} \
                     WHERE superseded_by IS NULL AND (valid_until IS NULL OR valid_until > ?)",
                    if self.has_embed_text(table)? { "embed_text" } else { "NULL" },
                    table.name()
                ),
            };
            let mut query = self.db.prepare(&sql).map_err(io_error)?;
            let found = query.query_map([now()], |row| {
                let text = |index: usize| row.get_ref(index).map(text_of);
                let metadata = Some(text(4)?).filter(|json| crate::limits::check_json(json).is_ok());
                let metadata = metadata.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
                let (content, more) = (text(1)?, text(6)?);
                let is_more_read = !more.is_empty() && (table == Table::Facts || !is_label(&more));
                Ok(Row {
                    id: RowId { table, id: text(0)? },
                    text: if is_more_read {
                        format!("{content}\n{more}").trim_start().to_owned()
                    } else {
                        content.clone()
                    },
                    content,
                    source: text(2)?,
                    date: text(3)?,
                    metadata,
                    indexed: (row.get_ref(5)? != ValueRef::Null).then(|| text(5)).transpose()?,
                })
            });
            for row in found.map_err(io_error)? {
                rows.push(row.map_err(io_error)?);
            }
        }
        Ok(rows)
    }

    fn has_embed_text(&self, table: Table) -> io::Result<bool> {
        Ok(self.names("SELECT name FROM pragma_table_info(?)", table.name())?.contains("embed_text"))
    }

    /// omp's triggers update the full-text index, except for facts.
    pub fn set_wording(
        &self,
        RowId { table, id }: &RowId,
        Wording { text, indexed }: &Wording,
    ) -> io::Result<()> {
        let update = |columns: &str| format!("UPDATE {} SET {columns} WHERE id = ?1", table.name());
        let updated = match table {
            Table::Facts => self.db.execute("UPDATE facts SET object = ?2 WHERE fact_id = ?1", (id, text)),
            _ if self.has_embed_text(*table)? => {
                self.db.execute(&update("content = ?2, embed_text = ?3"), (id, text, indexed))
            }
            _ => self.db.execute(&update("content = ?2"), (id, text)),
        };
        updated.map_err(io_error)?;
        if *table == Table::Facts
            && !self.names("SELECT name FROM sqlite_schema WHERE name = ?", "fts_facts")?.is_empty()
        {
            self.db
                .execute_batch("INSERT INTO fts_facts (fts_facts) VALUES ('rebuild')")
                .map_err(io_error)?;
        }
        Ok(())
    }

    /// Takes the rows out of recall, with the summaries and facts that were made from them.
    pub fn hide(&self, rows: Vec<RowId>, saved: &mut Saved) -> io::Result<()> {
        for RowId { table, id } in rows {
            if table == Table::Facts {
                self.delete_facts("fact_id", &id, saved)?;
                continue;
            }
            let mut rows = vec![(table, id.clone())];
            if table == Table::Working && self.tables.contains(&Table::Episodic) {
                let sql = "SELECT id FROM episodic_memory \
                           WHERE instr(',' || replace(summary_of, ' ', '') || ',', ',' || ? || ',')";
                rows.extend(self.names(sql, &id)?.into_iter().map(|summary| (Table::Episodic, summary)));
            }
            for (table, id) in rows {
                self.invalidate(table, &id, saved)?;
                self.delete_facts("source_msg_id", &id, saved)?;
            }
        }
        Ok(())
    }

    fn invalidate(&self, table: Table, id: &str, saved: &mut Saved) -> io::Result<()> {
        let (name, now) = (table.name(), now());
        // A working row that was never consolidated is summarised even when invalid, and later deleted.
        let (column, update) = match table {
            Table::Working => (", consolidated_at", ", consolidated_at = coalesce(consolidated_at, ?2)"),
            _ => ("", ""),
        };
        let live = "id = ?1 AND (valid_until IS NULL OR valid_until > ?2)";
        self.save(
            table,
            &format!("SELECT id, valid_until{column} FROM {name} WHERE {live}"),
            &[id, &now],
            saved,
        )?;
        let sql = format!("UPDATE {name} SET valid_until = ?2{update} WHERE {live}");
        self.db.execute(&sql, [id, &now]).map(drop).map_err(io_error)
    }

    /// Facts have no validity, and an update would put their index out of step.
    fn delete_facts(&self, column: &str, id: &str, saved: &mut Saved) -> io::Result<()> {
        if !self.tables.contains(&Table::Facts) {
            return Ok(());
        }
        self.save(Table::Facts, &format!("SELECT * FROM facts WHERE {column} = ?"), &[id], saved)?;
        self.db.execute(&format!("DELETE FROM facts WHERE {column} = ?"), [id]).map(drop).map_err(io_error)
    }

    fn save(&self, table: Table, sql: &str, parameters: &[&str], saved: &mut Saved) -> io::Result<()> {
        let mut query = self.db.prepare(sql).map_err(io_error)?;
        let names: Vec<String> = query.column_names().map(str::to_owned).collect();
        let rows = query.query_map(params_from_iter(parameters), |row| {
            let column = |(index, name): (usize, &String)| Ok((name.clone(), to_json(row.get_ref(index)?)));
            names.iter().enumerate().map(column).collect::<rusqlite::Result<Map<_, _>>>()
        });
        for row in rows.map_err(io_error)? {
            let undo = (table, row.map_err(io_error)?);
            if !saved.undo.contains(&undo) {
                saved.undo.push(undo);
            }
        }
        Ok(())
    }

    /// Undoes `hide`. A row that omp has since forgotten stays forgotten.
    pub fn restore(&self, saved: &mut Saved) -> io::Result<()> {
        for (table, row) in std::mem::take(&mut saved.undo).into_iter().rev() {
            let columns = row.keys().map(|name| format!("\"{}\"", name.replace('"', "\"\"")));
            let columns = columns.collect::<Vec<_>>().join(", ");
            let places = vec!["?"; row.len()].join(", ");
            let (sql, id) = match table {
                Table::Facts => (format!("INSERT OR IGNORE INTO facts ({columns}) VALUES ({places})"), None),
                _ => (
                    format!("UPDATE {} SET ({columns}) = ({places}) WHERE id = ?", table.name()),
                    row.get("id"),
                ),
            };
            self.db.execute(&sql, params_from_iter(row.values().chain(id).map(to_sql))).map_err(io_error)?;
        }
        Ok(())
    }
}

fn to_json(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(_) => text_of(value).into(),
        ValueRef::Blob(bytes) => bytes.into(),
    }
}

fn to_sql(value: &Value) -> Sql {
    match value {
        Value::String(text) => text.clone().into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Sql::from),
        Value::Array(_) => Vec::<u8>::deserialize(value).ok().into(),
        _ => Sql::Null,
    }
}
