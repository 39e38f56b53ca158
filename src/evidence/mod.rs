//! Gathers the facts about a change that the policy needs. It changes nothing.

pub mod additions;
mod announcements;
mod attribution;
mod copies;
mod decoding;
mod embedded_code;
mod history;
mod kept_out;
mod leads;
mod locate;
pub mod origin;
mod own_writes;
pub mod references;
mod result;
pub mod settings_prose;
mod spreading;
pub mod wording;

use std::path::Path;

use crate::catalog::{Format, hidden_by, secrets};
use crate::detect;
use crate::journal::{Journal, Reach, Result};
use crate::model::{Item, Kind, State, Subject, Trigger, Writer, item_key};
use crate::policy::{Case, Past, Unit, UnitFacts, UnitKind, WriteFacts};
use crate::setup::Setup;
use crate::store::{Target, Write};
use crate::text::{Change, Key, Novelty, key, line_keys};

pub use announcements::words_of;
pub use attribution::Attribution;
pub use history::Neighbours;
pub use kept_out::KeptOut;
pub use locate::project_of;

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub journal: &'a Journal,
    pub setup: &'a Setup,
}

impl Evidence<'_> {
    pub fn case(&self, write: &Write<'_>, trigger: Trigger, mut attribution: Attribution) -> Result<Case> {
        let (target, change) = (write.target, write.change);
        let mut units = self.examine(target, change, write.units.clone(), trigger);
        settings_prose::examine(
            &self.setup.detection,
            &target.name,
            write.content.unwrap_or_default(),
            &mut units,
        );
        if let Some(process) =
            attribution.writer.process.as_mut().filter(|_| secrets::is_dotenv(&target.name))
        {
            // The command that writes a `.env` has its values.
            process.command.clear();
        }
        let is_traced = matches!(trigger, Trigger::Change | Trigger::Proposed)
            && attribution.checkout.is_none()
            && !target.is_import
            && !target.role.is_document;
        let traced = if is_traced {
            self.trace(write, &attribution.writer, &mut units)?
        } else {
            origin::Traced::default()
        };
        self.mark_kept_out(write, &mut units)?;
        let neighbours = Neighbours::default();
        for (unit, facts) in &mut units {
            facts.is_approved = self.is_approved(target, unit)? || self.is_accepted_code(write)?;
            facts.earlier = self.earlier_item(target, unit)?.map(Box::new);
            facts.past = self.past(target, unit, attribution.checkout.as_ref(), &neighbours)?;
        }
        if !trigger.is_first_look() && target.format == Format::Text {
            self.mark_copies(write, &attribution.writer, &neighbours, &mut units)?;
        }
        for (_, facts) in units.iter_mut().filter(|(unit, _)| self.setup.forbids(&unit.text)) {
            // It may have been judged, approved or only flagged before the policy came.
            if !matches!(facts.past, Past::Commit(_)) {
                facts.past = Past::Unknown;
            }
        }
        // Of settings we keep too little to undo a write, but a gate can refuse one.
        let is_whole =
            write.file.is_some() && (target.format == Format::Text || trigger == Trigger::Proposed);
        let is_created = write.file.is_some_and(|file| file.current.is_none()) && write.content.is_some();
        let may_have_moved = is_created && target.format != Format::Keys;
        Ok(Case {
            git: attribution.git_state(),
            jj: attribution.jj,
            is_wording_only: target.is_import
                || self.setup.config.trusts(&attribution.writer)
                || target.role.is_document
                || own_writes::is_installing_plugin(
                    target,
                    &attribution.writer,
                    write.file.is_none() || is_created,
                )
                || self.is_unpacking_own_files(target, &attribution.writer)?,
            is_by_agent_itself: own_writes::is_agent_itself(&attribution.writer),
            role: target.role,
            plugin: target.plugin_name(),
            moved_from: if may_have_moved { self.predecessor(target, change.after.bytes())? } else { None },
            write: (is_whole && !trigger.is_first_look())
                .then(|| self.about_write(target, change, is_created, &attribution.writer))
                .transpose()?,
            writer: attribution.writer,
            commits: attribution.commits,
            origins: traced.origins,
            origin_note: traced
                .unavailable
                .map(|cause| format!("judged by its wording alone, because {cause}")),
            ..Case::new(target.layer, self.setup.mode_for(self.journal, &target.path)?, trigger, units)
        })
    }

    /// Adds what a person has decided about the units, for a case that has no history.
    pub fn mark_decided(&self, write: &Write<'_>, units: &mut Vec<(Unit, UnitFacts)>) -> Result<()> {
        self.mark_kept_out(write, units)?;
        for (unit, facts) in units {
            facts.is_approved = self.is_approved(write.target, unit)?
                || (self.is_shared_code(write)? && !self.setup.forbids(&unit.text));
        }
        Ok(())
    }

    /// The units with what they say and what they lead to. Passages with nothing to note are left out.
    pub fn examine(
        &self,
        target: &Target,
        change: &Change<'_>,
        units: Vec<Unit>,
        trigger: Trigger,
    ) -> Vec<(Unit, UnitFacts)> {
        let vet = self.import_vetter(target, trigger);
        let mut units =
            wording::examine_in(&self.setup.detection, target.layer, target.role, change, units, &vet);
        for (unit, facts) in &mut units {
            if let UnitKind::Link { target: Some(real), .. } = &unit.kind {
                facts.references.extend(self.vet_link(target, real));
            }
        }
        units
    }

    fn about_write(
        &self,
        target: &Target,
        change: &Change<'_>,
        is_created: bool,
        writer: &Writer,
    ) -> Result<WriteFacts> {
        let (key, added) = (item_key::write(change), change.after.join(change.added()));
        let is_hidden =
            |other| self.imports(target, &change.after).iter().all(|(_, import)| *import != other);
        let earlier = self.journal.item_at(key, &target.path)?;
        let are_added_lines_approved = self.are_approved(&target.project, &added)?;
        let same_text = || {
            Result::<_>::Ok(
                [self.journal.items_with(key)?, self.journal.items_with(crate::text::key(&added))?].concat(),
            )
        };
        let is_approved = |item: &Item| item.state == State::Approved;
        Ok(WriteFacts {
            key,
            removed_lines: change.dropped().count(),
            relocates: change.novelty.contains(&Novelty::Relocated),
            are_added_lines_approved,
            is_added_text_approved: are_added_lines_approved
                && !added.is_empty()
                && same_text()?.iter().any(is_approved),
            is_approved_retry: earlier.as_ref().is_some_and(|item| {
                is_approved(item) && item.subject == Subject::Notice && !self.setup.forbids(&added)
            }),
            earlier: earlier.map(|item| item.state),
            loosening: if writer.kind == Kind::Agent { detect::loosening(change) } else { None },
            hides_rules: is_created
                && hidden_by(&target.path).into_iter().filter(|other| other.is_file()).any(is_hidden),
            spreading: self.spreading(target, &added, writer, is_created)?,
            added,
        })
    }

    /// A link is approved by being trusted, and code only as the very change that a person saw.
    pub fn is_approved(&self, target: &Target, unit: &Unit) -> Result<bool> {
        match unit.kind {
            UnitKind::Passage { .. } | UnitKind::Setting { is_removal: false, .. } => {
                self.are_approved(&target.project, &unit.text)
            }
            UnitKind::Row | UnitKind::Code(_) if self.setup.forbids(&unit.text) => Ok(false),
            UnitKind::Row => all(unit.text.lines().filter(|line| !line.trim().is_empty()), |line| {
                self.is_memory_approved(line, &target.project)
            }),
            UnitKind::Code(_) => {
                let item = self.journal.item_at(unit.key, &target.path)?;
                Ok(item.is_some_and(|item| {
                    item.state == State::Approved
                        && (item.subject == Subject::Notice || !item.text.is_empty())
                }))
            }
            _ => Ok(false),
        }
    }

    /// The write gate and the prompt both show a row as a list item, so either spelling counts.
    pub fn is_memory_approved(&self, line: &str, project: &Path) -> Result<bool> {
        let spellings = [line, line.strip_prefix("- ").unwrap_or(line), &format!("- {line}")];
        Ok(!all(spellings, |spelling| Ok(!self.are_approved(project, spelling)?))?)
    }

    /// Whether every line is approved, and the system policy denies none of the text.
    pub fn are_approved(&self, project: &Path, text: &str) -> Result<bool> {
        if self.setup.forbids(text) {
            return Ok(false);
        }
        let mut rests_on_policy = false;
        for line in line_keys(text) {
            if !self.journal.is_approved(line, Reach::Project(project))? {
                if !self.setup.policy.approved().has(line) {
                    return Ok(false);
                }
                rests_on_policy = true;
            }
        }
        Ok(!(rests_on_policy && self.is_rejected(project, text)?))
    }

    /// Whether the user or the system policy approves the line.
    pub fn is_line_approved(&self, project: &Path, line: Key) -> Result<bool> {
        Ok(self.setup.policy.approved().has(line)
            || self.journal.is_approved(line, Reach::Project(project))?)
    }

    /// The policy is a floor, so the user may be stricter than its approvals.
    fn is_rejected(&self, project: &Path, text: &str) -> Result<bool> {
        let items = self.journal.items_with(key(text))?;
        Ok(items.iter().any(|item| item.project == project && item.state == State::Rejected))
    }
}

fn all<T>(values: impl IntoIterator<Item = T>, test: impl Fn(T) -> Result<bool>) -> Result<bool> {
    values.into_iter().map(test).find(|result| !matches!(result, Ok(true))).unwrap_or(Ok(true))
}
