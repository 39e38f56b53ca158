//! Glob patterns, matched name by name so that a walk can ask what a folder could hold.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

const SPECIAL: [char; 6] = ['*', '?', '{', '[', '!', '\\'];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(Vec<Part>);

/// What one name must be.
#[derive(Clone, Debug, PartialEq)]
struct Part {
    text: Arc<str>,
    form: Form,
}

/// Most parts are plain enough to be matched without a glob's cost.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Name,
    /// Names in one pair of braces.
    List,
    Glob,
}

impl Part {
    fn new(text: &str) -> Self {
        let form = match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            Some(list) if !list.contains(SPECIAL) && !list.contains('}') => Form::List,
            _ if text.contains(SPECIAL) => Form::Glob,
            _ => Form::Name,
        };
        Self { text: text.into(), form }
    }

    fn is_deep(&self) -> bool {
        &*self.text == "**"
    }

    fn matches(&self, name: &str) -> bool {
        match self.form {
            Form::Name => &*self.text == name,
            Form::List => self.text[1..self.text.len() - 1].split(',').any(|word| word == name),
            Form::Glob => fast_glob::glob_match(&*self.text, name),
        }
    }

    /// Each spelling that its lists in braces stand for.
    fn spellings(&self) -> Vec<String> {
        fn expand(text: &str) -> Vec<String> {
            let list = text.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
            match list {
                Some((head, (list, tail))) if !list.contains(['{', '[']) && !text.contains(['\\', '!']) => {
                    list.split(',').flat_map(|word| expand(&format!("{head}{word}{tail}"))).collect()
                }
                _ => vec![text.to_owned()],
            }
        }
        expand(&self.text)
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts: Vec<Part> = folded(&text).split('/').map(Part::new).collect();
        for part in &parts {
            if matches!(&*part.text, "" | "." | ".." | "~") {
                return Err(format!("`{text}` must be a relative pattern, such as `docs/*.md`"));
            }
            fast_glob::validate(&*part.text)
                .map_err(|error| format!("`{text}` is not a pattern: {error}"))?;
        }
        Ok(Self(parts))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        Vec::from_iter(pattern.0.iter().map(|part| &*part.text)).join("/")
    }
}

/// One spelling for all the names that APFS takes for the same. Lower case alone would keep `ſ` apart from `s`.
pub fn folded(name: &str) -> String {
    match name.is_ascii() {
        true => name.to_ascii_lowercase(),
        false => name.to_lowercase().to_uppercase().chars().flat_map(char::to_lowercase).nfc().collect(),
    }
}

/// The names along a path, spelled as patterns spell them.
pub fn names(path: &Path) -> Vec<String> {
    path.iter().map(|name| folded(&name.to_string_lossy())).collect()
}

impl Pattern {
    /// The pattern for just this relative path.
    pub fn exactly(path: &str) -> Option<Self> {
        let escaped = |letter| SPECIAL.contains(&letter).then_some('\\').into_iter().chain([letter]);
        Self::try_from(path.chars().flat_map(escaped).collect::<String>()).ok()
    }

    pub fn join(&self, inner: &Self) -> Self {
        Self([&self.0[..], &inner.0].concat())
    }

    /// This pattern, below folders that match `prefix`.
    pub fn below(&self, prefix: &[String]) -> Self {
        Self(prefix.iter().map(|name| Part::new(name)).chain(self.0.iter().cloned()).collect())
    }

    /// This pattern with `other` in place of its last name, if that is `name`.
    pub fn with_last(&self, name: &str, other: &Self) -> Option<Self> {
        let (last, folders) = self.0.split_last()?;
        last.text.eq_ignore_ascii_case(name).then(|| Self([folders, &other.0].concat()))
    }

    pub fn is_one_name(&self) -> bool {
        self.fixed_depth() == 1 && self.0.len() == 1
    }

    /// How many names come before the first `**`.
    pub fn fixed_depth(&self) -> usize {
        self.0.iter().take_while(|part| !part.is_deep()).count()
    }

    /// The names that a match can start with. A name with wildcards is given as an empty one.
    pub fn starts(&self) -> BTreeSet<String> {
        let literal = |name: String| if name.contains(SPECIAL) { String::new() } else { name };
        self.0[0].spellings().into_iter().map(literal).collect()
    }

    pub fn matches(&self, names: &[String]) -> bool {
        (self.0.len() == names.len() || self.fixed_depth() < self.0.len()) && matches(&self.0, names)
    }

    /// How many of the last names match, if any do.
    pub fn matches_end(&self, names: &[String]) -> Option<usize> {
        (1..=names.len()).find(|depth| self.matches(&names[names.len() - depth..]))
    }

    /// Whether a match could lie somewhere inside the folder with these names.
    pub fn leads_through(&self, names: &[String]) -> bool {
        for (part, name) in self.0.iter().zip(names) {
            if part.is_deep() {
                return true;
            }
            if !part.matches(name) {
                return false;
            }
        }
        names.len() < self.0.len()
    }
}

/// Turns most paths away by a single name, before any whole pattern is tried.
#[derive(Debug, Default)]
pub struct NameFilter {
    files: Names,
    /// For patterns that take every file below some folder.
    folders: Names,
}

#[derive(Debug, Default)]
struct Names {
    seen: HashSet<Arc<str>>,
    whole: HashSet<String>,
    extensions: HashSet<String>,
    globs: BTreeSet<String>,
}

impl Names {
    fn add(&mut self, part: &Part) {
        for name in self.seen.insert(part.text.clone()).then(|| part.spellings()).into_iter().flatten() {
            match name.strip_prefix("*.").filter(|rest| rest.chars().all(char::is_alphanumeric)) {
                Some(extension) => self.extensions.insert(extension.to_owned()),
                None if name.contains(SPECIAL) => self.globs.insert(name),
                None => self.whole.insert(name),
            };
        }
    }

    fn has(&self, name: &str) -> bool {
        self.whole.contains(name)
            || name.rsplit_once('.').is_some_and(|(_, extension)| self.extensions.contains(extension))
            || self.globs.iter().any(|glob| fast_glob::glob_match(glob, name))
    }
}

impl NameFilter {
    pub fn add(&mut self, Pattern(parts): &Pattern) {
        let last = parts.len() - 1;
        match parts.iter().rposition(|part| !matches!(&*part.text, "*" | "**")) {
            Some(specific) if specific < last => self.folders.add(&parts[specific]),
            _ => self.files.add(&parts[last]),
        }
    }

    pub fn passes(&self, path: &Path) -> bool {
        let path = folded(&path.to_string_lossy());
        path.rsplit('/').next().is_some_and(|name| self.files.has(name))
            || path.split('/').any(|name| self.folders.has(name))
    }
}

fn matches(parts: &[Part], names: &[String]) -> bool {
    match (parts, names) {
        ([], _) => names.is_empty(),
        // The last name settles most paths, and spares trying each depth.
        ([.., last], [.., name]) if parts[0].is_deep() && !last.is_deep() && !last.matches(name) => false,
        ([first, rest @ ..], _) if first.is_deep() => {
            (0..=names.len()).any(|skipped| matches(rest, &names[skipped..]))
        }
        ([first, rest @ ..], [name, deeper @ ..]) => first.matches(name) && matches(rest, deeper),
        (_, []) => false,
    }
}
