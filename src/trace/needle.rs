//! The text that is traced, and how a line is compared with it.

use crate::journal::Wrapping;
use crate::text::{Invisible, Key, Phrase, key, plain};

/// A shorter line, such as a heading or a code fence, recurs in text that has nothing to do with it.
const SHORTEST_DISTINCTIVE_LINE: usize = 16;
/// An agent may cut a long memory short, or add to its end, on the way into the prompt.
const COMPARED_CHARACTERS: usize = 60;

#[derive(Clone, Debug)]
pub enum Needle {
    /// Found as `reject --text` finds it, also across lines. It is always traced by itself.
    Phrase(Phrase),
    /// Copies of a passage's own lines, whatever their letter case, spacing, bullet and hidden characters.
    Passage { lines: Vec<String>, is_short: bool },
}

impl Needle {
    pub fn text(text: &str) -> Self {
        Self::Phrase(Phrase::new(text))
    }

    pub fn passage(text: &str) -> Self {
        let lines = text.split(['\r', '\n']).map(folded).filter(|line| !line.is_empty());
        let (long, short): (Vec<_>, Vec<_>) = lines.partition(|line| line.len() >= SHORTEST_DISTINCTIVE_LINE);
        Self::Passage { is_short: long.is_empty(), lines: if long.is_empty() { short } else { long } }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Phrase(phrase) => phrase.as_str().is_empty(),
            Self::Passage { lines, .. } => lines.is_empty(),
        }
    }

    /// What to look up in the journal's index of text.
    pub(super) fn texts(&self) -> Vec<(&str, Wrapping)> {
        match self {
            Self::Phrase(phrase) => vec![(phrase.as_str(), Wrapping::AnyLines)],
            Self::Passage { lines, .. } => {
                lines.iter().map(|line| (line.as_str(), Wrapping::OneLine)).collect()
            }
        }
    }

    /// Whether a line or row that some needle found is this one's.
    pub(super) fn claims(&self, text: &str) -> bool {
        let Self::Passage { lines, is_short } = self else { return true };
        let has_own =
            |form: String| lines.iter().any(|own| if *is_short { form == *own } else { form.contains(own) });
        has_own(folded(text)) || (text.contains('\n') && text.lines().map(folded).any(has_own))
    }
}

fn folded(line: &str) -> String {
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
