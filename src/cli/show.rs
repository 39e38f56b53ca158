//! `show`: prints one item or entry in full.

use super::prelude::*;
use super::selection;
use crate::model::Origin;
use crate::pending::Listed;

pub fn run(context: &Context, id: i64) -> Result<()> {
    let engine = context.engine()?;
    let Some(item) = engine.journal().find_item(ItemId(id))? else {
        let mut entry = selection::entry_for(&engine, id)?;
        if context.json {
            return print::entry(context, &engine, &entry);
        }
        let origins = std::mem::take(&mut entry.detail.origins);
        print::entry(context, &engine, &entry)?;
        print_writer(&entry)?;
        origins.iter().try_for_each(print_origin)?;
        return print::entry_diff(&engine, &entry);
    };
    let in_git = super::repository::note_on(&engine, &item)?;
    let listed = Listed::of(engine.journal(), item)?;
    if context.json {
        let mut fields = print::item_json(&listed);
        if let Some(note) = in_git {
            fields["git"] = note.into();
        }
        return output::json(&fields);
    }
    let (item, entry) = (listed.with_all_findings(), listed.entry);
    say(print::item_headline(&item))?;
    listed.paths.iter().skip(1).try_for_each(|path| say(format!("  also in   {}", inert::path(path))))?;
    say(format!("  time      {} (entry {})", local_time(entry.time), entry.id))?;
    print_writer(&entry)?;
    let origins = entry.origins_of_item(&item);
    origins.iter().copied().try_for_each(print_origin)?;
    for finding in item.shown_findings().iter().filter_map(|finding| finding.besides(&origins)) {
        let place = finding
            .span
            .map(|span| format!(" [{}:{} to {}:{}]", span.line, span.column, span.end_line, span.end_column));
        let place = paint(DIM, place.unwrap_or_default());
        say(format!("  reason    {}: {}{place}", finding.family, inert::line(&finding.reason)))?;
    }
    if let Some(note) = in_git {
        say(format!("  git       {}", inert::line(&note)))?;
    }
    say("")?;
    match item.subject {
        Subject::Write | Subject::Config => print::entry_diff(&engine, &entry)?,
        Subject::AgentWrites { first_entry } => {
            print::version_diff(&engine, engine.journal().entry(first_entry)?.before, entry.after)?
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

fn print_origin(origin: &Origin) -> Result<()> {
    say(format!("  origin    {}", inert::line(&origin.to_string())))?;
    match origin.excerpt.as_str() {
        "" => Ok(()),
        excerpt => say(format!("            │ {}", inert::line(excerpt))),
    }
}

fn print_writer(entry: &Entry) -> Result<()> {
    let facts = inert::writer_facts(&entry.writer);
    facts.iter().try_for_each(|(name, fact)| say(format!("  {name:<9} {fact}")))
}
