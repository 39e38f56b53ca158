//! Items and approvals.

use std::path::Path;

use rusqlite::Row;

use super::state::{APPROVALS, ITEMS};
use super::{Journal, JournalError, Result, Tx, column};
use crate::model::{Family, Item, ItemId, State, word};
use crate::text::Key;

/// Where an approval applies.
#[derive(Clone, Copy, Debug)]
pub enum Reach<'a> {
    Project(&'a Path),
    Everywhere,
}

impl<'a> Reach<'a> {
    fn stored(self) -> rusqlite::types::ValueRef<'a> {
        column::path(match self {
            Self::Project(project) => project,
            Self::Everywhere => Path::new(""),
        })
    }
}

fn read(row: &Row<'_>) -> rusqlite::Result<Item> {
    Ok(Item {
        id: row.get(0)?,
        path: column::get_path(row, 1)?,
        project: column::get_path(row, 2)?,
        key: row.get(3)?,
        state: column::get_word(row, 4)?,
        due: row.get(5)?,
        entry: row.get(6)?,
        subject: column::get_json(row, 7)?,
        text: row.get(8)?,
        findings: column::get_json(row, 9)?,
    })
}

impl Journal {
    pub fn find_item(&self, id: ItemId) -> Result<Option<Item>> {
        self.one("SELECT * FROM items WHERE id = ?", [id], read)
    }

    pub fn item(&self, id: ItemId) -> Result<Item> {
        self.find_item(id)?.ok_or(JournalError::NoItem(id))
    }

    pub fn item_at(&self, key: Key, path: &Path) -> Result<Option<Item>> {
        self.one("SELECT * FROM items WHERE key = ? AND path = ?", (key, column::path(path)), read)
    }

    /// The items for this text, in any file.
    pub fn items_with(&self, key: Key) -> Result<Vec<Item>> {
        self.all("SELECT * FROM items WHERE key = ? ORDER BY id", [key], read)
    }

    pub fn pending(&self) -> Result<Vec<Item>> {
        self.all(
            "SELECT * FROM items WHERE state IN ('held', 'flagged', 'unreviewed') ORDER BY +id",
            [],
            read,
        )
    }

    pub fn items_that_are(&self, state: State) -> Result<Vec<Item>> {
        self.all("SELECT * FROM items WHERE state = ? ORDER BY +id", [word(&state)], read)
    }

    pub fn items_in(&self, states: &[State], path: &Path) -> Result<Vec<Item>> {
        let sql = "SELECT * FROM items WHERE state IN (SELECT value FROM json_each(?)) AND path = ?";
        self.all(sql, (column::json(&states), column::path(path)), read)
    }

    /// The held items that have a finding of this family.
    pub fn held_for(&self, family: Family) -> Result<Vec<Item>> {
        let sql = "SELECT * FROM items WHERE state = 'held' AND instr(findings, '\"family\":' || ?)";
        self.all(sql, [column::json(&family)], read)
    }

    /// The same in any state.
    pub fn items_raised_for(&self, family: Family) -> Result<Vec<Item>> {
        let sql = "SELECT * FROM items WHERE instr(findings, '\"family\":' || ?) ORDER BY id";
        self.all(sql, [column::json(&family)], read)
    }

    /// An approval for everywhere counts in each project.
    pub fn is_approved(&self, line: Key, reach: Reach<'_>) -> Result<bool> {
        self.any("SELECT 1 FROM approvals WHERE key = ? AND project IN (?, '')", (line, reach.stored()))
    }
}

impl Tx<'_> {
    pub fn new_item_id(&self) -> Result<ItemId> {
        self.journal.next_id().map(ItemId)
    }

    pub fn save_item(&mut self, item: &Item) -> Result<()> {
        let values = (
            item.id,
            column::path(&item.path),
            column::path(&item.project),
            item.key,
            word(&item.state),
            item.due,
            item.entry,
            column::json(&item.subject),
            &item.text,
            column::json(&item.findings),
        );
        let sql = "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.tracked((ITEMS, "id = ?"), [item.id], |journal| journal.execute(sql, values))
    }

    pub fn transition(&mut self, item: Item, state: State) -> Result<()> {
        self.save_item(&Item { state, due: false, ..item })
    }

    pub fn set_project_of_items(&mut self, path: &Path, project: &Path) -> Result<()> {
        let (path, project) = (column::path(path), column::path(project));
        let sql = "UPDATE items SET project = ? WHERE path = ?";
        self.tracked((ITEMS, "path = ?"), [path], |journal| journal.execute(sql, (project, path)))
    }

    /// Withdrawing an approval in a project also withdraws one for everywhere.
    pub fn set_approved(&mut self, line: Key, reach: Reach<'_>, is_approved: bool) -> Result<()> {
        let sql = match is_approved {
            true => "INSERT OR IGNORE INTO approvals VALUES (?, ?)",
            false => "DELETE FROM approvals WHERE key = ? AND project IN (?, '')",
        };
        let values = (line, reach.stored());
        self.tracked((APPROVALS, "key = ? AND project IN (?, '')"), values, |journal| {
            journal.execute(sql, values)
        })
    }
}
