//! `diff`: shows what an entry changed.

use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::{Context, output, print, real_path, selection};
use crate::journal::Filter;

pub fn run(context: &Context, what: &str) -> Result<()> {
    let engine = context.engine()?;
    let entry = match what.parse() {
        Ok(id) => selection::entry_for(&engine, id)?,
        Err(_) => {
            let filter = Filter { path: Some(real_path(Path::new(what))?), ..Filter::default() };
            let latest =
                engine.journal().entries(&filter, 1, |entry| Ok(entry.before != entry.written))?.pop();
            latest.with_context(|| {
                format!("the journal has no change of {what}; `ctxwarden log` lists what it has")
            })?
        }
    };
    if context.json {
        let diff = print::unified_diff(
            &engine.journal().content(entry.before)?,
            &engine.journal().content(entry.written)?,
        );
        return output::json(
            &json!({"id": entry.id, "path": entry.path.to_string_lossy(), "untrusted_text": diff}),
        );
    }
    print::entry(context, &engine, &entry)?;
    print::entry_diff(&engine, &entry)
}
