//! A planned change to guarded things, and carrying it out.

use std::path::{Path, PathBuf};

use super::mnemopi::Bank;
use super::{Result, Site, write};
use crate::disk::{Snapshot, Stamp};
use crate::journal::{self, Committed, Journal, Recoverable};
use crate::settings::Removed;

#[derive(Default)]
pub struct Patch(pub(super) Vec<Step>);

pub(super) enum Step {
    /// Changes a file's content, keeping what others append meanwhile. `None` is no file.
    Rewrite {
        path: PathBuf,
        from: Option<Snapshot>,
        to: Option<Vec<u8>>,
        mode: u32,
    },
    /// The same for a settings file, of which the journal gets no copy but only what is taken out.
    RewritePrivately {
        path: PathBuf,
        from: Option<Snapshot>,
        to: Vec<u8>,
        removed: Option<Removed>,
    },
    /// A plain atomic save, which needs no recovery.
    Replace {
        path: PathBuf,
        content: Option<Vec<u8>>,
    },
    RemoveLink {
        at: PathBuf,
        destination: PathBuf,
    },
    MakeLink {
        at: PathBuf,
        destination: PathBuf,
    },
    /// Moves a file that is too large into the state folder, and leaves its baseline.
    Evict {
        stamp: Stamp,
        baseline: Option<Vec<u8>>,
        park: PathBuf,
    },
    /// Puts such a file back in place of `found`.
    BringBack {
        park: PathBuf,
        found: Option<Snapshot>,
        splice: write::Splice,
    },
    /// Each commits a transaction that is open in the database.
    HideRows(Bank),
    RestoreRows(Bank),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Applied {
    Done,
    /// The thing is no longer what the plan was made for, and was left as it is.
    Outdated,
}

impl Patch {
    /// Empty if there is nothing to change.
    pub(super) fn rewrite(path: &Path, from: Option<&Snapshot>, to: Option<&[u8]>, mode: u32) -> Self {
        let step =
            || Step::Rewrite { path: path.into(), from: from.cloned(), to: to.map(<[u8]>::to_vec), mode };
        Self(Vec::from_iter((from.map(|from| &from.bytes[..]) != to).then(step)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it takes away something that only its item will hold, so that the entry must come first.
    pub fn needs_entry_first(&self) -> bool {
        self.0.iter().any(|step| matches!(step, Step::HideRows(_)))
    }
}

impl Recoverable for Patch {
    fn save_intent(&self, journal: &Journal) -> journal::Result<()> {
        self.0.iter().try_for_each(|step| match step {
            Step::Rewrite { path, from, to, .. } => {
                journal.set_intent(path, from.as_ref().map(|from| &from.bytes[..]), to.as_deref())
            }
            Step::RewritePrivately { path, removed, .. } => {
                removed.iter().try_for_each(|removed| super::settings::keep_removed(journal, removed))?;
                journal.set_intent(path, None, None)
            }
            _ => Ok(()),
        })
    }
}

impl Site<'_> {
    /// The caller ends the intent. One that is left after an error is tried again by the next check.
    pub fn apply(&self, patch: Committed<Patch>) -> Result<Applied> {
        let path = &self.target.path;
        for step in patch.into_inner().0 {
            let mut applied = Applied::Done;
            match step {
                Step::Rewrite { from, to, mode, .. } => {
                    applied = self.rewrite(from.as_ref(), to.as_deref(), mode)?
                }
                Step::RewritePrivately { from, to, .. } => {
                    if from.as_ref().map_or(&[][..], |from| &from.bytes) != to {
                        applied = write::rewrite_privately(path, from.as_ref(), &to)?.into();
                    }
                }
                Step::Replace { path, content } => write::replace(&path, content.as_deref())?,
                Step::RemoveLink { at, destination } => write::remove_link(&at, &destination)?,
                Step::MakeLink { at, destination } => write::make_link(&at, &destination)?,
                Step::Evict { stamp, baseline, park } => {
                    applied = write::evict(path, stamp, baseline.as_deref(), &park)?.into();
                }
                Step::BringBack { park, found, splice } => {
                    applied = write::bring_back(&park, &splice, path, found.as_ref())?.into();
                }
                Step::HideRows(bank) | Step::RestoreRows(bank) => bank.commit()?,
            }
            if applied == Applied::Outdated {
                return Ok(applied);
            }
        }
        Ok(Applied::Done)
    }

    /// Applies a patch whose entry is already in the journal.
    pub fn carry_out(&self, patch: Committed<Patch>) -> Result<Applied> {
        let applied = super::error::not_cleaned(self.apply(patch))?;
        self.journal.end_intent(&self.target.path, applied == Applied::Done)?;
        Ok(applied)
    }
}

impl From<write::Rewrite> for Applied {
    fn from(result: write::Rewrite) -> Self {
        if result == write::Rewrite::Done { Self::Done } else { Self::Outdated }
    }
}
