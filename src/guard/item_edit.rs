//! Works out from the journal the edit that moves an item's text.

use anyhow::Result;

use super::Guard;
use super::history::Edit;
use crate::change::{Cut, Text, take_out};
use crate::journal::{Item, State, Subject};

impl Guard {
    /// The edit that takes the item out of the write that raised it, or puts it in.
    pub fn edit_for(&self, item: &Item, take: bool) -> Result<Edit> {
        let entry = self.journal.entry(item.entry)?;
        let load = |version: Option<_>| version.map(|_| self.journal.content(version)).transpose();
        let (with, without) = if item.subject == Subject::Write {
            (
                load(if entry.after == entry.before { entry.written } else { entry.after })?,
                load(entry.before)?,
            )
        } else {
            let (before, written) =
                (self.journal.content(entry.before)?, self.journal.content(entry.written)?);
            let (before, written) = (Text::new(&before), Text::new(&written));
            let mut cuts: Vec<(bool, &Cut)> = Vec::new();
            for cut in &entry.detail.cuts {
                if cut.item == item.id || self.journal.item(cut.item)?.state.is_out() {
                    cuts.push((cut.item == item.id, &cut.cut));
                }
            }
            let with =
                take_out(&before, &written, cuts.iter().filter(|(is_own, _)| !is_own).map(|(_, cut)| *cut));
            let without = take_out(&before, &written, cuts.iter().map(|(_, cut)| *cut));
            (Some(with), Some(without).filter(|bytes| entry.before.is_some() || !Text::new(bytes).is_blank()))
        };
        Ok(if take { Edit { from: with, to: without } } else { Edit { from: without, to: with } })
    }

    /// Held appends all followed the same line. Those that are back already stay ahead of this one.
    pub(super) fn behind_earlier_appends(&self, item: &Item, edit: &Edit) -> Result<Option<Edit>> {
        let Some(own) = appended(edit) else { return Ok(None) };
        let mut earlier = self.journal.items_in(State::Approved, &item.path)?;
        earlier.retain(|other| {
            other.entry < item.entry && matches!(other.subject, Subject::Passage | Subject::Write)
        });
        earlier.sort_by_key(|other| (other.entry, other.id));
        let base = self.journal.entry(item.entry)?.before;
        let mut from = edit.from.clone().unwrap_or_default();
        for other in earlier {
            if self.journal.find_entry(other.entry)?.is_some_and(|entry| entry.before == base)
                && let Ok(back) = self.edit_for(&other, false)
                && back.to.as_deref().is_some_and(|to| Text::new(to).is_terminated())
            {
                from.extend(appended(&back).unwrap_or_default());
            }
        }
        Ok(Some(Edit { to: Some([&from, own].concat()), from: Some(from) }))
    }
}

/// The whole lines that an edit adds at the end, if it does nothing else.
fn appended(edit: &Edit) -> Option<&[u8]> {
    let from = edit.from.as_deref().filter(|from| Text::new(from).is_terminated())?;
    edit.to.as_deref()?.strip_prefix(from)
}
