//! `review`: opens the review screen, and carries out what the person decides on it.

use std::io::{self, IsTerminal};

use super::prelude::*;
use crate::review::{self, Decided};
use crate::store::{self, Direction};

pub fn run(context: &Context) -> Result<()> {
    let engine = context.engine()?;
    let person = person::require(&engine, "review")?;
    ensure!(
        !context.json && io::stdin().is_terminal() && io::stdout().is_terminal(),
        "`ctxwarden review` needs a terminal; without one, use `pending`, `approve` and `reject`"
    );
    context.sync(&engine)?;
    if engine.journal().pending()?.is_empty() {
        return say("Nothing is pending.");
    }
    let host = Reviewer { context, engine: &engine, person };
    let (approved, rejected) = review::run(&context.dirs, engine.journal(), &host)?;
    let pending = crate::pending::items(engine.journal())?.len();
    say(format!("{approved} approved, {rejected} rejected, {pending} still pending."))
}

struct Reviewer<'a> {
    context: &'a Context,
    engine: &'a Engine,
    person: Writer,
}

impl review::Host for Reviewer<'_> {
    fn decide(&self, shown: &Item, choice: Choice) -> Result<Decided<'_>> {
        let decided = self.engine.decide_shown(shown, choice, &self.person)?;
        Ok(Decided {
            item: decided.item.clone(),
            number: 1,
            choice: decided.choice,
            is_rewritten: decided.entries.iter().any(|entry| entry.before != entry.after),
            undo: Box::new(move || self.engine.reopen(&decided, &self.person)),
        })
    }

    fn accept_flags(&self, shown: &[Item]) -> Result<Decided<'_>> {
        let (whole, entries) =
            self.engine.accept_flags(shown, "accepted the flags of one arrival", &self.person)?;
        let is_accepted = |item: &&Item| entries.iter().any(|entry| entry.detail.items.contains(&item.id));
        Ok(Decided {
            item: shown.iter().find(is_accepted).context("the flags have changed; look again")?.clone(),
            number: entries.len(),
            choice: Choice::Approve { everywhere: false },
            is_rewritten: false,
            undo: Box::new(move || self.engine.undo_acceptance(whole.id, &self.person).map(drop)),
        })
    }

    fn sides(&self, item: &Item) -> Result<(Vec<u8>, Vec<u8>)> {
        let edit = store::text::edit_for(self.engine.journal(), item, Direction::Back)?;
        Ok((edit.from.unwrap_or_default(), edit.to.unwrap_or_default()))
    }

    fn reload_daemon(&self) -> Result<()> {
        self.context.reload_daemon()
    }
}
