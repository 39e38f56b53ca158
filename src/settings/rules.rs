//! The table of guarded keys.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::model::Family;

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
}

/// One row of `keys.toml`, which explains the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub keys: Vec<String>,
    pub family: Family,
    #[serde(default)]
    pub shape: Shape,
    #[serde(default)]
    flag: Flag,
    matching: Option<String>,
    #[serde(default)]
    pub usual: Vec<String>,
    #[serde(default)]
    pub secret: bool,
    pub reason: String,
    #[serde(skip)]
    pattern: OnceLock<Regex>,
}

pub static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Table {
        rule: Vec<Rule>,
    }
    let table: Table = toml::from_str(include_str!("keys.toml")).expect("keys.toml is tested");
    table.rule
});

impl Rule {
    pub fn for_key(key: &[String]) -> Option<&'static Self> {
        let matches = |pattern: &String| {
            let mut names = pattern.split('.').zip(key);
            pattern.split('.').count() == key.len()
                && names.all(|(wanted, name)| wanted == "*" || wanted == name)
        };
        RULES.iter().find(|rule| rule.keys.iter().any(matches))
    }

    pub fn flags(&self, change: Flag, value: &Value) -> bool {
        self.flag == change
            && self.matching.as_ref().is_none_or(|source| {
                let pattern = (self.pattern).get_or_init(|| Regex::new(source).expect("keys.toml is tested"));
                pattern.is_match(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            })
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.keys == other.keys
    }
}
