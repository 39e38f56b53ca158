//! One guarded entry: finding it in a document, and its line of text.

use std::fmt::{self, Write};

use serde_json::{Map, Value};

use super::format::Step;
use super::rules::{KeyPattern, Rule, Shape, TABLE, is_named};
use super::{secrets, unknown};
use crate::limits::{Exceeded, MAX_ENTRIES, MAX_EXPANDED_BYTES};
use crate::text::Invisible;

/// The list of hooks inside a group that shares a matcher.
pub const GROUP_LIST: &str = "hooks";

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub rule: &'static Rule,
    pub key: Vec<String>,
    /// With secrets hashed and names sorted.
    pub value: Value,
}

/// An entry in a document.
pub struct Found {
    pub entry: Entry,
    pub pointer: Vec<Step>,
    /// As written. A hook comes inside its group, without its siblings.
    pub raw: Value,
}

impl Entry {
    fn new(rule: &'static Rule, key: &[String], value: &Value) -> Self {
        let mut value = value.clone();
        value.sort_all_objects();
        match rule.keys.is_empty() {
            true => secrets::hide_unknown(&mut value, unknown::is_secret(key)),
            false => secrets::hide(&mut value, rule.secret),
        }
        Self { rule, key: key.to_vec(), value }
    }

    pub fn parse(line: &str) -> Option<Self> {
        let (family, mut rest) = line.split_once(' ')?;
        let mut key = Vec::new();
        loop {
            let (name, length) = if rest.starts_with('"') {
                let mut names = serde_json::Deserializer::from_str(rest).into_iter::<String>();
                (names.next()?.ok()?, names.byte_offset())
            } else {
                let length = rest.find(['.', ' '])?;
                (rest[..length].to_owned(), length)
            };
            key.push(name);
            rest = &rest[length..];
            let Some(more) = rest.strip_prefix('.') else { break };
            rest = more;
        }
        let value = serde_json::from_str(rest.strip_prefix(" = ")?).ok()?;
        let family = serde_json::from_value(family.into()).ok()?;
        let rule = Rule::for_key(&key).filter(|rule| rule.family == family).or(TABLE.for_unknown(family))?;
        Some(Self { rule, key, value })
    }

    /// The same for equal entries, even if they were stored when less was masked.
    pub fn identity(&self) -> String {
        let mut hashed = self.clone();
        secrets::reduce_to_hashes(&mut hashed.value);
        hashed.to_string()
    }

    pub fn differs_only_in_command(&self, other: &Self) -> bool {
        let rest = |entry: &Self| {
            let mut fields = entry.value.as_object().cloned().unwrap_or_default();
            fields.remove("command");
            fields
        };
        self.key == other.key && rest(self) == rest(other)
    }
}

/// Compact JSON, with the characters that could break or disguise a line written as escapes.
/// These lines are stored in the journal, so escaping other kinds would need a migration.
fn write_json(formatter: &mut fmt::Formatter<'_>, value: &Value) -> fmt::Result {
    for letter in value.to_string().chars() {
        if matches!(Invisible::of(letter), Some(Invisible::Control | Invisible::Layout | Invisible::Format)) {
            for unit in letter.encode_utf16(&mut [0; 2]) {
                write!(formatter, "\\u{unit:04x}")?;
            }
        } else {
            formatter.write_char(letter)?;
        }
    }
    Ok(())
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.rule.family)?;
        for (index, name) in self.key.iter().enumerate() {
            formatter.write_char(if index == 0 { ' ' } else { '.' })?;
            let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
            if !name.is_empty() && name.chars().all(is_plain) {
                formatter.write_str(name)?;
            } else {
                write_json(formatter, &name.as_str().into())?;
            }
        }
        formatter.write_str(" = ")?;
        write_json(formatter, &self.value)
    }
}

pub fn find(document: &Value, with_unknown_keys: bool) -> Vec<Found> {
    let mut found = Vec::new();
    visit(document, with_unknown_keys, &mut |rule, key, value| {
        split(rule, &Vec::from_iter(key.iter().map(|&name| name.to_owned())), value, &mut found);
    });
    found
}

