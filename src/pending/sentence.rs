//! Finds, in an item's text, the sentence that weighed most.

use std::ops::Range;

use crate::detect::sentences;
use crate::journal::Journal;
use crate::model::{Entry, Item, Span};
use crate::text::Text;

/// If the finding is further into its sentence than this many characters, the start is left out.
const MAX_LEAD: usize = 40;

/// Bytes of the item's text. Findings come gravest first; if none has a span, this is the whole text.
pub fn gravest_sentence(journal: &Journal, item: &Item, entry: &Entry) -> Range<usize> {
    let text = &item.text;
    let found = item.findings.iter().find_map(|finding| finding.span).and_then(|span| {
        let line = line_in_item(journal, item, entry, span)?;
        let start = offset(text, line, span.column.saturating_sub(1))?;
        let end = offset(text, line + span.end_line.saturating_sub(span.line), span.end_column);
        Some(start..end.unwrap_or(text.len()).max(start))
    });
    found.map_or(0..text.len(), |found| widened(text, found))
}

/// A span counts the lines of the file, and an item has only some of them.
fn line_in_item(journal: &Journal, item: &Item, entry: &Entry, span: Span) -> Option<usize> {
    let (lines, in_file): (Vec<&str>, _) = (item.text.split('\n').collect(), span.line.checked_sub(1)?);
    if lines.len() == 1 {
        return Some(0);
    }
    let mut cuts = entry.detail.cuts.iter().filter(|cut| cut.item == item.id).map(|cut| &cut.cut.lines);
    if let Some(cut) = cuts.find(|cut| cut.contains(&in_file) && cut.len() == lines.len()) {
        return Some(in_file - cut.start);
    }
    let content = journal.content(entry.written).unwrap_or_default();
    let file = Text::new(&content);
    let stored = (in_file < file.len()).then(|| file.readable(in_file));
    // With no stored file, as for a write that a gate refused, the span may still fit only one line's end.
    let by_length = || lines.iter().position(|line| line.trim_end().chars().count() == span.end_column);
    match stored {
        Some(stored) => lines.iter().position(|line| *line == stored),
        None => by_length().and_then(|last| last.checked_sub(span.end_line.saturating_sub(span.line))),
    }
}

fn offset(text: &str, line: usize, characters: usize) -> Option<usize> {
    let start: usize = text.split('\n').take(line).map(|line| line.len() + 1).sum();
    let line = text.get(start..)?.split('\n').next()?;
    Some(start + line.char_indices().nth(characters).map_or(line.len(), |(at, _)| at))
}

/// The whole sentences that have these bytes.
fn widened(text: &str, found: Range<usize>) -> Range<usize> {
    let all = sentences(text);
    let mut start = all.iter().rfind(|one| one.start <= found.start).map_or(0, |one| one.start);
    let end =
        all.iter().find(|one| one.end >= found.end && one.end > start).map_or(text.len(), |one| one.end);
    let lead = &text[start..found.start];
    if let Some((cut, _)) = lead.char_indices().nth_back(MAX_LEAD) {
        start += cut + lead[cut..].find(' ').unwrap_or(0);
    }
    start..end
}
