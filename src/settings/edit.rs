//! Takes entries out of a settings file, and puts them back.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Error;
use super::entry::{self, Found};
use super::format::{Document, Edit, Splice, Step};
use super::rules::Shape;

/// Each edit reads the whole file again.
const MAX_EDITS: usize = 200;
const TOO_MANY: Error = Error::Uneditable("more than 200 of its entries would change");

/// What [`take_out`] did. It holds the entries verbatim, secrets included: store it, never show it.
/// It has no `Debug`, so that nothing prints it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Removed {
    taken: Vec<Piece>,
    /// Earlier entries that came back in their place.
    restored: Vec<String>,
    /// While the file still has this hash, undoing `splices` gives back its exact bytes.
    result: String,
    splices: Vec<Splice>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Piece {
    line: String,
    key: Vec<String>,
    in_list: bool,
    raw: Value,
}

impl From<&Found> for Piece {
    fn from(found: &Found) -> Self {
        Self {
            line: found.entry.to_string(),
            key: found.entry.key.clone(),
            in_list: found.pointer.len() > found.entry.key.len(),
            raw: found.raw.clone(),
        }
    }
}

/// Undoes the differences that `lines` name, and leaves the rest of the file as it is.
///
/// An added entry is removed. With `previous`, the earlier bytes of the file, a changed entry gets
/// its old value back and a removed one returns. A line that applies to neither is skipped.
pub fn take_out(
    path: &Path,
    bytes: &[u8],
    lines: &[String],
    previous: Option<&[u8]>,
) -> Result<(Vec<u8>, Removed), Error> {
    if lines.len() > MAX_EDITS {
        return Err(TOO_MANY);
    }
    let mut document = Document::read(path, bytes)?;
    let present = entry::find(&document.value);
    let previous = previous.and_then(|bytes| Document::read(path, bytes).ok());
    let earlier = previous.map_or_else(Vec::new, |previous| entry::find(&previous.value));
    let names: Vec<String> =
        lines.iter().filter_map(|line| Some(entry::Entry::parse(line)?.identity())).collect();
    let is_named = |found: &&Found| names.contains(&found.entry.identity());
    let named: Vec<&Found> = present.iter().filter(is_named).collect();
    let is_gone = |old: &&Found| present.iter().all(|new| new.entry != old.entry);
    let returns = |old: &&Found| is_named(old) || named.iter().any(|new| replaces(new, old));
    let returning: Vec<&Found> = earlier.iter().filter(is_gone).filter(returns).collect();
    let is_overwritten =
        |new: &Found| new.entry.rule.shape == Shape::Value && returning.iter().any(|old| replaces(new, old));
    let leaving = present.iter().filter(|new| is_named(new) || is_overwritten(new));
    let taken: Vec<Piece> = leaving.map(Piece::from).collect();
    let returning: Vec<Piece> = returning.into_iter().map(Piece::from).collect();

    let leaving: Vec<String> = taken.iter().map(|piece| piece.line.clone()).collect();
    exchange(&mut document, &leaving, &returning)?;
    let result = document.to_bytes();
    let removed = Removed {
        taken,
        restored: returning.into_iter().map(|piece| piece.line).collect(),
        result: blake3::hash(&result).to_string(),
        splices: document.splices,
    };
    Ok((result, removed))
}

/// Reverses [`take_out`], also in a file that has been edited since.
pub fn put_back(path: &Path, bytes: &[u8], removed: &Removed) -> Result<Vec<u8>, Error> {
    let mut document = Document::read(path, bytes)?;
    if blake3::hash(bytes).to_string() == removed.result {
        document.undo(&removed.splices)?;
    } else {
        exchange(&mut document, &removed.restored, &removed.taken)?;
    }
    Ok(document.to_bytes())
}

fn replaces(new: &Found, old: &Found) -> bool {
    let matcher = |found: &'_ Found| found.raw.get("matcher").cloned();
    new.entry.key == old.entry.key
        && match new.entry.rule.shape {
            Shape::Value => true,
            Shape::Hook => matcher(new) == matcher(old),
            Shape::Item => new.pointer == old.pointer && new.pointer.len() == new.entry.key.len(),
        }
}

fn exchange(document: &mut Document, leaving: &[String], coming: &[Piece]) -> Result<(), Error> {
    let find = |document: &Document, wanted: &dyn Fn(&String) -> bool| {
        let mut present = entry::find(&document.value).into_iter();
        present.find(|found| wanted(&found.entry.to_string()))
    };
    // Entries are added before any is removed, so that a changed value or an emptied list keeps its position.
    for piece in coming {
        if find(document, &|line| *line == piece.line).is_none() {
            document.apply(addition(&document.value, piece))?;
        }
    }
    for _ in 0..=MAX_EDITS {
        let Some(found) = find(document, &|line| leaving.contains(line)) else { return Ok(()) };
        document.apply(removal(&document.value, found))?;
    }
    Err(TOO_MANY)
}

/// Removing the last hook of a group or an event removes the group or event too.
fn removal(document: &Value, found: Found) -> Edit {
    let Found { entry, mut pointer, .. } = found;
    while entry.rule.shape == Shape::Hook && pointer.len() > entry.key.len() {
        let list = &pointer[..pointer.len() - 1];
        let siblings = Step::follow(document, list).and_then(Value::as_array);
        if siblings.is_none_or(|siblings| siblings.len() > 1) {
            break;
        }
        pointer.truncate((pointer.len() - 2).max(entry.key.len()));
    }
    Edit::Remove(pointer)
}

fn addition(document: &Value, piece: &Piece) -> Edit {
    let mut pointer = Step::path(&piece.key);
    let mut value = piece.raw.clone();
    if piece.in_list {
        value = match Step::follow(document, &pointer) {
            Some(Value::Array(_)) => return Edit::Append(pointer, value),
            Some(single @ Value::String(_)) => vec![single.clone(), value].into(),
            _ => vec![value].into(),
        };
    }
    // Missing parent tables are created around the value.
    while let [parent @ .., Step::Key(name)] = &pointer[..]
        && !parent.is_empty()
        && Step::follow(document, parent).is_none_or(Value::is_null)
    {
        value = Value::Object([(name.clone(), value)].into_iter().collect());
        pointer.pop();
    }
    Edit::Set(pointer, value)
}
