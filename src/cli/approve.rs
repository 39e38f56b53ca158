//! `approve`, and `reject` with ids: decide items.

use std::collections::{BTreeSet, HashSet};

use super::approvals;
use super::prelude::*;
use super::selection::filter_at;
use crate::journal::{Filter, Presence};
use crate::pending::{self, HeldLines};
use crate::text::key;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "ID", required_unless_present_any = ["under", "undo", "export", "import"])]
    ids: Vec<i64>,
    /// Accept the same text, or what --import brings, in every project
    #[arg(long)]
    everywhere: bool,
    /// Accept all that is flagged or unreviewed below this folder, and in its memory; held text still needs its id
    #[arg(long, value_name = "DIR", conflicts_with_all = ["ids", "everywhere"])]
    under: Option<PathBuf>,
    /// Take back what --under or --import accepted, by the id that it printed
    #[arg(long, value_name = "ID", conflicts_with_all = ["ids", "everywhere", "under"])]
    undo: Option<i64>,
    /// Write the approvals of FILE's repository, or of the folder given to --under, to FILE. The approvals already in FILE are kept
    #[arg(long, value_name = "FILE", conflicts_with_all = ["ids", "everywhere", "undo"])]
    export: Option<PathBuf>,
    /// Take in the approvals in FILE: for its repository if that is guarded, otherwise for every project
    #[arg(long, value_name = "FILE", conflicts_with_all = ["ids", "under", "undo", "export"])]
    import: Option<PathBuf>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    match args {
        Args { import: Some(file), everywhere, .. } => return approvals::import(context, &file, everywhere),
        Args { export: Some(file), under, .. } => approvals::export(context, &file, under.as_deref()),
        Args { under: Some(folder), .. } => accept_under(context, &folder),
        Args { undo: Some(id), .. } => undo_acceptance(context, EntryId(id)),
        Args { ids, everywhere, .. } => decide(context, ids, Choice::Approve { everywhere }),
    }
    .map(|()| Exit::Fine)
}

/// The items there that `--under` accepts, with each copy by itself, and those that it leaves.
pub fn items_under(engine: &Engine, filter: &Filter) -> Result<(Vec<Item>, Vec<Item>)> {
    let (mut flags, mut left, held) = (Vec::new(), Vec::new(), HeldLines::in_journal(engine.journal())?);
    for item in engine.journal().pending()? {
        let covered = pending::coverage(engine.journal(), filter, &item)?;
        if !covered.contains(&false) && held.is_plain_flag(&item) && !engine.is_forbidden(&item) {
            flags.push(item);
        } else if covered.contains(&true) {
            left.push(item);
        }
    }
    Ok((flags, left))
}

fn accept_under(context: &Context, folder: &Path) -> Result<()> {
    let engine = context.engine()?;
    let person = person::require(&engine, "approve --under")?;
    let folder = real_path(folder)?;
    let shown = inert::path(&folder);
    ensure!(folder.exists(), "{shown} does not exist; name a folder that does");
    context.sync(&engine)?;
    let filter = filter_at(&engine, Some(&folder))?;
    let (flags, left) = items_under(&engine, &filter)?;
    if flags.is_empty() {
        context.tell(format!("There is no flag to accept under {shown}."))?;
    } else {
        let note = format!("accepted the flags under {}", folder.display());
        let (whole, entries) = engine.accept_flags(&flags, &note, &person)?;
        let message = format!(
            "Accepted {} under {shown}. Undo: ctxwarden approve --undo {}",
            flags_in(&entries),
            whole.id
        );
        print::outcome(context, &engine, &whole, &message)?;
        // A flag may have been raised since the person last looked.
        let accepted: HashSet<&ItemId> = entries.iter().flat_map(|entry| &entry.detail.items).collect();
        for item in flags.iter().filter(|item| accepted.contains(&item.id)) {
            let reason = item.findings.first().map(|finding| format!(": {}", inert::line(&finding.reason)));
            context.tell(format!("  {}{}", print::item_headline(item), reason.unwrap_or_default()))?;
        }
        entries
            .iter()
            .filter(|_| context.json)
            .try_for_each(|entry| print::entry(context, &engine, entry))?;
    }
    if !left.iter().all(Item::is_flag) {
        context.tell("Held text there stays held, and needs its id: ctxwarden pending")?;
    }
    for item in left.iter().filter(|item| item.is_flag()) {
        let why = if item.subject == Subject::Spread {
            "is in other folders too"
        } else if engine.is_forbidden(item) {
            "is denied by the system policy"
        } else {
            "is held elsewhere in the project"
        };
        context.tell(format!("Item {0} stays, because its text {why}: ctxwarden show {0}", item.id))?;
    }
    Ok(())
}

fn undo_acceptance(context: &Context, id: EntryId) -> Result<()> {
    let engine = context.engine()?;
    let person = person::require(&engine, &format!("approve --undo {id}"))?;
    context.sync(&engine)?;
    let entries = engine.undo_acceptance(id, &person)?;
    entries.iter().filter(|_| context.json).try_for_each(|entry| print::entry(context, &engine, entry))?;
    let (flags, withdrawals): (Vec<Entry>, Vec<Entry>) =
        entries.into_iter().partition(|entry| !entry.detail.items.is_empty());
    context.tell(match (withdrawals.first(), flags.len()) {
        (None, 0) => format!("Nothing of entry {id} is left to undo."),
        (None, _) => format!("Took back the approval of {}. See `ctxwarden pending`.", flags_in(&flags)),
        (Some(_), items) => {
            format!("Took back the import, which leaves {} pending again.", count(items, "item"))
        }
    })
}

fn flags_in(entries: &[Entry]) -> String {
    let files: BTreeSet<&PathBuf> = entries.iter().map(|entry| &entry.path).collect();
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
        match item.subject {
            Subject::Config => context.reload_daemon()?,
            Subject::Passage if choice == Choice::Reject => tell_of_other_files(context, &engine, &item)?,
            _ => {}
        }
    }
    Ok(())
}

/// A copy that took its approval along has no item, so rejecting the original does not reach it.
fn tell_of_other_files(context: &Context, engine: &Engine, item: &Item) -> Result<()> {
    let longest = key(item.text.lines().max_by_key(|line| line.len()).unwrap_or_default());
    let places = engine.journal().line_anywhere(longest, 1)?;
    let other = places.iter().find(|line| line.presence == Presence::Present && line.path != item.path);
    other.map_or(Ok(()), |other| {
        let path = inert::path(&other.path);
        context.tell(format!("{path} has it too. `ctxwarden reject --text TEXT` takes it out of every file."))
    })
}
