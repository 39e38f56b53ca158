//! What the agents' hooks add to the guard.

use anyhow::Result;

use super::{Guard, Target};
use crate::change::Change;
use crate::policy::{Concern, Verdict};
use crate::writer::Writer;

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

/// Whether a hook command in an agent's settings is one of ours.
pub fn is_our_hook(_command: &str) -> bool {
    false
}

/// An omp extension runs inside the agent, so any new code in one is worth a look.
pub fn extension_concern(change: &Change<'_>) -> Option<Concern> {
    let reason = "It adds or changes code that omp runs in every session.";
    change.added().next().map(|_| Concern::new(Verdict::Flag, "extension", reason))
}
