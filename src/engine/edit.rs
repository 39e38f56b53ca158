//! Changes that we make on request. Each is journalled as an intent, then made, and then given its entry.

use std::path::Path;

use super::Engine;
use super::lines::Standing;
use crate::catalog::Format;
use crate::journal::{self, Tx};
use crate::model::{Action, Entry, Finding, Item, State, Trigger, Writer};
use crate::policy::{self, Case, GitState, Ruling, Unit, UnitFacts};
use crate::store::{self, Applied, Context, Direction, FileError, Plan, Site};
use crate::text::{Edit, line_keys};

/// How often a change starts over because someone else wrote first.
const MAX_ATTEMPTS: usize = 50;

/// Adds to the entry of a change that has been made.
pub type Finish<'a> = &'a dyn Fn(&mut Tx<'_>) -> journal::Result<()>;

impl Engine {
    /// `moved` is an item, and the state that the change gives it.
    pub(super) fn change(
        &self,
        site: &Site<'_>,
        (action, writer): (Action, &Writer),
        moved: Option<(&Item, State)>,
        plan: &dyn Fn() -> store::Result<Plan>,
        finish: Finish<'_>,
    ) -> store::Result<Entry> {
        let (journal, target) = (&self.journal, site.target);
        let is_by_person =
            matches!(action, Action::Approved | Action::Edited | Action::Restored | Action::Configured);
        let standing = if is_by_person { Standing::Reviewed } else { Standing::Returning };
        for _ in 0..MAX_ATTEMPTS {
            let Plan { patch, versions, rulings, subject } = plan().context(&cannot_change(&target.path))?;
            let doubts = self.doubts(target, versions.as_ref(), None)?;
            let record_entry = || {
                journal.record(&target.path, action, writer, |tx| {
                    if let Some((item, state)) = moved {
                        tx.entry.detail.items.push(item.id);
                        let subject = subject.clone().unwrap_or_else(|| item.subject.clone());
                        tx.transition(Item { subject, ..item.clone() }, state)?;
                    }
                    tx.raise_all(&target.project, rulings.clone())?;
                    versions
                        .clone()
                        .map_or(Ok(()), |versions| self.advance(tx, target, versions, standing))?;
                    if target.format == Format::Keys && versions.is_some() {
                        self.follow_returned_settings(tx)?;
                    }
                    finish(tx)
                })
            };
            let record = || {
                journal.transaction(|| {
                    let entry = record_entry()?;
                    self.flag_result(target, &entry, &doubts).map(|()| entry)
                })
            };
            if patch.is_empty() {
                let entry = record()?;
                return Ok(self.update_git(&target.path).map(|_| entry)?);
            }
            let holds =
                moved.is_some_and(|(_, state)| state == State::Held) || rulings.iter().any(Ruling::is_held);
            if let Some(versions) = versions.as_ref().filter(|_| holds && target.format.is_loaded_whole()) {
                let hold = Edit { from: journal.load(versions.file.current)?, to: versions.kept.clone() };
                self.prepare_git(site, Some(&hold))?;
            }
            let (is_entry_first, mut entry) = (patch.needs_entry_first(), None);
            let committed = journal.commit(patch, || {
                entry = is_entry_first.then(record).transpose()?;
                Ok(())
            })?;
            let applied = site.apply(committed);
            let is_done = matches!(applied, Ok(Applied::Done));
            journal.transaction(|| {
                if is_done && entry.is_none() {
                    entry = Some(record()?);
                }
                journal.end_intent(&target.path, is_done)
            })?;
            if let (Applied::Done, Some(entry)) = (applied.context(&cannot_change(&target.path))?, entry) {
                return Ok(self.update_git(&target.path).map(|_| entry)?);
            }
        }
        Err(FileError::busy("it keeps changing; try again when its writer has finished"))
            .context(&cannot_change(&target.path))
    }

    /// Gives the item a new state, and its file the text that goes with that state.
    pub(super) fn move_item(
        &self,
        site: &Site<'_>,
        item: &Item,
        state: State,
        by: (Action, &Writer),
        finish: Finish<'_>,
    ) -> store::Result<Entry> {
        // If a hold never succeeded, the text is still there.
        let is_stuck = !state.is_out() && self.journal.intent(&item.path)?.is_some();
        if is_stuck {
            self.journal.end_intent(&item.path, false)?;
        }
        let moves = item.state.is_out() != state.is_out() && !is_stuck && item.state != State::Gone;
        let direction = if state.is_out() { Direction::Out } else { Direction::Back };
        let store = store::for_item(item).filter(|_| moves);
        let plan = || store.map_or(Ok(Plan::default()), |store| store.move_item(site, item, direction));
        self.change(site, by, Some((item, state)), &plan, finish)
    }

    /// Judges single lines that are already accepted, and takes out those that are now held.
    pub(super) fn recheck_lines(
        &self,
        site: &Site<'_>,
        action: Action,
        mut lines: Vec<(Unit, UnitFacts)>,
    ) -> store::Result<()> {
        let flagged = self.journal.items_in(&[State::Flagged, State::Unreviewed], &site.target.path)?;
        for (unit, facts) in &mut lines {
            let earlier = flagged.iter().find(|item| line_keys(&item.text).any(|line| line == unit.key));
            facts.earlier = earlier.cloned().map(Box::new);
        }
        let git =
            if self.git_operation(site).is_some() { GitState::InProgress } else { GitState::Uninvolved };
        let case = Case {
            git,
            ..Case::new(site.target.layer, self.mode_for(&site.target.path)?, Trigger::Recheck, lines)
        };
        let rulings = policy::decide(&case).rulings;
        if rulings.is_empty() {
            return Ok(());
        }
        let action = if rulings.iter().any(Ruling::is_held) { action } else { Action::Flagged };
        self.raise_accepted(site, action, "", rulings).map(drop)
    }

    /// A flag on accepted text, which keeps the reasons of any flag that is open on it.
    pub(super) fn ruling_on_accepted(
        &self,
        site: &Site<'_>,
        unit: Unit,
        finding: Finding,
    ) -> journal::Result<Ruling> {
        let Unit { key, subject, text, lines, .. } = unit;
        let mut ruling = Ruling { subject, text, lines, ..Ruling::notice(key, finding.clone()) };
        let open = self.journal.item_at(key, &site.target.path)?.filter(|item| item.state == State::Flagged);
        ruling.findings.extend(open.into_iter().flat_map(|item| item.findings).filter(|old| *old != finding));
        Ok(ruling)
    }

    /// Raises items for text that is already accepted, and takes out what is held.
    pub(super) fn raise_accepted(
        &self,
        site: &Site<'_>,
        action: Action,
        note: &str,
        rulings: Vec<Ruling>,
    ) -> store::Result<Entry> {
        let finish: Finish<'_> = &|tx| {
            // The cuts name lines of the text as it was.
            tx.entry.written = tx.entry.before;
            tx.entry.detail.note = note.to_owned();
            Ok(())
        };
        let plan = || store::accepted::take_out(site, rulings.clone());
        self.change(site, (action, &Writer::default()), None, &plan, finish)
    }
}

fn cannot_change(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
