//! `rollback`: undoes the selected entries. It exits 1 if it had to leave something as it is.

use super::prelude::*;
use super::selection::Selection;
use crate::catalog::Format;
use crate::engine::Undo;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(context: &Context, Args { selection, dry_run }: Args) -> Result<Exit> {
    let engine = context.engine()?;
    let filter = selection.unambiguous_filter(&engine)?;
    ensure!(
        filter.session.is_some() || filter.writer.is_some() || filter.since.is_some(),
        "say what to undo, with --session, --writer or --since"
    );
    let person = if dry_run { None } else { Some(person::require(&engine, "rollback")?) };
    if !dry_run {
        context.sync(&engine)?;
    }
    let (mut changed, mut left) = (0, 0);
    let mut entries = engine.journal().entries(&filter, usize::MAX, |_| Ok(true))?;
    for entry in entries.extract_if(.., |entry| is_shared(entry, filter.writer.as_deref())) {
        left += 1;
        output::warn(&format!(
            "Entry {} also brought other authors' lines to {}, so it is not undone. `ctxwarden blame` shows whose each line is.",
            entry.id,
            inert::path(&entry.path)
        ));
    }
    for undo in engine.undo_plan(entries)? {
        let (current, result) = contents(&engine, &undo)?;
        if result == current {
            continue;
        }
        let is_settings = engine.locate(&undo.path)?.is_some_and(|target| target.format == Format::Keys);
        let done = match &person {
            Some(person) if is_settings => reject_settings(context, &engine, &undo, person)?,
            _ if !is_settings && engine.text_target(&undo.path).is_err() => Err("it is no longer guarded"),
            Some(person) => {
                Ok(print::change(context, &engine, "Rolled back", &engine.roll_back(&undo, person)?)?)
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
    if changed + left == 0 {
        context.tell("Nothing to undo. `ctxwarden log` with the same filter shows what it selects.")?;
    } else if changed > 0 && dry_run {
        let files = count(changed, "file");
        context.tell(format!("{files} would change. Run it again without --dry-run to do it."))?;
    }
    Ok(Exit::findings_if(left > 0))
}

type Content = Option<Vec<u8>>;

/// The file now, and with the entries undone.
fn contents(engine: &Engine, undo: &Undo) -> Result<(Content, Content)> {
    let current = engine.journal().file(&undo.path)?.and_then(|file| file.current);
    let current = engine.journal().load(current)?;
    let result = undo.onto(current.as_deref());
    Ok((current, result))
}

/// The journal keeps only the guarded keys of a settings file, so added entries can be taken out, but removed
/// ones cannot be put back.
fn reject_settings(
    context: &Context,
    engine: &Engine,
    undo: &Undo,
    person: &Writer,
) -> Result<Result<(), &'static str>> {
    for item in engine.items_undone(undo)? {
        for entry in engine.decide(item.id, Choice::Reject, person)? {
            print::decision(context, engine, &entry)?;
        }
    }
    let (current, result) = contents(engine, undo)?;
    let is_undone = current.unwrap_or_default() == result.unwrap_or_default();
    Ok(if is_undone { Ok(()) } else { Err("of a settings file, only flagged entries can be taken out") })
}

fn preview(context: &Context, undo: &Undo, old: &[u8], new: &[u8]) -> Result<()> {
    if context.json {
        return output::json(&json!({
            "path": undo.path.to_string_lossy(),
            "entries": undo.entries,
            "untrusted_text": print::unified_diff(old, new),
        }));
    }
    say(paint(BOLD, inert::path(&undo.path)))?;
    print::diff(old, new)
}

/// Whether the entry changed its file with commits both by this author and by others.
fn is_shared(entry: &Entry, author: Option<&str>) -> bool {
    let Some(author) = author.filter(|_| entry.before != entry.after) else { return false };
    let own =
        entry.detail.commits.iter().filter(|own| own.commit.author.eq_ignore_ascii_case(author)).count();
    own > 0 && own < entry.detail.commits.len()
}
