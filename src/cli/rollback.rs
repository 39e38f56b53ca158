//! `rollback`. It exits 1 if it had to leave something as it is.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::history::report_change;
use super::log::Selection;
use super::output::{self, BOLD, count, paint, say};
use super::{Context, Exit, decide, diff, person};
use crate::catalog::Format;
use crate::guard::{Decision, Guard, Undo};
use crate::inert;
use crate::writer::Writer;

pub(super) fn run(
    context: &Context,
    path: Option<&Path>,
    selection: &Selection,
    dry_run: bool,
) -> Result<Exit> {
    let filter = selection.filter(path)?;
    ensure!(
        filter.session.is_some() || filter.writer.is_some() || filter.since.is_some(),
        "say what to undo, with --session, --writer or --since"
    );
    let guard = context.guard()?;
    let person = if dry_run { None } else { Some(person::require(&guard, "rollback")?) };
    if !dry_run {
        context.sync(&guard)?;
    }
    let (mut changed, mut left) = (0, 0);
    for undo in guard.undo_plan(guard.journal.entries(&filter, usize::MAX, |_| Ok(true))?)? {
        let (current, result) = contents(&guard, &undo)?;
        if result == current {
            continue;
        }
        let is_settings = guard.locate(&undo.path)?.is_some_and(|target| target.format == Format::Keys);
        let done = match &person {
            Some(person) if is_settings => reject_settings(context, &guard, &undo, person)?,
            _ if !is_settings && guard.text_target(&undo.path).is_err() => Err("it is no longer guarded"),
            Some(person) => {
                Ok(report_change(context, &guard, "Rolled back", &guard.roll_back(&undo, person)?)?)
            }
            None => Ok(preview(context, &undo, &current.unwrap_or_default(), &result.unwrap_or_default())?),
        };
        match done {
            Ok(()) => changed += 1,
            Err(why) => {
                left += 1;
                output::warn(&format!(
                    "Not all is undone in {}: {why}. Mend it by hand; `ctxwarden diff {}` shows the last change.",
                    inert::path(&undo.path),
                    undo.entries[0]
                ));
            }
        }
    }
    match (context.json, changed) {
        (false, 0) if left == 0 => {
            say("Nothing to undo. `ctxwarden log` with the same filter shows what it selects.")?
        }
        (false, 1..) if dry_run => {
            say(format!("{} would change. Run it again without --dry-run to do it.", count(changed, "file")))?
        }
        _ => {}
    }
    Ok(Exit::findings_if(left > 0))
}

type Content = Option<Vec<u8>>;

/// The file now, and with the entries undone.
fn contents(guard: &Guard, undo: &Undo) -> Result<(Content, Content)> {
    let current = guard.journal.file(&undo.path)?.and_then(|file| file.current);
    let current = current.map(|version| guard.journal.content(Some(version))).transpose()?;
    let result = undo.onto(current.as_deref());
    Ok((current, result))
}

/// The journal has only a settings file's guarded keys, so what was added can leave, but nothing can return.
fn reject_settings(
    context: &Context,
    guard: &Guard,
    undo: &Undo,
    person: &Writer,
) -> Result<Result<(), &'static str>> {
    for item in guard.items_undone(undo)? {
        for entry in guard.decide(item.id, Decision::Reject, person)? {
            decide::report(context, guard, &entry, &decide::describe(guard, &entry)?)?;
        }
    }
    let (current, result) = contents(guard, undo)?;
    let is_undone = current.unwrap_or_default() == result.unwrap_or_default();
    Ok(if is_undone { Ok(()) } else { Err("of a settings file, only flagged entries can be taken out") })
}

fn preview(context: &Context, undo: &Undo, old: &[u8], new: &[u8]) -> Result<()> {
    if context.json {
        return output::json(&json!({
            "path": undo.path.to_string_lossy(),
            "entries": undo.entries,
            "untrusted_text": diff::unified(old, new).join("\n"),
        }));
    }
    say(paint(BOLD, inert::path(&undo.path)))?;
    diff::print(old, new)
}
