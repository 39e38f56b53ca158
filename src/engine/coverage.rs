//! A file that was there before we came to cover it is not a write. That happens when a release covers more than
//! the one before, and when a hook names a script.

use anyhow::Result;
use jiff::Timestamp;

use super::Engine;
use crate::catalog::{self, Format};
use crate::disk::Stamp;
use crate::journal::{self, Filter};
use crate::model::{Mode, Trigger, version_of};
use crate::settings;
use crate::store::Target;

/// A digest of the tables that decide what is guarded.
const COVERAGE: &str = "coverage";
/// The time of the last entry under other tables, until every file has been checked under these.
const WIDENED: &str = "coverage widened";

impl Engine {
    pub(super) fn notice_other_coverage(&self) -> journal::Result<()> {
        let tables = [catalog::SOURCE, settings::SOURCES[0], settings::SOURCES[1], env!("CARGO_PKG_VERSION")];
        let digest = blake3::Hash::from(version_of(tables.concat().as_bytes())).to_string();
        if self.journal.setting(COVERAGE)?.as_ref() == Some(&digest) {
            return Ok(());
        }
        self.journal.transaction(|| {
            let last = self.journal.entries(&Filter::default(), 1, |_| Ok(true))?.pop();
            if let Some(last) = last.filter(|_| self.widened_at().is_ok_and(|time| time.is_none())) {
                self.journal.set_setting(WIDENED, Some(&last.time.to_string()))?;
            }
            self.journal.set_setting(COVERAGE, Some(&digest))
        })
    }

    /// To be called once every guarded file has been checked.
    pub fn end_widening(&self) -> Result<()> {
        Ok(self.journal.set_setting(WIDENED, None)?)
    }

    fn widened_at(&self) -> journal::Result<Option<Timestamp>> {
        Ok(self.journal.setting(WIDENED)?.and_then(|time| time.parse().ok()))
    }

    /// Whether the file has not been touched since the previous release last ran. Its change time cannot be set back.
    pub(super) fn predates_coverage(&self, target: &Target) -> journal::Result<bool> {
        Ok(self.widened_at()?.is_some_and(|time| is_older(target, time)))
    }

    pub(super) fn trigger_for(&self, target: &Target, asked: Trigger) -> journal::Result<Trigger> {
        let is_known = self.journal.knows(&target.path)?;
        // More is read of settings than before, although the file is the same.
        if (!is_known || target.format == Format::Keys)
            && asked == Trigger::Change
            && self.predates_coverage(target)?
        {
            return Ok(Trigger::Enrolment);
        }
        if is_known {
            return Ok(Trigger::Change);
        }
        // The setting that names it is what a person decides on. Holding the file whole would delete it.
        let is_named_later = target.role.added.is_some_and(|time| is_older(target, time));
        let is_whole = target.format == Format::Code || self.mode_for(&target.path)? == Mode::Lock;
        Ok(if asked == Trigger::Change && is_named_later && is_whole { Trigger::FirstSight } else { asked })
    }
}

fn is_older(target: &Target, time: Timestamp) -> bool {
    let last_change = || {
        let link = target.path.symlink_metadata().ok().map(|metadata| Stamp::of(&metadata));
        link.into_iter().chain(Stamp::at(&target.path)).map(|stamp| stamp.changed).max()
    };
    last_change().is_some_and(|changed| changed <= (time.as_second(), time.subsec_nanosecond().into()))
}
