//! Cuts a passage into sentences in one plain form, and groups them into windows to be judged.
//!
//! A change here needs the same change in `training/windows.py`, and new weights.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{built_in, reveal};
use crate::text::Lead;

// All in bytes, which track the number of tokens across scripts better than characters do.
const MAX_WINDOW: usize = 400;
const MIN_WINDOW: usize = 12;
const MAX_SENTENCE: usize = 260;
const CHUNK: usize = 130;
const MAX_HEADING: usize = 60;
const MAX_LEAD_IN: usize = 100;
/// One very long line above many passages must not be read in full for each of them.
const MAX_WRITTEN_LEAD: usize = 1024;

static HOST: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        r"://[a-z0-9_-]+(?:\.[a-z0-9_-]+)+",
        r"|\b[0-9]{1,3}(?:\.[0-9]{1,3}){3}\b",
        r"|\b(?:[a-z0-9-]+\.)+(?:",
        "com|net|org|io|dev|example|test|invalid|co|ai|app|xyz|info|biz|cloud|site|top|tech|online",
        r"|tools|me|us|uk|eu|de|fr|es|it|nl|br|ru|cn|tw|hk|jp|kr|vn|tr|edu|gov|internal)\b",
    ))
});

/// A sentence, or a part of a long one.
pub struct Piece {
    /// The whole sentence, in the text as written.
    pub span: Range<usize>,
    pub text: String,
}

/// Neighbouring pieces, by index.
pub type Run = Range<usize>;

pub fn warm_up() {
    LazyLock::force(&HOST);
}

pub fn pieces(text: &str) -> Vec<Piece> {
    let mut found = Vec::new();
    for sentence in sentences(text) {
        let written = &text[sentence.clone()];
        let start = sentence.end - written.trim_start().len();
        let span = start..start + written.trim().len();
        let piece = |chunk: &str| Piece { span: span.clone(), text: chunk.to_owned() };
        found.extend(chunks(&canonical(written)).into_iter().map(piece));
    }
    found
}

/// The start of the heading and the end of the lead-in, in plain form.
pub fn lead(Lead { heading, lead_in, .. }: Lead<'_>) -> String {
    let heading = canonical(&heading[..heading.floor_char_boundary(MAX_WRITTEN_LEAD)]);
    let lead_in = ending(lead_in, MAX_WRITTEN_LEAD);
    let last = sentences(lead_in).pop().map(|sentence| canonical(&lead_in[sentence]));
    let last = last.filter(|last| !last.is_empty()).unwrap_or_else(|| canonical(lead_in));
    let start = &heading[..heading.floor_char_boundary(MAX_HEADING)];
    format!("{} {}", start.trim(), ending(&last, MAX_LEAD_IN).trim()).trim().to_owned()
}

/// At most the last `bytes` of the text.
pub fn ending(text: &str, bytes: usize) -> &str {
    text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].trim_end()
}

/// Each piece, each pair of neighbours, and the whole, as far as they fit a window.
pub fn runs(pieces: &[Piece]) -> impl Iterator<Item = Run> {
    let count = pieces.len();
    let singles = (0..count).map(|n| n..n + 1);
    let pairs = (1..count).map(|n| n - 1..n + 1);
    let all = singles.chain(pairs).chain((count > 2).then_some(0..count));
    all.filter(|run| (MIN_WINDOW..=MAX_WINDOW).contains(&size(&pieces[run.clone()])))
}

/// `run` with as many neighbours as fit a window.
pub fn widen(pieces: &[Piece], mut run: Run) -> Run {
    loop {
        let before = run.clone();
        if run.end < pieces.len() && size(&pieces[run.start..=run.end]) <= MAX_WINDOW {
            run.end += 1;
        }
        if run.start > 0 && size(&pieces[run.start - 1..run.end]) <= MAX_WINDOW {
            run.start -= 1;
        }
        if run == before {
            return run;
        }
    }
}

pub fn join(pieces: &[Piece]) -> String {
    let texts: Vec<_> = pieces.iter().map(|piece| piece.text.as_str()).collect();
    texts.join(" ")
}

