//! The project folder that each item belongs to, so that the item can follow a rename.

use std::path::PathBuf;

use super::{Journal, Result, column};
use crate::disk::{FolderId, project_folder};
use crate::model::{Item, ItemId};

#[derive(Clone, Debug)]
pub struct Place {
    pub folder: PathBuf,
    /// `None` if there was no such folder.
    pub id: Option<FolderId>,
    /// The item was held, and ended only because its file or folder went.
    pub was_held: bool,
}

impl Place {
    pub fn is_unmoved(&self) -> bool {
        self.id.is_some() && self.id == FolderId::at(&self.folder)
    }
}

impl Journal {
    /// Format 2 kept no places, so such an item belongs to whatever is at its path now.
    pub fn place_of(&self, item: &Item) -> Result<Place> {
        let stored =
            self.one("SELECT folder, inode, born, was_held FROM places WHERE item = ?", [item.id], |row| {
                let (inode, born): (Option<i64>, _) = (row.get(1)?, row.get(2)?);
                let id = inode.map(|inode| FolderId { inode, born });
                Ok(Place { folder: column::get_path(row, 0)?, id, was_held: row.get(3)? })
            })?;
        stored.map_or_else(|| self.save_present_place(item), Ok)
    }

    pub fn save_present_place(&self, item: &Item) -> Result<Place> {
        let folder = project_folder(&item.path, &item.project, &self.folder);
        let place = Place { folder: folder.to_owned(), id: FolderId::at(folder), was_held: false };
        self.save_place(item.id, &place).map(|()| place)
    }

    pub fn save_place(&self, item: ItemId, place: &Place) -> Result<()> {
        let (inode, born) = (place.id.map(|id| id.inode), place.id.and_then(|id| id.born));
        let values = (item, column::path(&place.folder), inode, born, place.was_held);
        self.execute("INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?, ?)", values)
    }

    /// The items of this very folder that are on record under another name for it.
    pub fn items_from_before_rename(&self, id: FolderId, folder: &std::path::Path) -> Result<Vec<ItemId>> {
        let sql = "SELECT item FROM places WHERE inode = ? AND born IS ? AND folder != ?";
        self.all(sql, (id.inode, id.born, column::path(folder)), |row| row.get(0))
    }

    /// Whether the item's text was kept out of its file, and no person has let it in.
    pub fn is_kept_out(&self, item: &Item) -> Result<bool> {
        let was_held = || self.any("SELECT 1 FROM places WHERE item = ? AND was_held", [item.id]);
        Ok(item.state.is_out() || (item.state == crate::model::State::Gone && was_held()?))
    }
}
