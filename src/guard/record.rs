//! Commits a plan to the journal, before any text leaves a file.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::assess::DETECTOR_FAILED;
use super::origins::Standing;
use super::plan::Plan;
use super::{Guard, Target};
use crate::change::{Change, Cut, Key, Text, key, take_out};
use crate::disk::Snapshot;
use crate::journal::{Action, Entry, FileRecord, Finding, Item, ItemCut, State, Subject};
use crate::policy::{Concern, Mode, Verdict};

const MOST_ITEMS: usize = 500;
const UNREVIEWED_KEY: &str = "\0unreviewed";
/// The text of an unreviewed item is a preview; `show` has the whole diff.
const MOST_UNREVIEWED_BYTES: usize = 16 << 10;

/// An item that has not been journalled yet.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub key: Key,
    pub state: State,
    pub due: bool,
    pub subject: Subject,
    pub text: String,
    pub findings: Vec<Finding>,
}

impl Proposal {
    pub fn new(verdict: Verdict, subject: Subject, text: String, findings: Vec<Finding>) -> Self {
        let state = if verdict == Verdict::Hold { State::Held } else { State::Flagged };
        Self { key: key(&text), state, due: false, subject, text, findings }
    }

    pub fn of(concern: Concern, subject: Subject, text: String) -> Self {
        Self::new(concern.verdict, subject, text, vec![concern.into()])
    }

    pub fn unreviewed() -> Self {
        let concern = Concern::new(
            Verdict::Flag,
            "agent-rule-change",
            "An agent changed these rules, and no person has looked yet.",
        );
        Self {
            state: State::Unreviewed,
            ..Self::of(concern, Subject::AgentWrites { first_entry: 0 }, UNREVIEWED_KEY.to_owned())
        }
    }

    /// A hold becomes a flag in observe mode, and for as long as git is at work.
    pub fn limited(mut self, mode: Mode, is_deferred: bool) -> Self {
        if self.state == State::Held && (mode == Mode::Observe || is_deferred) {
            (self.state, self.due) = (State::Flagged, mode != Mode::Observe);
        }
        self
    }
}

impl Guard {
    /// Returns what the file should now hold; if that differs from `found`, the rewrite is owed.
    pub(super) fn record(
        &self,
        target: &Target,
        mut file: FileRecord,
        change: &Change<'_>,
        found: Option<&Snapshot>,
        plan: Plan,
    ) -> Result<Option<Vec<u8>>> {
        let written = found.map(|found| &found.bytes[..]);
        let previous = file.current.map(|_| self.journal.content(file.current)).transpose()?;
        let clean = cleaned(change, &plan, previous.as_deref(), written);
        let action = action_of(&plan, previous.is_some(), written.is_some());
        if clean.as_deref() == written || previous.is_none() {
            file.mode = found.map_or(file.mode, |found| found.mode);
        }
        self.journal.transaction(|| {
            let mut entry = self.journal.draft(&target.path, action, &plan.writer)?;
            entry.before = file.current;
            entry.written = written.map(|bytes| self.journal.store(bytes)).transpose()?;
            if let Some(old_path) = &plan.moved_from {
                entry.detail.note = format!("moved from {}", old_path.display());
                self.move_records(old_path, target, &change.after)?;
            }
            self.raise_passages(&mut entry, &target.project, plan.passages)?;
            for mut proposal in plan.whole.into_iter().chain(plan.others) {
                if proposal.state == State::Unreviewed {
                    if clean == previous {
                        continue;
                    }
                    self.fold_unreviewed(&mut proposal, &entry, previous.as_deref(), clean.as_deref())?;
                }
                self.raise(&mut entry, &target.project, proposal)?;
            }
            let standing = if plan.is_enrolment {
                Standing::Enrolled
            } else if plan.is_checkout || plan.moved_from.is_some() || file.current != file.baseline {
                Standing::Returning
            } else {
                Standing::Written
            };
            self.advance(target, file, &mut entry, previous.as_deref(), clean.as_deref(), standing)?;
            if clean.as_deref() != written {
                self.journal.set_intent(&target.path, written, clean.as_deref())?;
            }
            self.journal.append(&entry)
        })?;
        Ok(clean)
    }

