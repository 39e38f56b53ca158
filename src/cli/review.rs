//! `review`: opens the review screen, and carries out what the person decides on it.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use super::output::say;
use super::{Context, person};
use crate::guard::Guard;
use crate::journal::Item;
use crate::model::Choice;
use crate::review::{self, Decided};
use crate::writer::Writer;

pub fn run(context: &Context) -> Result<()> {
    let guard = context.guard()?;
    let person = person::require(&guard, "review")?;
    ensure!(
        !context.json && io::stdin().is_terminal() && io::stdout().is_terminal(),
        "`ctxwarden review` needs a terminal; without one, use `pending`, `approve` and `reject`"
    );
    context.sync(&guard)?;
    if guard.journal.pending()?.is_empty() {
        return say("Nothing is pending.");
    }
    let host = Reviewer { context, guard: &guard, person };
    let (approved, rejected) = review::run(&context.dirs, &guard.journal, &host)?;
    let pending = guard.journal.pending()?.len();
    say(format!("{approved} approved, {rejected} rejected, {pending} still pending."))
}

struct Reviewer<'a> {
    context: &'a Context,
    guard: &'a Guard,
    person: Writer,
}

impl review::Host for Reviewer<'_> {
    fn decide(&self, shown: &Item, choice: Choice) -> Result<Decided<'_>> {
        let decided = self.guard.decide_shown(shown, choice, &self.person)?;
        Ok(Decided {
            item: decided.item.clone(),
            choice: decided.decision,
            is_rewritten: decided.entries.iter().any(|entry| entry.before != entry.after),
            undo: Box::new(move || self.guard.reopen(&decided, &self.person)),
        })
    }

    fn sides(&self, item: &Item) -> Result<(Vec<u8>, Vec<u8>)> {
        let edit = self.guard.edit_for(item, false)?;
        Ok((edit.from.unwrap_or_default(), edit.to.unwrap_or_default()))
    }

    fn reload_daemon(&self) -> Result<()> {
        self.context.reload_daemon()
    }
}
