//! Rows whose text was replaced. Holding such a row gives it its old text, where a new row is hidden.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::bank::{Bank, Row, RowId, Saved, Wording};
use super::{fingerprint, saved_in};
use crate::journal::OriginalId;
use crate::model::State;
use crate::store::{FileError, Result, Site};
use crate::text::{Key, key};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowEdit {
    pub row: RowId,
    /// The key of the original that has the old text.
    old: String,
    new: Wording,
    is_undone: bool,
}

fn scope(row: &RowId) -> String {
    format!("{}/{}", row.table.name(), row.id)
}

pub fn original_id(row: &Row) -> OriginalId {
    OriginalId::of_row(scope(&row.id), fingerprint(row))
}

impl RowEdit {
    /// `None` for a new row, and for one whose old text is not known.
    pub fn find(site: &Site<'_>, row: &Row, judged: &HashSet<Key>) -> Result<Option<Self>> {
        if row.text != row.content {
            // The old text would not undo what its other columns say.
            return Ok(None);
        }
        let Some(old) = site.journal.original_among(&scope(&row.id), judged)? else { return Ok(None) };
        let edit = Self { row: row.id.clone(), old: old.key, new: row.wording(), is_undone: false };
        let text = edit.old_wording(site)?.map(|old| old.text).unwrap_or_default();
        // The old text may have been rejected since we last read the row.
        Ok(match site.journal.item_at(key(&text), &site.target.path)?.filter(|item| item.state.is_out()) {
            Some(item) => (saved_in(&item.subject)?.edits.into_iter())
                .find(|earlier| earlier.row == row.id)
                .map(|earlier| Self { old: earlier.old, ..edit }),
            None => Some(edit),
        })
    }

    pub fn old_among(&self, fingerprints: &HashSet<Key>) -> Option<Key> {
        fingerprints.iter().copied().find(|&one| OriginalId::of_row(String::new(), one).key == self.old)
    }

    fn old_id(&self) -> OriginalId {
        OriginalId { scope: scope(&self.row), key: self.old.clone() }
    }

    fn old_wording(&self, site: &Site<'_>) -> Result<Option<Wording>> {
        Ok(site.journal.original(&self.old_id())?)
    }
}

/// The old texts that we have put back ourselves.
pub fn restored(site: &Site<'_>) -> Result<Vec<OriginalId>> {
    let mut restored = Vec::new();
    for item in site.journal.items_in(&[State::Held, State::Rejected], &site.target.path)? {
        restored
            .extend(saved_in(&item.subject)?.edits.iter().filter(|edit| edit.is_undone).map(RowEdit::old_id));
    }
    Ok(restored)
}

/// A row whose old text is no longer kept is hidden instead, which deletes nothing.
pub fn take_out(site: &Site<'_>, bank: &Bank, saved: &mut Saved, text: Key) -> Result<()> {
    let (live, mut hidden) = (bank.live_rows()?, saved.rows.clone());
    // A row that has other text by now is no longer this item's.
    hidden.retain(|id| live.iter().all(|row| row.id != *id || key(&row.text) == text));
    for edit in &mut saved.edits {
        if let Some(old) = edit.old_wording(site)?.filter(|_| hidden.contains(&edit.row)) {
            bank.set_wording(&edit.row, &old)?;
            edit.is_undone = true;
            hidden.retain(|id| *id != edit.row);
        }
    }
    Ok(bank.hide(hidden, saved)?)
}

pub fn put_back(bank: &Bank, saved: &mut Saved) -> Result<()> {
    let live = bank.live_rows()?;
    for edit in saved.edits.iter_mut().filter(|edit| edit.is_undone) {
        // A row that omp has since forgotten stays forgotten.
        if let Some(row) = live.iter().find(|row| row.id == edit.row) {
            if original_id(row) != edit.old_id() && row.text != edit.new.text {
                return Err(FileError::new(
                    "the row has been edited again since, and that edit would be lost",
                )
                .into());
            }
            bank.set_wording(&edit.row, &edit.new)?;
        }
        edit.is_undone = false;
    }
    Ok(bank.restore(saved)?)
}
