//! `restore`: makes a file what it was at a journal entry.

use super::prelude::*;

pub fn run(context: &Context, id: i64, before: bool) -> Result<()> {
    let engine = context.engine()?;
    let person = person::require(&engine, &format!("restore {id}"))?;
    ensure!(
        engine.journal().find_item(ItemId(id))?.is_none(),
        "{id} is an item, not an entry; put its text back with `ctxwarden approve {id}`"
    );
    print::change(context, &engine, "Restored", &engine.restore(EntryId(id), before, &person)?)
}
