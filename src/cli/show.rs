//! `show`: prints one item or entry in full.

use anyhow::Result;

use super::output::{self, DIM, local_time, paint, say};
use super::{Context, print, selection};
use crate::inert;
use crate::journal::{Entry, State, Subject};

pub fn run(context: &Context, id: i64) -> Result<()> {
    let guard = context.guard()?;
    let Some(item) = guard.journal.find_item(id)? else {
        let entry = selection::entry_for(&guard, id)?;
        print::entry(context, &guard, &entry)?;
        if !context.json {
            print_writer(&entry)?;
            print::entry_diff(&guard, &entry)?;
        }
        return Ok(());
    };
    let entry = guard.journal.entry(item.entry)?;
    if context.json {
        return output::json(&print::item_json(&item, &entry));
    }
    say(print::item_headline(&item))?;
    say(format!("  time      {} (entry {})", local_time(entry.time), entry.id))?;
    print_writer(&entry)?;
    for finding in &item.findings {
        let place = finding
            .span
            .map(|span| format!(" [{}:{} to {}:{}]", span.line, span.column, span.end_line, span.end_column));
        let place = paint(DIM, place.unwrap_or_default());
        say(format!("  reason    {}: {}{place}", finding.family, inert::line(&finding.reason)))?;
    }
    say("")?;
    match item.subject {
        Subject::Write | Subject::Config => print::entry_diff(&guard, &entry)?,
        Subject::AgentWrites { first_entry } => {
            print::version_diff(&guard, guard.journal.entry(first_entry)?.before, entry.after)?
        }
        _ => inert::text(&item.text).lines().try_for_each(|line| say(format!("  │ {line}")))?,
    }
    say(match item.state {
        State::Held => format!("\nPut it back: ctxwarden approve {id}\nKeep it out: ctxwarden reject {id}"),
        State::Rejected => format!("\nPut it back: ctxwarden approve {id}"),
        State::Flagged | State::Unreviewed => {
            format!("\nKeep it:     ctxwarden approve {id}\nTake it out: ctxwarden reject {id}")
        }
        State::Approved => format!("\nTake it out: ctxwarden reject {id}"),
        State::Gone => "\nIt no longer awaits a decision.".to_owned(),
    })
}

fn print_writer(entry: &Entry) -> Result<()> {
    inert::writer_facts(&entry.writer)
        .into_iter()
        .try_for_each(|(name, fact)| say(format!("  {name:<9} {fact}")))
}
