//! The table of guarded keys.

use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::catalog::{Pattern, names};
use crate::model::Family;

pub const SOURCE: &str = include_str!("keys.toml");

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    #[default]
    Value,
    Item,
    Hook,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Flag {
    #[default]
    Added,
    Removed,
    Never,
}

/// A dotted path of names, with wildcards.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct KeyPattern(pub Vec<String>);

impl From<String> for KeyPattern {
    fn from(text: String) -> Self {
        Self(text.split('.').map(|name| name.replace(':', ".")).collect())
    }
}

pub fn is_named(wanted: &str, name: &str) -> bool {
    match wanted.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => wanted == name,
    }
}

/// A pattern for values, compiled when it is first needed.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
struct Matcher(String, OnceLock<Regex>);

impl From<String> for Matcher {
    fn from(source: String) -> Self {
        Self(source, OnceLock::new())
    }
}

impl Matcher {
    fn matches(&self, value: &Value) -> bool {
        let pattern = self.1.get_or_init(|| Regex::new(&self.0).expect("keys.toml is tested"));
        pattern.is_match(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}

/// One row of `keys.toml`, which explains the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(default)]
    pub keys: Vec<KeyPattern>,
    pub family: Family,
    #[serde(default)]
    pub shape: Shape,
    #[serde(default)]
    flag: Flag,
    matching: Option<Matcher>,
    except: Option<Matcher>,
    opposite: Option<Matcher>,
    when: Option<Matcher>,
    routine: Option<Matcher>,
    #[serde(default)]
    pub usual: Vec<String>,
    #[serde(default)]
    pub secret: bool,
    #[serde(default)]
    pub prose: bool,
    #[serde(default)]
    pub plugin: bool,
    pub reason: String,
}

#[derive(Deserialize)]
pub struct Table {
    known_keys_only: Vec<Pattern>,
    pub rule: Vec<Rule>,
    unknown: Vec<Rule>,
}

pub static TABLE: LazyLock<Table> = LazyLock::new(|| toml::from_str(SOURCE).expect("keys.toml is tested"));

impl Table {
    pub fn for_unknown(&self, family: Family) -> Option<&Rule> {
        self.unknown.iter().find(|rule| rule.family == family)
    }

    pub fn judges_unknown_keys(&self, file: &Path) -> bool {
        let names = names(file);
        self.known_keys_only.iter().all(|pattern| pattern.matches_end(&names).is_none())
    }
}

impl Rule {
    pub fn for_key(key: &[impl AsRef<str>]) -> Option<&'static Self> {
        let matches = |KeyPattern(wanted): &KeyPattern| {
            wanted.len() == key.len()
                && wanted.iter().zip(key).all(|(one, name)| is_named(one, name.as_ref()))
        };
        TABLE.rule.iter().find(|rule| rule.keys.iter().any(matches))
    }

    /// Whether the value, as it is written, is one that the rule keeps.
    pub fn applies_to(&self, value: &Value) -> bool {
        !value.is_null() && self.when.as_ref().is_none_or(|when| when.matches(value))
    }

    pub fn flags(&self, change: Flag, value: &Value) -> bool {
        (self.flag == change && (self.is_always_flagged(value) || self.is_routine(value)))
            || (change == Flag::Added && self.is_opposite(value))
    }

    pub fn is_opposite(&self, value: &Value) -> bool {
        self.opposite.as_ref().is_some_and(|opposite| opposite.matches(value))
    }

    fn is_always_flagged(&self, value: &Value) -> bool {
        self.matching.as_ref().map_or(self.routine.is_none(), |matching| matching.matches(value))
            && !self.except.as_ref().is_some_and(|except| except.matches(value))
    }

    pub fn is_routine(&self, value: &Value) -> bool {
        self.routine.as_ref().is_some_and(|routine| routine.matches(value)) && !self.is_always_flagged(value)
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
