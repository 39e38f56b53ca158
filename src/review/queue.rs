//! The pending items, the selected one, and the decisions that can be undone.

use anyhow::Result;

use super::{Decided, Host};
use crate::dirs::Dirs;
use crate::inert;
use crate::journal::Journal;
use crate::model::{Choice, Item, ItemId, State, Subject};

pub struct Queue<'a> {
    pub dirs: &'a Dirs,
    pub journal: &'a Journal,
    pub host: &'a dyn Host,
    pub items: Vec<Item>,
    pub at: usize,
    /// What the last key did, or why it could not. Already inert.
    pub message: Option<Result<String, String>>,
    decided: Vec<Decided<'a>>,
}

impl<'a> Queue<'a> {
    pub fn load(dirs: &'a Dirs, journal: &'a Journal, host: &'a dyn Host) -> Result<Self> {
        Ok(Self { dirs, journal, host, items: journal.pending()?, at: 0, message: None, decided: Vec::new() })
    }

    pub fn current(&self) -> Option<&Item> {
        self.items.get(self.at)
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.reload(self.current().map_or(ItemId(0), |item| item.id))
    }

    /// Selects this item if it is pending, or else the one that follows it.
    fn reload(&mut self, id: ItemId) -> Result<()> {
        self.items = self.journal.pending()?;
        self.at = self.items.iter().position(|item| item.id >= id).unwrap_or(0);
        Ok(())
    }

    pub fn step(&mut self, by: isize) {
        self.at = (self.at as isize + by).rem_euclid(self.items.len().max(1) as isize) as usize;
        self.message = None;
    }

    pub fn decide(&mut self, choice: Choice) -> Result<()> {
        let Some(item) = self.current().cloned() else { return Ok(()) };
        let outcome = self.host.decide(&item, choice).and_then(|decided| {
            let message = describe(&decided);
            self.decided.push(decided);
            self.reload_if_config(&item).map(|()| message)
        });
        self.show_outcome(item.id, outcome)
    }

    pub fn undo(&mut self) -> Result<()> {
        // It is removed even if undoing it fails, so that the earlier decisions can still be undone.
        let Some(Decided { item, undo, .. }) = self.decided.pop() else {
            self.message = Some(Err("There is nothing to undo.".to_owned()));
            return Ok(());
        };
        let outcome = undo().and_then(|()| self.reload_if_config(&item));
        let outcome = outcome.map_err(|error| error.context("Cannot undo"));
        self.show_outcome(item.id, outcome.map(|()| format!("Undone: item {} is pending again.", item.id)))
    }

    pub fn count_decisions(&self) -> (usize, usize) {
        let rejected = self.decided.iter().filter(|decided| decided.choice == Choice::Reject).count();
        (self.decided.len() - rejected, rejected)
    }

    fn reload_if_config(&self, item: &Item) -> Result<()> {
        if item.subject == Subject::Config { self.host.reload_daemon() } else { Ok(()) }
    }

    fn show_outcome(&mut self, id: ItemId, outcome: Result<String>) -> Result<()> {
        self.message = Some(outcome.map_err(|error| inert::line(&format!("{error:#}"))));
        self.reload(id)
    }
}

fn describe(decided: &Decided<'_>) -> String {
    let Decided { item, choice, is_rewritten, .. } = decided;
    let (verb, effect) = match (choice, &item.subject) {
        (Choice::Approve { .. }, Subject::Config) => ("Approved", ": the new configuration is in force"),
        (Choice::Approve { .. }, _) if item.state == State::Held => ("Approved", ": it is back in the file"),
        (Choice::Approve { .. }, _) => ("Approved", ""),
        (Choice::Reject, _) if *is_rewritten => ("Rejected", ": it is out of the file"),
        (Choice::Reject, _) => ("Rejected", ""),
    };
    format!("{verb} item {}{effect}.", item.id)
}