/// Hands over each guarded key with its rule.
fn visit<'a>(
    document: &'a Value,
    with_unknown_keys: bool,
    found: &mut dyn FnMut(&'static Rule, &[&'a str], &'a Value),
) {
    for rule in &TABLE.rule {
        for (key, value) in rule.keys.iter().flat_map(|pattern| expand(document, pattern)) {
            if Rule::for_key(&key) == Some(rule) && rule.applies_to(value) {
                found(rule, &key, value);
            }
        }
    }
    if with_unknown_keys {
        unknown::visit(document, &mut Vec::new(), found);
    }
}

/// Every entry repeats its key, and every hook its group's fields, so a small file can stand for a great deal.
pub fn check_size(document: &Value, with_unknown_keys: bool) -> Result<(), Exceeded> {
    // A value costs memory even where it has no text.
    fn size(value: &Value) -> usize {
        16 + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(members) => members.iter().map(|(name, member)| name.len() + size(member)).sum(),
            _ => 0,
        }
    }
    let (mut entries, mut bytes) = (0, 0);
    visit(document, with_unknown_keys, &mut |rule, key, value| {
        let key_size: usize = key.iter().map(|name| name.len()).sum();
        let items = value.as_array().filter(|items| rule.shape != Shape::Value && !items.is_empty());
        for item in items.map_or(std::slice::from_ref(value), Vec::as_slice) {
            let hooks = item[GROUP_LIST].as_array().filter(|_| rule.shape == Shape::Hook);
            let (count, own) = hooks.map_or((1, 0), |hooks| (hooks.len().max(1), size(&item[GROUP_LIST])));
            entries += count;
            bytes += own + count * (key_size + size(item) - own);
        }
    });
    if entries > MAX_ENTRIES {
        return Err(Exceeded::Entries);
    }
    if bytes > MAX_EXPANDED_BYTES { Err(Exceeded::Expansion) } else { Ok(()) }
}

/// The keys that a pattern stands for, with their values.
fn expand<'a>(document: &'a Value, KeyPattern(pattern): &KeyPattern) -> Vec<(Vec<&'a str>, &'a Value)> {
    pattern.iter().fold(vec![(Vec::new(), document)], |parents, wanted| {
        let mut children = Vec::new();
        for (key, parent) in parents {
            let members = parent.as_object().into_iter().flatten();
            for (name, child) in members.filter(|(name, _)| is_named(wanted, name)) {
                children.push(([&key[..], &[name.as_str()]].concat(), child));
            }
        }
        children
    })
}

/// Adds the entries that one key holds.
fn split(rule: &'static Rule, key: &[String], value: &Value, found: &mut Vec<Found>) {
    let mut add = |steps: &[Step], shown: &Value, raw: Value| {
        let pointer = [&Step::path(key), steps].concat();
        found.push(Found { entry: Entry::new(rule, key, shown), pointer, raw });
    };
    let items = match (rule.shape, value) {
        (Shape::Item | Shape::Hook, Value::Array(items)) => items,
        // These hold no entries: switches and trust records beside the events, and Gemini's `extensions` table.
        (Shape::Hook, _) | (Shape::Item, Value::Object(_)) => return,
        _ => return add(&[], value, value.clone()),
    };
    for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_null() || rule.applies_to(item))
    {
        let group = item.as_object().filter(|_| rule.shape == Shape::Hook);
        let hooks = group.and_then(|group| group.get(GROUP_LIST)?.as_array());
        // Cursor has no groups, and would run a command that stands beside an empty list.
        let (Some(group), Some(hooks), None) = (group, hooks, item.get("command")) else {
            add(&[Step::Index(index)], item, item.clone());
            continue;
        };
        let shared = group.iter().filter(|(name, _)| *name != GROUP_LIST);
        let shared: Map<_, _> = shared.map(|(name, value)| (name.clone(), value.clone())).collect();
        for (position, hook) in hooks.iter().enumerate() {
            let mut alone = shared.clone();
            alone.insert(GROUP_LIST.into(), vec![hook.clone()].into());
            let steps = [Step::Index(index), Step::Key(GROUP_LIST.into()), Step::Index(position)];
            let shown = flatten(&shared, hook).unwrap_or_else(|| alone.clone());
            add(&steps, &shown.into(), alone.into());
        }
    }
}

/// A hook with its group's fields, unless one would hide another.
fn flatten(shared: &Map<String, Value>, hook: &Value) -> Option<Map<String, Value>> {
    let mut fields = hook.as_object()?.clone();
    let mut added = shared.iter().map(|(name, value)| fields.insert(name.clone(), value.clone()));
    added.all(|hidden| hidden.is_none()).then_some(fields)
}
