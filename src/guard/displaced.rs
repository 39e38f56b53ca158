//! The fallback when no lease can be had: swap the file, then merge what is still written to the old one.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::check::{Again, UNSETTLED, cannot_read};
use super::record::Proposal;
use super::rewrite::QUIET_TIME;
use super::{Guard, Target};
use crate::change::{Text, key, transplant};
use crate::disk::{self, Found, Rewrite, Snapshot, Stamp};
use crate::journal::{Displaced, Subject};
use crate::policy::{Concern, Verdict};
use crate::writer::Writer;

/// A process that looked the name up just before the swap may not have the file open yet.
const GRACE: Duration = Duration::from_secs(1);
/// Where the system cannot tell whether the file is still open, it is kept this long.
const KEEP_UNKNOWN: Duration = Duration::from_secs(7 * 24 * 3600);
/// A writer that rewrites whole files would undo a merge made between its read and its write.
const REWRITER_REST: Duration = Duration::from_secs(1);
const BUSY_POLL: Duration = Duration::from_millis(20);
const IDLE_POLL: Duration = Duration::from_millis(500);

impl Guard {
    /// A private folder for whole files, away from anything that an agent reads.
    pub(super) fn parked(&self, name: &str) -> Result<PathBuf> {
        let folder = self.dirs.state.join("parked");
        fs::create_dir_all(&folder)?;
        Ok(folder.join(name))
    }

    pub(super) fn swap(&self, path: &Path, from: &Snapshot, to: Option<&[u8]>) -> Result<Rewrite> {
        let time = Timestamp::now();
        let name = format!("{}-{}", parked_name(from.stamp), fingerprint(to.unwrap_or_default()));
        self.journal.add_displaced(&Displaced {
            name: name.clone(),
            path: path.to_owned(),
            time,
            seen: from.bytes.clone(),
        })?;
        let result = disk::displace(path, from, to, &self.parked(&name)?)?;
        if result != Rewrite::Done {
            self.journal.forget_displaced(&name)?;
        }
        Ok(result)
    }

    pub(super) fn merge_displaced(&self, target: &Target) -> Result<Option<Again>> {
        let mut again = None;
        for file in self.journal.displaced(&target.path)? {
            again = match (again, self.merge(target, &file)?) {
                (unsettled @ Some(Again::Unsettled(_)), _) => unsettled,
                (earlier, latest) => latest.or(earlier),
            };
        }
        Ok(again)
    }

    fn merge(&self, target: &Target, file: &Displaced) -> Result<Option<Again>> {
        let park = self.parked(&file.name)?;
        // Asked before reading: once nobody has it open, what we read is final.
        let is_open = disk::is_open(&park);
        let old = match disk::read(&park) {
            Ok(Found::File(old)) if !is_own_replacement(file, &old) => old,
            Ok(Found::File(_) | Found::Missing) => return self.discard(file).map(|()| None),
            Ok(Found::Oversize(_)) | Err(_) => return self.leave_parked(target, file, &park).map(|()| None),
        };
        if old.bytes != file.seen {
            return self.merge_back(target, file, &park, &old);
        }
        // The clock may have been set back.
        let age = Timestamp::now().duration_since(file.time).unsigned_abs();
        let is_older = |time| age > time && disk::is_quiet(&park, time);
        Ok(match is_open {
            Some(false) if is_older(GRACE) => self.discard(file).map(|()| None)?,
            None if is_older(KEEP_UNKNOWN) => self.discard(file).map(|()| None)?,
            // The sweep takes over from here.
            None if is_older(60 * GRACE) => None,
            _ => Some(Again::Later(if is_older(GRACE) { IDLE_POLL } else { BUSY_POLL })),
        })
    }

    fn merge_back(
        &self,
        target: &Target,
        file: &Displaced,
        park: &Path,
        old: &Snapshot,
    ) -> Result<Option<Again>> {
        let path = &target.path;
        let is_settled = if old.bytes.starts_with(&file.seen) {
            Text::new(&old.bytes).is_terminated() || disk::is_quiet(park, QUIET_TIME)
        } else {
            disk::is_quiet(park, REWRITER_REST) && disk::is_quiet(path, REWRITER_REST)
        };
        if !is_settled {
            return Ok(UNSETTLED);
        }
        let found = match disk::read(path).map_err(cannot_read)? {
            Found::Oversize(_) => return Ok(Some(Again::Later(IDLE_POLL))),
            found => found.into_snapshot(),
        };
        let present = found.as_ref().map(|found| &found.bytes[..]);
        let merged = transplant(&file.seen, &old.bytes, present.unwrap_or_default());
        self.journal.transaction(|| {
            self.journal.set_merging(&file.name, &old.bytes)?;
            self.journal.set_intent(path, present, Some(&merged))
        })?;
        let result = match present == Some(&merged) {
            true => self.journal.end_intent(path, true).map(|()| Rewrite::Done)?,
            false => self.carry_out(path, found.as_ref(), Some(&merged), old.mode)?,
        };
        Ok(if result == Rewrite::Done { Some(Again::Later(BUSY_POLL)) } else { UNSETTLED })
    }

    /// What cannot be merged stays where it is, and must not keep the live file from being checked.
    fn leave_parked(&self, target: &Target, file: &Displaced, park: &Path) -> Result<()> {
        let reason = format!(
            "A program that kept this file open wrote what cannot be read or is past the size limit. It is in {}.",
            park.display()
        );
        let concern = Concern::new(Verdict::Flag, "interrupted", reason);
        let notice =
            Proposal { key: key(&file.name), ..Proposal::of(concern, Subject::Notice, String::new()) };
        self.journal.transaction(|| {
            self.raise_alone(&target.path, &target.project, &Writer::default(), notice)?;
            self.journal.forget_displaced(&file.name)
        })
    }

    fn discard(&self, file: &Displaced) -> Result<()> {
        disk::discard(&self.parked(&file.name)?);
        self.journal.forget_displaced(&file.name)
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
