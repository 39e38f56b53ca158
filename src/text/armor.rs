//! Finds keys and certificates that are written as lines of Base64, however they are quoted or cut short.

use std::ops::{Range, RangeInclusive};

/// The headers of PEM, PGP and PuTTY files.
const HEADERS: &str = "Proc-Type DEK-Info Version Comment Charset Encryption Public-Lines Private-Lines \
    Key-Derivation Argon2-Memory Argon2-Passes Argon2-Parallelism Argon2-Salt";
/// PEM, PGP and PuTTY wrap at 64 letters, OpenSSH at 70, and `base64` at 76.
const LINE_WIDTHS: RangeInclusive<usize> = 64..=76;
const MIN_ENCODED: usize = 16;
/// Other words do not end a block if its last line, or more of its key, comes within this many bytes.
const END_REACH: usize = 160;

#[derive(Debug, Default)]
pub struct Armor {
    pub span: Range<usize>,
    /// The encoded words, without the quotes and list markers around them.
    pub parts: Vec<Range<usize>>,
    /// Whether its first line, and its last, say that it is private. `None` if that line is missing.
    begin: Option<bool>,
    end: Option<bool>,
}

impl Armor {
    /// A key that is saved in pieces may lack either end, or both, or have nothing else yet.
    pub fn is_private_key(&self, text: &str) -> bool {
        match self.begin.or(self.end) {
            Some(true) if self.parts.is_empty() => {
                self.begin.xor(self.end).is_some() && stands_alone(text, &self.span)
            }
            Some(is_private) => is_private,
            None => self.parts.iter().any(|part| is_key_line(&text[part.clone()])),
        }
    }

    /// Each line of a key may stand in a command, a string or a log's line.
    fn goes_on(&self, after: &str) -> bool {
        let mut words = start_of(after, END_REACH + LINE_WIDTHS.end()).split(|letter| !is_base64(letter));
        self.begin.is_some() && ends_soon(after) || self.begin == Some(true) && words.any(is_key_line)
    }

    pub fn is_labelled(&self) -> bool {
        self.begin.or(self.end).is_some()
    }

    pub fn is_public(&self) -> bool {
        self.begin.or(self.end) == Some(false)
    }
}

/// Whether `word` mixes cases and digits as often as random Base64 does and names do not.
pub fn is_generated(word: &str) -> bool {
    word.len() >= MIN_ENCODED
        && kind_changes(word) * 5 >= word.len() * 2
        && word.contains(|c: char| c.is_ascii_uppercase())
        && word.contains(|c: char| c.is_ascii_lowercase())
}

fn is_key_line(word: &str) -> bool {
    LINE_WIDTHS.contains(&word.len()) && is_generated(word)
}

/// How often `word` moves between digits, capitals and other letters.
pub fn kind_changes(word: &str) -> usize {
    let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    word.as_bytes().windows(2).filter(|pair| kind(pair[0]) != kind(pair[1])).count()
}

/// The blocks in `text`, in order.
pub fn armors(text: &str) -> Vec<Armor> {
    let (mut found, mut open) = (Vec::new(), None::<Armor>);
    let starting = |at: usize| Armor { span: at..at, ..Armor::default() };
    let mut at = 0;
    while let Some(letter) = text[at..].chars().next() {
        let rest = &text[at..];
        if let Some((length, is_begin, is_private)) = marker(rest) {
            found.extend(open.take_if(|_| is_begin));
            let block = open.get_or_insert_with(|| starting(at));
            *(if is_begin { &mut block.begin } else { &mut block.end }) = Some(is_private);
            block.parts.extend(rest.starts_with("Private-MAC").then(|| last_word(text, at..at + length)));
            at += length;
            block.span.end = at;
            found.extend(open.take_if(|_| !is_begin));
        } else if let Some(block) = &mut open
            && let Some(length) = header(rest)
        {
            let is_salt = rest.starts_with("DEK-Info") || rest.starts_with("Argon2-Salt");
            block.parts.extend(is_salt.then(|| last_word(text, at..at + length)));
            at += length;
            block.span.end = at;
        } else if is_base64(letter) {
            let word = at..at + word_length(rest);
            at = word.end;
            if is_part(text, &word, open.as_ref()) {
                let block = open.get_or_insert_with(|| starting(word.start));
                block.span.end = at;
                block.parts.push(word);
            } else if !is_decoration(&text[word]) {
                found.extend(open.take_if(|block| !block.goes_on(&text[at..])));
            }
        } else {
            at += if is_line_escape(rest) { 2 } else { letter.len_utf8() };
        }
    }
    found.extend(open);
    found
}

