//! `log`: lists journal entries.

use super::prelude::*;
use super::selection::{Selection, filter_at};
use crate::text::Change;

const FOLLOW_EVERY: Duration = Duration::from_millis(200);
const DEFAULT_LIMIT: usize = 1000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Only entries that added or removed a line with this text, in any letter case
    #[arg(long, value_name = "TEXT", visible_alias = "grep")]
    text: Option<String>,
    /// The latest N entries; 0 for all [default: 1000]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Keep printing entries as they are made
    #[arg(short, long)]
    follow: bool,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let engine = context.engine()?;
    let mut filter = args.selection.filter(&engine)?;
    let needle = args.text.as_deref().map(str::to_lowercase);
    let keep = |entry: &Entry| needle.as_ref().map_or(Ok(true), |needle| touches(&engine, entry, needle));
    let limit = Some(args.limit.unwrap_or(DEFAULT_LIMIT)).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    let mut entries = engine.journal().entries(&filter, limit.saturating_add(1), keep)?;
    if entries.len() > limit {
        entries.remove(0);
        if args.limit.is_none() {
            output::warn(&format!("Showing the latest {limit} entries; `--limit 0` shows all."));
        }
    } else if entries.is_empty() && !args.follow {
        context.tell("No entries.")?;
    }
    loop {
        for entry in &entries {
            print::entry(context, &engine, entry)?;
            filter.above_id = Some(entry.id);
        }
        if !args.follow {
            return Ok(());
        }
        std::thread::sleep(FOLLOW_EVERY);
        // The project may have gained a memory file.
        filter.memory = filter_at(&engine, filter.path.as_deref())?.memory;
        entries = engine.journal().entries(&filter, usize::MAX, keep)?;
    }
}

fn touches(engine: &Engine, entry: &Entry, needle: &str) -> crate::journal::Result<bool> {
    let load = |version| match version {
        Some(version) => engine.journal().kept_content(version).map(Option::unwrap_or_default),
        None => Ok(Vec::new()),
    };
    let (before, written) = (load(entry.before)?, load(entry.written)?);
    let change = Change::between(&before, &written);
    let lines = [change.after.join(change.added()), change.before.join(change.dropped())];
    let items = print::items_of(engine, entry)?.into_iter().map(|item| item.text);
    Ok(lines.into_iter().chain(items).any(|text| text.to_lowercase().contains(needle)))
}
