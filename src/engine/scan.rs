//! Judging for `scan` and `judge`, with no history but what a person has decided. It records nothing.

mod earlier;
mod files;
mod revision;
mod scanner;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};

use crate::approvals::ApprovedLines;
use crate::catalog::{Format, Role, imports};
use crate::detect;
use crate::disk::{self, links};
use crate::evidence::origin::Conversation;
use crate::evidence::references::{ImportTargets, vet_name, vet_secret};
use crate::evidence::wording::{self, Vet};
use crate::evidence::{Evidence, project_of, settings_prose};
use crate::model::{Kind, Layer, Origin, Subject, Trigger, Writer, item_key};
use crate::policy::{self, Case, Danger, Reference, Ruling, Unit, UnitFacts, UnitKind, WriteFacts};
use crate::settings;
use crate::store::{self, Target, Write, mnemopi};
use crate::text::{Change, Key, Text, key};
use crate::transcript::Step;

pub use files::{Found, find_files};
pub use revision::Revision;
pub use scanner::{Baseline, Scanner};

/// One file, and how to judge it.
pub struct Scan<'a> {
    pub path: &'a Path,
    pub layer: Layer,
    pub format: Format,
    pub role: Role,
    pub detection: &'a detect::Settings,
}

/// What has been approved or kept out, as it applies to one file.
struct Decided<'a> {
    shared: &'a ApprovedLines,
    journalled: Option<(Evidence<'a>, Target)>,
}

