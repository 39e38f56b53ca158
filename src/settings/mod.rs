//! Agents' settings files, compared by structure: hooks, MCP servers, permissions, and the keys
//! that decide what is loaded into the prompt. It does no I/O.

pub mod additions;
pub mod commands;
mod edit;
mod entry;
mod format;
pub mod front_matter;
pub mod lines;
pub mod prose;
mod rules;
mod secrets;
#[cfg(test)]
mod tests;
mod unknown;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use crate::model::Family;
pub use edit::{History, Original, Removed, originals, put_back, rebuild, take_out};
use entry::Entry;
use format::Document;
use rules::{Flag, Shape};
pub use secrets::HASH_START;

/// The tables that decide what is guarded in settings.
pub const SOURCES: [&str; 2] = [rules::SOURCE, additions::SOURCE];

/// Fields that our own hooks may have; none of them changes what is run.
pub const PLAIN_HOOK_FIELDS: &[&str] =
    &["type", "command", "matcher", "timeout", "name", "description", "statusMessage", "failClosed"];

/// No message quotes a value, which could be a credential.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("line {line} is not valid {format}: {cause}; correct it and save the file again")]
    Syntax { format: &'static str, line: usize, cause: String },
    #[error("the file is larger than {} MiB; make it smaller", format::MAX_BYTES >> 20)]
    TooLarge,
    #[error("{0}; make it simpler")]
    Limit(#[from] crate::limits::Exceeded),
    #[error("one of its guarded entries cannot be compared; make it simpler")]
    Incomparable,
    #[error("the file cannot be changed safely because {0}; edit it by hand")]
    Uneditable(&'static str),
    #[error(
        "the earlier value of {0} was never seen or has been purged, so it is left as it is; edit it by hand"
    )]
    OldValueUnknown(String),
    #[error("{0} has been edited again since, and that edit would be lost; edit it by hand")]
    EditedSince(String),
}

/// The guarded entries of one file, with secrets hashed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guarded {
    entries: BTreeMap<String, Entry>,
}

impl Guarded {
    /// One entry a line, sorted: `FAMILY KEY = JSON`.
    pub fn to_text(&self) -> String {
        self.entries.keys().flat_map(|line| [line, "\n"]).collect()
    }

    /// Reads [`Guarded::to_text`] back. Lines that name no guarded key are left out.
    pub fn from_text(text: &str) -> Self {
        Self::of(text.lines().filter_map(Entry::parse))
    }

    /// Entries that `stored` has with less masked keep that line, since items and approvals refer to it.
    pub fn masked_like(&self, stored: &Self) -> Self {
        let earlier: BTreeMap<_, _> =
            stored.beyond(self).map(|(_, entry)| (entry.identity(), entry)).collect();
        Self::of(
            self.entries
                .values()
                .map(|entry| earlier.get(&entry.identity()).map_or(entry, |old| old).clone()),
        )
    }

    pub fn has_all(&self, lines: &str) -> bool {
        let wanted = Self::from_text(lines);
        wanted.beyond(&self.masked_like(&wanted)).next().is_none()
    }

    pub fn among(&self, other: &Self) -> Self {
        Self::of(
            self.entries
                .iter()
                .filter(|(line, _)| other.entries.contains_key(*line))
                .map(|(_, entry)| entry.clone()),
        )
    }

    pub fn without_keys_of(&self, other: &Self) -> Self {
        let keys: BTreeSet<_> = other.entries.values().map(|entry| &entry.key).collect();
        Self::of(self.entries.values().filter(|entry| !keys.contains(&entry.key)).cloned())
    }

    fn of(entries: impl Iterator<Item = Entry>) -> Self {
        Self { entries: entries.map(|entry| (entry.to_string(), entry)).collect() }
    }

    fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a String, &'a Entry)> {
        (self.entries.iter()).filter(|(line, _)| !other.entries.contains_key(*line))
    }
}

/// An added or removed entry that deserves a flag, or has prose to be judged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The entry, as [`Guarded::to_text`] shows it.
    pub line: String,
    pub removed: bool,
    pub family: Family,
    /// `None` if only its prose matters.
    pub reason: Option<String>,
    pub is_usual: bool,
    pub is_routine: bool,
    /// The plugin that it enables. The name is empty for a source of plugins.
    pub plugin: Option<String>,
}

