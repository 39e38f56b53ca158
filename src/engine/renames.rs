//! Items follow their project when it is renamed, and end when it is deleted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Engine;
use crate::disk::{FolderId, project_folder};
use crate::journal::{Place, Result, Tx};
use crate::model::{Action, Item, State, Subject, Writer};
use crate::store::Target;
use crate::watch::walk;

impl Engine {
    /// Takes over the items that a new file's folder had under an earlier name.
    pub(super) fn adopt_items(&self, tx: &mut Tx<'_>, target: &Target) -> Result<()> {
        let folder = project_folder(&target.path, &target.project, &self.dirs().state);
        let Some(id) = FolderId::at(folder) else { return Ok(()) };
        for item in self.journal.items_from_before_rename(id, folder)? {
            let item = self.journal.item(item)?;
            // A folder can have two names at once, through a link or a second mount.
            if !self.journal.place_of(&item)?.is_unmoved() {
                self.move_to(tx, item, folder)?;
            }
        }
        Ok(())
    }

    fn move_to(&self, tx: &mut Tx<'_>, item: Item, folder: &Path) -> Result<()> {
        let place = self.journal.place_of(&item)?;
        let renamed = |path: &Path| {
            path.strip_prefix(&place.folder).ok().map(|rest| folder.iter().chain(rest).collect::<PathBuf>())
        };
        let Some(path) = renamed(&item.path) else { return Ok(()) };
        if self.journal.item_at(item.key, &path)?.is_some() {
            return Ok(());
        }
        let project = self.locate(&path)?.map(|target| target.project).or_else(|| renamed(&item.project));
        tx.save_item(&Item { path, project: project.unwrap_or(item.project.clone()), ..item.clone() })?;
        self.journal.save_place(item.id, &Place { folder: folder.to_owned(), ..place })
    }

    /// Looks for the folders of these items that are not where they were.
    pub(super) fn follow_renames(&self, items: Vec<Item>) -> Result<()> {
        let mut lost = Vec::new();
        for item in items {
            let place = self.journal.place_of(&item)?;
            // A gate may stop the very write that would have made the folder.
            if !place.is_unmoved() && (place.id.is_some() || item.subject != Subject::Notice) {
                lost.push((item, place));
            }
        }
        let mut folders = HashMap::new();
        if lost.iter().any(|(_, place)| place.id.is_some()) {
            walk::everything(&self.setup.scope, &mut |level| {
                folders.extend(
                    level
                        .iter()
                        .filter_map(|folder| Some((FolderId::at(&folder.real)?, folder.real.clone()))),
                );
            });
        }
        lost.into_iter().try_for_each(|(item, place)| {
            let found = place.id.and_then(|id| folders.get(&id));
            self.follow_rename(item, &place, found)
        })
    }

    fn follow_rename(&self, item: Item, place: &Place, found: Option<&PathBuf>) -> Result<()> {
        let (path, now) = (item.path.clone(), FolderId::at(&place.folder));
        let record = |action, note: String, work: &dyn Fn(&mut Tx<'_>) -> Result<()>| {
            let entry = self.journal.record(&path, action, &Writer::default(), |tx| {
                (tx.entry.detail.note, tx.entry.detail.items) = (note, vec![item.id]);
                work(tx)
            });
            entry.map(drop)
        };
        // Some file systems number their folders anew at each mount.
        let is_same = now.zip(place.id).is_some_and(|(now, then)| now.born == then.born);
        let is_in_file = now.is_some() && !self.journal.is_kept_out(&item)?;
        // A watched folder that is missing is a gap, and may be a volume that returns.
        let is_away = self.setup.scope.roots().iter().any(|root| path.starts_with(root) && !root.is_dir());
        match found {
            Some(folder) => record(Action::Moved, format!("its folder is now {}", folder.display()), &|tx| {
                self.move_to(tx, item.clone(), folder)
            }),
            None if is_same || is_in_file => {
                self.journal.save_place(item.id, &Place { id: now, ..place.clone() })
            }
            // Text that spread is still in the other projects.
            None if is_away || !item.state.is_pending() || item.subject == Subject::Spread => Ok(()),
            None => {
                record(Action::Deleted, "its folder is gone".to_owned(), &|tx| self.end(tx, item.clone()))
            }
        }
    }

    /// The item as it is to be decided. Text goes back only into the very project that it came from.
    pub(super) fn ready_to_decide(&self, item: Item, is_approval: bool) -> anyhow::Result<Item> {
        if !is_approval || item.subject == Subject::Notice || !self.journal.is_kept_out(&item)? {
            return Ok(item);
        }
        let place = self.journal.place_of(&item)?;
        anyhow::ensure!(
            place.is_unmoved(),
            "the folder {} that item {id} came from is gone, so nothing was written; `ctxwarden show {id}` has the text",
            place.folder.display(),
            id = item.id
        );
        Ok(if item.state == State::Gone { Item { state: State::Held, ..item } } else { item })
    }
}
