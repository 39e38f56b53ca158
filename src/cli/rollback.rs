//! `rollback`: undoes the selected entries. It exits 1 if it had to leave something as it is.

use super::prelude::*;
use super::selection::Selection;
use crate::catalog::Format;
use crate::engine::Undo;
use crate::settings::Guarded;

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
            _ if engine.undoable_target(&undo.path).is_err() => Err("it is no longer guarded"),
            Some(person) if is_settings => roll_back_settings(context, &engine, &undo, person, result)?,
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

/// A value that cannot be brought back is left as it is, and the rest is undone.
fn roll_back_settings(
    context: &Context,
    engine: &Engine,
    undo: &Undo,
    person: &Writer,
    wanted: Content,
) -> Result<Result<(), &'static str>> {
    let entry = engine.roll_back(undo, person)?;
    print::change(context, engine, "Rolled back", &entry)?;
    let [now, wanted] = [engine.journal().content(entry.after)?, wanted.unwrap_or_default()]
        .map(|form| Guarded::from_text(&String::from_utf8_lossy(&form)));
    Ok(if now.masked_like(&wanted) == wanted {
        Ok(())
    } else {
        Err("an earlier value is no longer kept, or its key was edited again")
    })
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
