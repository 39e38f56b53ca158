//! The text that is traced, and how a line is compared with it.

use crate::text::{Invisible, Key, key, plain};

/// A shorter line, such as a heading or a code fence, recurs in text that has nothing to do with it.
const SHORTEST_DISTINCTIVE_LINE: usize = 16;
/// An agent may cut a long memory short, or add to its end, on the way into the prompt.
const COMPARED_CHARACTERS: usize = 60;

/// Matches a line whatever its letter case, spacing, bullet and hidden characters.
#[derive(Clone, Debug)]
pub struct Needle {
    parts: Vec<String>,
    is_whole_line: bool,
}

impl Needle {
    /// Finds each line that has any line of `text` in it.
    pub fn text(text: &str) -> Self {
        let parts = text.split(['\r', '\n']).map(folded).filter(|part| !part.is_empty()).collect();
        Self { parts, is_whole_line: false }
    }

    /// Finds copies of a passage's own lines.
    pub fn passage(text: &str) -> Self {
        let (long, short): (Vec<_>, Vec<_>) =
            Self::text(text).parts.into_iter().partition(|part| part.len() >= SHORTEST_DISTINCTIVE_LINE);
        Self { is_whole_line: long.is_empty(), parts: if long.is_empty() { short } else { long } }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.matches(&folded(text)) || text.lines().any(|line| self.matches(&folded(line)))
    }

    pub(super) fn matches(&self, folded: &str) -> bool {
        self.parts.iter().any(|part| if self.is_whole_line { folded == part } else { folded.contains(part) })
    }
}

pub(super) fn folded(line: &str) -> String {
    let visible: String = line
        .chars()
        .filter(|&character| Invisible::of(character).is_none() || character.is_whitespace())
        .collect();
    plain(if visible.trim().is_empty() { line } else { &visible }).trim_start_matches("* ").to_lowercase()
}

/// Identifies a line both in its file and in a prompt.
pub fn prompt_key(line: &str) -> Key {
    key(&folded(line).chars().take(COMPARED_CHARACTERS).collect::<String>())
}
