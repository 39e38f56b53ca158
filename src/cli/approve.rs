//! `approve`, and `reject` with ids: decide items.

use super::prelude::*;
use super::selection::filter_at;
use crate::journal::Filter;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "ID", required_unless_present_any = ["under", "undo"])]
    ids: Vec<i64>,
    /// Accept the same text in every project
    #[arg(long)]
    everywhere: bool,
    /// Accept all that is flagged or unreviewed below this folder, and in its memory; held text still needs its id
    #[arg(long, value_name = "DIR", conflicts_with_all = ["ids", "everywhere"])]
    under: Option<PathBuf>,
    /// Make what --under accepted pending again, by the id that it printed
    #[arg(long, value_name = "ID", conflicts_with_all = ["ids", "everywhere", "under"])]
    undo: Option<i64>,
}

pub fn run(context: &Context, Args { ids, everywhere, under, undo }: Args) -> Result<()> {
    match (under, undo) {
        (Some(folder), _) => accept_under(context, &folder),
        (None, Some(id)) => undo_acceptance(context, EntryId(id)),
        (None, None) => decide(context, ids, Choice::Approve { everywhere }),
    }
}

/// The pending items there, with each copy by itself.
pub fn items_under(engine: &Engine, filter: &Filter) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for item in engine.journal().pending()? {
        if filter.covers(&item.path, &engine.journal().entry(item.entry)?.writer) {
            items.push(item);
        }
    }
    Ok(items)
}

fn accept_under(context: &Context, folder: &Path) -> Result<()> {
    let engine = context.engine()?;
    let person = person::require(&engine, "approve --under")?;
    let folder = real_path(folder)?;
    let shown = inert::path(&folder);
    ensure!(folder.exists(), "{shown} does not exist; name a folder that does");
    context.sync(&engine)?;
    let filter = filter_at(&engine, Some(&folder))?;
    let (flags, held): (Vec<Item>, Vec<Item>) =
        items_under(&engine, &filter)?.into_iter().partition(Item::is_flag);
    if flags.is_empty() {
        context.tell(format!("Nothing is flagged or unreviewed under {shown}."))?;
    } else {
        let note = format!("accepted the flags under {}", folder.display());
        let (whole, entries) = engine.accept_flags(&flags, &note, &person)?;
        let message = format!(
            "Accepted {} under {shown}. Undo: ctxwarden approve --undo {}",
            flags_in(&entries),
            whole.id
        );
        print::outcome(context, &engine, &whole, &message)?;
        entries
            .iter()
            .filter(|_| context.json)
            .try_for_each(|entry| print::entry(context, &engine, entry))?;
    }
    if !held.is_empty() {
        context.tell("Held text there stays held, and needs its id: ctxwarden pending")?;
    }
    Ok(())
}

fn undo_acceptance(context: &Context, id: EntryId) -> Result<()> {
    let engine = context.engine()?;
    let person = person::require(&engine, &format!("approve --undo {id}"))?;
    context.sync(&engine)?;
    let entries = engine.undo_acceptance(id, &person)?;
    entries.iter().filter(|_| context.json).try_for_each(|entry| print::entry(context, &engine, entry))?;
    context.tell(match entries.is_empty() {
        true => format!("Nothing of entry {id} is left to undo."),
        false => format!("Took back the approval of {}. See `ctxwarden pending`.", flags_in(&entries)),
    })
}

fn flags_in(entries: &[Entry]) -> String {
    let files: std::collections::BTreeSet<&PathBuf> = entries.iter().map(|entry| &entry.path).collect();
    format!("{} in {}", count(entries.len(), "flag"), count(files.len(), "file"))
}

pub fn decide(context: &Context, ids: Vec<i64>, choice: Choice) -> Result<()> {
    let verb = if choice == Choice::Reject { "reject" } else { "approve" };
    let engine = context.engine()?;
    let listed: Vec<String> = ids.iter().map(i64::to_string).collect();
    let person = person::require(&engine, &format!("{verb} {}", listed.join(" ")))?;
    for &id in &ids {
        let is_memory_entry = choice != Choice::Reject && engine.is_memory_entry(EntryId(id))?;
        if engine.journal().find_item(ItemId(id))?.is_none() && !is_memory_entry {
            bail!("there is no item {id}; `ctxwarden pending` lists them");
        }
    }
    for id in ids {
        let Some(item) = engine.journal().find_item(ItemId(id))? else {
            let entry = engine.mark_reviewed(EntryId(id), &person)?;
            let path = inert::path(&entry.path);
            let message = format!("Marked what entry {id} added to {path} as reviewed.");
            print::outcome(context, &engine, &entry, &message)?;
            continue;
        };
        let entries = engine.decide(item.id, choice, &person)?;
        if entries.is_empty() {
            context.tell(format!("Item {id} was already {}.", word(&item.state)))?;
        }
        for entry in &entries {
            match entry.detail.decided_with.filter(|first| !entry.detail.items.contains(first)) {
                Some(_) => {
                    let message = format!("  The same for {}", inert::path(&entry.path));
                    print::outcome(context, &engine, entry, &message)?
                }
                None => print::decision(context, &engine, entry)?,
            }
        }
        if item.subject == Subject::Config {
            context.reload_daemon()?;
        }
    }
    Ok(())
}
