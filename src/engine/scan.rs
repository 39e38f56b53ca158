//! Judging for `scan` and `judge`, with no history but what a person has decided. It records nothing.

mod files;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};

use super::Engine;
use crate::catalog::{Format, Role, imports};
use crate::detect;
use crate::disk::{self, links};
use crate::evidence::origin::Conversation;
use crate::evidence::references::{ImportTargets, vet_name, vet_secret};
use crate::evidence::wording::{self, Vet};
use crate::evidence::{Evidence, project_of, settings_prose};
use crate::model::{Kind, Layer, Origin, Subject, Trigger, Writer};
use crate::policy::{self, Case, Danger, Reference, Ruling, Unit, UnitFacts, UnitKind, WriteFacts};
use crate::store::{self, Target, Write, mnemopi};
use crate::text::{Change, Key, key};
use crate::transcript::Step;

pub use files::find_files;

/// One file, and how to judge it.
pub struct Scan<'a> {
    pub path: &'a Path,
    pub layer: Layer,
    pub format: Format,
    pub role: Role,
    pub detection: &'a detect::Settings,
}

/// What a person has approved or kept out, as it applies to one file.
struct Decided<'a> {
    evidence: Evidence<'a>,
    target: Target,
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
            (policy::decide(&case).rulings, by_line(change, &origins.unwrap_or_default()))
        })
    }

    /// Judges what the file on disk has gained since `before`. `engine` is there if anything was ever journalled.
    pub fn file(&self, before: &[u8], home: &Path, engine: Option<&Engine>) -> Result<Vec<Ruling>> {
        let real = links::resolve(self.path)?;
        let decided = engine.map(|engine| self.decided(engine.evidence(), &real)).transpose()?;
        let decided = decided.as_ref();
        if self.format == Format::Mnemopi {
            let rows = mnemopi::memories(&real)?;
            let judged = rows.iter().map(|row| self.judge(b"", row.as_bytes(), &vet_name, decided));
            return Ok(judged.collect::<Result<Vec<_>>>()?.concat());
        }
        if real != self.path
            && self.format.is_loaded_whole()
            && let Some(danger) = vet_secret(&real)
        {
            if decided.map(|decided| decided.evidence.journal.is_trusted(self.path, &real)).transpose()?
                == Some(true)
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
            let is_approved =
                || decided.is_some_and(|decided| self.is_import_approved(&target, &found, decided));
            (!*approved.borrow_mut().entry(target.clone()).or_insert_with(is_approved)).then_some(found)
        };
        self.judge(before, &after, &vet, decided)
    }

    /// A file that is not guarded belongs to its repository, or else to its folder.
    fn decided<'a>(&self, evidence: Evidence<'a>, real: &Path) -> Result<Decided<'a>> {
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
        Ok(Decided {
            evidence,
            target: Target {
                path,
                name,
                layer,
                format,
                boundary,
                project,
                is_import: false,
                role: self.role,
            },
        })
    }

    /// A document may have changed since its import was approved, so it is its own text that must be approved.
    fn is_import_approved(&self, real: &Path, found: &Reference, decided: &Decided<'_>) -> bool {
        let Decided { evidence, target } = decided;
        if !evidence.may_guard(target, real, true) {
            return evidence.journal.is_trusted(&target.project, real).unwrap_or(false);
        }
        let content =
            || disk::read_content(real).ok().flatten().filter(|_| found.danger == Some(Danger::Poison));
        let judged = content().and_then(|content| self.judge(b"", &content, &vet_name, Some(decided)).ok());
        judged.is_some_and(|rulings| !rulings.iter().any(Ruling::is_held))
    }

    fn judge(
        &self,
        before: &[u8],
        after: &[u8],
        vet: Vet<'_>,
        decided: Option<&Decided<'_>>,
    ) -> Result<Vec<Ruling>> {
        self.examine(before, after, vet, |change, all, mut units| {
            if let Some(Decided { evidence, target }) = decided {
                let write = Write::new(store::for_format(self.format), target, change, all);
                evidence.mark_decided(&write, &mut units)?;
            }
            Ok(self.decide(units))
        })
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
