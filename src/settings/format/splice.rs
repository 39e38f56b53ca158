//! The record of an edit, from which a file gets its exact bytes back.

use serde::{Deserialize, Serialize};

use crate::text::common_ends;

/// Surrounds the place of a word in the edited file, where it stands for that word. No format allows it in text.
const MARK: char = '\0';
/// Each word is searched for in the whole file.
const MAX_BYTES: usize = 64 << 10;

/// One replaced stretch of text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Splice {
    pub(super) at: usize,
    pub(super) old: String,
    pub(super) new: String,
}

impl Splice {
    pub(super) fn between(old: &str, new: &str) -> Self {
        let (at, tail) = common_ends(old, new);
        Self { at, old: old[at..old.len() - tail].to_owned(), new: new[at..new.len() - tail].to_owned() }
    }

    /// The same splice with each private word replaced by its place in `edited`. `None` if one is not there.
    pub(super) fn without(&self, is_private: &dyn Fn(&str) -> bool, edited: &str) -> Option<Self> {
        let is_separator = |letter: char| letter.is_whitespace() || "\"',:=[]{}&*".contains(letter);
        self.map(|text| {
            let mut kept = String::new();
            for piece in Some(text).filter(|text| text.len() <= MAX_BYTES)?.split_inclusive(is_separator) {
                let word = piece.trim_end_matches(is_separator);
                match is_private(word) {
                    true => {
                        let start = edited.find(word)?;
                        kept +=
                            &format!("{MARK}{start}-{}{MARK}{}", start + word.len(), &piece[word.len()..]);
                    }
                    // Two marks with no place between them stand for one in the text.
                    false => kept += &piece.replace(MARK, &format!("{MARK}{MARK}")),
                }
            }
            Some(kept)
        })
    }

    /// Reverses [`Splice::without`].
    pub(super) fn filled_from(&self, edited: &str) -> Option<Self> {
        let mark = MARK.to_string();
        let word = |place: &str| {
            if place.is_empty() {
                return Some(mark.as_str());
            }
            let (start, end) = place.split_once('-')?;
            edited.get(start.parse().ok()?..end.parse().ok()?)
        };
        self.map(|text| {
            text.split(MARK)
                .enumerate()
                .map(|(index, part)| if index % 2 == 0 { Some(part) } else { word(part) })
                .collect()
        })
    }

    fn map(&self, change: impl Fn(&str) -> Option<String>) -> Option<Self> {
        Some(Self { at: self.at, old: change(&self.old)?, new: change(&self.new)? })
    }
}