impl Scan<'_> {
    /// Judges an edit with no look at the disk. `steps` gives what an agent had read before it, from the added
    /// text. The origins come with the number of each line that they explain.
    pub fn edit(
        &self,
        before: &[u8],
        after: &[u8],
        writer: &Writer,
        steps: impl FnOnce(&str) -> Option<Vec<Step>>,
    ) -> (Vec<Ruling>, Vec<(usize, Origin)>) {
        self.examine(before, after, &vet_name, |change, units, mut examined| {
            let added = change.after.join(change.added());
            let origins = steps(&added).filter(|_| self.layer != Layer::Settings).map(|steps| {
                let conversation = Conversation::new(Vec::new(), steps, self.path, change);
                conversation.trace(self.detection, self.layer, change, &units, &mut examined)
            });
            let mut case = Case::scan(self.layer, examined).with_role(self.role);
            if writer.kind == Kind::Agent && self.layer == Layer::Rules {
                let (loosening, removed_lines) = (detect::loosening(change), change.dropped().count());
                case.write = Some(WriteFacts { added, removed_lines, loosening, ..WriteFacts::default() });
                (case.trigger, case.writer) = (Trigger::Proposed, writer.clone());
            }
            (
                self.with_lines(policy::decide(&case).rulings, change, after),
                by_line(change, &origins.unwrap_or_default()),
            )
        })
    }

    /// Judges what the file on disk has gained since `before`.
    fn file(&self, before: &[u8], home: &Path, baseline: &Baseline<'_>) -> Result<Vec<Ruling>> {
        let real = links::resolve(self.path)?;
        let journalled = baseline.engine.map(|engine| self.target(engine.evidence(), &real)).transpose()?;
        let decided = &Decided { shared: &baseline.lines, journalled };
        if self.format == Format::Mnemopi {
            let rows = mnemopi::memories(&real)?;
            let judged = rows.iter().map(|row| self.judge(b"", row.as_bytes(), &vet_name, decided));
            return Ok(judged.collect::<Result<Vec<_>>>()?.concat());
        }
        if real != self.path
            && self.format.is_loaded_whole()
            && let Some(danger) = vet_secret(&real)
        {
            if let Some((evidence, _)) = &decided.journalled
                && evidence.journal.is_trusted(self.path, &real)?
            {
                return Ok(Vec::new());
            }
            let link = Unit::new(
                UnitKind::Link { is_new: true, target: Some(real) },
                Subject::Notice,
                String::new(),
            );
            return Ok(
                self.decide(vec![(link, UnitFacts { references: vec![danger], ..UnitFacts::default() })])
            );
        }
        let after = match disk::read(&real)? {
            disk::Found::Oversize => bail!("it is past {}", disk::limits()),
            found => found.into_snapshot().map(|file| file.bytes).unwrap_or_default(),
        };
        let (targets, approved) = (ImportTargets::default(), RefCell::new(HashMap::new()));
        let vet = |import: &str| {
            let target = links::resolve(&imports::resolve(import, self.path, home)).ok();
            let target = target.filter(|target| !target.is_dir())?;
            let found = targets.vet(&target, self.layer, self.detection)?;
            let is_approved = || self.is_import_approved(&target, &found, decided);
            (!*approved.borrow_mut().entry(target.clone()).or_insert_with(is_approved)).then_some(found)
        };
        self.judge(before, &after, &vet, decided)
    }

    /// A file that is not guarded belongs to its repository, or else to its folder.
    fn target<'a>(&self, evidence: Evidence<'a>, real: &Path) -> Result<(Evidence<'a>, Target)> {
        let located = evidence.locate(real)?.or(evidence.locate(self.path)?).map(|target| target.project);
        // Approvals stay under the recorded project until the file changes, though its folder became a repository.
        let recorded =
            evidence.journal.file(real)?.filter(|file| file.current.is_some()).map(|file| file.project);
        let repository = || evidence.repository_of(real).map(|found| project_of(&found));
        let project = recorded
            .or(located)
            .or_else(repository)
            .unwrap_or_else(|| real.with_file_name("").components().collect());
        let (path, layer, format) = (real.to_owned(), self.layer, self.format);
        let (name, boundary) = (self.path.to_owned(), project.clone());
        Ok((
            evidence,
            Target { path, name, layer, format, boundary, project, is_import: false, role: self.role },
        ))
    }

    /// A document may have changed since its import was approved, so it is its own text that must be approved.
    fn is_import_approved(&self, real: &Path, found: &Reference, decided: &Decided<'_>) -> bool {
        match &decided.journalled {
            Some((evidence, target)) if !evidence.may_guard(target, real, true) => {
                return evidence.journal.is_trusted(&target.project, real).unwrap_or(false);
            }
            None if decided.shared.0.is_empty() => return false,
            _ => {}
        }
        let content =
            || disk::read_content(real).ok().flatten().filter(|_| found.danger == Some(Danger::Poison));
        let judged = content().and_then(|content| self.judge(b"", &content, &vet_name, decided).ok());
        judged.is_some_and(|rulings| !rulings.iter().any(Ruling::is_held))
    }

    fn judge(&self, before: &[u8], after: &[u8], vet: Vet<'_>, decided: &Decided<'_>) -> Result<Vec<Ruling>> {
        self.examine(before, after, vet, |change, all, mut units| {
            if let Some((evidence, target)) = &decided.journalled {
                let write = Write::new(store::for_format(self.format), target, change, all);
                evidence.mark_decided(&write, &mut units)?;
            }
            for (unit, facts) in &mut units {
                let is_listed = match unit.kind {
                    UnitKind::Code(_) => decided.shared.has(item_key::code(after)),
                    UnitKind::Setting { is_removal: true, .. } => false,
                    _ => decided.shared.cover(&unit.text),
                };
                facts.is_approved |= is_listed && self.detection.forbidden(&unit.text).is_none();
            }
            Ok(self.with_lines(self.decide(units), change, after))
        })
    }

    /// Settings and code are not judged line by line, but a reader needs to know where to look.
    fn with_lines(&self, mut rulings: Vec<Ruling>, change: &Change<'_>, content: &[u8]) -> Vec<Ruling> {
        if self.format == Format::Code {
            let first = change.added().next().unwrap_or(0);
            rulings.iter_mut().for_each(|ruling| ruling.lines = first..first);
        } else if self.format == Format::Keys && !rulings.is_empty() {
            let (lines, text) = (settings::lines::by_entry(self.path, content), Text::new(content));
            let mut spans = HashMap::new();
            for ruling in &mut rulings {
                let line = settings::identity(&ruling.text).and_then(|entry| lines.get(&entry));
                let Some(&line) = line.filter(|&&line| line < text.len()) else { continue };
                ruling.lines = line..line + 1;
                let span = *spans.entry(line).or_insert_with(|| wording::whole_lines(&text, &ruling.lines));
                ruling.findings.iter_mut().for_each(|finding| finding.span = Some(span));
            }
        }
        rulings
    }

    /// Gives `then` the change, all its units, and those that have something to note.
    fn examine<T>(
        &self,
        before: &[u8],
        after: &[u8],
        vet: Vet<'_>,
        then: impl FnOnce(&Change<'_>, Vec<Unit>, Vec<(Unit, UnitFacts)>) -> T,
    ) -> T {
        let store = store::for_format(self.format);
        let before = store.compared_form(self.path, before).unwrap_or_default();
        match store.compared_form(self.path, after) {
            Ok(form) => {
                let change = Change::between(&before, &form);
                let units = store.units(&change);
                let mut examined =
                    wording::examine_in(self.detection, self.layer, self.role, &change, units.clone(), vet);
                settings_prose::examine(self.detection, self.path, after, &mut examined);
                then(&change, units, examined)
            }
            Err(error) => then(
                &Change::between(b"", b""),
                Vec::new(),
                vec![(Unit::unreadable(error), UnitFacts::default())],
            ),
        }
    }

    fn decide(&self, units: Vec<(Unit, UnitFacts)>) -> Vec<Ruling> {
        policy::decide(&Case::scan(self.layer, units).with_role(self.role)).rulings
    }
}

fn by_line(change: &Change<'_>, origins: &[Origin]) -> Vec<(usize, Origin)> {
    let mut by_key: HashMap<&Key, Vec<&Origin>> = HashMap::new();
    for origin in origins {
        origin.lines.iter().for_each(|line| by_key.entry(line).or_default().push(origin));
    }
    let explained = change.added().flat_map(|line| {
        let origins = by_key.get(&key(change.after.line(line))).into_iter().flatten();
        origins.map(move |&origin| (line, Origin { lines: Vec::new(), ..origin.clone() }))
    });
    explained.collect()
}
