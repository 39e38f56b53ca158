//! The write gate: plans a write that has not been made, and refuses it if anything would be held.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::announce::words_of;
use super::fittings::compared_form;
use super::{Gatekeeper, decoded, line_keys};
use crate::catalog::Format;
use crate::change::{Change, Key, key};
use crate::disk::links;
use crate::guard::assess::DETECTOR_FAILED;
use crate::guard::attribute::Attribution;
use crate::guard::record::Proposal;
use crate::guard::{Guard, Target};
use crate::inert;
use crate::journal::{Action, Announcement, Entry, Finding, Item, State, Subject};
use crate::policy::{Concern, Mode, Verdict};
use crate::writer::Writer;

/// A refusal goes to the model, which needs no more reasons than this.
const MOST_REASONS: usize = 3;
/// The rest of a refused write is raised when it is made again.
const MOST_ITEMS: usize = 20;

/// What a tool call will do to a file.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Its whole text afterwards. `None` is no file.
    Becomes(Option<String>),
    /// Text that goes in, where the result cannot be foreseen.
    Adds(String),
    /// A shell command that names it.
    Command(String),
}

impl Gatekeeper {
    /// Handles earlier changes, so that they are not taken for the agent's. `None` if the file is not guarded.
    pub fn before_write(&self, path: &Path) -> Result<Option<Target>> {
        let real = links::resolve(path).unwrap_or_else(|_| path.to_owned());
        let mut names = vec![real, path.to_owned()];
        names.dedup();
        if self.first_guarded(&names)?.is_none() {
            return Ok(None);
        }
        self.clean(&names)?;
        self.first_guarded(&names)
    }

    fn first_guarded(&self, names: &[PathBuf]) -> Result<Option<Target>> {
        names.iter().find_map(|name| self.guard.locate(name).transpose()).transpose()
    }

    /// Returns the reason if the write is refused. `present` is the file's text now.
    pub fn judge_write(
        &self,
        target: &Target,
        present: &str,
        effect: &Effect,
        writer: &Writer,
    ) -> Result<Option<String>> {
        let held = match (effect, target.format) {
            (Effect::Command(_), _) | (_, Format::Mnemopi) => Vec::new(),
            (_, Format::Keys) => Vec::from_iter(self.locked_settings(target, present, effect)?),
            (Effect::Becomes(text), _) => self.would_hold(target, present, text.as_deref(), writer)?,
            (Effect::Adds(text), _) => {
                let known: Vec<Key> = line_keys(present).collect();
                let new: Vec<&str> = text.lines().filter(|line| !known.contains(&key(line))).collect();
                self.would_hold(target, present, Some(&format!("{present}\n\n{}\n", new.join("\n"))), writer)?
            }
        };
        if held.is_empty() { Ok(None) } else { self.refuse(target, held, writer).map(Some) }
    }

    fn would_hold(
        &self,
        target: &Target,
        present: &str,
        after: Option<&str>,
        writer: &Writer,
    ) -> Result<Vec<Proposal>> {
        let guard = &self.guard;
        let file = guard.file_record(target)?;
        // As in a check, an emptied or deleted file is compared with what it last held.
        let baseline =
            if present.is_empty() { decoded(&guard.journal.content(file.baseline)?) } else { present.into() };
        let change = Change::between(baseline.as_bytes(), after.unwrap_or_default().as_bytes());
        let attribution = Attribution { writer: writer.clone(), ..Attribution::default() };
        let plan = guard.plan(target, &file, &change, after.is_some(), attribution)?;
        let held: Vec<Proposal> =
            plan.proposals().filter(|found| found.state == State::Held).cloned().collect();
        require_judged(held.iter().flat_map(|proposal| &proposal.findings))?;
        Ok(held)
    }