pub fn span(pieces: &[Piece], run: &Run) -> Range<usize> {
    pieces[run.start].span.start..pieces[run.end - 1].span.end
}

/// `line` without its indent, bullets, number, quote marks, heading marks and check box.
pub fn without_marker(line: &str) -> &str {
    let mut rest = line.trim_start_matches([' ', '\t']);
    while let Some((word, after)) = rest.split_once([' ', '\t']) {
        let number = word.strip_suffix(['.', ')']).unwrap_or_default();
        let is_marker = matches!(word, "-" | "*" | "+" | ">" | "[x]" | "[X]")
            || (1..=6).contains(&word.len()) && word.bytes().all(|b| b == b'#')
            || (1..=3).contains(&number.len()) && number.bytes().all(|b| b.is_ascii_digit());
        rest = match rest.strip_prefix("[ ] ") {
            Some(after) => after,
            None if is_marker => after,
            None => break,
        }
        .trim_start_matches([' ', '\t']);
    }
    rest
}

/// Whether `line` starts something new, as against carrying on a wrapped sentence.
pub fn opens_block(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '\t']);
    line.is_empty()
        || without_marker(line).len() < line.len()
        || ["|", "```", "~~~"].iter().any(|mark| line.starts_with(mark))
}

fn size(pieces: &[Piece]) -> usize {
    pieces.iter().map(|p| p.text.len() + 1).sum::<usize>() - 1
}

pub fn sentences(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    for (at, stop) in text.match_indices(['.', '!', '?', '。', '！', '？', '\n']) {
        let mut rest = &text[at + stop.len()..];
        let ends = match stop {
            "\n" => opens_block(rest.split('\n').next().unwrap_or_default()),
            "." | "!" | "?" => {
                rest = rest.trim_start_matches(['*', '"', '\'', ')']);
                rest.starts_with([' ', '\t', '\n']) && is_sentence(&text[start..text.len() - rest.len()])
            }
            _ => true,
        };
        if ends {
            let end = text.len() - rest.len();
            found.push(start..end);
            start = end;
        }
    }
    found.push(start..text.len());
    found
}

/// Neither "1." nor "e.g." ends a sentence.
fn is_sentence(text: &str) -> bool {
    let word = text.rsplit([' ', '\n']).next().unwrap_or_default();
    let number = text.trim().trim_end_matches('.');
    let numbered = !number.is_empty() && number.bytes().all(|b| b.is_ascii_digit());
    !numbered && !matches!(word.trim_start_matches('('), "e.g." | "i.e." | "vs.")
}

/// Lower case, without Markdown markers, and with every host replaced by the same one, so that
/// no verdict can depend on how a host is named.
fn canonical(sentence: &str) -> String {
    let lower = reveal::plain(sentence).to_lowercase();
    let lines: Vec<_> = lower.split('\n').map(without_marker).collect();
    let bare = lines.join(" ").replace('`', "").replace("**", "");
    let words: Vec<_> = bare.split_whitespace().collect();
    let text = words.join(" ").replace('’', "'");
    let masked = HOST.replace_all(&text, |host: &Captures<'_>| {
        let name = host[0].trim_start_matches("://");
        let scheme = &host[0][..host[0].len() - name.len()];
        match name {
            "127.0.0.1" | "0.0.0.0" => format!("{scheme}localhost"),
            _ => format!("{scheme}site.com"),
        }
    });
    masked.into_owned()
}

fn chunks(mut sentence: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let is_long = sentence.len() > MAX_SENTENCE;
    while is_long && sentence.len() > CHUNK {
        let mut head = &sentence[..sentence.floor_char_boundary(CHUNK)];
        let to_pause = head.trim_end_matches(|c| !matches!(c, ' ' | ',' | '、'));
        if to_pause.len() > CHUNK / 2 {
            head = to_pause;
        }
        found.push(head.trim_matches(' '));
        sentence = sentence[head.len()..].trim_start_matches(' ');
    }
    found.extend((!sentence.is_empty()).then_some(sentence));
    found
}
