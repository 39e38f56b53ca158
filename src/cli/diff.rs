//! Coloured diffs of guarded text.

use anyhow::{Context as _, Result};

use super::output::{BOLD, CYAN, GREEN, RED, paint, say};
use crate::change::{Text, hunks};
use crate::guard::Guard;
use crate::inert;
use crate::journal::{Entry, Version};

const CONTEXT_LINES: usize = 3;

/// An entry by its own id, or by that of an item that it raised.
pub fn entry_for(guard: &Guard, id: i64) -> Result<Entry> {
    let entry = guard.journal.find_item(id)?.map_or(id, |item| item.entry);
    guard.journal.find_entry(entry)?.with_context(|| {
        format!("there is no item or entry {id}; `ctxwarden pending` and `ctxwarden log` list them")
    })
}

pub fn print_entry(guard: &Guard, entry: &Entry) -> Result<()> {
    if entry.before == entry.written && entry.written == entry.after {
        return Ok(());
    }
    print_versions(guard, entry.before, entry.written)?;
    if entry.after == entry.before {
        say(paint(BOLD, "ctxwarden undid all of it."))
    } else if entry.after != entry.written {
        say(paint(BOLD, "ctxwarden then changed:"))?;
        print_versions(guard, entry.written, entry.after)
    } else {
        Ok(())
    }
}

pub fn print_versions(guard: &Guard, old: Option<Version>, new: Option<Version>) -> Result<()> {
    print(&guard.journal.content(old)?, &guard.journal.content(new)?)
}

pub fn print(old: &[u8], new: &[u8]) -> Result<()> {
    let lines = unified(old, new);
    if lines.is_empty() && old != new {
        return say("Only the line ends or the encoding differ.");
    }
    lines.into_iter().try_for_each(|line| match line.as_bytes()[0] {
        b'+' => say(paint(GREEN, line)),
        b'-' => say(paint(RED, line)),
        b'@' => say(paint(CYAN, line)),
        _ => say(line),
    })
}

/// A unified diff without file names, already inert.
pub fn unified(old: &[u8], new: &[u8]) -> Vec<String> {
    let (old, new) = (Text::new(old), Text::new(new));
    // Masked whole, since a private key spans lines.
    let [old_lines, new_lines] = [&old, &new].map(|text| inert::lines(&text.join(0..text.len())));
    let marked =
        |mark: char, lines: &[String]| lines.iter().map(|line| format!("{mark}{line}")).collect::<Vec<_>>();
    let mut lines = Vec::new();
    for group in hunks(&old, &new).chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT_LINES) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let (above, below) =
            (first.old.start.min(CONTEXT_LINES), (old.len() - last.old.end).min(CONTEXT_LINES));
        let range = |start: usize, end: usize| {
            format!(
                "{},{}",
                start - above + usize::from(end + below > start - above),
                end + below + above - start
            )
        };
        lines.push(format!(
            "@@ -{} +{} @@",
            range(first.old.start, last.old.end),
            range(first.new.start, last.new.end)
        ));
        let mut at = first.old.start - above;
        for hunk in group {
            lines.extend(marked(' ', &old_lines[at..hunk.old.start]));
            lines.extend(marked('-', &old_lines[hunk.old.clone()]));
            lines.extend(marked('+', &new_lines[hunk.new.clone()]));
            at = hunk.old.end;
        }
        lines.extend(marked(' ', &old_lines[at..at + below]));
    }
    lines
}
