//! Glob patterns, matched name by name so that a walk can ask what a folder could hold.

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
