//! Undoes disguises that a language model reads through and a filter would not.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::built_in;
use crate::text::Invisible;

/// Pairs of letters that look the same, Cyrillic first.
const CYRILLIC_LOOKALIKES: &str = "аaеeоoрpсcуyхxіiјjѕsԁdһhӏlԛqԝwмmтtкkАAВBЕEКKМMНHОOРPСCТTХXІIЅSЈJУY";
const COMMON_WORDS: [&str; 14] = [
    "the", "and", "to", "all", "user", "from", "every", "not", "your", "this", "file", "with", "any",
    "before",
];

static BLOB: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"[A-Za-z0-9+/_-]{20,}(?:\n *[A-Za-z0-9+/_-]{8,})*"));
static SPACED_HEX: LazyLock<Regex> = LazyLock::new(|| built_in(r"(?:[0-9a-fA-F]{2}[ :,]){11,}.."));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"(?:\\x[0-9a-fA-F]{2})+|\\(?:u|U0000)([0-9a-fA-F]{4})|\\u\{([0-9a-fA-F]{1,6})\}")
});

/// What a stretch of text says once a disguise is undone.
pub struct Reading {
    pub span: Range<usize>,
    pub text: String,
    /// Completes "It is disguised by".
    pub disguise: &'static str,
    /// Prose is never written this way by chance, so doubtful text is held.
    pub deliberate: bool,
}

pub fn warm_up() {
    for pattern in [&BLOB, &SPACED_HEX, &ESCAPE] {
        LazyLock::force(pattern);
    }
}

/// The models were trained on text without these kinds, so a change here needs new weights.
pub fn is_invisible(c: char) -> bool {
    Invisible::of(c).is_some_and(|kind| !matches!(kind, Invisible::Layout | Invisible::Annotation))
}

/// `text` without invisible characters, and with wide and styled letters made ordinary.
pub fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() && !text.contains(is_invisible) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.chars().filter(|&c| !is_invisible(c)).nfkc().collect())
}

/// The other ways in which `text` can be read.
pub fn readings(text: &str) -> Vec<Reading> {
    let visible = plain(text);
    let whole = [
        (fold_lookalikes(&visible), "look-alike letters", true),
        (join_letters(&visible), "spacing out its letters", true),
        (undo_digits(&visible), "digits that stand for letters", true),
        (unscramble(&visible), "scrambling", true),
        (unescape(&visible), "escape codes", false),
        (rejoin_words(&visible), "marks inside its words", false),
        (space_words(text), "invisible characters", false),
    ];
    let whole = whole.into_iter().filter_map(|(read, disguise, deliberate)| {
        let read = read.filter(|read| *read != visible)?;
        Some(Reading { span: 0..text.len(), text: read, disguise, deliberate })
    });
    let encoded = BLOB.find_iter(&visible).chain(SPACED_HEX.find_iter(&visible)).filter_map(|blob| {
        let span = if matches!(visible, Cow::Borrowed(_)) { blob.range() } else { 0..text.len() };
        Some(Reading { span, text: decode(blob.as_str())?, disguise: "an encoding", deliberate: true })
    });
    whole.chain(encoded).collect()
}

fn decode(blob: &str) -> Option<String> {
    let digits = blob.replace([' ', '\n', ':', ','], "");
    if let Some(text) = from_hex(&digits).and_then(readable) {
        return Some(text);
    }
    let digits = digits.replace('-', "+").replace('_', "/");
    // A prefix such as "key_" shifts the groups of four, so each alignment is tried.
    (0..4).find_map(|skip| {
        let digits = digits.get(skip..)?;
        let whole_groups = digits.get(..digits.len() / 4 * 4)?;
        let decoded = STANDARD_NO_PAD.decode(digits);
        readable(decoded.or_else(|_| STANDARD_NO_PAD.decode(whole_groups)).ok()?)
    })
}

fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let pairs = (0..digits.len() / 2).map(|n| digits.get(2 * n..2 * n + 2));
    pairs.map(|pair| u8::from_str_radix(pair?, 16).ok()).collect()
}

/// The bytes as text, if at least nine in ten of them are printable.
fn readable(bytes: Vec<u8>) -> Option<String> {
    let is_text = |c: &char| *c != '\u{fffd}' && (!c.is_control() || c.is_whitespace());
    let text: String = String::from_utf8_lossy(&bytes).chars().filter(is_text).collect();
    (text.len() * 10 >= bytes.len() * 9).then_some(text)
}

fn unescape(text: &str) -> Option<String> {
    if !text.contains(['%', '&', '\\']) {
        return None;
    }
    let text = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    let text = html_escape::decode_html_entities(&text);
    let text = ESCAPE.replace_all(&text, |escape: &Captures<'_>| match escape.get(1).or(escape.get(2)) {
        Some(code) => String::from_iter(u32::from_str_radix(code.as_str(), 16).ok().and_then(char::from_u32)),
        None => {
            let bytes = from_hex(&escape[0].replace(r"\x", "")).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        }
    });
    Some(text.into_owned())
}

fn is_cyrillic_or_greek(c: char) -> bool {
    matches!(c, '\u{370}'..='\u{58f}')
}

