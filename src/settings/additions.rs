//! The paths that a settings file makes an agent load or run, as they are written there.

use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::commands::Commands;
use super::format::Document;
use super::rules::{KeyPattern, is_named};
use crate::catalog::{Format, Layer, Pattern, names};
use crate::model::Family;

pub const SOURCE: &str = include_str!("additions.toml");

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Name,
    Folder,
    Plugin,
    Workspace,
}

/// One row of `additions.toml`, which explains the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    #[serde(default)]
    files: Vec<Pattern>,
    #[serde(default)]
    keys: Vec<KeyPattern>,
    when: Option<Condition>,
    pub is: Kind,
    #[serde(default)]
    pub inside: Vec<Pattern>,
    #[serde(default)]
    pub beside: Vec<Pattern>,
    #[serde(default = "rules")]
    pub layer: Layer,
    #[serde(default)]
    pub format: Format,
}

#[derive(Debug, Deserialize)]
struct Condition {
    key: String,
    is: String,
}

fn rules() -> Layer {
    Layer::Rules
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Table {
        addition: Vec<Row>,
    }
    toml::from_str::<Table>(SOURCE).expect("additions.toml is tested").addition
});

#[derive(Debug, Default)]
pub struct Named {
    pub paths: Vec<(&'static Row, String)>,
    pub commands: Commands,
}

/// `None` if the file cannot be read as settings.
pub fn named_in(path: &Path, bytes: &[u8]) -> Option<Named> {
    let (document, names, mut named) = (Document::read(path, bytes).ok()?, names(path), Named::default());
    let applies = |row: &&Row| {
        (row.files.is_empty() || row.files.iter().any(|file| file.matches_end(&names).is_some()))
            && row.when.as_ref().is_none_or(|when| document.value[&when.key] == when.is)
    };
    for row in ROWS.iter().filter(applies) {
        let mut found = Vec::from_iter(row.keys.is_empty().then(|| ".".to_owned()));
        row.keys.iter().for_each(|KeyPattern(key)| strings_at(&document.value, key, &mut found));
        named.paths.extend(found.into_iter().map(|path| (row, path)));
    }
    for found in document.entries() {
        if matches!(found.entry.rule.family, Family::Hook | Family::Mcp) && !found.entry.rule.plugin {
            let is_list_of_names = found.pointer.len() > found.entry.key.len();
            named.commands.add(&found.raw, !is_list_of_names);
        }
    }
    Some(named)
}

fn strings_at(value: &Value, key: &[String], found: &mut Vec<String>) {
    match (value, key) {
        (Value::Array(items), _) => items.iter().for_each(|item| strings_at(item, key, found)),
        (Value::String(text), []) => found.push(text.clone()),
        (Value::Object(members), [wanted, rest @ ..]) => {
            let named = members.iter().filter(|(name, _)| is_named(wanted, name));
            named.for_each(|(_, member)| strings_at(member, rest, found));
        }
        _ => {}
    }
}
