//! Journals a plan: its entry, its items, and the file's new baseline with all that follows from it.

use super::Engine;
use super::lines::Standing;
use super::result::Doubts;
use crate::catalog::Format;
use crate::journal::{FileRecord, Reach, Result, Tx};
use crate::model::{Action, Finding, Item, MOVED_FROM, State, Subject, Trigger, item_key};
use crate::policy::{Case, GitState, Past, Ruling};
use crate::store::{Plan, Target, Versions, Write};
use crate::text::{Change, line_keys};

/// The text of an unreviewed item is a preview; `show` has the whole diff.
const MAX_PREVIEW_BYTES: usize = 16 << 10;

impl Engine {
    pub(super) fn record_write(
        &self,
        write: &Write<'_>,
        case: &Case,
        plan: Plan,
        review: Option<Finding>,
        doubts: &Doubts,
    ) -> Result<()> {
        let Some(action) = action_of(write, case, &plan.rulings) else { return Ok(()) };
        let target = write.target;
        let is_returning = case.git != GitState::Uninvolved
            || case.moved_from.is_some()
            || target.format == Format::Keys
            || write.file.is_some_and(|file| file.current != file.baseline);
        let standing = match case.trigger {
            Trigger::Enrolment => Standing::Enrolled,
            Trigger::FirstSight => Standing::Found,
            _ if is_returning => Standing::Returning,
            _ => Standing::Written,
        };
        let entry = self.journal.record(&target.path, action, &case.writer, |tx| {
            let notes = [write.note.as_str()]
                .into_iter()
                .chain(case.origin_note.as_deref())
                .filter(|note| !note.is_empty());
            tx.entry.detail.note = notes.collect::<Vec<_>>().join("; ");
            tx.entry.detail.origins.clone_from(&case.origins);
            if write.file.is_some_and(|file| file.current.is_none()) {
                self.adopt_items(tx, target)?;
            }
            if let Some(old_path) = &case.moved_from {
                tx.entry.detail.note = format!("{MOVED_FROM}{}", old_path.display());
                self.move_records(tx, old_path, target, &write.change.after)?;
            }
            if !plan.rulings.iter().any(|ruling| ruling.is_held() && ruling.subject == Subject::Write) {
                copy_approvals(tx, target, case)?;
            }
            let is_new_file = write.file.is_some_and(|file| file.current.is_none());
            let rulings = self.join_spread(tx, target, is_new_file, plan.rulings)?;
            tx.raise_all(&target.project, rulings)?;
            self.note_commits(&mut tx.entry, &write.change.after, &case.commits)?;
            self.use_up_approval(tx, case)?;
            let Some(versions) = plan.versions else { return Ok(()) };
            if let Some(finding) = review {
                self.await_review(tx, target, &versions, finding)?;
            }
            self.advance(tx, target, versions, standing)
        });
        self.flag_result(target, &entry?, doubts)
    }

    /// An approval lets a refused write through once. Its item then stands for the write that was made.
    fn use_up_approval(&self, tx: &mut Tx<'_>, case: &Case) -> Result<()> {
        let Some(write) = case.write.as_ref().filter(|write| write.is_approved_retry) else { return Ok(()) };
        let item = self.journal.item_at(write.key, &tx.entry.path)?;
        item.map_or(Ok(()), |item| {
            tx.save_item(&Item { subject: Subject::Write, entry: tx.entry.id, ..item })
        })
    }

    /// Makes the kept content the file's baseline.
    pub(super) fn advance(
        &self,
        tx: &mut Tx<'_>,
        target: &Target,
        versions: Versions,
        standing: Standing,
    ) -> Result<()> {
        let Versions { file, written, kept } = versions;
        let store = |content: &Option<Vec<u8>>| {
            content.as_deref().map(|bytes| self.journal.store(bytes, file.baseline)).transpose()
        };
        (tx.entry.before, tx.entry.written, tx.entry.after) = (file.current, store(&written)?, store(&kept)?);
        let previous = self.journal.content(file.current)?;
        let change = Change::between(&previous, kept.as_deref().unwrap_or_default());
        if file.project != target.project {
            // The folder has become a repository, or ceased to be one.
            tx.set_project_of_items(&target.path, &target.project)?;
            self.carry_lines(tx, &file, target, &change.before)?;
        }
        let current = tx.entry.after;
        let baseline = if change.after.is_empty() { file.baseline.or(current) } else { current };
        let (project, layer) = (target.project.clone(), target.layer);
        self.journal.save_file(&FileRecord { baseline, current, project, layer, ..file })?;
        self.track_lines(target, &tx.entry, &change, standing)?;
        if standing == Standing::Enrolled {
            self.enrol_imports(tx, target, &change.after)?;
        }
        self.track_imports(target, &change.after)?;
        self.carry_approvals(tx, target, &change)?;
        self.update_items(tx, &change)
    }

    /// One item gathers all that agents add to a file until a person looks.
    fn await_review(
        &self,
        tx: &mut Tx<'_>,
        target: &Target,
        versions: &Versions,
        finding: Finding,
    ) -> Result<()> {
        let previous = self.journal.load(versions.file.current)?;
        if previous == versions.kept {
            return Ok(());
        }
        let change = Change::between(
            previous.as_deref().unwrap_or_default(),
            versions.kept.as_deref().unwrap_or_default(),
        );
        let (mut subject, mut text) =
            (Subject::AgentWrites { first_entry: tx.entry.id }, change.after.join(change.added()));
        let key = item_key::unreviewed();
        if let Some(open) = self.journal.item_at(key, &target.path)?.filter(|item| item.state.is_pending()) {
            (subject, text) = (open.subject, format!("{}\n{text}", open.text).trim().to_owned());
        }
        text.truncate(text.floor_char_boundary(MAX_PREVIEW_BYTES));
        tx.raise(
            &target.project,
            Ruling { state: State::Unreviewed, subject, text, ..Ruling::notice(key, finding) },
        )
    }
}

/// Approved text is approved in the project that it was copied to as well.
fn copy_approvals(tx: &mut Tx<'_>, target: &Target, case: &Case) -> Result<()> {
    let copies = case.units.iter().filter(|(_, facts)| facts.past == Past::Approved);
    let mut lines = copies.flat_map(|(unit, _)| line_keys(&unit.text));
    lines.try_for_each(|line| tx.set_approved(line, Reach::Project(&target.project), true))
}

/// `None` if there is nothing to journal.
fn action_of(write: &Write<'_>, case: &Case, rulings: &[Ruling]) -> Option<Action> {
    Some(match write.action {
        None if rulings.is_empty() => return None,
        _ if case.trigger.is_first_look() => Action::Enrolled,
        _ if rulings.iter().any(Ruling::is_held) => Action::Held,
        _ if case.moved_from.is_some() => Action::Moved,
        Some(action) if rulings.iter().all(|ruling| ruling.state == State::Unreviewed) => action,
        _ => Action::Flagged,
    })
}
