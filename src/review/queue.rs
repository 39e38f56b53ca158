//! The pending items, the selected one, and the decisions that can be undone.

use anyhow::Result;

use super::{Decided, Host};
use crate::dirs::Dirs;
use crate::inert;
use crate::journal::{Filter, Journal};
use crate::model::{Choice, EntryId, Item, ItemId, State, Subject};
use crate::pending::{self, Group, Listed};
use crate::words::count;

pub struct Queue<'a> {
    pub dirs: &'a Dirs,
    pub journal: &'a Journal,
    pub host: &'a dyn Host,
    pub groups: Vec<Group>,
    /// The selected item, counting through all groups.
    pub at: usize,
    /// What the last key did, or why it could not. Already inert.
    pub message: Option<Result<String, String>>,
    decided: Vec<Decided<'a>>,
    /// The rows that the groups were made from.
    loaded: Vec<(ItemId, EntryId, State, usize)>,
}

impl<'a> Queue<'a> {
    pub fn load(dirs: &'a Dirs, journal: &'a Journal, host: &'a dyn Host) -> Result<Self> {
        let (groups, decided, loaded) = Default::default();
        let mut queue = Self { dirs, journal, host, groups, at: 0, message: None, decided, loaded };
        queue.refresh().map(|()| queue)
    }

    pub fn items(&self) -> impl Iterator<Item = (&Group, &Listed)> {
        self.groups.iter().flat_map(|group| group.0.iter().map(move |listed| (group, listed)))
    }

    pub fn current(&self) -> Option<(&Group, &Listed)> {
        self.items().nth(self.at)
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.reload(self.current().map(|(_, listed)| listed.item.id))
    }

    /// Selects this item if it is pending, or else the next one that still is.
    fn reload(&mut self, id: Option<ItemId>) -> Result<()> {
        let rows = self
            .journal
            .pending()?
            .into_iter()
            .map(|item| (item.id, item.entry, item.state, item.text.len()));
        let rows: Vec<_> = rows.collect();
        let following: Vec<ItemId> = self.items().skip(self.at).map(|(_, listed)| listed.item.id).collect();
        if rows != self.loaded {
            (self.groups, self.loaded) = (pending::groups(self.journal, &Filter::default())?, rows);
        }
        let place = |id| self.items().position(|(_, listed)| listed.with_copies().any(|item| item.id == id));
        self.at = id.into_iter().chain(following).find_map(place).unwrap_or(0);
        Ok(())
    }

    pub fn step(&mut self, by: isize) {
        self.at = (self.at as isize + by).rem_euclid(self.items().count().max(1) as isize) as usize;
        self.message = None;
    }

    pub fn decide(&mut self, choice: Choice) -> Result<()> {
        let Some((_, listed)) = self.current() else { return Ok(()) };
        let (item, copies) = (listed.item.clone(), listed.copies.len());
        let outcome = self.host.decide(&item, choice).and_then(|decided| {
            let message = describe(&decided, copies);
            self.decided.push(decided);
            self.reload_if_config(&item).map(|()| message)
        });
        self.show_outcome(item.id, outcome)
    }

    pub fn accept_group(&mut self) -> Result<()> {
        let Some((group, listed)) = self.current() else { return Ok(()) };
        let flags: Vec<Item> = group.flags().flat_map(Listed::with_copies).cloned().collect();
        let (id, firsts): (_, Vec<ItemId>) =
            (listed.item.id, group.flags().map(|flag| flag.item.id).collect());
        if flags.is_empty() {
            self.message =
                Some(Err("This group has no flags. Held text is decided one item at a time.".to_owned()));
            return Ok(());
        }
        let outcome = self.host.accept_flags(&flags).map(|decided| {
            let is_approved =
                |id: &&ItemId| self.journal.item(**id).is_ok_and(|item| item.state == State::Approved);
            let number = firsts.iter().filter(is_approved).count();
            self.decided.push(Decided { number, ..decided });
            format!("Accepted {}.", count(number, "flag"))
        });
        self.show_outcome(id, outcome)
    }

    pub fn undo(&mut self) -> Result<()> {
        // It is removed even if undoing it fails, so that the earlier decisions can still be undone.
        let Some(Decided { item, number, undo, .. }) = self.decided.pop() else {
            self.message = Some(Err("There is nothing to undo.".to_owned()));
            return Ok(());
        };
        let outcome = undo().and_then(|()| self.reload_if_config(&item));
        let outcome = outcome.map_err(|error| error.context("Cannot undo"));
        let what = if number > 1 { format!("{number} flags are") } else { format!("item {} is", item.id) };
        self.show_outcome(item.id, outcome.map(|()| format!("Undone: {what} pending again.")))
    }

    pub fn count_decisions(&self) -> (usize, usize) {
        let all: usize = self.decided.iter().map(|decided| decided.number).sum();
        let rejected = self.decided.iter().filter(|decided| decided.choice == Choice::Reject).count();
        (all - rejected, rejected)
    }

    fn reload_if_config(&self, item: &Item) -> Result<()> {
        if item.subject == Subject::Config { self.host.reload_daemon() } else { Ok(()) }
    }

    fn show_outcome(&mut self, id: ItemId, outcome: Result<String>) -> Result<()> {
        self.message = Some(outcome.map_err(|error| inert::line(&format!("{error:#}"))));
        self.reload(Some(id))
    }
}

fn describe(decided: &Decided<'_>, copies: usize) -> String {
    let Decided { item, choice, is_rewritten, .. } = decided;
    let (verb, effect) = match (choice, &item.subject) {
        (Choice::Approve { .. }, Subject::Config) => ("Approved", ": the new configuration is in force"),
        (Choice::Approve { .. }, _) if item.state == State::Held => ("Approved", ": it is back in the file"),
        (Choice::Approve { .. }, _) => ("Approved", ""),
        (Choice::Reject, _) if *is_rewritten => ("Rejected", ": it is out of the file"),
        (Choice::Reject, _) => ("Rejected", ""),
    };
    let others = (copies > 0).then(|| format!(" The same for {}.", count(copies, "more file")));
    format!("{verb} item {}{effect}.{}", item.id, others.unwrap_or_default())
}
