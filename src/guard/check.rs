//! The steps that every change of a guarded file goes through.

use std::collections::{HashSet, VecDeque};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Guard, Target};
use crate::catalog::Format;
use crate::change::{Change, Text};
use crate::disk::{self, Found, Rewrite, Snapshot, links};
use crate::journal::{Action, FileRecord, Gap, version_of};
use crate::writer::Writer;
use crate::writer::git::Operation;

/// Editors and git leave a file missing or empty for a moment.
pub(super) const VANISH_WAIT: Duration = Duration::from_millis(150);
/// For a writer that still has the file open, and for a running git command.
const WRITER_WAIT: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(10);
/// `sync` does not wait longer than this for a file that never stops changing.
const MOST_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Enrolment,
    Change,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Again {
    /// The change is not handled yet.
    Unsettled(Duration),
    /// It is handled, but there is work that no file event will prompt.
    Later(Duration),
}

#[derive(Debug, Default)]
#[must_use]
pub struct Outcome {
    pub again: Option<Again>,
    /// What the file imports or links to, which needs watching and checking too.
    pub follow: Vec<PathBuf>,
}

pub(super) const UNSETTLED: Option<Again> = Some(Again::Unsettled(LOOK_AGAIN));
pub(super) const START_OVER: Option<Again> = Some(Again::Unsettled(Duration::ZERO));

