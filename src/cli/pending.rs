//! `pending` and `show`.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::output::{self, BOLD, DIM, RED, YELLOW, local_time, paint, say};
use super::{Context, Exit, diff, log};
use crate::detect::mask_credentials;
use crate::guard::Guard;
use crate::inert;
use crate::journal::{Entry, Item, State, Subject, word};

#[derive(clap::Args)]
pub struct Pending {
    /// List instead the memory that no person has reviewed, if at least this old
    #[arg(long, value_name = "AGE", num_args = 0..=1, default_missing_value = "0s", value_parser = humantime::parse_duration)]
    stale: Option<Duration>,
}

fn item_json(item: &Item, entry: &Entry) -> Value {
    json!({
        "id": item.id,
        "path": item.path.to_string_lossy(),
        "state": item.state,
        "reasons": item.reasons(),
        "untrusted_text": mask_credentials(&item.text),
        "findings": item.findings,
        "entry": entry.id,
        "time": entry.time,
        "writer": entry.writer,
    })
}

fn headline(item: &Item) -> String {
    let style = if item.state == State::Held { RED } else { YELLOW };
    let line = item.findings.iter().find_map(|finding| finding.span).map(|span| format!(":{}", span.line));
    format!(
        "{} {} {}{}",
        paint(BOLD, item.id),
        paint(style, word(&item.state)),
        inert::path(&item.path),
        line.unwrap_or_default()
    )
}

impl Pending {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let guard = context.guard()?;
        if let Some(age) = self.stale {
            return list_stale(context, &guard, age).map(|()| Exit::Fine);
        }
        let items = guard.journal.pending()?;
        for item in &items {
            let entry = guard.journal.entry(item.entry)?;
            if context.json {
                output::json(&item_json(item, &entry))?;
                continue;
            }
            say(headline(item))?;
            if !item.text.is_empty() {
                say(format!("    │ {}", inert::excerpt(&item.text, 110)))?;
            }
            for reason in item.reasons() {
                say(format!("    {}", inert::line(&reason)))?;
            }
            say(paint(
                DIM,
                format!(
                    "    {}, written by {}\n",
                    local_time(entry.time),
                    inert::line(&entry.writer.to_string())
                ),
            ))?;
        }
        if !context.json {
            say(if items.is_empty() {
                "Nothing is pending."
            } else {
                "Look closer with `ctxwarden show ID`; decide with `approve ID` or `reject ID`."
            })?;
        }
        Ok(Exit::Fine)
    }
}

fn list_stale(context: &Context, guard: &Guard, age: Duration) -> Result<()> {
    let mut is_any = false;
    for path in guard.memory_files()? {
        for (at, line) in guard.stale_lines(&path, age)? {
            let Some(entry) = line.entry else { continue };
            is_any = true;
            if context.json {
                output::json(&json!({
                    "id": entry.id,
                    "path": path.to_string_lossy(),
                    "state": "stale",
                    "reasons": ["stale: No person has reviewed this memory."],
                    "untrusted_text": mask_credentials(&line.text),
                    "line": at + 1,
                    "time": entry.time,
                    "writer": entry.writer,
                }))?;
            } else {
                let when = paint(
                    DIM,
                    format!("{}, {}", local_time(entry.time), inert::line(&entry.writer.to_string())),
                );
                say(format!(
                    "{} {}:{} {when}\n    │ {}",
                    paint(BOLD, entry.id),
                    inert::path(&path),
                    at + 1,
                    inert::excerpt(&line.text, 110)
                ))?;
            }
        }
    }
    match (context.json, is_any) {
        (true, _) => Ok(()),
        (false, true) => say(
            "\nMark what an entry added as reviewed with `ctxwarden approve ID`, or change it with `ctxwarden edit FILE`.",
        ),
        (false, false) => say("No memory awaits review."),
    }
}

pub(super) fn show(context: &Context, id: i64) -> Result<Exit> {
    let guard = context.guard()?;
    let Some(item) = guard.journal.find_item(id)? else {
        let entry = diff::entry_for(&guard, id)?;
        log::print(context, &guard, &entry)?;
        if !context.json {
            print_writer(&entry)?;
            diff::print_entry(&guard, &entry)?;
        }
        return Ok(Exit::Fine);
    };
    let entry = guard.journal.entry(item.entry)?;
    if context.json {
        return output::json(&item_json(&item, &entry)).map(|()| Exit::Fine);
    }
    say(headline(&item))?;
    say(format!("  time      {} (entry {})", local_time(entry.time), entry.id))?;
    print_writer(&entry)?;
    for finding in &item.findings {
        let place = finding
            .span
            .map(|span| format!(" [{}:{} to {}:{}]", span.line, span.column, span.end_line, span.end_column));
        say(format!(
            "  reason    {}: {}{}",
            finding.family,
            inert::line(&finding.reason),
            paint(DIM, place.unwrap_or_default())
        ))?;
    }
    say("")?;
    match item.subject {
        Subject::Write | Subject::Config => diff::print_entry(&guard, &entry)?,
        Subject::AgentWrites { first_entry } => {
            diff::print_versions(&guard, guard.journal.entry(first_entry)?.before, entry.after)?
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
    })?;
    Ok(Exit::Fine)
}

fn print_writer(entry: &Entry) -> Result<()> {
    inert::writer_facts(&entry.writer)
        .into_iter()
        .try_for_each(|(name, fact)| say(format!("  {name:<9} {fact}")))
}