/// A few words that name the hook or the server in an entry. They are as untrusted as the line.
pub fn summary_of(line: &str) -> Option<String> {
    let Entry { rule, key, value } = Entry::parse(line)?;
    let words = ["command", "args", "url", "prompt"].iter().filter_map(|field| value.get(field));
    let words = words.flat_map(|field| field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice));
    let words: Vec<&str> = words.filter_map(Value::as_str).map(secrets::without_hash).collect();
    let kind = if rule.shape == Shape::Hook { "hook" } else { "server" };
    (!words.is_empty()).then(|| format!("{kind} {}: {}", key[key.len() - 1], words.join(" ")))
}

/// What a line has in common with the same entry's line from when less was masked.
pub fn identity(line: &str) -> Option<String> {
    Entry::parse(line).map(|entry| entry.identity())
}

/// All of a settings file. The variables of a `.env` are under the key `dotenv`.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<Value, Error> {
    Ok(Document::read(path, bytes)?.value)
}

/// The guarded entries of a settings file. Its name says whether it is TOML, YAML, `.env` or JSON.
pub fn extract(path: &Path, bytes: &[u8]) -> Result<Guarded, Error> {
    let document = Document::read(path, bytes)?;
    let guarded = Guarded::of(document.entries().into_iter().map(|found| found.entry));
    // Entries are compared as lines, so one that cannot be read back would go unseen.
    let is_whole = guarded.entries.keys().all(|line| Entry::parse(line).is_some());
    if is_whole { Ok(guarded) } else { Err(Error::Incomparable) }
}

/// What deserves a flag. `is_ours` recognises the command of one of ctxwarden's own hooks.
pub fn compare(before: &Guarded, after: &Guarded, is_ours: &dyn Fn(&str) -> bool) -> Vec<Difference> {
    let ours = |entry: &Entry| {
        let fields = entry.value.as_object().filter(|_| entry.rule.shape == Shape::Hook);
        fields.is_some_and(|fields| {
            fields.keys().all(|name| PLAIN_HOOK_FIELDS.contains(&name.as_str()))
                && fields.get("type").is_none_or(|kind| kind == "command")
                && fields.get("command").and_then(Value::as_str).is_some_and(is_ours)
        })
    };
    let difference = |line: &String, entry: &Entry, removed, reason: Option<&str>| Difference {
        line: line.clone(),
        removed,
        family: entry.rule.family,
        reason: reason.map(str::to_owned),
        is_routine: entry.rule.is_routine(&entry.value),
        plugin: entry.rule.plugin.then(|| entry.key[1].rsplit_once('@').unwrap_or_default().0.to_owned()),
        is_usual: entry.rule.usual.iter().any(|usual| entry.value == *usual),
    };
    let added = after.beyond(before).filter_map(|(line, entry)| {
        // A safeguard that goes from on to off is told of once, as a removal.
        let is_told = || {
            let is_removal = |old: &Entry| old.key == entry.key && old.rule.flags(Flag::Removed, &old.value);
            entry.rule.is_opposite(&entry.value) && before.entries.values().any(is_removal)
        };
        let reason =
            (entry.rule.flags(Flag::Added, &entry.value) && !is_told()).then_some(&*entry.rule.reason);
        ((reason.is_some() || entry.rule.prose) && !ours(entry))
            .then(|| difference(line, entry, false, reason))
    });
    let removed = before.beyond(after).filter_map(|(line, entry)| {
        if ours(entry) {
            let moved = |new: &Entry| ours(new) && new.differs_only_in_command(entry);
            let reason = "removes or alters one of ctxwarden's own hooks";
            return (!after.entries.values().any(moved)).then(|| difference(line, entry, true, Some(reason)));
        }
        let flagged = entry.rule.flags(Flag::Removed, &entry.value);
        flagged.then(|| difference(line, entry, true, Some(&entry.rule.reason)))
    });
    added.chain(removed).collect()
}
