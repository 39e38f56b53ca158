//! A guarded name that is a link, or lies below one. The file behind it is checked under its own name.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::check::{Again, START_OVER, UNSETTLED, VANISH_WAIT, cannot_read};
use super::imports::{is_inside, is_secret, vet_target};
use super::origins::Standing;
use super::record::Proposal;
use super::{Guard, Occasion, Target};
use crate::catalog::{Format, secrets};
use crate::change::{Change, key};
use crate::disk;
use crate::disk::links::{self, Link};
use crate::journal::{Action, Reference, State, Subject};
use crate::policy::{Concern, Mode, Verdict};
use crate::writer::Writer;
use crate::writer::git::Operation;

const UNSAFE_LINK: &str = "unsafe-link";

impl Guard {
    pub(super) fn check_link(
        &self,
        target: &Target,
        real: PathBuf,
        occasion: Occasion,
        waited: Duration,
    ) -> Result<Option<Again>> {
        let links = links::along(&target.path).map_err(cannot_read)?;
        let is_secret = is_secret(&real);
        let mut untrusted = None;
        for link in links.into_iter().rev() {
            if occasion == Occasion::Enrolment && !is_secret {
                self.journal.set_trusted(&link.at, &link.leads_to, true)?;
            } else if !self.journal.is_trusted(&link.at, &link.leads_to)? {
                untrusted = Some(link);
            }
        }
        let is_text = secrets::is_document(&real)
            || self.setup.scope.classify(&real).is_some()
            || target.format != Format::Text;
        let guarded = !is_secret && (untrusted.is_none() || (is_text && is_inside(target, &real)));
        let earlier = self.former_link(target)?;

        if let Some(link) = untrusted {
            let mode =
                if occasion == Occasion::Enrolment { Mode::Observe } else { self.mode_for(&target.path)? };
            let is_new = earlier.as_ref().is_none_or(|known| known.target != real);
            let concern = if mode == Mode::Lock && is_new && link.at == target.path {
                Some(Concern::new(
                    Verdict::Hold,
                    "locked",
                    "This file is locked, so a new link waits for approval.",
                ))
            } else if guarded {
                None
            } else {
                self.link_concern(target, &real)
            };
            if let Some(concern) = concern {
                if self.is_unsettled(target, None, false, waited.max(VANISH_WAIT)) {
                    return Ok(UNSETTLED);
                }
                if self.raise_link(target, &link, concern, mode)? {
                    self.bring_back_predecessor(target, earlier.as_ref(), &link)?;
                    return Ok(START_OVER);
                }
            }
        }
        self.record_link(
            target,
            Reference {
                source: target.path.clone(),
                target: real.clone(),
                is_link: true,
                guarded,
                spelling: std::fs::read_link(&target.path).unwrap_or_default(),
            },
        )?;
        if !guarded {
            disk::read(&real).map_err(cannot_read)?;
        }
        Ok(None)
    }

    fn link_concern(&self, target: &Target, real: &Path) -> Option<Concern> {
        let unsafe_target = if target.format == Format::Text {
            vet_target(real, target.layer, &self.setup.detection)
        } else {
            None
        };
        match unsafe_target {
            Some(what) => Some(Concern::new(Verdict::Hold, UNSAFE_LINK, format!("It is a link to {what}."))),
            None => (!is_inside(target, real)).then(|| {
                Concern::new(Verdict::Flag, "outside-link", "It is a link to a file outside the project.")
            }),
        }
    }

    /// Returns whether the link was taken away.
    fn raise_link(&self, target: &Target, link: &Link, concern: Concern, mode: Mode) -> Result<bool> {
        let text = format!("link to {}", link.destination.display());
        let earlier = self.journal.item_at(key(&text), &link.at)?;
        let is_told = earlier.as_ref().is_some_and(|item| {
            item.state == State::Flagged
                && (concern.verdict == Verdict::Flag
                    || item.findings.iter().any(|finding| finding.family == concern.family))
        });
        if is_told {
            return Ok(false);
        }
        let verdict =
            if earlier.is_some_and(|item| item.state.is_out()) { Verdict::Hold } else { concern.verdict };
        let subject = Subject::Link { destination: link.destination.as_os_str().as_bytes().to_vec() };
        let is_deferred = matches!(
            self.repository_of(&target.path).and_then(|repository| repository.operation()),
            Some(Operation::Running)
        );
        let proposal = Proposal::of(Concern { verdict, ..concern }, subject, text)
            .limited(mode, is_deferred && link.at == target.path);
        let is_held = proposal.state == State::Held;
        self.raise_alone(
            &link.at,
            &target.project,
            &self.writer_of(target, &Change::between(b"", b""))?,
            proposal,
        )?;
        if is_held {
            links::remove(&link.at, &link.destination)?;
        }
        Ok(is_held)
    }

    /// Puts back the file or the link that a held link had replaced.
    fn bring_back_predecessor(
        &self,
        target: &Target,
        earlier: Option<&Reference>,
        held: &Link,
    ) -> Result<()> {
        let file = self.file_record(target)?;
        match earlier {
            Some(old) if held.at == target.path && old.guarded && old.target != held.leads_to => {
                links::restore(&held.at, &old.spelling)?
            }
            None if file.current.is_some() && target.format != Format::Keys => {
                let _ = disk::create(&target.path, &self.journal.content(file.current)?, file.mode)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn record_link(&self, target: &Target, reference: Reference) -> Result<()> {
        let file = self.file_record(target)?;
        if file.current.is_none() {
            return self.journal.set_references(&target.path, &[reference]);
        }
        let previous = self.journal.content(file.current)?;
        self.journal.transaction(|| {
            let mut entry = self.journal.draft(&target.path, Action::Changed, &Writer::default())?;
            entry.before = file.current;
            entry.detail.note = format!("replaced by a link to {}", reference.target.display());
            self.advance(target, file, &mut entry, Some(&previous), None, Standing::Written)?;
            self.journal.set_references(&target.path, &[reference])?;
            self.journal.append(&entry)
        })
    }

    /// The link that the path was, when we last looked.
    pub(super) fn former_link(&self, target: &Target) -> Result<Option<Reference>> {
        Ok(self.journal.references_from(&target.path)?.into_iter().find(|reference| reference.is_link))
    }

    /// Nothing is at the path, and no file of ours was. A link may have been.
    pub(super) fn check_removed_link(&self, target: &Target, waited: Duration) -> Result<Option<Again>> {
        let Some(link) = self.former_link(target)? else { return Ok(None) };
        if waited < VANISH_WAIT {
            return Ok(UNSETTLED);
        }
        let note = format!("the link to {} was removed", link.target.display());
        let is_own_link = !link.spelling.as_os_str().is_empty() && target.boundary.is_dir();
        if is_own_link && self.mode_for(&target.path)? == Mode::Lock {
            let concern = Concern::new(
                Verdict::Hold,
                "locked",
                "This link is locked, so its removal waits for approval.",
            );
            let subject = Subject::Unlink { destination: link.spelling.as_os_str().as_bytes().to_vec() };
            let writer = self.writer_of(target, &Change::between(b"", b""))?;
            self.raise_alone(&target.path, &target.project, &writer, Proposal::of(concern, subject, note))?;
            links::restore(&target.path, &link.spelling)?;
            return Ok(START_OVER);
        }
        self.journal.transaction(|| {
            self.journal.set_references(&target.path, &[])?;
            self.journal.note(Some(&target.path), Action::Deleted, &Writer::default(), &note)
        })?;
        Ok(None)
    }
}
