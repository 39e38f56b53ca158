//! Glob patterns, matched name by name so that a walk can ask what a folder could hold.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Vec<String>);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts: Vec<String> = text.split('/').map(str::to_lowercase).collect();
        for part in &parts {
            if matches!(part.as_str(), "" | "." | ".." | "~") {
                return Err(format!("`{text}` must be a relative pattern, such as `docs/*.md`"));
            }
            fast_glob::validate(part).map_err(|error| format!("`{text}` is not a pattern: {error}"))?;
        }
        Ok(Self(parts))
    }
}

/// The names along a path, in the letter case that patterns use.
pub fn names(path: &Path) -> Vec<String> {
    path.iter().map(|name| name.to_string_lossy().to_lowercase()).collect()
}

impl Pattern {
    /// This pattern, below folders that match `prefix`.
    pub fn below(&self, prefix: &[String]) -> Self {
        Self([prefix, &self.0].concat())
    }

    /// The first name, unless it has wildcards.
    pub fn literal_start(&self) -> Option<&str> {
        Some(self.0[0].as_str()).filter(|first| !first.contains(['*', '?', '{', '[']))
    }

    pub fn matches(&self, names: &[String]) -> bool {
        matches(&self.0, names)
    }

    /// How many of the last names match, if any do.
    pub fn matches_end(&self, names: &[String]) -> Option<usize> {
        (1..=names.len()).find(|depth| self.matches(&names[names.len() - depth..]))
    }

    /// Whether a match could lie somewhere inside the folder with these names.
    pub fn leads_through(&self, names: &[String]) -> bool {
        for (part, name) in self.0.iter().zip(names) {
            if part == "**" {
                return true;
            }
            if !fast_glob::glob_match(part, name) {
                return false;
            }
        }
        names.len() < self.0.len()
    }
}

/// Turns most paths away by a single name, before any whole pattern is tried.
#[derive(Debug, Default)]
pub struct NameFilter {
    file_names: BTreeSet<String>,
    /// For patterns that take every file below some folder.
    folder_names: BTreeSet<String>,
}

impl NameFilter {
    pub fn of<'a>(patterns: impl Iterator<Item = &'a Pattern>) -> Self {
        let mut filter = Self::default();
        for Pattern(parts) in patterns {
            let last = parts.len() - 1;
            match parts.iter().rposition(|part| part != "*" && part != "**") {
                Some(specific) if specific < last => filter.folder_names.insert(parts[specific].clone()),
                _ => filter.file_names.insert(parts[last].clone()),
            };
        }
        filter
    }

    pub fn passes(&self, path: &Path) -> bool {
        let path = path.to_string_lossy().to_lowercase();
        let is_among = |patterns: &BTreeSet<String>, name: &str| {
            patterns.iter().any(|pattern| fast_glob::glob_match(pattern, name))
        };
        path.rsplit('/').next().is_some_and(|name| is_among(&self.file_names, name))
            || path.split('/').any(|name| is_among(&self.folder_names, name))
    }
}

fn matches(parts: &[String], names: &[String]) -> bool {
    match (parts, names) {
        ([], _) => names.is_empty(),
        ([first, rest @ ..], _) if first == "**" => {
            (0..=names.len()).any(|skipped| matches(rest, &names[skipped..]))
        }
        ([first, rest @ ..], [name, deeper @ ..]) => {
            fast_glob::glob_match(first, name) && matches(rest, deeper)
        }
        (_, []) => false,
    }
}
