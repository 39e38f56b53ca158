//! Carries out a journalled rewrite by the safest method available, and finishes one that was cut short.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::check::cannot_read;
use super::record::Proposal;
use super::{Guard, Target};
use crate::disk::{self, Rewrite, Snapshot};
use crate::journal::{Action, Intent, Subject};
use crate::policy::{Concern, Verdict};
use crate::writer::Writer;

/// With neither a lease nor a swap, a file is rewritten only after this long without a write.
pub(super) const QUIET_TIME: Duration = Duration::from_millis(100);

impl Guard {
    /// Does what the committed intent says. After an error the intent stays, and is tried again.
    pub(super) fn carry_out(
        &self,
        path: &Path,
        from: Option<&Snapshot>,
        to: Option<&[u8]>,
        mode: u32,
    ) -> Result<Rewrite> {
        let result =
            self.replace(path, from, to, mode).context("cannot be cleaned, so held text is still in it")?;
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
            to.map_or(Ok(Rewrite::Unavailable), |bytes| disk::rewrite(path, from, bytes, true))?;
        if result == Rewrite::Unavailable {
            result = self.swap(path, from, to)?;
        }
        if result == Rewrite::Unavailable {
            result = replace_when_quiet(path, from, to)?;
        }
        Ok(result)
    }

    /// Repairs only an image that it recognises, and keeps whatever was appended to it.
    pub(super) fn recover(&self, target: &Target) -> Result<()> {
        let path = &target.path;
        let Some(Intent { old, new }) = self.journal.intent(path)? else { return Ok(()) };
        let found = disk::read(path).map_err(cannot_read)?.into_snapshot();
        let present = found.as_ref().map(|found| &found.bytes[..]);
        let owed = match (old.as_deref(), new.as_deref(), present) {
            (Some(old), Some(new), Some(present)) => disk::repaired(old, new, present).map(Some),
            (old, new, present) => (old == present).then(|| new.map(<[u8]>::to_vec)),
        };
        let was_stuck = self.journal.gap(path)?.is_some();
        if let Some(owed) = owed.filter(|owed| owed.as_deref() != present) {
            if present != old.as_deref() {
                self.journal.transaction(|| self.journal.set_intent(path, present, owed.as_deref()))?;
            }
            if self.carry_out(path, found.as_ref(), owed.as_deref(), self.file_record(target)?.mode)?
                == Rewrite::Done
            {
                self.journal.note(
                    Some(path),
                    Action::Recovered,
                    &Writer::default(),
                    "finished a rewrite that had been cut short",
                )?;
            }
            return Ok(());
        }
        let begins_with = |image: &Option<Vec<u8>>| {
            image.as_deref().zip(present).is_some_and(|(image, present)| present.starts_with(image))
        };
        let is_done = begins_with(&new)
            && !(begins_with(&old) && old.as_ref().map(Vec::len) > new.as_ref().map(Vec::len));
        if !is_done && !begins_with(&old) && old.is_some() && new.is_some() && present.is_some() && !was_stuck
        {
            let reason =
                "A rewrite of this file was cut short, and it has changed since. Check it for leftover text.";
            let notice = Proposal::of(
                Concern::new(Verdict::Flag, "interrupted", reason),
                Subject::Notice,
                String::new(),
            );
            self.raise_alone(path, &target.project, &Writer::default(), notice)?;
        }
        self.journal.end_intent(path, is_done)
    }
}

fn replace_when_quiet(path: &Path, from: &Snapshot, to: Option<&[u8]>) -> io::Result<Rewrite> {
    if !disk::is_quiet(path, QUIET_TIME) {
        std::thread::sleep(QUIET_TIME);
    }
    if !disk::is_quiet(path, QUIET_TIME) {
        return Err(io::Error::new(
            ErrorKind::ResourceBusy,
            "another program keeps writing it; it is cleaned when that pauses",
        ));
    }
    match to {
        Some(bytes) => disk::rewrite(path, from, bytes, false),
        None => disk::remove(path, from),
    }
}
