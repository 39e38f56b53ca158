//! Takes in approvals that someone else made, and ends the pending items that they cover.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::Engine;
use crate::approvals::ApprovedLines;
use crate::catalog::Format;
use crate::journal::{self, Reach};
use crate::model::{
    Accepted, Action, Detail, Entry, Family, Imported, Item, State, Subject, Writer, item_key,
};
use crate::text::{Key, line_keys};

/// An item with one of these is about more than its own lines, so approving those does not settle it.
const NOT_ABOUT_TEXT: [Family; 10] = [
    Family::ArmedRule,
    Family::HiddenRules,
    Family::KeptOut,
    Family::Locked,
    Family::LoosenedRule,
    Family::OutsideImport,
    Family::Removal,
    Family::TooLarge,
    Family::UnsafeImport,
    Family::Expired,
];

pub struct Import {
    /// The entry that stands for the whole, unless there was nothing new.
    pub whole: Option<Entry>,
    pub new_lines: usize,
    /// How many of the lines stay out, because the user has rejected them.
    pub rejected_lines: usize,
    /// One entry for each item that the import settled.
    pub settled: Vec<Entry>,
    pub failures: Vec<anyhow::Error>,
}

impl Engine {
    /// With no `project`, the lines are approved everywhere.
    pub fn import_approvals(
        &self,
        mut lines: ApprovedLines,
        project: Option<&Path>,
        source: &Path,
        writer: &Writer,
    ) -> Result<Import> {
        let (rejected, offered) = (self.rejected_lines(project)?, lines.0.len());
        lines.0.retain(|line| !rejected.contains(line));
        let rejected_lines = offered - lines.0.len();
        let (reach, mut new) = (project.map_or(Reach::Everywhere, Reach::Project), Vec::new());
        for &line in &lines.0 {
            new.extend((!self.journal.is_approved(line, reach)?).then_some(line));
        }
        new.sort_unstable();
        let (whole, settled, failures) = if new.is_empty() && self.items_covered(&lines, project)?.is_empty()
        {
            Default::default()
        } else {
            let whole = self.journal.record(&self.dirs().state, Action::Approved, writer, |tx| {
                let lines = crate::words::count(new.len(), "approval");
                tx.entry.detail.note = format!("imported {lines} from {}", source.display());
                let project = project.map(|project| project.as_os_str().as_encoded_bytes().to_vec());
                tx.entry.detail.imported = Some(Imported { project, lines: hex::encode(new.as_flattened()) });
                new.iter().try_for_each(|&line| tx.set_approved(line, reach, true))
            })?;
            let (settled, failures) = self.accept_covered(&lines, project, writer, &|detail, item| {
                // The import's own entry has the approvals, so undoing this one withdraws none.
                let approved_before = (0..line_keys(&item.text).count()).collect();
                detail.accepted = Some(Accepted { with: whole.id, state: item.state, approved_before });
            })?;
            (Some(whole), settled, failures)
        };
        Ok(Import { whole, new_lines: new.len(), rejected_lines, settled, failures })
    }

    /// Withdraws the approvals that an entry imported.
    pub(super) fn withdraw_import(&self, whole: &Entry, writer: &Writer) -> Result<Option<Entry>> {
        let Some(imported) = &whole.detail.imported else { return Ok(None) };
        let (project, mut lines) = (imported.project(), Vec::new());
        let reach = project.map_or(Reach::Everywhere, Reach::Project);
        for line in imported.lines() {
            lines.extend(self.journal.is_approved(line, reach)?.then_some(line));
        }
        let withdraw = || {
            self.journal.record(&self.dirs().state, Action::Reopened, writer, |tx| {
                let count = crate::words::count(lines.len(), "approval");
                tx.entry.detail.note = format!("withdrew {count} that entry {} imported", whole.id);
                lines.iter().try_for_each(|&line| tx.set_approved(line, reach, false))
            })
        };
        Ok((!lines.is_empty()).then(withdraw).transpose()?)
    }

    /// The lines of what a person has rejected, in one project or in any.
    pub(super) fn rejected_lines(&self, project: Option<&Path>) -> journal::Result<HashSet<Key>> {
        let mut lines = HashSet::new();
        for item in self.journal.items_that_are(State::Rejected)? {
            if project.is_none_or(|project| item.project == project) {
                lines.extend(self.approval_keys(&item)?);
            }
        }
        Ok(lines)
    }

    /// What stands for an item in a file of approvals: its lines, or for code the whole content.
    pub(super) fn approval_keys(&self, item: &Item) -> journal::Result<Vec<Key>> {
        if self.locate(&item.path)?.is_none_or(|target| target.format != Format::Code) {
            return Ok(line_keys(&item.text).collect());
        }
        let content = self.journal.kept(self.journal.entry(item.entry)?.written)?;
        Ok(Vec::from_iter(content.map(|content| item_key::code(&content))))
    }

    fn is_covered(&self, item: &Item, lines: &ApprovedLines) -> journal::Result<bool> {
        let is_text = matches!(item.subject, Subject::Passage | Subject::Settings { .. } | Subject::Write);
        if !is_text || !item.state.is_pending() || NOT_ABOUT_TEXT.into_iter().any(|family| item.has(family)) {
            return Ok(false);
        }
        let keys = self.approval_keys(item)?;
        Ok(!keys.is_empty() && keys.into_iter().all(|key| lines.has(key)) && !self.setup.forbids(&item.text))
    }

    fn items_covered(&self, lines: &ApprovedLines, project: Option<&Path>) -> journal::Result<Vec<Item>> {
        let mut covered = Vec::new();
        for item in self.journal.pending()? {
            if project.is_none_or(|project| item.project == project) && self.is_covered(&item, lines)? {
                covered.push(item);
            }
        }
        Ok(covered)
    }

    /// Approves each pending item that has only these lines, and adds no approval of its own. One file that cannot
    /// be written does not stop the others, so its error is returned beside their entries.
    pub(super) fn accept_covered(
        &self,
        lines: &ApprovedLines,
        project: Option<&Path>,
        writer: &Writer,
        note: &dyn Fn(&mut Detail, &Item),
    ) -> Result<(Vec<Entry>, Vec<anyhow::Error>)> {
        let accept = |item: &Item| -> Result<Option<Entry>> {
            self.sync_path(&item.path)?;
            let target = self.target_of(item)?;
            let site = self.lock(&target)?;
            let item = self.journal.item(item.id)?;
            if !self.is_covered(&item, lines)? || !self.journal.place_of(&item)?.is_unmoved() {
                return Ok(None);
            }
            Ok(Some(self.move_item(&site, &item, State::Approved, (Action::Approved, writer), &|tx| {
                note(&mut tx.entry.detail, &item);
                Ok(())
            })?))
        };
        let (mut entries, mut failures) = (Vec::new(), Vec::new());
        for item in self.items_covered(lines, project)? {
            match accept(&item) {
                Ok(entry) => entries.extend(entry),
                Err(error) => failures.push(error),
            }
        }
        Ok((entries, failures))
    }
}