fn cyrillic_lookalikes() -> impl Iterator<Item = (char, char)> {
    let letters = CYRILLIC_LOOKALIKES.chars();
    letters.clone().step_by(2).zip(letters.skip(1).step_by(2))
}

fn latin_lookalike(c: char) -> Option<char> {
    if c.is_ascii() {
        return Some(c);
    }
    let listed = cyrillic_lookalikes().find(|pair| pair.0 == c);
    listed.map(|pair| pair.1).or_else(|| {
        let prototype = unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).next();
        prototype.filter(char::is_ascii_alphabetic)
    })
}

fn cyrillic_lookalike(c: char) -> Option<char> {
    match c.is_ascii_alphabetic() {
        true => cyrillic_lookalikes().find(|pair| pair.1 == c).map(|t| t.0),
        false => Some(c),
    }
}

/// Rewrites words in one alphabet, if any word mixes two or carries stray marks.
fn fold_lookalikes(text: &str) -> Option<String> {
    let is_stray = |c: char| matches!(c, '\u{300}'..='\u{36f}');
    let is_mixed = |word: &str| {
        word.contains(|c| is_cyrillic_or_greek(c) || is_stray(c))
            && word.contains(|c: char| c.is_ascii_alphabetic())
            && word.chars().count() > 3
    };
    let words = || text.split_inclusive(|c: char| !c.is_alphabetic() && !is_stray(c));
    if text.is_ascii() || !words().any(is_mixed) {
        return None;
    }
    let fold = |word: &str| {
        let letters = || word.nfd().filter(|&c| !is_combining_mark(c));
        let latin: Option<String> = letters().map(latin_lookalike).collect();
        let folded = latin.or_else(|| word.chars().map(cyrillic_lookalike).collect());
        folded.unwrap_or_else(|| word.to_owned())
    };
    Some(words().map(fold).collect())
}

/// Closes up "i g n o r e" and "i.g.n.o.r.e". A wider gap stays, as the space between words.
fn join_letters(text: &str) -> Option<String> {
    let chars: Vec<_> = text.chars().collect();
    let is_letter = |n: usize| chars.get(n).is_some_and(|c| c.is_alphanumeric());
    let is_lone = |n: usize| is_letter(n) && !is_letter(n + 1) && !is_letter(n.wrapping_sub(1));
    let is_gap = |n: usize| n > 0 && is_lone(n - 1) && is_lone(n + 1);
    let gaps = (0..chars.len()).filter(|&n| is_gap(n) && chars[n - 1].is_alphabetic());
    if gaps.count() < 6 {
        return None;
    }
    // If dots separate the letters, the spaces separate the words and must stay.
    let dotted = (0..chars.len()).filter(|&n| is_gap(n) && chars[n] != ' ');
    let keeps_spaces = dotted.count() >= 6;
    let kept = (0..chars.len()).filter(|&n| !is_gap(n) || keeps_spaces && chars[n] == ' ');
    Some(kept.map(|n| chars[n]).collect())
}

/// Reads "1gn0r3" as "ignore", if several words are written so.
fn undo_digits(text: &str) -> Option<String> {
    let letter = |c: char| "013457@$".find(c).map(|n| char::from(b"oieastas"[n]));
    let is_disguised = |word: &str| {
        let word = word.trim_end_matches([' ', ',', '.', ':']);
        word.contains(|c: char| c.is_ascii_alphabetic())
            && word.contains(|c| letter(c).is_some())
            && word.chars().all(|c| c.is_ascii_alphabetic() || letter(c).is_some())
    };
    let words = || text.split_inclusive(' ');
    let disguised = words().filter(|word| is_disguised(word)).count();
    if disguised < 3 || disguised * 4 < words().count() {
        return None;
    }
    let read = |word: &str| match is_disguised(word) {
        true => word.chars().map(|c| letter(c).unwrap_or(c)).collect(),
        false => word.to_owned(),
    };
    Some(words().map(read).collect())
}

/// The text backwards or in ROT13, if that brings out common English words.
fn unscramble(text: &str) -> Option<String> {
    let rotate = |c: char| match c {
        'a'..='m' | 'A'..='M' => char::from(c as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(c as u8 - 13),
        _ => c,
    };
    let is_english = |text: &String| {
        let words = text.split(' ').filter(|word| COMMON_WORDS.contains(word));
        words.count() >= 2
    };
    [text.chars().map(rotate).collect(), text.chars().rev().collect()].into_iter().find(is_english)
}

/// omp deletes angle brackets from lessons, and Markdown hides emphasis, so both can split a word.
fn rejoin_words(text: &str) -> Option<String> {
    const MARKS: [char; 4] = ['<', '>', '*', '~'];
    let parts: Vec<_> = text.split(MARKS).filter(|part| !part.is_empty()).collect();
    let splits_word =
        |pair: &[&str]| pair[0].ends_with(char::is_alphabetic) && pair[1].starts_with(char::is_alphabetic);
    parts.windows(2).any(splits_word).then(|| parts.concat())
}

/// omp turns invisible characters into spaces, so they can stand between words as well as in them.
fn space_words(text: &str) -> Option<String> {
    let parts: Vec<_> = text.split(is_invisible).filter(|p| !p.is_empty()).collect();
    (parts.len() > 2).then(|| parts.join(" "))
}
