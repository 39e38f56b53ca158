//! Reads JSON Lines that may be huge, cut short or not files at all.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{disk, limits, text};

/// Of a larger transcript only the end is read.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// For one write: its transcript, subagents, side files and summarised sessions together.
const MAX_TOTAL_BYTES: u64 = 128 << 20;
/// A longer row could hold so many values that they would exhaust memory.
const MAX_UNCHECKED_ROW_BYTES: usize = 1 << 20;

/// How many more bytes may be read.
pub struct Budget(u64);

impl Default for Budget {
    fn default() -> Self {
        Self(MAX_TOTAL_BYTES)
    }
}

impl Budget {
    pub fn read(&mut self, file: &Path) -> Option<String> {
        let text = tail(file, self.0.min(MAX_FILE_BYTES))?;
        self.0 = self.0.saturating_sub(text.len() as u64);
        Some(text)
    }
}

/// The end of a regular file.
pub fn tail(file: &Path, limit: u64) -> Option<String> {
    part(file, limit, |size| size.saturating_sub(limit))
}

/// The start of a regular file.
pub fn head(file: &Path, limit: u64) -> Option<String> {
    part(file, limit, |_| 0)
}

fn part(path: &Path, limit: u64, start: impl Fn(u64) -> u64) -> Option<String> {
    let (mut file, metadata) = disk::open(path, false).ok()?;
    let mut bytes = Vec::with_capacity(metadata.len().min(limit) as usize + 1);
    if path.extension().is_some_and(|extension| extension == "zst") {
        // It can only be read from its start. What came before any damage is kept.
        let _ = zstd::Decoder::new(file).ok()?.take(limit).read_to_end(&mut bytes);
    } else {
        file.seek(SeekFrom::Start(start(metadata.len()))).ok()?;
        file.take(limit).read_to_end(&mut bytes).ok()?;
    }
    Some(String::from_utf8(bytes).unwrap_or_else(|error| text::decoded(error.as_bytes())))
}

/// The rows that have this shape. Fields that it does not name are skipped without being built.
pub fn parse<Row: DeserializeOwned>(text: &str) -> impl Iterator<Item = Row> {
    let rows = text.lines().map(|row| row.trim_start_matches('\u{feff}'));
    rows.filter(|row| row.trim_start().starts_with('{'))
        .filter(|row| row.len() <= MAX_UNCHECKED_ROW_BYTES || limits::check_json(row).is_ok())
        .filter_map(|row| limits::parse_javascript_json(row).ok())
}

/// Moves a field out, whatever the shape of the value.
pub fn take(value: &mut Value, name: &str) -> Value {
    value.get_mut(name).map(Value::take).unwrap_or_default()
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The items of a list, or else the one value.
pub fn items(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        other => vec![other],
    }
}

/// The text of a string, of a `{text}` block, or of a list of those.
pub fn text_of(mut content: Value) -> String {
    match content {
        Value::String(text) => text,
        Value::Array(blocks) => {
            blocks.into_iter().map(text_of).reduce(|all, next| all + "\n" + &next).unwrap_or_default()
        }
        Value::Object(_) => text_of(take(&mut content, "text")),
        _ => String::new(),
    }
}

/// Every string in a value.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// What stands between two marks, or after the first if the second is missing.
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    text.split_once(start)?.1.split(end).next()
}
