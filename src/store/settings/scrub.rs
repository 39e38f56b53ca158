//! Removes the copies of a whole settings file that format 2 kept while it rewrote one.

use super::Settings;
use crate::disk;
use crate::store::{Result, Site, Store, write};

impl Site<'_> {
    /// Returns whether none is left. A copy stays while it has text that the file is still owed.
    pub fn drop_whole_copies(&self) -> Result<bool> {
        let (journal, path) = (self.journal, &self.target.path);
        let has_copy = || Result::<_>::Ok(journal.intent(path)?.is_some_and(|intent| !intent.is_private()));
        let is_whole = |content: Vec<u8>| Settings.compared_form(&self.target.name, &content).is_ok();
        if has_copy()? && disk::read_content(path)?.is_none_or(is_whole) {
            journal.end_intent(path, false)?;
        }
        for file in journal.displaced(path)? {
            let park = journal.parked(&file.name)?;
            if !path.exists() || disk::read_content(&park)?.is_none_or(|parked| parked == file.seen) {
                write::discard(&park);
                journal.forget_displaced(&file.name)?;
            }
        }
        Ok(!has_copy()? && journal.displaced(path)?.is_empty())
    }
}
