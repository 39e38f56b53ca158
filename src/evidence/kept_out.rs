//! Finds text that a person has rejected everywhere, with `reject --text`.

use super::Evidence;
use crate::journal::Result;
use crate::model::{Family, Finding, Item, ItemId, State, Subject, item_key};
use crate::policy::{Unit, UnitFacts, UnitKind};
use crate::store::{Write, text::passages_of};
use crate::text::{Change, Phrase};

pub struct KeptOut {
    pub item: ItemId,
    pub phrase: Phrase,
}

impl KeptOut {
    pub fn of(item: &Item) -> Self {
        Self { item: item.id, phrase: Phrase::new(&item.text) }
    }

    /// What marks each item that is held for this text.
    pub fn finding(&self) -> Finding {
        Finding::new(
            Family::KeptOut,
            format!("It has text that was rejected everywhere, as item {}.", self.item),
        )
    }
}

impl Evidence<'_> {
    pub fn kept_out(&self) -> Result<Vec<KeptOut>> {
        let items = self.journal.items_in(&[State::Rejected], &self.setup.dirs.state)?;
        // What a purge has left of a text would match other things.
        let is_whole = |item: &&Item| item.key == item_key::kept_out(&Phrase::new(&item.text));
        Ok(items
            .iter()
            .filter(|item| item.subject == Subject::KeptOut)
            .filter(is_whole)
            .map(KeptOut::of)
            .collect())
    }

    pub fn items_held_for(&self, rule: &KeptOut) -> Result<Vec<Item>> {
        let mut items = self.journal.items_raised_for(Family::KeptOut)?;
        items.retain(|item| item.findings.contains(&rule.finding()));
        Ok(items)
    }

    /// Whether a person approved this very text after it was held for the rule. An earlier approval does not count.
    pub fn is_exception(&self, rule: &KeptOut, text: &str) -> Result<bool> {
        let (text, items) = (Phrase::new(text), self.items_held_for(rule)?);
        Ok(items.iter().any(|item| item.state == State::Approved && text.is_in(&item.text)))
    }

    /// Marks the units of a write that have such text, and adds those in which the detector found nothing.
    pub(super) fn mark_kept_out(&self, write: &Write<'_>, units: &mut Vec<(Unit, UnitFacts)>) -> Result<()> {
        for rule in self.kept_out()? {
            let lines: Vec<_> =
                (0..write.change.after.len()).map(|line| write.change.after.readable(line)).collect();
            let found = rule.phrase.among(lines.iter().map(|line| &**line));
            if found.is_empty() {
                continue;
            }
            for unit in write.units.iter().cloned().chain(returning_passages(write)) {
                let has_text = match unit.kind {
                    UnitKind::Passage { .. } => found.range(unit.lines.clone()).next().is_some(),
                    UnitKind::Row | UnitKind::Code(_) | UnitKind::Setting { is_removal: false, .. } => {
                        rule.phrase.is_in(&unit.text)
                    }
                    _ => false,
                };
                if !has_text
                    || (self.is_approved(write.target, &unit)? && self.is_exception(&rule, &unit.text)?)
                {
                    continue;
                }
                let kept_out = Some(rule.finding());
                match units.iter_mut().find(|(other, _)| (other.key, &other.lines) == (unit.key, &unit.lines))
                {
                    Some((_, facts)) => facts.kept_out = kept_out,
                    None => units.push((unit, UnitFacts { kept_out, ..UnitFacts::default() })),
                }
            }
            units.sort_by_key(|(unit, _)| unit.lines.start);
        }
        Ok(())
    }
}

/// A deleted file that comes back is compared with what it had, and that may have been rejected meanwhile.
fn returning_passages(write: &Write<'_>) -> Vec<Unit> {
    let is_returning = write.file.is_some_and(|file| file.current != write.target.baseline(file));
    if !is_returning || write.target.format != crate::catalog::Format::Text {
        return Vec::new();
    }
    let mut passages = passages_of(&Change::between(b"", write.change.after.bytes()));
    let overlap =
        |one: &Unit, other: &Unit| one.lines.start < other.lines.end && other.lines.start < one.lines.end;
    passages.retain(|passage| !write.units.iter().any(|new| overlap(passage, new)));
    passages
}
