//! `approve` and `reject`: decide items.

use anyhow::{Result, bail};

use super::output::say;
use super::{Context, person, print};
use crate::inert;
use crate::journal::{Subject, word};
use crate::model::Choice;

pub fn run(context: &Context, ids: Vec<i64>, choice: Choice) -> Result<()> {
    let verb = if choice == Choice::Reject { "reject" } else { "approve" };
    let guard = context.guard()?;
    let listed: Vec<String> = ids.iter().map(i64::to_string).collect();
    let person = person::require(&guard, &format!("{verb} {}", listed.join(" ")))?;
    for &id in &ids {
        let is_memory_entry = choice != Choice::Reject && guard.is_memory_entry(id)?;
        if guard.journal.find_item(id)?.is_none() && !is_memory_entry {
            bail!("there is no item {id}; `ctxwarden pending` lists them");
        }
    }
    for id in ids {
        let Some(item) = guard.journal.find_item(id)? else {
            let entry = guard.mark_reviewed(id, &person)?;
            let path = inert::path(&entry.path);
            let message = format!("Marked what entry {id} added to {path} as reviewed.");
            print::outcome(context, &guard, &entry, &message)?;
            continue;
        };
        let entries = guard.decide(id, choice, &person)?;
        if entries.is_empty() && !context.json {
            say(format!("Item {id} was already {}.", word(&item.state)))?;
        }
        for entry in &entries {
            print::decision(context, &guard, entry)?;
        }
        if item.subject == Subject::Config {
            context.reload_daemon()?;
        }
    }
    Ok(())
}
