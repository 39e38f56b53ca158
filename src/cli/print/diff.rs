//! Coloured diffs of guarded text.

use anyhow::Result;

use crate::cli::output::{BOLD, CYAN, GREEN, RED, paint, say};
use crate::engine::Engine;
use crate::inert::{self, Mark};
use crate::model::{Entry, Version};

pub fn entry_diff(engine: &Engine, entry: &Entry) -> Result<()> {
    if entry.before == entry.written && entry.written == entry.after {
        return Ok(());
    }
    version_diff(engine, entry.before, entry.written)?;
    if entry.after == entry.before {
        say(paint(BOLD, "ctxwarden undid all of it."))
    } else if entry.after != entry.written {
        say(paint(BOLD, "ctxwarden then changed:"))?;
        version_diff(engine, entry.written, entry.after)
    } else {
        Ok(())
    }
}

pub fn version_diff(engine: &Engine, old: Option<Version>, new: Option<Version>) -> Result<()> {
    match engine.journal().kept_pair(old, new)? {
        Some((old, new)) => diff(&old, &new),
        None => say("The text is no longer stored: `ctxwarden gc` dropped it."),
    }
}

pub fn diff(old: &[u8], new: &[u8]) -> Result<()> {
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
pub fn unified_diff(old: &[u8], new: &[u8]) -> String {
    inert::unified(old, new).iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}