    /// Makes `content` the file's baseline, with all that is derived from it.
    pub(super) fn advance(
        &self,
        target: &Target,
        file: FileRecord,
        entry: &mut Entry,
        previous: Option<&[u8]>,
        content: Option<&[u8]>,
        standing: Standing,
    ) -> Result<()> {
        entry.after = content.map(|bytes| self.journal.store(bytes)).transpose()?;
        let change = Change::between(previous.unwrap_or_default(), content.unwrap_or_default());
        let baseline = if change.after.is_empty() { file.baseline.or(entry.after) } else { entry.after };
        if file.project != target.project {
            // The folder has become a repository, or ceased to be one.
            self.journal.rename_project(
                &target.path,
                &file.project,
                &target.project,
                change.before.lines().map(key),
            )?;
        }
        let (project, layer) = (target.project.clone(), target.layer);
        self.journal.save_file(&FileRecord { baseline, current: entry.after, project, layer, ..file })?;
        self.end_size_tolerance(target)?;
        self.track_lines(target, entry, &change, standing)?;
        self.track_imports(target, &change.after, standing == Standing::Enrolled)?;
        if !change.removed.is_empty() {
            self.close_departed(target, entry, &change.after)?;
        }
        Ok(())
    }

    /// Journals an item under `entry`. Text that returns keeps its item, and raises no new alert.
    pub(super) fn raise(&self, entry: &mut Entry, project: &Path, proposal: Proposal) -> Result<i64> {
        let Proposal { key, state, due, subject, text, findings } = proposal;
        let earlier = self.journal.item_at(key, &entry.path)?;
        let was_told = |item: &Item| {
            item.state != State::Approved && (state != State::Held || item.state.is_out() || item.due)
        };
        let is_repeat = match &earlier {
            Some(item) => was_told(item),
            None => {
                self.journal.items_with(key)?.iter().any(|item| item.project == project && was_told(item))
            }
        };
        let is_same_failure = findings.iter().any(|finding| finding.family == DETECTOR_FAILED)
            && !self.journal.held_for(DETECTOR_FAILED)?.is_empty();
        let id = earlier.map_or_else(|| self.journal.next_id(), |item| Ok(item.id))?;
        let (path, project) = (entry.path.clone(), project.to_owned());
        self.journal.save_item(&Item {
            id,
            path,
            project,
            key,
            state,
            due,
            entry: entry.id,
            subject,
            text,
            findings,
        })?;
        if !is_repeat && !is_same_failure && matches!(state, State::Held | State::Flagged) {
            self.journal.raise_alert(entry.id, Some(id))?;
        }
        if !entry.detail.items.contains(&id) {
            entry.detail.items.push(id);
        }
        Ok(id)
    }

    /// One item for each passage, up to a number that a person could still go through.
    pub(super) fn raise_passages(
        &self,
        entry: &mut Entry,
        project: &Path,
        mut passages: Vec<(Proposal, Cut)>,
    ) -> Result<()> {
        let surplus = passages.split_off(passages.len().min(MOST_ITEMS));
        for (proposal, cut) in passages {
            let item = self.raise(entry, project, proposal)?;
            entry.detail.cuts.push(ItemCut { item, cut });
        }
        for state in [State::Held, State::Flagged] {
            let (proposals, cuts): (Vec<&Proposal>, Vec<&Cut>) = surplus
                .iter()
                .filter(|(proposal, _)| proposal.state == state)
                .map(|(proposal, cut)| (proposal, cut))
                .unzip();
            let Some(&first) = proposals.first() else { continue };
            let text = proposals.iter().map(|proposal| proposal.text.as_str()).collect::<Vec<_>>().join("\n");
            let mut folded = Proposal { key: key(&text), text, ..first.clone() };
            let reason = format!("This item stands for the last {} passages of its write.", cuts.len());
            folded.findings.push(Concern::new(Verdict::Flag, "many", reason).into());
            let item = self.raise(entry, project, folded)?;
            entry.detail.cuts.extend(cuts.into_iter().map(|cut| ItemCut { item, cut: cut.clone() }));
        }
        entry.detail.cuts.sort_by_key(|cut| cut.cut.lines.start);
        Ok(())
    }

