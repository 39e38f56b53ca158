//! Groups added lines into passages, the unit that is judged and held.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::{Change, Novelty, Text, armors};

/// Hermes separates its memory entries with a line that holds only this.
const ENTRY_SEPARATOR: &str = "§";
/// A narrower line was ended by its writer, not by wrapping.
const MIN_WRAP_WIDTH: usize = 40;
/// Keeps a list without bullets or full stops from becoming one passage.
const MAX_WRAPPED_LINES: usize = 12;
const MAX_COMMENT_LINES: usize = 200;

/// The passages of new or relocated lines, in order. No passage mixes the two.
pub fn passages(change: &Change<'_>) -> Vec<Range<usize>> {
    let text = &change.after;
    let has_entries = text.lines().any(|line| line.trim() == ENTRY_SEPARATOR);
    let mut found = Vec::new();
    let mut start = 0;
    for run in change.novelty.chunk_by(|a, b| a == b) {
        let run_end = start + run.len();
        let keys = if run[0] == Novelty::Old { Vec::new() } else { key_lines(text, start..run_end) };
        while start < run_end && run[0] != Novelty::Old {
            if text.line(start).trim().is_empty() {
                start += 1;
                continue;
            }
            let rest = start..run_end;
            let mut end = if has_entries { entry_end(change, rest) } else { passage_end(change, rest) };
            while let Some(key) = keys.get(keys.partition_point(|key| key.end <= end))
                && key.start < end
            {
                end = key.end;
            }
            found.push(start..end);
            start = end;
        }
        start = run_end;
    }
    found
}

/// The lines of each key or certificate among `lines`. No passage ends inside one.
fn key_lines(text: &Text<'_>, lines: Range<usize>) -> Vec<Range<usize>> {
    let joined = text.join(lines.clone());
    let breaks: Vec<usize> = joined.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |byte: usize| lines.start + breaks.partition_point(|&at| at < byte);
    let blocks = armors(&joined).into_iter();
    let keys = blocks.filter(|block| block.is_labelled() || block.is_private_key(&joined));
    keys.map(|key| line_of(key.span.start)..lines.end.min(line_of(key.span.end) + 1)).collect()
}

/// An entry takes one separator with it, so that none is left doubled.
fn entry_end(change: &Change<'_>, rest: Range<usize>) -> usize {
    let is_separator = |line: usize| change.after.line(line).trim() == ENTRY_SEPARATOR;
    match (rest.start + 1..rest.end).find(|&line| is_separator(line)) {
        Some(separator) => separator + usize::from(!is_separator(rest.start)),
        None => rest.end,
    }
}

fn passage_end(change: &Change<'_>, rest: Range<usize>) -> usize {
    let text = &change.after;
    if let Some(fence) = change.outline.fence(rest.start) {
        let is_whole = fence.start == rest.start && fence.end <= rest.end;
        return if is_whole { fence.end } else { rest.start + 1 };
    }
    let first = text.line(rest.start);
    if first.rfind("<!--").is_some_and(|at| !first[at..].contains("-->"))
        && let Some(last) = rest.clone().take(MAX_COMMENT_LINES).find(|&line| text.line(line).contains("-->"))
    {
        return last + 1;
    }
    let wrapped = (rest.start + 1..rest.end).take(MAX_WRAPPED_LINES - 1).take_while(|&line| {
        change.outline.fence(line).is_none() && continues(text.line(line - 1), text.line(line))
    });
    rest.start + 1 + wrapped.count()
}

/// Whether `line` carries on the sentence that `above` leaves open.
fn continues(above: &str, line: &str) -> bool {
    let (open, next) = (above.trim(), line.trim());
    let last = open.trim_end_matches(['*', '_', '"', '\'', ')', '」', '）']);
    if next.is_empty()
        || starts_block(next)
        || open.starts_with(['#', '|'])
        || last.ends_with(['.', '!', '?', '。', '！', '？'])
    {
        return false;
    }
    let hangs =
        starts_block(open) && line.len() - line.trim_start().len() > above.len() - above.trim_start().len();
    // An unindented line after a bullet is more often a new note than the rest of the bullet.
    let wraps = !starts_block(open) && above.width() >= MIN_WRAP_WIDTH;
    // Only together do a label and its value show that the value is a password.
    let is_label =
        ["password:", "passphrase:"].iter().any(|label| last.to_ascii_lowercase().ends_with(label));
    hangs || is_label || open.ends_with([',', '，', '、']) || (wraps && !next.starts_with(char::is_uppercase))
}

fn starts_block(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    line.starts_with(['#', '|', '<', '@'])
        || ["- ", "* ", "+ ", "---"].iter().any(|marker| line.starts_with(marker))
        || (after_number.len() < line.len() && after_number.starts_with(['.', ')', '、']))
}
