//! Agents' settings files, compared by structure. The journal gets only their guarded keys.

use std::io;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::check::{Again, START_OVER, UNSETTLED, VANISH_WAIT, cannot_read};
use super::origins::Standing;
use super::record::Proposal;
use super::{Guard, Occasion, Target, gate};
use crate::change::{Change, key};
use crate::disk::{self, Rewrite, Snapshot};
use crate::journal::{Action, Entry, FileRecord, Finding, Item, State, Subject, version_of};
use crate::policy::{self, Concern, Mode, Verdict};
use crate::settings::{self, Difference, Guarded};
use crate::writer::Writer;

impl Guard {
    pub(super) fn check_settings(
        &self,
        target: &Target,
        file: FileRecord,
        found: Option<Snapshot>,
        occasion: Occasion,
        waited: Duration,
    ) -> Result<Option<Again>> {
        let keys = match guarded_text(target, found.as_ref().map(|found| &found.bytes[..])) {
            Err(_) if occasion == Occasion::Change && waited < VANISH_WAIT => return Ok(UNSETTLED),
            keys => keys?,
        };
        if keys.as_ref().map(|text| version_of(text.as_bytes())) == file.current {
            self.witness.forget(&target.path);
            return Ok(None);
        }
        let previous = self.journal.content(file.current)?;
        let change = Change::between(&previous, keys.as_deref().unwrap_or_default().as_bytes());
        if occasion == Occasion::Change
            && self.is_unsettled(target, found.as_ref(), !change.removed.is_empty(), waited)
        {
            return Ok(UNSETTLED);
        }
        let mut differences = match occasion {
            // The user's own hooks and servers are no news to them.
            Occasion::Enrolment => Vec::new(),
            Occasion::Change => {
                let [before, after] =
                    [&change.before, &change.after].map(|text| Guarded::from_text(&text.join(0..text.len())));
                settings::compare(&before, &after, &gate::is_our_hook)
            }
        };
        let written = found.as_ref().map(|found| &found.bytes[..]);
        let attribution = self.attribute(target, &change, written, occasion)?;
        let is_checkout = attribution.checkout.is_some();
        let is_known = |line: &str| {
            self.journal.is_approved(key(line), &target.project).unwrap_or(false)
                || (is_checkout
                    && self
                        .journal
                        .line_in_project(key(line), &target.project)
                        .is_ok_and(|known| !known.is_empty()))
        };
        differences
            .retain(|difference| if difference.removed { !is_checkout } else { !is_known(&difference.line) });
        let (removed, added): (Vec<Difference>, Vec<Difference>) =
            differences.into_iter().partition(|difference| difference.removed);

        let mut proposals = Vec::from_iter(proposal_of(removed, Subject::Notice));
        let mut clean = written.map(<[u8]>::to_vec);
        if let Some(mut proposal) = proposal_of(added, Subject::Settings { removed: None }) {
            if let (true, Some(bytes)) =
                (self.should_hold(target, &mut proposal, &attribution.writer)?, written)
            {
                match take_out(target, bytes, &proposal.text) {
                    Ok((bytes, subject)) => {
                        (clean, proposal.subject, proposal.state) = (Some(bytes), subject, State::Held)
                    }
                    Err(error) => proposal
                        .findings
                        .push(Concern::new(Verdict::Flag, "not-held", format!("{error:#}")).into()),
                }
            }
            proposals.push(proposal);
        }
        let kept = guarded_text(target, clean.as_deref())?;
        self.journal.transaction(|| {
            let action = match (occasion, proposals.last()) {
                (Occasion::Enrolment, _) => Action::Enrolled,
                (_, Some(proposal)) if proposal.state == State::Held => Action::Held,
                (_, Some(_)) => Action::Flagged,
                (_, None) if keys.is_none() => Action::Deleted,
                (_, None) => Action::Changed,
            };
            let mut entry = self.journal.draft(&target.path, action, &attribution.writer)?;
            entry.before = file.current;
            entry.written = keys.as_ref().map(|text| self.journal.store(text.as_bytes())).transpose()?;
            for proposal in proposals {
                self.raise(&mut entry, &target.project, proposal)?;
            }
            self.advance(
                target,
                file.clone(),
                &mut entry,
                Some(&previous),
                kept.as_deref().map(str::as_bytes),
                Standing::Returning,
            )?;
            if clean.as_deref() != written {
                self.journal.set_intent(&target.path, written, clean.as_deref())?;
            }
            self.journal.append(&entry)
        })?;
        if clean.as_deref() == written {
            return Ok(None);
        }
        self.carry_out(&target.path, found.as_ref(), clean.as_deref(), file.mode).map(|_| START_OVER)
    }

