//! Works out from the journal the edit that moves an item's text.

use crate::journal::{Journal, Result};
use crate::model::{Item, State, Subject};
use crate::store::Direction;
use crate::text::{Cut, Edit, Rival, Text, take_out};

/// Each costs a diff, so only those written nearest in time count.
const MAX_RIVALS: usize = 100;

/// The edit that takes the item out of the write that raised it, or puts it in.
pub fn edit_for(journal: &Journal, item: &Item, direction: Direction) -> Result<Edit> {
    let entry = journal.entry(item.entry)?;
    let (with, without) = if item.subject == Subject::Write {
        let written = if entry.after == entry.before { entry.written } else { entry.after };
        (journal.load(written)?, journal.load(entry.before)?)
    } else {
        let (before, written) = (journal.content(entry.before)?, journal.content(entry.written)?);
        let split = if entry.detail.counts_line_feeds_only { Text::split_at_line_feeds } else { Text::new };
        let (before, written) = (split(&before), split(&written));
        let mut cuts: Vec<(bool, &Cut)> = Vec::new();
        for cut in &entry.detail.cuts {
            if cut.item == item.id || journal.item(cut.item)?.state.is_out() {
                cuts.push((cut.item == item.id, &cut.cut));
            }
        }
        let with =
            take_out(&before, &written, cuts.iter().filter(|(is_own, _)| !is_own).map(|(_, cut)| *cut));
        let without = take_out(&before, &written, cuts.iter().map(|(_, cut)| *cut));
        (Some(with), Some(without).filter(|bytes| entry.before.is_some() || !Text::new(bytes).is_blank()))
    };
    Ok(match direction {
        Direction::Out => Edit { from: with, to: without },
        Direction::Back => Edit { from: without, to: with },
    })
}

/// The other approved edits of the item's file. An item that leaves gives way to all of them.
pub(super) fn rivals_of(journal: &Journal, item: &Item, direction: Direction) -> Result<Vec<Rival>> {
    let mut others = journal.items_in(&[State::Approved], &item.path)?;
    others.retain(|other| {
        other.entry != item.entry && matches!(other.subject, Subject::Passage | Subject::Write)
    });
    others.sort_by_key(|other| other.entry.0.abs_diff(item.entry.0));
    let rival = |other: &Item| {
        // Its text may have been collected since.
        let edit = edit_for(journal, other, Direction::Back).ok()?;
        Some(Rival::new(&edit, other.entry > item.entry || matches!(direction, Direction::Out)))
    };
    Ok(others.iter().take(MAX_RIVALS).filter_map(rival).collect())
}
