//! `approve`, and `reject` with ids: decide items.

use super::prelude::*;

pub fn run(context: &Context, ids: Vec<i64>, choice: Choice) -> Result<()> {
    let verb = if choice == Choice::Reject { "reject" } else { "approve" };
    let engine = context.engine()?;
    let listed: Vec<String> = ids.iter().map(i64::to_string).collect();
    let person = person::require(&engine, &format!("{verb} {}", listed.join(" ")))?;
    for &id in &ids {
        let is_memory_entry = choice != Choice::Reject && engine.is_memory_entry(EntryId(id))?;
        if engine.journal().find_item(ItemId(id))?.is_none() && !is_memory_entry {
            bail!("there is no item {id}; `ctxwarden pending` lists them");
        }
    }
    for id in ids {
        let Some(item) = engine.journal().find_item(ItemId(id))? else {
            let entry = engine.mark_reviewed(EntryId(id), &person)?;
            let path = inert::path(&entry.path);
            let message = format!("Marked what entry {id} added to {path} as reviewed.");
            print::outcome(context, &engine, &entry, &message)?;
            continue;
        };
        let entries = engine.decide(item.id, choice, &person)?;
        if entries.is_empty() {
            context.tell(format!("Item {id} was already {}.", word(&item.state)))?;
        }
        for entry in &entries {
            print::decision(context, &engine, entry)?;
        }
        if item.subject == Subject::Config {
            context.reload_daemon()?;
        }
    }
    Ok(())
}
