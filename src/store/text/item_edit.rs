//! Works out from the journal the edit that moves an item's text.

use crate::journal::{Journal, Result};
use crate::model::{Item, State, Subject};
use crate::store::Direction;
use crate::text::{Cut, Edit, Text, take_out};

/// The edit that takes the item out of the write that raised it, or puts it in.
pub fn edit_for(journal: &Journal, item: &Item, direction: Direction) -> Result<Edit> {
    let entry = journal.entry(item.entry)?;
    let (with, without) = if item.subject == Subject::Write {
        let written = if entry.after == entry.before { entry.written } else { entry.after };
        (journal.load(written)?, journal.load(entry.before)?)
    } else {
        let (before, written) = (journal.content(entry.before)?, journal.content(entry.written)?);
        let (before, written) = (Text::new(&before), Text::new(&written));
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

/// Held appends all followed the same line. Those that are back already stay ahead of this one.
pub(super) fn behind_earlier_appends(journal: &Journal, item: &Item, edit: &Edit) -> Result<Option<Edit>> {
    let Some(own) = appended(edit) else { return Ok(None) };
    let mut earlier = journal.items_in(&[State::Approved], &item.path)?;
    earlier.retain(|other| {
        other.entry < item.entry && matches!(other.subject, Subject::Passage | Subject::Write)
    });
    earlier.sort_by_key(|other| (other.entry, other.id));
    let base = journal.entry(item.entry)?.before;
    let mut from = edit.from.clone().unwrap_or_default();
    for other in earlier {
        if journal.find_entry(other.entry)?.is_some_and(|entry| entry.before == base)
            && let Ok(back) = edit_for(journal, &other, Direction::Back)
            && back.to.as_deref().is_some_and(|to| Text::new(to).is_terminated())
        {
            from.extend(appended(&back).unwrap_or_default());
        }
    }
    Ok(Some(Edit { to: Some([&from, own].concat()), from: Some(from) }))
}

/// The whole lines that an edit adds at the end, if it does nothing else.
fn appended(edit: &Edit) -> Option<&[u8]> {
    let from = edit.from.as_deref().filter(|from| Text::new(from).is_terminated())?;
    edit.to.as_deref()?.strip_prefix(from)
}
