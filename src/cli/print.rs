//! Prints what several commands show of the journal: entries, items and diffs.

use super::prelude::*;
use crate::inert::Mark;
use crate::journal;
use crate::model::Version;
use crate::pending::Listed;

/// A file's unreviewed item is used again once it is decided, and then no longer has the text of earlier entries.
pub fn items_of(engine: &Engine, entry: &Entry) -> journal::Result<Vec<Item>> {
    let items = entry.detail.items.iter().filter_map(|&id| engine.journal().find_item(id).transpose());
    let mut items = items.collect::<journal::Result<Vec<Item>>>()?;
    items.retain(
        |item| !matches!(item.subject, Subject::AgentWrites { first_entry } if first_entry > entry.id),
    );
    Ok(items)
}

pub fn writer_of(entry: &Entry) -> String {
    inert::line(&entry.writer.to_string())
}

pub fn entry(context: &Context, engine: &Engine, entry: &Entry) -> Result<()> {
    let items = items_of(engine, entry)?;
    if context.json {
        return output::json(&json!({
            "id": entry.id,
            "time": entry.time,
            "path": entry.path.to_string_lossy(),
            "action": entry.action,
            "writer": inert::masked_writer(&entry.writer),
            "note": entry.detail.note,
            "items": entry.detail.items,
            "reasons": items.iter().flat_map(Item::reasons).collect::<Vec<_>>(),
            "origins": inert::origins_json(&entry.detail.origins),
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
    parts.extend((entry.writer.kind != Kind::Unknown).then(|| format!("by {}", writer_of(entry))));
    parts.extend((!entry.detail.note.is_empty()).then(|| paint(DIM, inert::line(&entry.detail.note))));
    say(parts.join("  ").trim_end())?;
    for origin in &entry.detail.origins {
        say(format!("         {}", inert::line(&origin.to_string())))?;
    }
    for item in items {
        let family = item.findings.first().map(|finding| finding.family.to_string()).unwrap_or_default();
        let text = (!item.text.is_empty()).then(|| format!(" │ {}", inert::excerpt(&item.text, 80)));
        let by = (entry.detail.commits.len() > 1).then(|| format!(" by {}", entry.writer_of(item.id)));
        let by = inert::line(&by.unwrap_or_default());
        say(format!("         item {} ({family}){by}{}", item.id, text.unwrap_or_default()))?;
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
    if entry.action == Action::Reopened {
        return Ok(format!("Item {id} is back in {path}, and flagged as before."));
    }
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
        (Subject::KeptOut, true) => "the text is no longer kept out".to_owned(),
        (Subject::KeptOut, false) => "the text is kept out of every guarded file and store".to_owned(),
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

/// A word for a command line that we suggest.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}

pub fn item_json(listed: &Listed) -> Value {
    let (item, entry) = (&listed.with_all_findings(), &listed.entry);
    json!({
        "id": item.id,
        "path": item.path.to_string_lossy(),
        "state": item.state,
        "reasons": item.reasons(),
        "untrusted_text": mask_credentials(&item.text),
        "findings": item.shown_findings(),
        "origins": inert::origins_json(entry.origins_of_item(item)),
        "entry": entry.id,
        "time": entry.time,
        "writer": inert::masked_writer(&entry.writer),
        "project": item.project.to_string_lossy(),
        "paths": listed.paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "copies": listed.copies.iter().map(|copy| copy.id).collect::<Vec<_>>(),
    })
}

pub fn item_headline(item: &Item) -> String {
    let style = if item.state == State::Held { RED } else { YELLOW };
    let line = item.findings.iter().find_map(|finding| finding.span).map(|span| format!(":{}", span.line));
    let (id, state) = (paint(BOLD, item.id), paint(style, word(&item.state)));
    format!("{id} {state} {}{}", inert::path(&item.path), line.unwrap_or_default())
}

pub fn entry_diff(engine: &Engine, entry: &Entry) -> Result<()> {
    if entry.before == entry.written && entry.written == entry.after {
        return Ok(());
    }
    version_diff(engine, entry.before, entry.written)?;
    if entry.after == entry.before {
        say(paint(BOLD, "ctxwarden undid all of it."))
    } else if entry.after != entry.written {
        say(paint(BOLD, "ctxwarden then changed:"))?;
        version_diff(engine, entry.written, entry.after)
    } else {
        Ok(())
    }
}

pub fn version_diff(engine: &Engine, old: Option<Version>, new: Option<Version>) -> Result<()> {
    match engine.journal().kept_pair(old, new)? {
        Some((old, new)) => diff(&old, &new),
        None => say("The text is no longer stored: `ctxwarden gc` dropped it."),
    }
}

pub fn diff(old: &[u8], new: &[u8]) -> Result<()> {
    let rows = inert::unified(old, new);
    if rows.is_empty() && old != new {
        return say("Only the line ends or the encoding differ.");
    }
    rows.into_iter().try_for_each(|row| match row.mark {
        Mark::Added => say(paint(GREEN, row)),
        Mark::Removed => say(paint(RED, row)),
        Mark::Range => say(paint(CYAN, row)),
        Mark::Same => say(row),
    })
}

/// A unified diff without file names, already inert.
pub fn unified_diff(old: &[u8], new: &[u8]) -> String {
    inert::unified(old, new).iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}
