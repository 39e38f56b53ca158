//! The words of a text that would survive a rewording, each weighted by its rarity.

use std::collections::BTreeMap;

use super::{encoder, reveal};

/// Words that cost less than this in the vocabulary are in almost any text.
const LEAST_COST: u32 = 9_000;
/// One long name must not outweigh a whole sentence.
const MOST_COST: u32 = 30_000;
/// Longer runs are encoded data, and their start identifies them.
const LONGEST_WORD: usize = 64;

/// What must surround a term for it to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Boundary {
    /// Its script has no spaces between words.
    None,
    Start,
    Both,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    /// In lower case.
    pub text: String,
    pub boundary: Boundary,
}

/// Japanese, Chinese and Thai have no spaces, and Korean joins its particles to the word.
pub fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

pub fn terms(text: &str) -> BTreeMap<Term, f32> {
    let mut terms = BTreeMap::new();
    let Some(vocabulary) = encoder::vocabulary() else { return terms };
    let mut add = |text: &str, boundary, cost: u32| {
        if cost >= LEAST_COST && !text.is_empty() {
            terms
                .insert(Term { text: text.to_owned(), boundary }, (cost.min(MOST_COST) as f32 / 1e4).powi(2));
        }
    };
    let letters: Vec<char> = reveal::plain(text).to_lowercase().chars().collect();
    let script = |letter: &char| (is_unspaced(*letter), is_unspaced(*letter) || letter.is_alphanumeric());
    for run in letters.chunk_by(|a, b| script(a) == script(b)).filter(|run| script(&run[0]).1) {
        if is_unspaced(run[0]) {
            let pieces = vocabulary.pieces_of(&String::from_iter(run));
            pieces.into_iter().for_each(|(piece, cost)| add(piece, Boundary::None, cost));
        } else if run.len() > 1 {
            let word = &run[..run.len().min(LONGEST_WORD)];
            let cost = vocabulary.pieces_of(&String::from_iter(word)).iter().map(|(_, cost)| cost).sum();
            let boundary = if word.len() < 4 { Boundary::Both } else { Boundary::Start };
            add(&String::from_iter(stem(word)), boundary, cost);
        }
    }
    terms
}

/// Most languages inflect a word at its end.
fn stem(word: &[char]) -> &[char] {
    let is_inflected = word.len() >= 5 && word.iter().all(|letter| letter.is_alphabetic());
    if is_inflected { &word[..(word.len() - 2).clamp(4, 8)] } else { word }
}
