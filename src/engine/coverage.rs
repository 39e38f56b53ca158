//! A file that was there before we came to cover it is not a write. That happens when a release covers more than
//! the one before, and when a hook names a script.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::Engine;
use crate::catalog::{self, Format};
use crate::disk::{Stamp, links};
use crate::journal::{self, Filter};
use crate::model::{Action, Entry, Mode, State, Trigger, version_of};
use crate::settings;
use crate::store::Target;

/// A digest of the tables that decide what is guarded.
const COVERAGE: &str = "coverage";
/// When we last ran under other tables, until every file has been checked under these.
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
                // A daemon that was killed made no entry of that.
                let alive = Stamp::at(&self.dirs().alive_file())
                    .and_then(|stamp| Timestamp::try_from(stamp.modified).ok());
                let time = alive.map_or(last.time, |alive| alive.max(last.time));
                self.journal.set_setting(WIDENED, Some(&time.to_string()))?;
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

    /// `is_old` is the answer of [`Self::predates_coverage`].
    pub(super) fn trigger_for(
        &self,
        target: &Target,
        asked: Trigger,
        is_old: bool,
    ) -> journal::Result<Trigger> {
        let is_known = self.journal.knows(&target.path)?;
        // More is read of settings than before, although the file is the same.
        if (!is_known || target.format == Format::Keys) && asked == Trigger::Change && is_old {
            return Ok(Trigger::Enrolment);
        }
        if is_known {
            return Ok(Trigger::Change);
        }
        if asked != Trigger::Change {
            return Ok(asked);
        }
        let is_covered = match target.role.added {
            Some(time) if !is_older(target, time) => false,
            Some(time) if target.format == Format::Code => self.is_deciding_on_source(time)?,
            // In lock mode a person has approved what names it, and holding the file whole would delete it.
            Some(_) => self.mode_for(&target.path)? == Mode::Lock,
            None if target.is_import && self.mode_for(&target.path)? == Mode::Lock => {
                self.last_entry(&target.name)?.is_some_and(|entry| is_older(target, entry.time))
            }
            None => false,
        };
        Ok(if is_covered { Trigger::FirstSight } else { asked })
    }

    /// Whether a person has yet to decide on the hook that was added at this time, or has just approved it.
    /// Under a hook that was approved earlier, a script is news by itself.
    fn is_deciding_on_source(&self, added: Timestamp) -> journal::Result<bool> {
        let Some(addition) = self.setup.additions.iter().find(|addition| addition.since == added) else {
            return Ok(false);
        };
        let source = links::resolve(&addition.source).unwrap_or(addition.source.clone());
        Ok(!self.journal.items_in(&[State::Flagged], &source)?.is_empty()
            || self.last_entry(&source)?.is_some_and(|entry| entry.action == Action::Approved))
    }

    fn last_entry(&self, path: &Path) -> journal::Result<Option<Entry>> {
        Ok(self.journal.entries(&Filter::at(path), 1, |_| Ok(true))?.pop())
    }
}

fn is_older(target: &Target, time: Timestamp) -> bool {
    let link = target.path.symlink_metadata().ok().map(|metadata| Stamp::of(&metadata));
    let last_change = link.into_iter().chain(Stamp::at(&target.path)).map(|stamp| stamp.changed).max();
    last_change.is_some_and(|changed| changed <= (time.as_second(), time.subsec_nanosecond().into()))
}
