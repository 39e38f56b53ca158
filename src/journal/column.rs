//! How paths, times, words and structures are stored in columns.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::model::{EntryId, ItemId};
use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Result, Row};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// The path's exact bytes, which need not be UTF-8.
pub fn path(path: &Path) -> ValueRef<'_> {
    ValueRef::Text(path.as_os_str().as_bytes())
}

pub fn get_path(row: &Row<'_>, index: usize) -> Result<PathBuf> {
    Ok(OsStr::from_bytes(row.get_ref(index)?.as_bytes()?).into())
}

/// SQL that is true when `column` is the path in parameter 1, or lies below it. `0` follows `/`.
pub fn at_or_below(column: &str) -> String {
    format!("({column} = ?1 OR ({column} > rtrim(?1, '/') || '/' AND {column} < rtrim(?1, '/') || '0'))")
}

pub fn time(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or_default()
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("journal records have string keys and no paths")
}

pub fn get_json<T: DeserializeOwned>(row: &Row<'_>, index: usize) -> Result<T> {
    Ok(serde_json::from_slice(row.get_ref(index)?.as_bytes()?).map_err(FromSqlError::other)?)
}

pub fn get_word<T: DeserializeOwned>(row: &Row<'_>, index: usize) -> Result<T> {
    Ok(serde_json::from_value(Value::String(row.get(index)?)).map_err(FromSqlError::other)?)
}

macro_rules! stored_as_number {
    ($id:ident) => {
        impl ToSql for $id {
            fn to_sql(&self, to: Assign) -> Result<()> {
                self.0.to_sql(to)
            }
        }

        impl FromSql for $id {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map(Self)
            }
        }
    };
}

stored_as_number!(EntryId);
stored_as_number!(ItemId);