    fn should_hold(&self, target: &Target, proposal: &mut Proposal, writer: &Writer) -> Result<bool> {
        let is_trusted = policy::is_trusted(writer, &self.setup.config.trusted_generators);
        let by_writer = policy::by_writer(target.layer, writer).filter(|_| !is_trusted);
        let is_installer = by_writer.as_ref().is_some_and(|concern| concern.verdict == Verdict::Hold);
        proposal.findings.extend(by_writer.map(Finding::from));
        let returns =
            self.journal.item_at(proposal.key, &target.path)?.is_some_and(|item| item.state.is_out());
        Ok(match self.mode_for(&target.path)? {
            Mode::Observe => false,
            Mode::Lock => true,
            Mode::Quarantine | Mode::Revert => is_installer || returns,
        })
    }

    /// Takes an item's entries out of the file, or puts them back. The caller holds the lock.
    pub(super) fn move_settings(
        &self,
        target: &Target,
        item: &Item,
        take: bool,
        action: Action,
        writer: &Writer,
        finish: &dyn Fn(Item, &mut Entry) -> Result<()>,
    ) -> Result<Entry> {
        let found = disk::read(&target.path).map_err(cannot_read)?.into_snapshot();
        let present = found.as_ref().map_or(&[][..], |found| &found.bytes);
        let (bytes, subject) = match &item.subject {
            Subject::Settings { removed: Some(removed) } if !take => {
                let removed: settings::Removed = serde_json::from_value(removed.clone())?;
                (settings::put_back(&target.path, present, &removed)?, Subject::Settings { removed: None })
            }
            _ => take_out(target, present, &item.text)?,
        };
        let file = self.file_record(target)?;
        let previous = self.journal.content(file.current)?;
        let keys = guarded_text(target, Some(&bytes))?;
        let mut made = None;
        let result = self.attempt(&target.path, found.as_ref(), Some(&bytes), file.mode, || {
            let mut entry = self.journal.draft(&target.path, action, writer)?;
            entry.before = file.current;
            finish(Item { subject, ..item.clone() }, &mut entry)?;
            self.advance(
                target,
                file.clone(),
                &mut entry,
                Some(&previous),
                keys.as_deref().map(str::as_bytes),
                Standing::Reviewed,
            )?;
            entry.written = entry.after;
            self.journal.append(made.insert(entry))
        })?;
        match made {
            Some(entry) if result == Rewrite::Done => Ok(entry),
            _ => bail!("{} changed just now; try again", target.path.display()),
        }
    }
}

fn guarded_text(target: &Target, bytes: Option<&[u8]>) -> Result<Option<String>> {
    let extracted = bytes.map(|bytes| settings::extract(&target.path, bytes)).transpose();
    Ok(extracted.map_err(io::Error::other).context("cannot be checked")?.map(|guarded| guarded.to_text()))
}

fn take_out(target: &Target, bytes: &[u8], text: &str) -> Result<(Vec<u8>, Subject)> {
    let lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let (bytes, removed) = settings::take_out(&target.path, bytes, &lines, None)?;
    Ok((bytes, Subject::Settings { removed: Some(serde_json::to_value(removed)?) }))
}

fn proposal_of(differences: Vec<Difference>, subject: Subject) -> Option<Proposal> {
    let is_removal = differences.first()?.removed;
    let text = differences.iter().map(|difference| difference.line.as_str()).collect::<Vec<_>>().join("\n");
    let proposal =
        Proposal::new(Verdict::Flag, subject, text, differences.iter().map(Finding::from).collect());
    Some(if is_removal {
        Proposal { key: key(&format!("\0removed {}", proposal.text)), ..proposal }
    } else {
        proposal
    })
}
