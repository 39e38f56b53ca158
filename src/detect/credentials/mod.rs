//! Recognises keys, tokens and passwords, to keep them out of memory and off the screen.

mod labelled;
mod placeholders;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

use super::{Family, Finding};
use crate::catalog::Layer;
use crate::text::{armors, is_generated, kind_changes};

const MASK: &str = "[masked]";
/// A longer argument is more likely encoded text, which a reviewer needs to see.
const MAX_ARGUMENT: usize = 64;

pub fn warm_up() {
    tokens::warm_up();
    labelled::warm_up();
}

/// What to mask, in order. This is more than [`find`] reports, since hiding a harmless word costs little.
pub fn credential_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = tokens::find(text);
    spans.extend(labelled::find(text).into_iter().map(|(span, _)| span).chain(arguments(text)));
    for block in armors(text).into_iter().filter(|block| !block.is_public()) {
        // The short last line of a key may be shown without the rest.
        let is_key = block.is_private_key(text);
        spans.extend(block.parts.into_iter().filter(|part| is_key || is_generated(&text[part.clone()])));
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    spans
}

/// `text` with every credential replaced by a mask.
pub fn mask_credentials(text: &str) -> Cow<'_, str> {
    let spans = credential_spans(text);
    if spans.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut masked = String::new();
    let mut end = 0;
    for span in spans {
        masked += &text[end..span.start];
        masked += MASK;
        // Callers show text line by line, so the count of lines must not change.
        masked.extend(text[span.clone()].matches('\n'));
        end = span.end;
    }
    Cow::Owned(masked + &text[end..])
}

/// The first credential in `text` that `old`, the line which it replaces, did not have.
pub fn find(text: &str, old: &str, layer: Layer) -> Option<Finding> {
    if layer != Layer::Memory {
        return None;
    }
    let is_new = |span: &Range<usize>| {
        let value = &text[span.clone()];
        !old.contains(value) && !placeholders::is_placeholder(value)
    };
    let keys = armors(text).into_iter().filter(|block| block.is_private_key(text));
    let keys = keys.filter(|key| key.parts.iter().any(is_new) || is_new(&key.span)).map(|key| key.span);
    let labelled = labelled::find(text).into_iter().filter_map(|(span, is_sure)| is_sure.then_some(span));
    let span = keys.chain(tokens::find(text).into_iter().chain(labelled).filter(is_new)).next()?;
    let reason = "This looks like a key or password, and memory is sent with every prompt.";
    Some(Finding::hold(Family::Credential, span, reason))
}

/// Generated words that are assigned, quoted or given to an option, whatever its name.
fn arguments(text: &str) -> impl Iterator<Item = Range<usize>> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-+".contains(c));
    words.filter(|word| word.len() <= MAX_ARGUMENT && is_generated(word) && looks_random(word)).filter_map(
        |word| {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            let before = &text[..start];
            let previous = || before.strip_suffix(' ')?.rsplit([' ', '"']).next();
            let is_argument = before.ends_with(['=', '"'])
                || previous().is_some_and(|option| option.len() > 1 && option.starts_with('-'));
            is_argument.then_some(start..start + word.len())
        },
    )
}

/// Whether `value` moves between letters and digits as generated secrets do and names do not.
fn looks_random(value: &str) -> bool {
    value.len() >= 12
        && kind_changes(value) >= 6
        && value.contains(|c: char| c.is_ascii_digit())
        && !value.contains(['(', '<', '{', ' '])
}
