//! Rewrites a file by the safest method that is available.

use std::path::Path;
use std::time::Duration;

use super::in_place::{self, Rewrite};
use crate::disk::{Snapshot, Stamp};
use crate::store::{Applied, Error, FileError, Result, Site};

/// With neither a lease nor a swap, a file is rewritten only after this long without a write.
pub const QUIET_TIME: Duration = Duration::from_millis(100);

impl Site<'_> {
    pub(in crate::store) fn rewrite(
        &self,
        from: Option<&Snapshot>,
        to: Option<&[u8]>,
        mode: u32,
    ) -> Result<Applied> {
        let Some(from) = from else {
            let create = |bytes| in_place::create(&self.target.path, bytes, mode);
            return Ok(to.map_or(Ok(Rewrite::Done), create)?.into());
        };
        let mut result = to.map_or(Ok(Rewrite::Unavailable), |bytes| self.rewrite_leased(from, bytes))?;
        if result == Rewrite::Unavailable {
            result = self.swap(from, to)?;
        }
        if result == Rewrite::Unavailable {
            result = self.rewrite_without_swap(from, to)?;
        }
        Ok(result.into())
    }

    fn rewrite_leased(&self, from: &Snapshot, to: &[u8]) -> Result<Rewrite> {
        let path = &self.target.path;
        in_place::rewrite(path, from, to, &|old, new| self.journal.set_intent(path, Some(old), Some(new)))
    }

    /// A file that should go is first emptied, since whoever has it open would write on into nothing.
    fn rewrite_without_swap(&self, from: &Snapshot, to: Option<&[u8]>) -> Result<Rewrite> {
        let path = &self.target.path;
        let mut result = if to.is_none() { self.rewrite_leased(from, b"")? } else { Rewrite::Unavailable };
        if result == Rewrite::Unavailable {
            if !becomes_quiet(path) {
                return Err(busy());
            }
            result = in_place::rewrite_unleased(path, from, to.unwrap_or_default())?;
        }
        if to.is_none() && result == Rewrite::Done && becomes_quiet(path) {
            in_place::remove_if_empty(path, from.stamp);
        }
        Ok(result)
    }
}

/// Compares stamps, since a file's times need not come from our clock.
pub(super) fn becomes_quiet(path: &Path) -> bool {
    let before = Stamp::at(path);
    std::thread::sleep(QUIET_TIME);
    Stamp::at(path) == before
}

pub fn busy() -> Error {
    FileError::busy("another program keeps writing it; it is cleaned when that pauses").into()
}
