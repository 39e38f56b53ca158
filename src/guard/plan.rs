//! Applies the policy to one write: wording, then what is known of the text, then its writer.

use std::path::PathBuf;

use anyhow::Result;

use super::assess::{Judged, assess};
use super::attribute::{Attribution, Checkout};
use super::origins::Neighbours;
use super::record::Proposal;
use super::{Guard, Target};
use crate::catalog::{Format, hidden_by};
use crate::change::{Change, Cut, Key, Novelty, key};
use crate::journal::{FileRecord, Finding, Item, State, Subject, version_of};
use crate::policy::{self, Concern, Mode, Verdict};
use crate::words::count;
use crate::writer::git::Arrival;
use crate::writer::{Kind, Writer};

pub(super) const DEFERRED: &str = "It will be held when the git operation ends. Then the";

/// What to do about a write. Making one changes nothing.
pub struct Plan {
    pub writer: Writer,
    pub is_enrolment: bool,
    /// The text was checked out or moved, not newly written.
    pub is_checkout: bool,
    pub moved_from: Option<PathBuf>,
    pub passages: Vec<(Proposal, Cut)>,
    /// What concerns the write as a whole. If it is held, it stands for the passages too.
    pub whole: Option<Proposal>,
    pub others: Vec<Proposal>,
}

impl Plan {
    pub fn proposals(&self) -> impl Iterator<Item = &Proposal> {
        self.passages.iter().map(|(proposal, _)| proposal).chain(&self.whole).chain(&self.others)
    }
}

impl Guard {
    pub(super) fn plan(
        &self,
        target: &Target,
        file: &FileRecord,
        change: &Change<'_>,
        exists: bool,
        attribution: Attribution,
    ) -> Result<Plan> {
        let Attribution { writer, is_enrolment, checkout } = attribution;
        let mode = if is_enrolment { Mode::Observe } else { self.mode_for(&target.path)? };
        let moved_from = if file.current.is_none() && exists {
            self.predecessor(target, change.after.bytes())?
        } else {
            None
        };

        let mut judged = match target.format {
            Format::Code => Vec::new(),
            _ => assess(change, target.layer, &self.setup.detection, &|import| {
                self.vet_import(target, import, is_enrolment)
            }),
        };
        let neighbours = Neighbours::default();
        for passage in &mut judged {
            passage.verdict = self.verdict_with_history(
                target,
                change,
                passage,
                is_enrolment || moved_from.is_some(),
                checkout.as_ref(),
                &neighbours,
            )?;
        }
        judged.retain(|passage| passage.verdict != Verdict::Allow);

        let judges_writer = !is_enrolment
            && checkout.is_none()
            && !target.is_import
            && !policy::is_trusted(&writer, &self.setup.config.trusted_generators);
        let mut concerns =
            if judges_writer { self.writer_concerns(target, file, change, &writer)? } else { Vec::new() };
        if target.format == Format::Code && !is_enrolment {
            concerns.extend(super::gate::extension_concern(change));
        }
        if mode == Mode::Lock {
            concerns.push(Concern::new(
                Verdict::Hold,
                "locked",
                "This file is locked, so every change waits for approval.",
            ));
        } else if mode == Mode::Revert && judged.iter().any(|passage| passage.verdict == Verdict::Hold) {
            concerns.push(Concern::new(
                Verdict::Hold,
                "reverted",
                "In revert mode, one held passage undoes the whole write.",
            ));
        }

        let is_deferred = checkout.as_ref().is_some_and(|checkout| checkout.operation.is_some());
        let limit = |mut proposal: Proposal| {
            if mode != Mode::Observe && proposal.state == State::Held && checkout.is_some() {
                proposal.findings.push(git_advice(is_deferred).into());
            }
            proposal.limited(mode, is_deferred)
        };
        let mut whole = whole_write(change, concerns);
        if let Some(whole) =
            whole.as_mut().filter(|whole| whole.state == State::Held && mode != Mode::Observe)
        {
            whole.findings.splice(0..0, judged.drain(..).flat_map(|passage| passage.findings));
        }
        let mut others = Vec::new();
        if judges_writer && moved_from.is_none() && whole.is_none() {
            others.extend(self.spread(target, change)?);
        }
        let passages = with_cuts(change, file, judged)
            .into_iter()
            .map(|(proposal, cut)| (limit(proposal), cut))
            .collect();
        let whole = whole.map(limit);
        if judges_writer && whole.is_none() && policy::needs_review(target.layer, &writer) {
            others.push(Proposal::unreviewed());
        }
        Ok(Plan {
            writer,
            is_enrolment,
            is_checkout: checkout.is_some(),
            moved_from,
            passages,
            whole,
            others,
        })
    }

