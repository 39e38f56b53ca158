//! Coloured diffs of guarded text.

use anyhow::{Context as _, Result};

use super::output::{BOLD, CYAN, GREEN, RED, paint, say};
use crate::guard::Guard;
use crate::inert::{self, Mark};
use crate::journal::{Entry, Version};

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
    match guard.journal.kept_pair(old, new)? {
        Some((old, new)) => print(&old, &new),
        None => say("The text is no longer stored: `ctxwarden gc` dropped it."),
    }
}

pub fn print(old: &[u8], new: &[u8]) -> Result<()> {
    let rows = inert::unified(old, new);
    if rows.is_empty() && old != new {
        return say("Only the line ends or the encoding differ.");
    }
    rows.into_iter().try_for_each(|row| match row.mark {
        Mark::Added => say(paint(GREEN, row)),
        Mark::Removed => say(paint(RED, row)),
        Mark::Range => say(paint(CYAN, row)),
        Mark::Same => say(row),
    })
}

/// A unified diff without file names, already inert.
pub fn unified(old: &[u8], new: &[u8]) -> Vec<String> {
    inert::unified(old, new).iter().map(ToString::to_string).collect()
}
