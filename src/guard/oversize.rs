//! Files past the size limit, which cannot be judged and so must not be loaded.

use std::io;

use anyhow::Result;

use super::check::{Again, START_OVER};
use super::displaced::{inode_prefix, parked_name};
use super::record::Proposal;
use super::{Guard, Occasion, Target};
use crate::catalog::Format;
use crate::change::{Change, key};
use crate::disk::{self, Found, MOST_BYTES, MOST_LINES, Rewrite, Stamp};
use crate::journal::{FileRecord, State, Subject};
use crate::policy::{Concern, Mode, Verdict};

/// The key of the item that says that this file is known to be too large.
const TOLERATED: &str = "\0too large";

impl Guard {
    pub(super) fn check_oversize(
        &self,
        target: &Target,
        file: FileRecord,
        stamp: Stamp,
        occasion: Occasion,
    ) -> Result<Option<Again>> {
        let path = &target.path;
        let limit = format!("the limit of {} MiB or {MOST_LINES} lines", MOST_BYTES >> 20);
        let tolerated = self.journal.item_at(key(TOLERATED), path)?.filter(|item| item.state != State::Gone);
        // Only the guarded keys of settings are stored, so there is no baseline to bring back.
        let must_stay = occasion == Occasion::Enrolment
            || target.format == Format::Keys
            || self.mode_for(path)? == Mode::Observe;
        if tolerated.is_some() || must_stay {
            if tolerated.is_none() {
                self.tolerate_size(target, State::Flagged)?;
            }
            return Err(io::Error::other(format!(
                "it is past {limit}, and is not checked until it is made smaller"
            ))
            .into());
        }
        let name = self.unmoved_name(target, stamp)?.unwrap_or_else(|| parked_name(stamp));
        let park = self.parked(&name)?;
        let baseline = file.current.map(|_| self.journal.content(file.current)).transpose()?;
        let reason = format!("The file grew past {limit}. It was moved whole to {}.", park.display());
        let proposal = Proposal {
            key: key(&name),
            ..Proposal::of(
                Concern::new(Verdict::Hold, "too-large", reason),
                Subject::Oversize { name },
                String::new(),
            )
        };
        let writer = self.writer_of(target, &Change::between(b"", b""))?;
        let id = self.raise_alone(path, &target.project, &writer, proposal)?;
        let result = disk::evict(path, stamp, baseline.as_deref(), &park);
        if !matches!(result, Ok(Rewrite::Done)) {
            self.journal.save_item(&crate::journal::Item { state: State::Gone, ..self.journal.item(id)? })?;
        }
        result.map(|_| START_OVER).map_err(|error| {
            anyhow::Error::new(error).context(format!("is past {limit}, and cannot be moved"))
        })
    }

    /// The name of a move of this file that was journalled, and then cut short.
    fn unmoved_name(&self, target: &Target, stamp: Stamp) -> Result<Option<String>> {
        for item in self.journal.items_in(State::Held, &target.path)? {
            let Subject::Oversize { name } = item.subject else { continue };
            let park = self.parked(&name)?;
            let was_moved = Stamp::at(&park).is_some_and(|parked| name.starts_with(&inode_prefix(parked)))
                || matches!(disk::read(&park), Ok(Found::Oversize(_)) | Err(_));
            if name.starts_with(&inode_prefix(stamp)) && !was_moved {
                disk::discard(&park);
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    pub(super) fn tolerate_size(&self, target: &Target, state: State) -> Result<()> {
        let concern = Concern::new(Verdict::Flag, "too-large", "The file is too large to be judged.");
        let proposal =
            Proposal { key: key(TOLERATED), state, ..Proposal::of(concern, Subject::Notice, String::new()) };
        self.raise_alone(&target.path, &target.project, &crate::writer::Writer::default(), proposal).map(drop)
    }

    /// A file that is small again may not grow past the limit a second time.
    pub(super) fn end_size_tolerance(&self, target: &Target) -> Result<()> {
        match self.journal.item_at(key(TOLERATED), &target.path)? {
            Some(item) => self.journal.save_item(&crate::journal::Item { state: State::Gone, ..item }),
            None => Ok(()),
        }
    }
}