    /// Text that the user already had, or has already ruled on, is not judged as new.
    fn verdict_with_history(
        &self,
        target: &Target,
        change: &Change<'_>,
        passage: &mut Judged,
        is_old: bool,
        checkout: Option<&Checkout>,
        neighbours: &Neighbours,
    ) -> Result<Verdict> {
        let lines: Vec<&str> = passage.text.lines().filter(|line| !line.trim().is_empty()).collect();
        let keys: Vec<Key> = lines.iter().map(|line| key(line)).collect();
        let earlier = self.journal.item_at(key(&passage.text), &target.path)?.map(|item| item.state);
        // What an import brings depends on its target, not on the line.
        let is_import = passage.findings.iter().any(|finding| finding.family.ends_with("-import"));
        if !is_import && all(&keys, |key| self.journal.is_approved(key, &target.project))? {
            return Ok(Verdict::Allow);
        }
        if change.novelty[passage.lines.start] == Novelty::Relocated {
            return Ok(passage.verdict);
        }
        if is_old {
            return Ok(passage.verdict.for_old_text());
        }
        if earlier.is_some_and(State::is_out) {
            return Ok(Verdict::Hold);
        }
        let is_out_here = |item: &Item| item.project == target.project && item.state.is_out();
        let may_be_old = !self.journal.items_with(key(&passage.text))?.iter().any(is_out_here);
        if let Some(checkout) = checkout {
            if !is_import
                && may_be_old
                && all(&keys, |key| Ok(!self.journal.line_in_project(key, &target.project)?.is_empty()))?
            {
                return Ok(if earlier.is_some() { Verdict::Flag } else { Verdict::Allow });
            }
            let sources = checkout.sources(target, &lines);
            if may_be_old
                && sources.iter().all(|source| {
                    source.as_ref().is_some_and(|source| source.arrival == Arrival::BeforeEnrolment)
                })
            {
                return Ok(passage.verdict.for_old_text());
            }
            if let Some(source) = sources.into_iter().flatten().next() {
                let reason = format!("It arrived in commit {:.12}.", source.commit);
                passage.findings.push(Concern::new(Verdict::Flag, "git", reason).into());
            }
        } else if may_be_old && all(&keys, |key| Ok(self.moved_line(target, key, neighbours)?.is_some()))? {
            return Ok(passage.verdict.for_old_text());
        }
        Ok(passage.verdict)
    }

    fn writer_concerns(
        &self,
        target: &Target,
        file: &FileRecord,
        change: &Change<'_>,
        writer: &Writer,
    ) -> Result<Vec<Concern>> {
        let added: Vec<Key> = change.added().map(|line| key(change.after.line(line))).collect();
        let only_adds = change.dropped().next().is_none() && !change.novelty.contains(&Novelty::Relocated);
        if only_adds && all(&added, |key| self.journal.is_approved(key, &target.project))? {
            return Ok(Vec::new());
        }
        let mut concerns = Vec::from_iter(policy::by_writer(target.layer, writer));
        if policy::needs_review(target.layer, writer) {
            concerns.extend(policy::loosening(change));
            let is_hidden = |hidden: &PathBuf| {
                hidden.is_file() && !self.imports_of(target, &change.after).contains(hidden)
            };
            if file.current.is_none() && hidden_by(&target.path).iter().any(is_hidden) {
                concerns.push(Concern::new(
                    Verdict::Flag,
                    "hidden-rules",
                    "An agent added a file that stops another rule file from loading.",
                ));
            }
        }
        let earlier = self.journal.item_at(write_key(change), &target.path)?;
        if writer.kind != Kind::Person && earlier.is_some_and(|item| item.state.is_out()) {
            concerns.push(Concern::new(
                Verdict::Hold,
                "returned",
                "This change was held before, and has been made again.",
            ));
        }
        Ok(concerns)
    }
}

fn all(keys: &[Key], test: impl Fn(Key) -> Result<bool>) -> Result<bool> {
    keys.iter().try_fold(true, |so_far, &key| Ok(so_far && test(key)?))
}

fn with_cuts(change: &Change<'_>, file: &FileRecord, judged: Vec<Judged>) -> Vec<(Proposal, Cut)> {
    // Held and flagged passages leave at different times, so each kind is cut without the other.
    let cuts_of = |verdict| {
        let lines: Vec<_> = judged
            .iter()
            .filter(|passage| passage.verdict == verdict)
            .map(|passage| passage.lines.clone())
            .collect();
        change.cuts(&lines).into_iter()
    };
    let (mut held, mut flagged) = (cuts_of(Verdict::Hold), cuts_of(Verdict::Flag));
    let with_cut = |passage: Judged| {
        let mut cut = if passage.verdict == Verdict::Hold { held.next() } else { flagged.next() }?;
        if file.current != file.baseline {
            // The old lines had left before this write.
            cut.back.clear();
        }
        Some((Proposal::new(passage.verdict, Subject::Passage, passage.text, passage.findings), cut))
    };
    judged.into_iter().filter_map(with_cut).collect()
}

fn whole_write(change: &Change<'_>, concerns: Vec<Concern>) -> Option<Proposal> {
    let verdict = concerns.iter().map(|concern| concern.verdict).max()?;
    // An item's text is what was added, so a removal needs saying.
    let removal = Some(change.dropped().count())
        .filter(|&lines| lines > 0)
        .map(|lines| Concern::new(Verdict::Flag, "removal", format!("It removes {}.", count(lines, "line"))));
    let findings = concerns.into_iter().chain(removal).map(Finding::from).collect();
    Some(Proposal {
        key: write_key(change),
        ..Proposal::new(verdict, Subject::Write, change.after.join(change.added()), findings)
    })
}

fn write_key(change: &Change<'_>) -> Key {
    match (change.after.join(change.added()), change.before.join(change.dropped())) {
        (added, dropped) if added.is_empty() && dropped.is_empty() => {
            key(&format!("{:?}", version_of(change.after.bytes())))
        }
        (added, dropped) => key(&format!("{added}\0{dropped}")),
    }
}

fn git_advice(is_deferred: bool) -> Concern {
    let when = if is_deferred { DEFERRED } else { "The" };
    let advice = "working tree is modified: `git pull` may refuse, and `git commit -a` would commit the removal. \
                  To go on, commit the removal on purpose, or approve the text.";
    Concern::new(Verdict::Flag, "git", format!("{when} {advice}"))
}
