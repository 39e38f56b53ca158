//! The fallback when no lease can be had: swap the file, then merge what is still written to the old one.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::write::{self, QUIET_TIME, Rewrite};
use super::{Applied, Patch, Result, Retry, Site};
use crate::disk::{self, Found, Snapshot, Stamp};
use crate::journal::Displaced;
use crate::text::{Text, key, transplant, transplant_appended};

/// A process that looked the name up just before the swap may not have the file open yet.
const GRACE: Duration = Duration::from_secs(1);
/// A writer that rewrites whole files would undo a merge made between its read and its write.
const REWRITER_REST: Duration = Duration::from_secs(1);
const BUSY_POLL: Duration = Duration::from_millis(20);
const IDLE_POLL: Duration = Duration::from_millis(500);

impl Site<'_> {
    pub(super) fn swap(&self, from: &Snapshot, to: Option<&[u8]>) -> Result<Rewrite> {
        let (path, time) = (&self.target.path, Timestamp::now());
        let name = format!("{}-{}", parked_name(from.stamp), fingerprint(to.unwrap_or_default()));
        self.journal.add_displaced(&Displaced {
            name: name.clone(),
            path: path.to_owned(),
            time,
            seen: from.bytes.clone(),
        })?;
        let result = write::displace(path, from, to, &self.journal.parked(&name)?)?;
        if result != Rewrite::Done {
            self.journal.forget_displaced(&name)?;
        }
        Ok(result)
    }

    pub(super) fn merge_displaced(&self) -> Result<Option<Retry>> {
        let mut retry = None;
        for file in self.journal.displaced(&self.target.path)? {
            retry = match (retry, self.merge(&file)?) {
                (unsettled @ Some(Retry::Unsettled(_)), _) => unsettled,
                (earlier, latest) => latest.or(earlier),
            };
        }
        Ok(retry)
    }

    fn merge(&self, file: &Displaced) -> Result<Option<Retry>> {
        let park = self.journal.parked(&file.name)?;
        // Asked before reading: once nobody has it open, what we read is final.
        let is_open = disk::is_open(&park);
        let old = match disk::read(&park) {
            Ok(Found::File(old)) if !is_own_replacement(file, &old) => old,
            Ok(Found::File(_) | Found::Missing) => return self.discard(file).map(|()| None),
            Ok(Found::Oversize) | Err(_) => return self.leave_parked(file, &park).map(|()| None),
        };
        if old.bytes != file.seen {
            return self.merge_back(file, &park, &old);
        }
        // The clock may have been set back.
        let age = Timestamp::now().duration_since(file.time).unsigned_abs();
        let is_older = |time| age > time && disk::is_quiet(&park, time);
        Ok(match is_open {
            Some(false) if is_older(GRACE) => self.discard(file).map(|()| None)?,
            // The system cannot tell whether it is open, but nobody has it open across a restart.
            None if is_older(crate::system::uptime()) => self.discard(file).map(|()| None)?,
            // The sweep takes over from here.
            None if is_older(60 * GRACE) => None,
            _ => Some(Retry::Later(if is_older(GRACE) { IDLE_POLL } else { BUSY_POLL })),
        })
    }

    fn merge_back(&self, file: &Displaced, park: &Path, old: &Snapshot) -> Result<Option<Retry>> {
        let path = &self.target.path;
        let is_settled = if old.bytes.starts_with(&file.seen) {
            Text::new(&old.bytes).is_terminated() || disk::is_quiet(park, QUIET_TIME)
        } else {
            disk::is_quiet(park, REWRITER_REST) && disk::is_quiet(path, REWRITER_REST)
        };
        if !is_settled {
            return Ok(Retry::SOON);
        }
        let found = match self.read_file()? {
            Found::Oversize => return Ok(Some(Retry::Later(IDLE_POLL))),
            found => found.into_snapshot(),
        };
        let present = found.as_ref().map(|found| &found.bytes[..]);
        let merge = if old.bytes.starts_with(&file.seen) { transplant_appended } else { transplant };
        let merged = merge(&file.seen, &old.bytes, present.unwrap_or_default());
        let patch = Patch::rewrite(path, found.as_ref(), Some(&merged), old.mode);
        let applied =
            self.carry_out(self.journal.commit(patch, || self.journal.set_merging(&file.name, &old.bytes))?)?;
        Ok(if applied == Applied::Done { Some(Retry::Later(BUSY_POLL)) } else { Retry::SOON })
    }

    /// What cannot be merged stays where it is, and must not keep the live file from being checked.
    fn leave_parked(&self, file: &Displaced, park: &Path) -> Result<()> {
        let reason = format!(
            "A program that kept this file open wrote what cannot be read or is past the size limit. It is in {}.",
            park.display()
        );
        self.journal.transaction(|| {
            self.report_interruption(key(&file.name), &reason)?;
            Ok(self.journal.forget_displaced(&file.name)?)
        })
    }

    fn discard(&self, file: &Displaced) -> Result<()> {
        write::discard(&self.journal.parked(&file.name)?);
        Ok(self.journal.forget_displaced(&file.name)?)
    }
}

/// A kill before the swap leaves our replacement under the name that the displaced file would have had.
fn is_own_replacement(file: &Displaced, parked: &Snapshot) -> bool {
    !file.name.starts_with(&inode_prefix(parked.stamp)) && file.name.ends_with(&fingerprint(&parked.bytes))
}

pub(super) fn parked_name(stamp: Stamp) -> String {
    format!("{}{}", inode_prefix(stamp), Timestamp::now().as_nanosecond())
}

pub(super) fn inode_prefix(stamp: Stamp) -> String {
    format!("{}-", stamp.inode.1)
}

fn fingerprint(content: &[u8]) -> String {
    blake3::hash(content).to_hex()[..16].to_owned()
}