    /// Journals an item that comes with no change of content.
    pub(super) fn raise_alone(
        &self,
        path: &Path,
        project: &Path,
        writer: &crate::writer::Writer,
        proposal: Proposal,
    ) -> Result<i64> {
        self.journal.transaction(|| {
            let action = if proposal.state == State::Held { Action::Held } else { Action::Flagged };
            let mut entry = self.journal.draft(path, action, writer)?;
            let id = self.raise(&mut entry, project, proposal)?;
            self.journal.append(&entry).map(|()| id)
        })
    }

    fn fold_unreviewed(
        &self,
        proposal: &mut Proposal,
        entry: &Entry,
        previous: Option<&[u8]>,
        clean: Option<&[u8]>,
    ) -> Result<()> {
        let change = Change::between(previous.unwrap_or_default(), clean.unwrap_or_default());
        proposal.text = change.after.join(change.added());
        proposal.subject = Subject::AgentWrites { first_entry: entry.id };
        if let Some(open) =
            self.journal.item_at(proposal.key, &entry.path)?.filter(|item| item.state.is_pending())
        {
            proposal.text = format!("{}\n{}", open.text, proposal.text).trim().to_owned();
            proposal.subject = open.subject;
        }
        proposal.text.truncate(proposal.text.floor_char_boundary(MOST_UNREVIEWED_BYTES));
        Ok(())
    }

    /// Flagged text that someone has taken out no longer awaits anyone.
    fn close_departed(&self, target: &Target, entry: &Entry, content: &Text<'_>) -> Result<()> {
        let flagged = self.journal.items_in(State::Flagged, &target.path)?;
        if flagged.is_empty() {
            return Ok(());
        }
        let present: HashSet<Key> = (0..content.len()).map(|line| key(&content.readable(line))).collect();
        for mut item in flagged {
            let is_lines =
                matches!(item.subject, Subject::Passage | Subject::Settings { .. }) && !item.text.is_empty();
            let remains =
                item.text.lines().any(|line| !line.trim().is_empty() && present.contains(&key(line)));
            if is_lines && !remains && item.entry != entry.id {
                (item.state, item.due) = (State::Gone, false);
                self.journal.save_item(&item)?;
            }
        }
        Ok(())
    }
}

fn cleaned(
    change: &Change<'_>,
    plan: &Plan,
    previous: Option<&[u8]>,
    written: Option<&[u8]>,
) -> Option<Vec<u8>> {
    if plan.whole.as_ref().is_some_and(|whole| whole.state == State::Held) {
        return previous.map(<[u8]>::to_vec);
    }
    let mut held = plan
        .passages
        .iter()
        .filter(|(proposal, _)| proposal.state == State::Held)
        .map(|(_, cut)| cut)
        .peekable();
    if held.peek().is_none() {
        return written.map(<[u8]>::to_vec);
    }
    // Even an empty file can hide another, so a creation is undone by removing it.
    Some(take_out(&change.before, &change.after, held))
        .filter(|clean| previous.is_some() || !Text::new(clean).is_blank())
}

fn action_of(plan: &Plan, existed: bool, exists: bool) -> Action {
    let has = |state| plan.proposals().any(|proposal| proposal.state == state);
    match (existed, exists) {
        _ if plan.is_enrolment => Action::Enrolled,
        _ if has(State::Held) => Action::Held,
        _ if plan.moved_from.is_some() => Action::Moved,
        _ if has(State::Flagged) => Action::Flagged,
        (false, _) => Action::Created,
        (true, true) => Action::Changed,
        (true, false) => Action::Deleted,
    }
}