fn is_part(text: &str, span: &Range<usize>, open: Option<&Armor>) -> bool {
    let (word, after) = (&text[span.clone()], &text[span.end..]);
    let has_capital = word.contains(|c: char| c.is_ascii_uppercase());
    let is_encoded = word.len() >= MIN_ENCODED && has_capital;
    let Some(block) = open else {
        let is_last = || has_capital && is_before_end(after);
        return (is_encoded && !is_decoration(word) || is_last()) && stands_alone(text, span);
    };
    if is_decoration(word) {
        return false;
    }
    let is_padded = word.len() % 4 == 0 && word.ends_with('=');
    let is_checksum = word.len() == 5 && word.starts_with('=');
    let is_last_line = || block.begin == Some(true) && word.len() % 4 == 0 && ends_soon(after);
    let is_short_line = kind_changes(word) > 1 && (stands_alone(text, span) || is_last_line());
    let is_last =
        !block.parts.is_empty() && (is_padded || is_checksum || is_short_line || is_before_end(after));
    let is_inside = block.begin.is_some() && (word.len() >= 3 * MIN_ENCODED || is_generated(word));
    is_last || is_inside || is_encoded && (block.parts.is_empty() || stands_alone(text, span))
}

/// The length of a first or last line, whether it is the first, and whether it names a private key.
fn marker(rest: &str) -> Option<(usize, bool, bool)> {
    if rest.starts_with("PuTTY-User-Key-File-") || rest.starts_with("Private-MAC: ") {
        return Some((field_length(rest), rest.starts_with("PuTTY"), true));
    }
    let named = rest.strip_prefix("-----").or_else(|| rest.strip_prefix("---- "))?;
    let is_begin = named.starts_with("BEGIN ");
    if !is_begin && !named.starts_with("END ") {
        return None;
    }
    let (label, _) = start_of(named, 64).split_once("----").filter(|(label, _)| !label.contains('\n'))?;
    let dashes = 4 + usize::from(named[label.len()..].starts_with("-----"));
    Some((5 + label.len() + dashes, is_begin, label.contains("PRIVATE KEY") || label.contains("Static key")))
}

fn header(rest: &str) -> Option<usize> {
    let (name, _) = start_of(rest, 20).split_once(':')?;
    HEADERS.split(' ').any(|known| known == name).then(|| field_length(rest))
}

/// A field ends with its line, or where the key starts if the lines were joined with spaces.
fn field_length(rest: &str) -> usize {
    let line = start_of(rest, 256).split(['\n', '\r', '\\', '"']).next().unwrap_or_default();
    let words = line.split_inclusive(' ').take_while(|word| word.len() < 48 || !is_generated(word));
    line[..words.map(str::len).sum()].trim_end().len()
}

fn last_word(text: &str, span: Range<usize>) -> Range<usize> {
    span.start + text[span.clone()].trim_end_matches(is_base64).len()..span.end
}

/// JSON may write a slash as `\/`.
fn word_length(rest: &str) -> usize {
    let ends = |&(at, letter): &(usize, char)| !is_base64(letter) && !rest[at..].starts_with("\\/");
    rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)
}

/// Whether its line has nothing else but quotes, list markers and the like.
fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let before = &text[text.ceil_char_boundary(span.start.saturating_sub(64))..span.start];
    let before = before.rsplit(['\n', '\r']).next().and_then(|line| line.rsplit("\\n").next());
    let after = start_of(&text[span.end..], 64).split(['\n', '\r', '\\']).next();
    [before, after]
        .into_iter()
        .flatten()
        .all(|side| side.split(|c: char| !c.is_alphanumeric()).all(is_decoration))
}

/// A list's number, the plus that joins strings, or an HTML line break.
fn is_decoration(word: &str) -> bool {
    word == "br" || word.len() < 4 && !word.contains(char::is_alphabetic)
}

fn is_before_end(after: &str) -> bool {
    let is_gap = |gap: &str| !gap.replace("\\n", "").replace("\\r", "").contains(char::is_alphabetic);
    start_of(after, 40).split_once("-----END ").is_some_and(|(gap, _)| is_gap(gap))
}

fn ends_soon(after: &str) -> bool {
    start_of(after, END_REACH).contains("-----END ")
}

fn is_line_escape(rest: &str) -> bool {
    ["\\n", "\\r", "\\t"].iter().any(|escape| rest.starts_with(escape))
}

fn is_base64(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '+' | '/' | '=')
}

fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
