//! `pending`: lists what awaits a person.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::output::{self, BOLD, DIM, local_time, paint, say};
use super::{Context, print};
use crate::detect::mask_credentials;
use crate::engine::Engine;
use crate::inert;

pub fn run(context: &Context, stale: Option<Duration>) -> Result<()> {
    let engine = context.engine()?;
    if let Some(age) = stale {
        return list_stale(context, &engine, age);
    }
    let items = engine.journal().pending()?;
    for item in &items {
        let entry = engine.journal().entry(item.entry)?;
        if context.json {
            output::json(&print::item_json(item, &entry))?;
            continue;
        }
        say(print::item_headline(item))?;
        if !item.text.is_empty() {
            say(format!("    │ {}", inert::excerpt(&item.text, 110)))?;
        }
        for reason in item.reasons() {
            say(format!("    {}", inert::line(&reason)))?;
        }
        let writer = inert::line(&entry.writer.to_string());
        say(paint(DIM, format!("    {}, written by {writer}\n", local_time(entry.time))))?;
    }
    if !context.json {
        say(if items.is_empty() {
            "Nothing is pending."
        } else {
            "Look closer with `ctxwarden show ID`; decide with `approve ID` or `reject ID`."
        })?;
    }
    Ok(())
}

fn list_stale(context: &Context, engine: &Engine, age: Duration) -> Result<()> {
    let mut is_any = false;
    for path in engine.memory_files()? {
        for (at, line) in engine.stale_lines(&path, age)? {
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
                let writer = inert::line(&entry.writer.to_string());
                let when = paint(DIM, format!("{}, {writer}", local_time(entry.time)));
                say(format!("{} {}:{} {when}", paint(BOLD, entry.id), inert::path(&path), at + 1))?;
                say(format!("    │ {}", inert::excerpt(&line.text, 110)))?;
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
