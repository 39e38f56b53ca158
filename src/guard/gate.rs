//! What the agents' hooks add to the guard.

pub mod fittings;

use anyhow::Result;

use super::{Guard, Target};
use crate::change::Change;
use crate::writer::Writer;

pub use fittings::{extension_concern, is_our_hook};

impl Guard {
    /// The writer that a hook announced for this change, or else the one that was seen.
    pub(super) fn announced_writer(
        &self,
        _target: &Target,
        _change: &Change<'_>,
        seen: Writer,
    ) -> Result<Writer> {
        Ok(seen)
    }
}
