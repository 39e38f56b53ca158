//! Prints a journal entry as a line of the log, or as the outcome of a command.

use anyhow::Result;
use serde_json::json;

use crate::cli::Context;
use crate::cli::output::{self, BOLD, DIM, GREEN, RED, YELLOW, local_time, paint, say};
use crate::engine::Engine;
use crate::inert;
use crate::journal;
use crate::model::{Action, Entry, Item, Kind, State, Subject, word};

pub fn items_of(engine: &Engine, entry: &Entry) -> journal::Result<Vec<Item>> {
    entry.detail.items.iter().filter_map(|&id| engine.journal().find_item(id).transpose()).collect()
}

pub fn entry(context: &Context, engine: &Engine, entry: &Entry) -> Result<()> {
    let items = items_of(engine, entry)?;
    if context.json {
        return output::json(&json!({
            "id": entry.id,
            "time": entry.time,
            "path": entry.path.to_string_lossy(),
            "action": entry.action,
            "writer": entry.writer,
            "note": entry.detail.note,
            "items": entry.detail.items,
            "reasons": items.iter().flat_map(Item::reasons).collect::<Vec<_>>(),
        }));
    }
    let style = match entry.action {
        Action::Held | Action::Refused | Action::Blocked | Action::Unguarded | Action::Damaged => RED,
        Action::Flagged | Action::Downtime | Action::Paused | Action::Expired => YELLOW,
        Action::Approved => GREEN,
        _ => anstyle::Style::new(),
    };
    let mut parts = vec![
        paint(BOLD, format!("{:>5}", entry.id)),
        paint(DIM, local_time(entry.time)),
        paint(style, format!("{:<11}", word(&entry.action))),
    ];
    parts.extend((entry.path != engine.dirs().state).then(|| inert::path(&entry.path)));
    parts.extend(
        (entry.writer.kind != Kind::Unknown)
            .then(|| format!("by {}", inert::line(&entry.writer.to_string()))),
    );
    parts.extend((!entry.detail.note.is_empty()).then(|| paint(DIM, inert::line(&entry.detail.note))));
    say(parts.join("  ").trim_end())?;
    for item in items {
        let family = item.findings.first().map(|finding| finding.family.to_string()).unwrap_or_default();
        let text = (!item.text.is_empty()).then(|| format!(" │ {}", inert::excerpt(&item.text, 80)));
        say(format!("         item {} ({family}){}", item.id, text.unwrap_or_default()))?;
    }
    Ok(())
}

/// Prints `message` for a person, or the entry for a program.
pub fn outcome(context: &Context, engine: &Engine, made: &Entry, message: &str) -> Result<()> {
    if context.json { entry(context, engine, made) } else { say(message) }
}

pub fn change(context: &Context, engine: &Engine, verb: &str, entry: &Entry) -> Result<()> {
    let (path, id) = (inert::path(&entry.path), entry.id);
    outcome(context, engine, entry, &format!("{verb} {path}. Undo: ctxwarden restore {id} --before"))
}

pub fn decision(context: &Context, engine: &Engine, entry: &Entry) -> Result<()> {
    outcome(context, engine, entry, &describe_decision(engine, entry)?)
}

fn describe_decision(engine: &Engine, entry: &Entry) -> Result<String> {
    let path = inert::path(&entry.path);
    let Some(&id) = entry.detail.items.first() else {
        return Ok(format!("Changed {path}. Undo: ctxwarden restore {} --before", entry.id));
    };
    let item = engine.journal().item(id)?;
    let is_approved = item.state == State::Approved;
    let effect = match (&item.subject, is_approved) {
        (Subject::Config, true) => {
            return Ok(format!("Approved {id}: the new configuration is in force. Undo: edit {path}"));
        }
        (Subject::Oversize { .. }, true) => {
            return Ok(format!("Approved {id}: {path} is back, unchecked while it is past the size limit."));
        }
        (Subject::Spread | Subject::Notice, false) => return Ok(format!("Rejected {id}, which closes it.")),
        (Subject::Spread | Subject::Notice, true) => format!("it is allowed in {path}"),
        (Subject::Config, false) => "the old configuration stays in force".to_owned(),
        (Subject::Write | Subject::AgentWrites { .. } | Subject::Unlink { .. }, _) => {
            format!("the change to {path} {}", if is_approved { "stands" } else { "is undone" })
        }
        (_, true) if entry.before != entry.after => format!("it is back in {path}"),
        (_, true) => format!("it is in {path}"),
        (_, false) => format!("it is out of {path}"),
    };
    Ok(match is_approved {
        true => format!("Approved {id}: {effect}. Undo: ctxwarden reject {id}"),
        false => format!("Rejected {id}: {effect}. Undo: ctxwarden approve {id}"),
    })
}