impl Guard {
    /// Handles whatever happened at `path`. `waited` is how long it has been unsettled.
    /// A file that cannot be read or cleaned becomes a gap; an error means that the journal failed.
    pub fn check(&self, path: &Path, occasion: Occasion, waited: Duration) -> Result<Outcome> {
        let Some(target) = self.locate(path)? else {
            self.note_gap(path, None)?;
            return self.recheck_unguarded(path, occasion, waited);
        };
        let _lock = self.lock(path)?;
        let again = match self.check_locked(&target, occasion, waited) {
            Ok(Some(Again::Unsettled(_))) if waited > MOST_WAIT => Some(Again::Later(LOOK_AGAIN)),
            Ok(again @ Some(Again::Unsettled(_))) => again,
            Ok(again) => self.note_gap(path, None).map(|()| again)?,
            Err(error) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
                Some(ErrorKind::WouldBlock) if waited < WRITER_WAIT => UNSETTLED,
                Some(kind) => {
                    self.note_gap(path, Some(&format!("{error:#}")))?;
                    (kind == ErrorKind::ResourceBusy).then_some(Again::Later(VANISH_WAIT))
                }
                None => return Err(error),
            },
        };
        let follow = self.journal.references_from(path)?.into_iter().map(|reference| reference.target);
        Ok(Outcome { again, follow: follow.collect() })
    }

    /// Checks the paths and all that they refer to, and returns once each has settled.
    pub fn settle(&self, paths: impl IntoIterator<Item = PathBuf>, occasion: Occasion) -> Result<()> {
        let mut seen = HashSet::new();
        let mut queue: VecDeque<(PathBuf, Option<(Instant, Instant)>)> =
            paths.into_iter().filter(|path| seen.insert(path.clone())).map(|path| (path, None)).collect();
        let mut followed = HashSet::new();
        while let Some((path, waiting)) = queue.pop_front() {
            let (since, due) = waiting.unwrap_or((Instant::now(), Instant::now()));
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let outcome = self.check(&path, occasion, since.elapsed())?;
            queue.extend(
                outcome
                    .follow
                    .into_iter()
                    .filter(|next| followed.insert(next.clone()))
                    .map(|next| (next, None)),
            );
            if let Some(Again::Unsettled(delay)) = outcome.again {
                queue.push_back((path, Some((since, Instant::now() + delay))));
            }
        }
        Ok(())
    }

    /// The places where coverage is lost, as far as the journal knows.
    pub fn gaps(&self) -> Result<Vec<Gap>> {
        let mut gaps = self.journal.gaps()?;
        gaps.extend(
            self.setup.config_problem.iter().map(|problem| Gap::new(&self.dirs.config_file, problem)),
        );
        let missing = self.setup.scope.roots().iter().filter(|root| !root.is_dir());
        gaps.extend(missing.map(|root| {
            Gap::new(
                root,
                "the folder is missing; it is guarded again when it returns, or use `ctxwarden unwatch`",
            )
        }));
        Ok(gaps)
    }

    fn note_gap(&self, path: &Path, cause: Option<&str>) -> Result<()> {
        if self.journal.gap(path)?.as_deref() == cause {
            return Ok(());
        }
        self.journal.transaction(|| {
            self.journal.set_gap(path, cause)?;
            let Some(cause) = cause else { return Ok(()) };
            let entry = self.journal.note(Some(path), Action::Unguarded, &Writer::default(), cause)?;
            self.journal.raise_alert(entry, None)
        })
    }

    pub(super) fn check_locked(
        &self,
        target: &Target,
        occasion: Occasion,
        waited: Duration,
    ) -> Result<Option<Again>> {
        let path = &target.path;
        let real = links::resolve(path).map_err(cannot_read)?;
        if real != *path {
            let again = self.check_link(target, real, occasion, waited)?;
            return again.map_or_else(|| self.hold_due_items(target), |again| Ok(Some(again)));
        }
        if target.format == Format::Mnemopi {
            return self.check_memory_store(target, occasion);
        }
        self.recover(target)?;
        let merging = self.merge_displaced(target)?;
        let file = self.file_record(target)?;
        // A file that we already know is past enrolment, whatever brought us here.
        let occasion = if self.journal.file(path)?.is_some() { Occasion::Change } else { occasion };
        let again = match disk::read(path).map_err(cannot_read)? {
            Found::Oversize(stamp) => self.check_oversize(target, file, stamp, occasion)?,
            found if target.format == Format::Keys => {
                self.check_settings(target, file, found.into_snapshot(), occasion, waited)?
            }
            found => self.check_text(target, file, found.into_snapshot(), occasion, waited)?,
        };
        if matches!(again, Some(Again::Unsettled(_))) {
            return Ok(again);
        }
        let due = self.hold_due_items(target)?;
        Ok(merging.or(due).or(again))
    }

    fn check_text(
        &self,
        target: &Target,
        file: FileRecord,
        found: Option<Snapshot>,
        occasion: Occasion,
        waited: Duration,
    ) -> Result<Option<Again>> {
        let written = found.as_ref().map(|found| &found.bytes[..]);
        if written.map(version_of) == file.current {
            self.witness.forget(&target.path);
            return if written.is_none() { self.check_removed_link(target, waited) } else { Ok(None) };
        }
        let baseline = self.journal.content(file.baseline)?;
        let change = Change::between(&baseline, written.unwrap_or_default());
        let may_be_torn = !change.removed.is_empty() || !change.after.is_terminated();
        if occasion == Occasion::Change && self.is_unsettled(target, found.as_ref(), may_be_torn, waited) {
            return Ok(UNSETTLED);
        }
        let attribution = self.attribute(target, &change, written, occasion)?;
        let plan = self.plan(target, &file, &change, written.is_some(), attribution)?;
        let link = self.former_link(target)?.filter(|link| !link.spelling.as_os_str().is_empty());
        let clean = self.record(target, file, &change, found.as_ref(), plan)?;
        if clean.as_deref() == written {
            return Ok(None);
        }
        crate::faults::crash_point("after-commit");
        let mode = self.file_record(target)?.mode;
        Ok(match self.carry_out(&target.path, found.as_ref(), clean.as_deref(), mode)? {
            Rewrite::Done
                if clean.is_none()
                    && let Some(link) = link =>
            {
                links::restore(&target.path, &link.spelling).map(|()| START_OVER)?
            }
            Rewrite::Done => self.after_rewrite(target, clean.as_deref())?,
            _ => START_OVER,
        })
    }

    /// What was appended during the rewrite is a change of its own.
    pub(super) fn after_rewrite(&self, target: &Target, clean: Option<&[u8]>) -> Result<Option<Again>> {
        let size = disk::Stamp::at(&target.path).map(|stamp| stamp.size as usize);
        let has_more = size != clean.map(<[u8]>::len) || !self.journal.displaced(&target.path)?.is_empty();
        Ok(START_OVER.filter(|_| has_more))
    }

    /// Whether what was read may be a moment in the middle of someone's save.
    pub(super) fn is_unsettled(
        &self,
        target: &Target,
        found: Option<&Snapshot>,
        may_be_torn: bool,
        waited: Duration,
    ) -> bool {
        let path = &target.path;
        if found.is_none_or(|found| Text::new(&found.bytes[..found.bytes.len().min(4)]).is_empty())
            && waited < VANISH_WAIT
        {
            return true;
        }
        let is_mid_write =
            || disk::is_being_written(path) || disk::Stamp::at(path) != found.map(|found| found.stamp);
        let is_git_running = || {
            self.repository_of(path).and_then(|repository| repository.operation()) == Some(Operation::Running)
        };
        waited < WRITER_WAIT && (may_be_torn && is_mid_write() || is_git_running())
    }

    /// What we know of the file. One that took the place of a link is compared with the link's target.
    pub(super) fn file_record(&self, target: &Target) -> Result<FileRecord> {
        let (path, project, layer) = (target.path.clone(), target.project.clone(), target.layer);
        let blank = FileRecord { path, project, layer, baseline: None, current: None, mode: 0o644 };
        let mut file = self.journal.file(&target.path)?.unwrap_or(blank);
        if file.current.is_none()
            && let Some(link) = self.former_link(target)?
            && let Some(linked) = self.journal.file(&link.target)?
        {
            file.baseline = linked.baseline;
        }
        Ok(file)
    }
}

pub(super) fn cannot_read(error: io::Error) -> anyhow::Error {
    anyhow::Error::new(error).context("cannot be checked until it is a readable, regular file")
}
