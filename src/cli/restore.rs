//! `restore`: makes a file what it was at a journal entry.

use anyhow::{Result, ensure};

use super::{Context, person, print};

pub fn run(context: &Context, id: i64, before: bool) -> Result<()> {
    let guard = context.guard()?;
    let person = person::require(&guard, &format!("restore {id}"))?;
    ensure!(
        guard.journal.find_item(id)?.is_none(),
        "{id} is an item, not an entry; put its text back with `ctxwarden approve {id}`"
    );
    print::change(context, &guard, "Restored", &guard.restore(id, before, &person)?)
}
