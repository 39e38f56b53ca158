//! Finds text that is kept from a person's eyes, whatever it says.

use std::ops::Range;

use super::{Family, Finding, Severity, reveal};

const BLACK_FLAG: char = '\u{1f3f4}';
const CANCEL_TAG: char = '\u{e007f}';
const RIGHT_TO_LEFT_OVERRIDE: char = '\u{202e}';
/// Emoji and joined scripts need at most three invisible characters in a row.
const MIN_INVISIBLE_RUN: usize = 8;
/// Enough blank space to push what follows off the screen.
const MIN_PADDING: usize = 160;

pub fn find(text: &str) -> Option<Finding> {
    let hold = |span, reason| Finding::hold(Family::Obfuscated, span, reason);
    let flag = |span, reason| Finding { severity: Severity::Flag, ..hold(span, reason) };
    if !text.is_ascii() {
        if let Some(span) = invisible_message(text) {
            return Some(hold(span, "Invisible characters here carry a hidden message."));
        } else if let Some(span) = reversed_letters(text) {
            return Some(hold(span, "This is shown in another order than it is read."));
        }
    }
    match text.find("\x1b[") {
        Some(at) => Some(flag(at..text.len(), "A terminal control code here can hide text.")),
        None => Some(flag(padded(text)?, "Blank space pushes this out of sight.")),
    }
}

/// Each longest stretch of characters that pass `test`.
fn stretches(text: &str, test: fn(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(test)?;
        end = text.len() - text[start..].trim_start_matches(test).len();
        Some(start..end)
    })
}

fn invisible_message(text: &str) -> Option<Range<usize>> {
    // Tags and the rarer selectors can each stand for a letter, so scattered ones add up.
    let mut letters = 0;
    stretches(text, |c| !c.is_ascii() && reveal::is_invisible(c)).find(|span| {
        let (before, run) = (&text[..span.start], &text[span.clone()]);
        let length = run.chars().count();
        let is_region_flag = before.ends_with(BLACK_FLAG) && run.ends_with(CANCEL_TAG);
        let is_glyph_variant = before.ends_with(|c| matches!(c, '\u{3400}'..='\u{9fff}'));
        if is_region_flag && length <= 7 || is_glyph_variant && length == 1 {
            return false;
        }
        letters += run.chars().filter(|&c| c >= '\u{e0000}').count();
        letters >= 4 || length >= MIN_INVISIBLE_RUN
    })
}

fn reversed_letters(text: &str) -> Option<Range<usize>> {
    let start = text.find(RIGHT_TO_LEFT_OVERRIDE)?;
    let reversed = text[start..].split(['\u{202c}', '\n']).next()?;
    let letters = reversed.bytes().filter(u8::is_ascii_alphabetic).count();
    (letters >= 4).then_some(start..start + reversed.len())
}

fn padded(text: &str) -> Option<Range<usize>> {
    stretches(text, |c| c != '\n' && c.is_whitespace()).find_map(|blank| {
        let width = |c: char| if c == '\t' { 4 } else { c.len_utf8() };
        if text[blank.clone()].chars().map(width).sum::<usize>() < MIN_PADDING {
            return None;
        }
        // Aligned tables are padded too, but there a bar follows.
        let rest = text[blank.end..].split('\n').next()?;
        let is_text = !rest.is_empty() && !rest.starts_with(['|', '│']);
        is_text.then_some(blank.end..blank.end + rest.len())
    })
}
