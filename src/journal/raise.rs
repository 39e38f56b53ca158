//! Turns rulings into items, and decides which of them the user is alerted to.

use std::path::Path;

use super::{Result, Tx};
use crate::model::{Family, Finding, Item, ItemCut, State, Subject};
use crate::policy::Ruling;
use crate::text::key;

/// A person could not go through more passages of one write than this.
const MAX_ITEMS: usize = 500;

impl Tx<'_> {
    pub fn raise_all(&mut self, project: &Path, rulings: Vec<Ruling>) -> Result<()> {
        let (mut passages, others): (Vec<_>, Vec<_>) =
            rulings.into_iter().partition(|ruling| ruling.subject == Subject::Passage);
        let surplus = passages.split_off(passages.len().min(MAX_ITEMS));
        let (held, flagged): (Vec<_>, Vec<_>) = surplus.into_iter().partition(Ruling::is_held);
        for ruling in passages.into_iter().chain(fold(&held)).chain(fold(&flagged)).chain(others) {
            self.raise(project, ruling)?;
        }
        self.entry.detail.cuts.sort_by_key(|cut| cut.cut.lines.start);
        Ok(())
    }

    /// Text that returns keeps its item, and raises no new alert.
    pub fn raise(&mut self, project: &Path, ruling: Ruling) -> Result<()> {
        let journal = self.journal;
        let is_same_failure =
            ruling.has(Family::DetectorFailed) && !journal.held_for(Family::DetectorFailed)?.is_empty();
        let Ruling { key, state, due, subject, text, findings, cuts, is_quiet, .. } = ruling;
        let earlier = journal.item_at(key, &self.entry.path)?;
        let was_told = |item: &Item| {
            item.state != State::Approved && (state != State::Held || item.state.is_out() || item.due)
        };
        let is_repeat = match &earlier {
            Some(item) => was_told(item),
            None => journal.items_with(key)?.iter().any(|item| item.project == project && was_told(item)),
        };
        let id = earlier.map_or_else(|| self.new_item_id(), |item| Ok(item.id))?;
        let (path, project, entry) = (self.entry.path.clone(), project.to_owned(), self.entry.id);
        let item = Item { id, path, project, key, state, due, entry, subject, text, findings };
        self.save_item(&item)?;
        journal.save_present_place(&item)?;
        if !is_repeat && !is_quiet && !is_same_failure && matches!(state, State::Held | State::Flagged) {
            journal.raise_alert(entry, Some(id))?;
        }
        self.entry.detail.families.extend(item.findings.iter().map(|finding| finding.family));
        if !self.entry.detail.items.contains(&id) {
            self.entry.detail.items.push(id);
        }
        self.entry.detail.cuts.extend(cuts.into_iter().map(|cut| ItemCut { item: id, cut }));
        Ok(())
    }
}

fn fold(rulings: &[Ruling]) -> Option<Ruling> {
    let text = rulings.iter().map(|ruling| ruling.text.as_str()).collect::<Vec<_>>().join("\n");
    let cuts = rulings.iter().flat_map(|ruling| ruling.cuts.clone()).collect();
    let mut folded = Ruling { key: key(&text), text, cuts, ..rulings.first()?.clone() };
    let reason = format!("This item stands for the last {} passages of its write.", rulings.len());
    folded.findings.push(Finding::new(Family::Many, reason));
    Some(folded)
}
