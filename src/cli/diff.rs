//! `diff`: shows what an entry changed.

use super::prelude::*;
use super::selection;

pub fn run(context: &Context, what: &str) -> Result<()> {
    let engine = context.engine()?;
    let entry = match what.parse() {
        Ok(id) => selection::entry_for(&engine, id)?,
        Err(_) => {
            let filter = selection::filter_at(&engine, Some(Path::new(what)))?;
            let latest =
                engine.journal().entries(&filter, 1, |entry| Ok(entry.before != entry.written))?.pop();
            latest.with_context(|| {
                format!("the journal has no change of {what}; `ctxwarden log` lists what it has")
            })?
        }
    };
    if context.json {
        let [before, written] = [entry.before, entry.written].map(|side| engine.journal().content(side));
        let (path, diff) = (entry.path.to_string_lossy(), print::unified_diff(&before?, &written?));
        return output::json(&json!({"id": entry.id, "path": path, "untrusted_text": diff}));
    }
    print::entry(context, &engine, &entry)?;
    print::entry_diff(&engine, &entry)
}
