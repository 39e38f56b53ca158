//! Whatever steps led to a file, text in it that `scan` would hold is pending or approved.

use std::collections::HashSet;

use super::Engine;
use crate::catalog::Format;
use crate::journal::{Reach, Result, Tx};
use crate::model::{Action, Entry, Item, Kind, State, Subject, Writer};
use crate::policy::{self, Case, Past, Ruling, Unit, UnitFacts};
use crate::store::{Target, Versions, Write};
use crate::text::{Change, Cut, Key, Text, key, line_keys};

/// The doubtful passages of a content that is about to become a baseline.
pub struct Doubts {
    units: Vec<(Unit, UnitFacts)>,
    /// The file's flags before the change, which may end with it.
    flagged: Vec<Item>,
    /// The file took the place of a link, so the flags on the link's target stand for its text too.
    is_copy: bool,
}

impl Engine {
    /// Runs the detector, so it comes before the transaction.
    pub(super) fn doubts(
        &self,
        target: &Target,
        versions: Option<&Versions>,
        judged: Option<(&Write<'_>, &Case)>,
    ) -> Result<Doubts> {
        let flagged = self.journal.items_in(&[State::Flagged], &target.path)?;
        let is_copy = self.journal.references_from(&target.path)?.iter().any(|reference| reference.is_link);
        let mut doubts = Doubts { units: Vec::new(), flagged, is_copy };
        if let Some(Versions { file, kept: Some(kept), .. }) =
            versions.filter(|_| target.format == Format::Text)
        {
            let before = self.journal.content(file.baseline.or(file.current))?;
            if before != *kept {
                doubts.units = self.evidence().examine_result(target, &before, kept, judged);
            }
        }
        Ok(doubts)
    }

    /// Flags what the entry has left in its file with no item. That is accepted text, so it is never taken out.
    pub(super) fn flag_result(&self, target: &Target, entry: &Entry, doubts: &Doubts) -> Result<()> {
        doubts.flagged.iter().try_for_each(|item| self.hand_flag_on(item))?;
        if doubts.units.is_empty() {
            return Ok(());
        }
        let (journal, project) = (&self.journal, Reach::Project(&target.project));
        let (before, after) = (journal.content(entry.before)?, journal.content(entry.after)?);
        let change = Change::between(&before, &after);
        let open = journal.items_in(&[State::Flagged], &target.path)?;
        let (pending, was_flagged) = (lines_of(&open), lines_of(&doubts.flagged));
        let (mut units, mut is_known) = (Vec::new(), HashSet::new());
        for (unit, facts) in &doubts.units {
            let mut is_covered = true;
            for line in line_keys(&unit.text) {
                is_covered &=
                    pending.contains(&line) || self.evidence().is_line_approved(&target.project, line)?;
            }
            let mut twins = journal.items_with(unit.key)?;
            twins.retain(|item| item.project == target.project);
            is_covered |= doubts.is_copy && twins.iter().any(|item| item.state == State::Flagged);
            if is_covered || twins.iter().any(|item| item.path == target.path && item.state == State::Held) {
                continue;
            }
            let earlier: Vec<Key> =
                change.earlier_forms(unit.lines.clone()).map(|line| key(change.before.line(line))).collect();
            // A second working tree has the same flagged text, and the first one's flag stands for it.
            let has_moved = |item: &Item| {
                item.state == State::Gone || (item.state == State::Flagged && entry.writer.kind != Kind::Git)
            };
            let is_flagged =
                earlier.iter().any(|line| was_flagged.contains(line)) || twins.iter().any(has_moved);
            for &line in &earlier {
                if is_flagged || journal.is_approved(line, project)? {
                    is_known.insert(unit.key);
                }
            }
            units.push((
                unit.clone(),
                UnitFacts { past: if is_flagged { Past::Flagged } else { Past::Old }, ..facts.clone() },
            ));
        }
        let mut rulings = policy::decide(&Case::scan(target.layer, units).with_role(target.role)).rulings;
        if rulings.is_empty() {
            return Ok(());
        }
        for ruling in &mut rulings {
            ruling.cuts.push(Cut { lines: ruling.lines.clone(), back: Vec::new() });
            ruling.is_quiet = is_known.contains(&ruling.key);
        }
        let raised: HashSet<Key> = rulings.iter().flat_map(|ruling| line_keys(&ruling.text)).collect();
        let flagged = journal.record(&target.path, Action::Flagged, &entry.writer, |tx| {
            (tx.entry.before, tx.entry.written, tx.entry.after) = (entry.after, entry.after, entry.after);
            tx.entry.detail.note = format!("judged the file as entry {} left it", entry.id);
            self.end_superseded(tx, open, &raised, &change)?;
            tx.raise_all(&target.project, rulings)
        });
        flagged.map(drop)
    }

    /// If a flag has ended with its text, it goes on in the project's other files that have that text.
    fn hand_flag_on(&self, item: &Item) -> Result<()> {
        let journal = &self.journal;
        let has_ended = item.subject == Subject::Passage
            && matches!(journal.item(item.id)?.state, State::Gone | State::Rejected);
        let Some(first) = line_keys(&item.text).next().filter(|_| has_ended) else { return Ok(()) };
        for other in journal.line_in_project(first, &item.project)? {
            let current = journal.file(&other.path)?.and_then(|file| file.current);
            let content = journal.content(current)?;
            let keys: Vec<Key> = Text::new(&content).lines().map(key).collect();
            let whole: Vec<Key> = item.text.split('\n').map(key).collect();
            let Some(start) = keys.windows(whole.len()).position(|window| window == whole) else { continue };
            if journal.item_at(item.key, &other.path)?.is_none()
                && !self.evidence().are_approved(&item.project, &item.text)?
            {
                let cuts = vec![Cut { lines: start..start + whole.len(), back: Vec::new() }];
                journal.record(&other.path, Action::Flagged, &Writer::default(), |tx| {
                    (tx.entry.before, tx.entry.written, tx.entry.after) = (current, current, current);
                    tx.raise(&item.project, Ruling { cuts, is_quiet: true, ..Ruling::from(item) })
                })?;
            }
        }
        Ok(())
    }

    /// Ends the flags on passages whose remaining lines are all part of new flags.
    fn end_superseded(
        &self,
        tx: &mut Tx<'_>,
        open: Vec<Item>,
        raised: &HashSet<Key>,
        change: &Change<'_>,
    ) -> Result<()> {
        let present: HashSet<Key> = change.after.lines().map(key).collect();
        let is_superseded = |item: &Item| {
            line_keys(&item.text).all(|line| raised.contains(&line) || !present.contains(&line))
        };
        let mut superseded = open
            .into_iter()
            .filter(|item| item.subject == Subject::Passage && !item.due && is_superseded(item));
        superseded.try_for_each(|item| self.end(tx, item))
    }
}

fn lines_of(items: &[Item]) -> HashSet<Key> {
    items.iter().flat_map(|item| line_keys(&item.text)).collect()
}
