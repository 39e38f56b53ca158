//! `log`: lists journal entries.

use super::prelude::*;
use super::selection::{Selection, filter_at};
use crate::ocsf;
use crate::text::Change;

const FOLLOW_EVERY: Duration = Duration::from_millis(200);
const DEFAULT_LIMIT: usize = 1000;
/// How many entries are read at a time, when there may be any number of them.
const BATCH: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Layout {
    Text,
    Json,
    Ocsf,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Only entries that added or removed a line with this text, in any letter case
    #[arg(long, value_name = "TEXT", visible_alias = "grep", allow_hyphen_values = true)]
    text: Option<String>,
    /// The latest N entries, or with --after the next N; 0 for all [default: 1000, or all with --after]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Resume after this entry, given by its id or by its event's uid
    #[arg(long, value_name = "ID")]
    after: Option<String>,
    /// Keep printing entries as they are made
    #[arg(short, long)]
    follow: bool,
    /// ocsf prints events for a collector, from the first entry on
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Layout,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let context = &Context { dirs: context.dirs.clone(), json: context.json || args.format != Layout::Text };
    let engine = context.engine()?;
    let (journal, mut filter) = (engine.journal(), args.selection.filter(&engine)?);
    if args.text.is_some() {
        update_index(&engine, Index::Text);
        filter.text.clone_from(&args.text);
    }
    let needle = args.text.as_deref().map(str::to_lowercase);
    let keep = |entry: &Entry| needle.as_ref().map_or(Ok(true), |needle| touches(&engine, entry, needle));
    let events = (args.format == Layout::Ocsf).then(|| ocsf::Source::of(journal));
    let print = |entry: &Entry| match &events {
        Some(events) => output::json(&events.event(entry, &print::items_of(&engine, entry)?)?),
        None => print::entry(context, &engine, entry),
    };
    filter.above_id = args.after.as_deref().map(|after| resume_point(journal, after)).transpose()?;
    // A collector must get every entry.
    let default = if args.after.is_some() || events.is_some() { 0 } else { DEFAULT_LIMIT };
    let limit = Some(args.limit.unwrap_or(default)).filter(|&limit| limit > 0);
    let (mut left, mut has_printed) = (limit.unwrap_or(usize::MAX), false);
    if let Some(limit) = limit.filter(|_| args.after.is_none()) {
        let mut entries = journal.entries(&filter, limit.saturating_add(1), keep)?;
        if entries.len() > limit {
            entries.remove(0);
            if args.limit.is_none() {
                output::warn(&format!("Showing the latest {limit} entries; `--limit 0` shows all."));
            }
        }
        entries.iter().try_for_each(print)?;
        (filter.above_id, has_printed) = (entries.last().map(|entry| entry.id), !entries.is_empty());
        left = if args.follow { usize::MAX } else { 0 };
    }
    while left > 0 {
        let entries = journal.earliest_entries(&filter, left.min(BATCH), keep)?;
        for entry in &entries {
            print(entry)?;
            (filter.above_id, left, has_printed) = (Some(entry.id), left - 1, true);
        }
        if entries.len() < BATCH && left > 0 {
            if !args.follow {
                break;
            }
            std::thread::sleep(FOLLOW_EVERY);
            // A shipper would otherwise wait for ever on a journal that was moved aside.
            journal.require_present()?;
            // The project may have gained a memory file.
            filter.memory = filter_at(&engine, filter.path.as_deref())?.memory;
        }
    }
    if has_printed { Ok(()) } else { context.tell("No entries.") }
}

/// A journal that was replaced uses the same ids again, so after a uid that it lacks, all its entries are due.
fn resume_point(journal: &Journal, after: &str) -> Result<EntryId> {
    let id = after.split('-').next().and_then(|id| id.parse().ok()).map(EntryId);
    let id = id.context("--after takes an entry's id, or an event's `metadata.uid`; 0 is the start")?;
    if !after.contains('-') {
        if journal.is_beyond_last_id(id)? {
            output::warn(&format!(
                "warning: this journal has not reached {id}; if it was replaced, use `--after 0`"
            ));
        }
    } else if journal.find_entry(id)?.is_none() || ocsf::uid(id, &journal.link_of(id)?) != after {
        output::warn(
            "warning: the journal was replaced or rewritten since that event, so all of it is printed",
        );
        return Ok(EntryId(0));
    }
    Ok(id)
}

fn touches(engine: &Engine, entry: &Entry, needle: &str) -> crate::journal::Result<bool> {
    let load = |version| match version {
        Some(version) => engine.journal().kept_content(version).map(Option::unwrap_or_default),
        None => Ok(Vec::new()),
    };
    let (before, written) = (load(entry.before)?, load(entry.written)?);
    let change = Change::between(&before, &written);
    let lines = [change.after.join(change.added()), change.before.join(change.dropped())];
    // An unreviewed item also gathers what later entries wrote.
    let is_own =
        |item: &Item| entry.before == entry.written || !matches!(item.subject, Subject::AgentWrites { .. });
    let items = print::items_of(engine, entry)?.into_iter().filter(is_own).map(|item| item.text);
    Ok(lines.into_iter().chain(items).any(|text| text.to_lowercase().contains(needle)))
}
