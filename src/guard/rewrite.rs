//! Carries out a journalled rewrite by the safest method available, and finishes one that was cut short.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::check::cannot_read;
use super::record::Proposal;
use super::{Guard, Target};
use crate::disk::{self, Progress, Rewrite, Snapshot, Stamp};
use crate::journal::{Action, Intent, Subject};
use crate::policy::{Concern, Verdict};
use crate::writer::Writer;

/// With neither a lease nor a swap, a file is rewritten only after this long without a write.
pub(super) const QUIET_TIME: Duration = Duration::from_millis(100);
/// How often a repair starts over because someone else wrote first.
const MOST_REPAIRS: usize = 20;
const NOT_CLEANED: &str = "cannot be cleaned, so held text is still in it";

impl Guard {
    /// Does what the committed intent says. After an error the intent stays, and is tried again.
    pub(super) fn carry_out(
        &self,
        path: &Path,
        from: Option<&Snapshot>,
        to: Option<&[u8]>,
        mode: u32,
    ) -> Result<Rewrite> {
        let result = self.replace(path, from, to, mode).context(NOT_CLEANED)?;
        self.journal.end_intent(path, result == Rewrite::Done)?;
        Ok(result)
    }

    /// A rewrite that the journal records only once it has succeeded, through `finish`.
    pub(super) fn attempt(
        &self,
        path: &Path,
        from: Option<&Snapshot>,
        to: Option<&[u8]>,
        mode: u32,
        finish: impl FnOnce() -> Result<()>,
    ) -> Result<Rewrite> {
        let old = from.map(|from| &from.bytes[..]);
        let result = if old == to {
            Ok(Rewrite::Done)
        } else {
            self.journal.transaction(|| self.journal.set_intent(path, old, to))?;
            self.replace(path, from, to, mode).with_context(|| format!("cannot write {}", path.display()))
        };
        let is_done = matches!(result, Ok(Rewrite::Done));
        self.journal.transaction(|| {
            self.journal.end_intent(path, is_done)?;
            if is_done { finish() } else { Ok(()) }
        })?;
        result
    }

    fn replace(&self, path: &Path, from: Option<&Snapshot>, to: Option<&[u8]>, mode: u32) -> Result<Rewrite> {
        let Some(from) = from else {
            return Ok(to.map_or(Ok(Rewrite::Done), |bytes| disk::create(path, bytes, mode))?);
        };
        let mut result =
            to.map_or(Ok(Rewrite::Unavailable), |bytes| self.rewrite_leased(path, from, bytes))?;
        if result == Rewrite::Unavailable {
            result = self.swap(path, from, to)?;
        }
        if result == Rewrite::Unavailable {
            result = self.replace_without_swap(path, from, to)?;
        }
        Ok(result)
    }

    fn rewrite_leased(&self, path: &Path, from: &Snapshot, to: &[u8]) -> io::Result<Rewrite> {
        disk::rewrite(path, from, to, &|old, new| {
            self.journal.set_intent(path, Some(old), Some(new)).map_err(io::Error::other)
        })
    }

    /// A file that should go is first emptied, since whoever has it open would write on into nothing.
    fn replace_without_swap(&self, path: &Path, from: &Snapshot, to: Option<&[u8]>) -> io::Result<Rewrite> {
        let mut result =
            if to.is_none() { self.rewrite_leased(path, from, b"")? } else { Rewrite::Unavailable };
        if result == Rewrite::Unavailable {
            if !becomes_quiet(path) {
                return Err(busy());
            }
            result = disk::rewrite_unleased(path, from, to.unwrap_or_default())?;
        }
        if to.is_none() && result == Rewrite::Done && becomes_quiet(path) {
            disk::remove_if_empty(path, from.stamp);
        }
        Ok(result)
    }

    /// Repairs only an image that it recognises, and keeps whatever was added around it.
    pub(super) fn recover(&self, target: &Target) -> Result<()> {
        let path = &target.path;
        let Some(Intent { old, new }) = self.journal.intent(path)? else { return Ok(()) };
        for _ in 0..MOST_REPAIRS {
            let found = disk::read(path).map_err(cannot_read)?.into_snapshot();
            let present = found.as_ref().map(|found| &found.bytes[..]);
            let owed = match (old.as_deref(), new.as_deref(), present) {
                (Some(old), Some(new), Some(present)) => match disk::progress(old, new, present) {
                    Progress::Owed(owed) => Some(owed),
                    Progress::Unrecognised => return self.flag_interrupted(target),
                    progress => return self.journal.end_intent(path, progress == Progress::Done),
                },
                (old, new, present) if old == present => new.map(<[u8]>::to_vec),
                (_, new, present) => {
                    let is_done = new.zip(present).is_some_and(|(new, present)| present.starts_with(new));
                    return self.journal.end_intent(path, is_done);
                }
            };
            if self.repair(target, found.as_ref(), owed.as_deref())? == Rewrite::Done {
                return Ok(());
            }
            self.journal.set_intent(path, old.as_deref(), new.as_deref())?;
        }
        Err(busy().into())
    }

    fn repair(&self, target: &Target, found: Option<&Snapshot>, owed: Option<&[u8]>) -> Result<Rewrite> {
        let path = &target.path;
        // A repair can be cut short too.
        self.journal.set_intent(path, found.map(|found| &found.bytes[..]), owed)?;
        let result = self.replace(path, found, owed, self.file_record(target)?.mode).context(NOT_CLEANED)?;
        if result == Rewrite::Done {
            self.journal.transaction(|| {
                self.journal.end_intent(path, true)?;
                let note = "finished a rewrite that had been cut short";
                self.journal.note(Some(path), Action::Recovered, &Writer::default(), note)
            })?;
        }
        Ok(result)
    }

    fn flag_interrupted(&self, target: &Target) -> Result<()> {
        self.journal.transaction(|| {
            // With a gap, the rewrite was refused rather than cut short.
            if self.journal.gap(&target.path)?.is_none() {
                let reason =
                    "A rewrite of this file was cut short, and it has changed since. Check it for leftover text.";
                let concern = Concern::new(Verdict::Flag, "interrupted", reason);
                let notice = Proposal::of(concern, Subject::Notice, String::new());
                self.raise_alone(&target.path, &target.project, &Writer::default(), notice)?;
            }
            self.journal.end_intent(&target.path, false)
        })
    }
}

/// Compares stamps, since a file's times need not come from our clock.
fn becomes_quiet(path: &Path) -> bool {
    let before = Stamp::at(path);
    std::thread::sleep(QUIET_TIME);
    Stamp::at(path) == before
}

fn busy() -> io::Error {
    io::Error::new(
        ErrorKind::ResourceBusy,
        "another program keeps writing it; it is cleaned when that pauses",
    )
}
