//! A JSON, TOML, YAML or `.env` document that keeps its layout and encoding when edited.

mod dotenv;
mod json;
mod places;
mod splice;
mod toml;
mod yaml;

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use serde_json::{Map, Value};

use super::Error;
use super::entry::{self, Found};
use super::rules::TABLE;
use crate::catalog::secrets::is_dotenv;
use crate::text::encode;
pub use splice::Splice;
pub use yaml::parse as parse_yaml;

pub const MAX_BYTES: usize = 32 << 20;
const UNUSUAL: Error = Error::Uneditable("its structure is unusual");

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl Step {
    pub fn path(key: &[String]) -> Vec<Self> {
        key.iter().cloned().map(Self::Key).collect()
    }

    pub fn follow<'a>(root: &'a Value, pointer: &[Self]) -> Option<&'a Value> {
        pointer.iter().try_fold(root, |value, step| match step {
            Self::Key(name) => value.get(name),
            Self::Index(index) => value.get(index),
        })
    }

    fn follow_mut<'a>(root: &'a mut Value, pointer: &[Self]) -> Option<&'a mut Value> {
        pointer.iter().try_fold(root, |value, step| match step {
            Self::Key(name) => value.get_mut(name),
            Self::Index(index) => value.get_mut(index),
        })
    }
}

pub enum Edit {
    Remove(Vec<Step>),
    /// Adds or replaces a member of a table.
    Set(Vec<Step>, Value),
    Append(Vec<Step>, Value),
}

impl Edit {
    fn pointer(&self) -> &[Step] {
        match self {
            Self::Remove(pointer) | Self::Set(pointer, _) | Self::Append(pointer, _) => pointer,
        }
    }

    fn outcome(&self, before: &Value) -> Option<Value> {
        let mut after = before.clone();
        let (last, parent) = self.pointer().split_last()?;
        match (self, last, Step::follow_mut(&mut after, parent)?) {
            (Self::Remove(_), Step::Key(name), Value::Object(table)) => drop(table.shift_remove(name)),
            (Self::Remove(_), Step::Index(index), Value::Array(list)) => drop(list.remove(*index)),
            (Self::Set(_, value), Step::Key(name), Value::Object(table)) => {
                table.insert(name.clone(), value.clone());
            }
            (Self::Append(_, value), Step::Key(name), Value::Object(table)) => {
                table.get_mut(name)?.as_array_mut()?.push(value.clone());
            }
            _ => return None,
        }
        Some(after)
    }
}

#[derive(Clone, Copy)]
enum Format {
    Json,
    Toml,
    Yaml,
    Dotenv,
}

impl Format {
    fn parse(self, text: &str) -> Result<Value, Error> {
        let value = match self {
            Self::Json => json::parse(text),
            Self::Toml => toml::parse(text),
            Self::Yaml => yaml::parse(text),
            Self::Dotenv => Ok(dotenv::parse(text)),
        }?;
        crate::limits::check_depth(&value)?;
        Ok(if value.is_null() { Map::new().into() } else { value })
    }
}

pub struct Document {
    format: Format,
    judges_unknown_keys: bool,
    /// The encoding that a byte-order mark announced.
    marked: Option<&'static Encoding>,
    /// The file as read, if it is not valid in its encoding.
    undecodable: Option<Vec<u8>>,
    text: String,
    pub value: Value,
    splices: Vec<Splice>,
}

impl Document {
    pub fn read(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let format = match extension.to_str() {
            _ if is_dotenv(path) => Format::Dotenv,
            Some("toml") => Format::Toml,
            Some("yml" | "yaml") => Format::Yaml,
            _ => Format::Json,
        };
        let (text, _, damaged) = UTF_8.decode(bytes);
        let (value, judges_unknown_keys) = (format.parse(&text)?, TABLE.judges_unknown_keys(path));
        entry::check_size(&value, judges_unknown_keys)?;
        Ok(Self {
            format,
            judges_unknown_keys,
            marked: Encoding::for_bom(bytes).map(|(encoding, _)| encoding),
            undecodable: damaged.then(|| bytes.to_vec()),
            value,
            text: text.into_owned(),
            splices: Vec::new(),
        })
    }

    pub fn entries(&self) -> Vec<Found> {
        entry::find(&self.value, self.judges_unknown_keys)
    }

    /// Decoded, and without a byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn places(&self) -> places::Place {
        places::Place::of(self.format, &self.text)
    }

    /// Edits the text, and checks by reading it again that nothing else changed in meaning.
    pub fn apply(&mut self, edit: Edit) -> Result<(), Error> {
        if self.undecodable.is_some() {
            return Err(Error::Uneditable("it holds bytes that are not valid text"));
        }
        let wanted = edit.outcome(&self.value).ok_or(UNUSUAL)?;
        let parent = &edit.pointer()[..edit.pointer().len() - 1];
        // TOML has no way to keep an empty table that only its members implied.
        let emptied = Step::follow(&wanted, parent).and_then(Value::as_object).is_some_and(Map::is_empty);
        let may_lose_table = emptied && matches!(self.format, Format::Toml);
        let is_right = |text: &str| {
            let Ok(value) = self.format.parse(text) else { return false };
            value == wanted
                || may_lose_table && without_empty_tables(value) == without_empty_tables(wanted.clone())
        };
        let edited = match self.format {
            Format::Json => json::edit(&self.text, &edit),
            Format::Toml => toml::edit(&self.text, &edit),
            Format::Yaml => yaml::edit(&self.text, &edit, &wanted, &is_right),
            Format::Dotenv => dotenv::edit(&self.text, &edit),
        };
        let edited = edited.filter(|text| is_right(text)).ok_or(UNUSUAL)?;
        self.splices.push(Splice::between(&self.text, &edited));
        self.value = self.format.parse(&edited)?;
        self.text = edited;
        Ok(())
    }

    /// The edits so far, or `None` if they cannot be told without a private word.
    pub fn splices_without(&self, is_private: &dyn Fn(&str) -> bool) -> Option<Vec<Splice>> {
        self.splices.iter().map(|splice| splice.without(is_private, &self.text)).collect()
    }

    /// Reverses splices that were made to this very text.
    pub fn undo(&mut self, splices: &[Splice]) -> Result<(), Error> {
        const DAMAGED: Error = Error::Uneditable("the record of the change is damaged");
        let splices: Option<Vec<_>> = splices.iter().map(|splice| splice.filled_from(&self.text)).collect();
        for Splice { at, old, new } in splices.ok_or(DAMAGED)?.iter().rev() {
            let range = *at..at.saturating_add(new.len());
            if self.text.get(range.clone()) != Some(new) {
                return Err(DAMAGED);
            }
            self.text.replace_range(range, old);
        }
        self.value = self.format.parse(&self.text)?;
        Ok(())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        match (&self.undecodable, self.marked) {
            (Some(bytes), _) => bytes.clone(),
            (_, None) => self.text.clone().into_bytes(),
            (_, Some(marked)) => encode(&format!("\u{feff}{}", self.text), marked),
        }
    }
}

fn without_empty_tables(value: Value) -> Value {
    let Value::Object(table) = value else { return value };
    let members = table.into_iter().map(|(name, member)| (name, without_empty_tables(member)));
    Value::Object(members.filter(|(_, member)| !member.as_object().is_some_and(Map::is_empty)).collect())
}
