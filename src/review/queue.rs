//! The pending items, the one in hand, and the decisions that can be undone.

use anyhow::Result;

use crate::daemon::control::{self, Request};
use crate::guard::reopen::Decided;
use crate::guard::{Decision, Guard};
use crate::inert;
use crate::journal::{Item, State, Subject};
use crate::writer::Writer;

pub struct Queue<'a> {
    pub guard: &'a Guard,
    person: &'a Writer,
    pub items: Vec<Item>,
    pub at: usize,
    /// What the last key did, or why it could not. Already inert.
    pub message: Option<Result<String, String>>,
    decided: Vec<Decided>,
}

impl<'a> Queue<'a> {
    pub fn load(guard: &'a Guard, person: &'a Writer) -> Result<Self> {
        Ok(Self { guard, person, items: guard.journal.pending()?, at: 0, message: None, decided: Vec::new() })
    }

    pub fn current(&self) -> Option<&Item> {
        self.items.get(self.at)
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.reload(self.current().map_or(0, |item| item.id))
    }

    /// Takes this item in hand if it is pending, else the one that follows it.
    fn reload(&mut self, id: i64) -> Result<()> {
        self.items = self.guard.journal.pending()?;
        self.at = self.items.iter().position(|item| item.id >= id).unwrap_or(0);
        Ok(())
    }

    pub fn step(&mut self, by: isize) {
        self.at = (self.at as isize + by).rem_euclid(self.items.len().max(1) as isize) as usize;
        self.message = None;
    }

    pub fn decide(&mut self, decision: Decision) -> Result<()> {
        let Some(item) = self.current().cloned() else { return Ok(()) };
        let outcome = self.guard.decide_shown(&item, decision, self.person).and_then(|decided| {
            let message = describe(&decided);
            self.decided.push(decided);
            self.tell_daemon(&item).map(|()| message)
        });
        self.conclude(item.id, outcome)
    }

    pub fn undo(&mut self) -> Result<()> {
        let Some(decided) = self.decided.last() else {
            self.message = Some(Err("There is nothing to undo.".to_owned()));
            return Ok(());
        };
        let item = decided.item.clone();
        let outcome = self.guard.reopen(decided, self.person).and_then(|()| self.tell_daemon(&item));
        // One that cannot be undone must not bar the way to those before it.
        self.decided.pop();
        let outcome = outcome.map_err(|error| error.context("Cannot undo"));
        self.conclude(item.id, outcome.map(|()| format!("Undone: item {} is pending again.", item.id)))
    }

    pub fn tally(&self) -> (usize, usize) {
        let rejected = self.decided.iter().filter(|decided| decided.decision == Decision::Reject).count();
        (self.decided.len() - rejected, rejected)
    }

    fn tell_daemon(&self, item: &Item) -> Result<()> {
        if item.subject == Subject::Config {
            control::ask(&self.guard.dirs, Request::Reload)?;
        }
        Ok(())
    }

    fn conclude(&mut self, id: i64, outcome: Result<String>) -> Result<()> {
        self.message = Some(outcome.map_err(|error| inert::line(&format!("{error:#}"))));
        self.reload(id)
    }
}

fn describe(decided: &Decided) -> String {
    let Decided { item, decision, entries, .. } = decided;
    let is_rewritten = entries.iter().any(|entry| entry.before != entry.after);
    let (verb, effect) = match (decision, &item.subject) {
        (Decision::Approve { .. }, Subject::Config) => ("Approved", ": the new configuration is in force"),
        (Decision::Approve { .. }, _) if item.state == State::Held => {
            ("Approved", ": it is back in the file")
        }
        (Decision::Approve { .. }, _) => ("Approved", ""),
        (Decision::Reject, _) if is_rewritten => ("Rejected", ": it is out of the file"),
        (Decision::Reject, _) => ("Rejected", ""),
    };
    format!("{verb} item {}{effect}.", item.id)
}
