//! Finds a piece of text whatever its letter case, spacing, wrapping and Markdown emphasis.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;
use unicode_width::UnicodeWidthStr;

use super::Invisible;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phrase(String);

impl Phrase {
    /// A list marker at the start is dropped, since the same words may stand in a row or a sentence.
    pub fn new(text: &str) -> Self {
        Self(folded(text.trim_start().strip_prefix("- ").unwrap_or(text)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// How many letters and digits it has. A wide one, as in Chinese, counts twice.
    pub fn letters(&self) -> usize {
        self.0.replace(|letter: char| !letter.is_alphanumeric(), "").width()
    }

    pub fn is_in(&self, text: &str) -> bool {
        folded(text).contains(&self.0)
    }

    /// The places of the parts that have any of the phrase, when they are read one after another.
    pub fn among<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> BTreeSet<usize> {
        let (mut whole, mut ends) = (String::new(), Vec::new());
        for part in parts {
            whole += &folded(part);
            ends.push(whole.len());
        }
        let part_at = |byte: usize| ends.partition_point(|&end| end <= byte);
        let starts = whole.match_indices(&self.0).filter(|(_, found)| !found.is_empty());
        starts.flat_map(|(start, found)| part_at(start)..=part_at(start + found.len() - 1)).collect()
    }
}

fn folded(text: &str) -> String {
    let letters = text.lines().flat_map(|line| line.trim_start_matches(['>', ' ', '\t']).chars());
    let is_ignored = |letter: char| letter.is_whitespace() || "`*\\".contains(letter);
    let letters = letters.filter(|&letter| Invisible::of(letter).is_none()).nfkc();
    // Going by way of capitals gives each letter one small form, also `ß` and a final sigma.
    letters
        .filter(|&letter| !is_ignored(letter))
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .collect()
}
