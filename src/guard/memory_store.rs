//! omp's mnemopi database.

use anyhow::{Result, bail};

use super::{Again, Guard, Occasion, Target};
use crate::journal::{Item, Subject};

impl Guard {
    pub(super) fn check_memory_store(&self, _target: &Target, _occasion: Occasion) -> Result<Option<Again>> {
        Err(std::io::Error::other("memory that omp keeps in a database is not checked").into())
    }

    /// Takes an item's rows out of recall, or puts them back, and returns the item's new subject.
    pub(super) fn move_rows(&self, item: &Item, _take: bool) -> Result<Subject> {
        bail!("cannot change {}", item.path.display())
    }
}
