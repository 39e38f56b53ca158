//! The fallback when no lease can be had: swap the file, then merge what is still written to the old one.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::check::{Again, UNSETTLED, cannot_read};
use super::rewrite::QUIET_TIME;
use super::{Guard, Target};
use crate::change::transplant;
use crate::disk::{self, Found, Rewrite, Snapshot, Stamp};
use crate::journal::Displaced;

/// A process that looked the name up just before the swap may not have the file open yet.
const GRACE: Duration = Duration::from_secs(1);
/// Where the system cannot tell whether the file is still open, it is kept this long.
const KEEP_UNKNOWN: Duration = Duration::from_secs(7 * 24 * 3600);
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
        let name = parked_name(from.stamp);
        self.journal.add_displaced(&Displaced {
            name: name.clone(),
            path: path.to_owned(),
            time,
            seen: from.bytes.clone(),
        })?;
        let result = disk::displace(path, from.stamp, to, &self.parked(&name)?)?;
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
        let old = match disk::read(&park).map_err(cannot_read)? {
            Found::File(old) if file.name.starts_with(&format!("{}-", old.stamp.inode.1)) => old,
            Found::Oversize(_) => {
                let cause = format!(
                    "a program that kept it open wrote more than the size limit, which is in {}",
                    park.display()
                );
                return Err(std::io::Error::other(cause).into());
            }
            // We were killed before the swap, so this is our own replacement.
            _ => return self.discard(file).map(|()| None),
        };
        if old.bytes != file.seen {
            // A writer that rewrites whole files would undo a merge made between its read and its write.
            let only_appends = old.bytes.starts_with(&file.seen);
            if !only_appends && ![&park, &target.path].iter().all(|path| disk::is_quiet(path, QUIET_TIME)) {
                return Ok(UNSETTLED);
            }
            let found = match disk::read(&target.path).map_err(cannot_read)? {
                Found::Oversize(_) => return Ok(Some(Again::Later(IDLE_POLL))),
                found => found.into_snapshot(),
            };
            let merged = transplant(&file.seen, &old.bytes, found.as_ref().map_or(&[], |found| &found.bytes));
            self.journal.transaction(|| {
                self.journal.set_merging(&file.name, &old.bytes)?;
                self.journal.set_intent(
                    &target.path,
                    found.as_ref().map(|found| &found.bytes[..]),
                    Some(&merged),
                )
            })?;
            let result = self.attempt(&target.path, found.as_ref(), Some(&merged), old.mode, || Ok(()))?;
            return Ok(if result == Rewrite::Done { Some(Again::Later(BUSY_POLL)) } else { UNSETTLED });
        }
        let is_older = |age| file.time < Timestamp::now() - age && disk::is_quiet(&park, age);
        Ok(match is_open {
            Some(false) if is_older(GRACE) => self.discard(file).map(|()| None)?,
            None if is_older(KEEP_UNKNOWN) => self.discard(file).map(|()| None)?,
            // The sweep takes over from here.
            None if is_older(60 * GRACE) => None,
            _ => Some(Again::Later(if is_older(GRACE) { IDLE_POLL } else { BUSY_POLL })),
        })
    }

    fn discard(&self, file: &Displaced) -> Result<()> {
        let _ = fs::remove_file(self.parked(&file.name)?);
        self.journal.forget_displaced(&file.name)
    }
}

/// The inode in the name tells the displaced file from a replacement that was never swapped in.
pub(super) fn parked_name(stamp: Stamp) -> String {
    format!("{}-{}", stamp.inode.1, Timestamp::now().as_nanosecond())
}
