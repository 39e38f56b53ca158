//! `diff`: shows what an entry changed.

use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::{Context, output, print, real_path, selection};
use crate::journal::Filter;

pub fn run(context: &Context, what: &str) -> Result<()> {
    let guard = context.guard()?;
    let entry = match what.parse() {
        Ok(id) => selection::entry_for(&guard, id)?,
        Err(_) => {
            let filter = Filter { path: Some(real_path(Path::new(what))?), ..Filter::default() };
            let latest = guard.journal.entries(&filter, 1, |entry| Ok(entry.before != entry.written))?.pop();
            latest.with_context(|| {
                format!("the journal has no change of {what}; `ctxwarden log` lists what it has")
            })?
        }
    };
    if context.json {
        let diff = print::unified_diff(
            &guard.journal.content(entry.before)?,
            &guard.journal.content(entry.written)?,
        );
        return output::json(
            &json!({"id": entry.id, "path": entry.path.to_string_lossy(), "untrusted_text": diff}),
        );
    }
    print::entry(context, &guard, &entry)?;
    print::entry_diff(&guard, &entry)
}
