//! `pending`: lists what awaits a person.

use super::prelude::*;

pub fn run(context: &Context, stale: Option<Duration>) -> Result<()> {
    let engine = context.engine()?;
    if let Some(age) = stale {
        return list_stale(context, &engine, age);
    }
    let items = engine.journal().pending()?;
    for item in &items {
        let entry = engine.journal().entry_of(item)?;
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
        let (time, writer) = (local_time(entry.time), print::writer_of(&entry));
        say(paint(DIM, format!("    {time}, written by {writer}\n")))?;
    }
    context.tell(match items.is_empty() {
        true => "Nothing is pending.",
        false => "Look closer with `ctxwarden show ID`; decide with `approve ID` or `reject ID`.",
    })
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
                    "writer": inert::masked_writer(&entry.writer),
                }))?;
            } else {
                let when = paint(DIM, format!("{}, {}", local_time(entry.time), print::writer_of(&entry)));
                say(format!("{} {}:{} {when}", paint(BOLD, entry.id), inert::path(&path), at + 1))?;
                say(format!("    │ {}", inert::excerpt(&line.text, 110)))?;
            }
        }
    }
    context.tell(match is_any {
        true => "\nMark what an entry added as reviewed with `ctxwarden approve ID`, or change it with `ctxwarden edit FILE`.",
        false => "No memory awaits review.",
    })
}