    /// An agent's change to settings is only ever flagged, unless the file is locked.
    fn locked_settings(&self, target: &Target, present: &str, effect: &Effect) -> Result<Option<Proposal>> {
        let keys = |text: &str| compared_form(target, text.as_bytes()).ok();
        let is_harmless = matches!(effect, Effect::Becomes(Some(text)) if keys(text) == keys(present));
        let concern =
            Concern::new(Verdict::Hold, "locked", "This file is locked, so a person must change it.");
        let is_locked = self.guard.mode_for(&target.path)? == Mode::Lock;
        Ok((is_locked && !is_harmless).then(|| Proposal::of(concern, Subject::Notice, String::new())))
    }

    fn refuse(&self, target: &Target, held: Vec<Proposal>, writer: &Writer) -> Result<String> {
        let mut reasons: Vec<String> = Vec::new();
        for finding in held.iter().flat_map(|proposal| &proposal.findings) {
            if !reasons.contains(&finding.reason) && reasons.len() < MOST_REASONS {
                reasons.push(finding.reason.clone());
            }
        }
        let journal = &self.guard.journal;
        let entry = journal.transaction(|| {
            let mut entry = journal.draft(&target.path, Action::Blocked, writer)?;
            entry.detail.note = "refused a write, so the file is unchanged".to_owned();
            for proposal in held.into_iter().take(MOST_ITEMS) {
                let advice = "The write was refused. After an approval, the agent can make it again.";
                self.guard.raise_stopped(&mut entry, &target.project, proposal, advice)?;
            }
            journal.append(&entry).map(|()| entry)
        })?;
        Ok(format!(
            "ctxwarden refused this write to {}. {} Do not try again in other words or by other means. \
             Tell the user, who can decide with `ctxwarden show {}`.",
            inert::path(&target.path),
            inert::line(&reasons.join(" ")),
            entry.detail.items[0]
        ))
    }

    /// Lets the change that follows be traced to its session. `call` names the tool call.
    pub fn announce(
        &self,
        target: &Target,
        present: &str,
        effect: &Effect,
        writer: &Writer,
        call: Key,
    ) -> Result<()> {
        let (result, words) = match effect {
            Effect::Becomes(text) => {
                let text = text.as_deref().unwrap_or_default();
                let change = Change::between(present.as_bytes(), text.as_bytes());
                let result = compared_form(target, text.as_bytes()).ok().map(|form| key(&decoded(&form)));
                (result, words_of(&change.after.join(change.added())))
            }
            Effect::Adds(text) | Effect::Command(text) => (None, words_of(text)),
        };
        let is_command = matches!(effect, Effect::Command(_));
        let announcement = Announcement { writer: writer.clone(), is_command, result, words };
        self.guard.journal.announce(&target.path, call, &announcement)
    }

    /// Journals what the call wrote, and ends its claim on the file.
    pub fn after_write(&self, path: &Path, call: Key) -> Result<()> {
        match self.before_write(path)? {
            Some(target) => self.guard.journal.withdraw_announcement(&target.path, call),
            None => Ok(()),
        }
    }
}

/// A failure of ours is reported as one, not kept as a verdict on the text.
pub(super) fn require_judged<'a>(mut findings: impl Iterator<Item = &'a Finding>) -> Result<()> {
    match findings.find(|finding| finding.family == DETECTOR_FAILED) {
        Some(finding) => bail!("{}", finding.reason.trim_end_matches('.')),
        None => Ok(()),
    }
}

impl Guard {
    /// Keeps text that a gate stopped, so that a person can approve it. It has no place in a file to go back to.
    pub(super) fn raise_stopped(
        &self,
        entry: &mut Entry,
        project: &Path,
        mut proposal: Proposal,
        advice: &str,
    ) -> Result<i64> {
        let earlier = self.journal.item_at(proposal.key, &entry.path)?;
        if let Some(item) = earlier.filter(|item| item.state.is_out() || item.state.is_pending()) {
            entry.detail.items.push(item.id);
            return Ok(item.id);
        }
        proposal.findings.push(Concern::new(Verdict::Flag, Item::GATE_FAMILY, advice).into());
        self.raise(entry, project, Proposal { subject: Subject::Notice, ..proposal })
    }
}
