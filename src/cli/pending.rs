//! `pending`: lists what awaits a person.

use super::prelude::*;
use super::selection::filter_at;
use crate::journal::Filter;

pub fn run(context: &Context, path: Option<&Path>, stale: Option<Duration>) -> Result<()> {
    let engine = context.engine()?;
    let filter = filter_at(&engine, path)?;
    if let Some(age) = stale {
        return list_stale(context, &engine, &filter, age);
    }
    let mut is_any = false;
    for item in &engine.journal().pending()? {
        let entry = engine.journal().entry_of(item)?;
        if !filter.covers(&item.path, &entry.writer) {
            continue;
        }
        is_any = true;
        if context.json {
            output::json(&print::item_json(item, &entry))?;
            continue;
        }
        say(print::item_headline(item))?;
        if !item.text.is_empty() {
            say(format!("    │ {}", inert::excerpt(&item.text, 110)))?;
        }
        for reason in item.explanation(&entry) {
            say(format!("    {}", inert::line(&reason)))?;
        }
        let (time, writer) = (local_time(entry.time), print::writer_of(&entry));
        say(paint(DIM, format!("    {time}, written by {writer}\n")))?;
    }
    context.tell(match is_any {
        false => "Nothing is pending.",
        true => "Look closer with `ctxwarden show ID`; decide with `approve ID` or `reject ID`.",
    })
}

fn list_stale(context: &Context, engine: &Engine, filter: &Filter, age: Duration) -> Result<()> {
    let mut is_any = false;
    for path in engine.memory_files()? {
        for (at, line) in engine.stale_lines(&path, age)? {
            let Some(entry) = line.entry.filter(|entry| filter.covers(&path, &entry.writer)) else {
                continue;
            };
            is_any = true;
            if context.json {
                output::json(&json!({
                    "id": entry.id,
                    "path": path.to_string_lossy(),
                    "state": "stale",
                    "reasons": ["stale: No person has reviewed this memory."],
                    "untrusted_text": mask_credentials(&line.text),
                    "origins": inert::origins_json(&entry.detail.origins),
                    "line": at + 1,
                    "time": entry.time,
                    "writer": inert::masked_writer(&entry.writer),
                }))?;
            } else {
                let when = paint(DIM, format!("{}, {}", local_time(entry.time), print::writer_of(&entry)));
                say(format!("{} {}:{} {when}", paint(BOLD, entry.id), inert::path(&path), at + 1))?;
                say(format!("    │ {}", inert::excerpt(&line.text, 110)))?;
                for origin in &entry.detail.origins {
                    say(format!("    {}", inert::line(&origin.to_string())))?;
                }
            }
        }
    }
    context.tell(match is_any {
        true => "\nMark what an entry added as reviewed with `ctxwarden approve ID`, or change it with `ctxwarden edit FILE`.",
        false => "No memory awaits review.",
    })
}
