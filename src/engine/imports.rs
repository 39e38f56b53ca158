//! Keeps track of `@path` imports, and judges an import again when its unguarded target changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Engine, Outcome};
use crate::disk::links;
use crate::evidence::references::vet_target;
use crate::journal::{Reference, Result, Tx};
use crate::model::{Action, Trigger};
use crate::policy::{Unit, UnitFacts};
use crate::store::{self, Target};
use crate::text::Text;

/// Most words after an `@` name no file, and each one that is remembered costs a watch.
const MAX_MISSING_IMPORTS: usize = 256;

impl Engine {
    fn imported_paths(&self, source: &Target, text: &Text<'_>) -> BTreeSet<PathBuf> {
        self.evidence().imports(source, text).into_iter().map(|(_, target)| target).collect()
    }

    /// A person who names a folder answers for the documents that it imports.
    pub(super) fn enrol_imports(&self, tx: &mut Tx<'_>, source: &Target, text: &Text<'_>) -> Result<()> {
        let targets =
            self.imported_paths(source, text).into_iter().filter_map(|target| links::resolve(&target).ok());
        let mut documents =
            targets.filter(|real| real.is_file() && self.evidence().may_guard(source, real, true));
        documents.try_for_each(|real| tx.set_trusted(&source.project, &real, true))
    }

    pub(super) fn track_imports(&self, source: &Target, text: &Text<'_>) -> Result<()> {
        let (evidence, mut references, mut missing) = (self.evidence(), Vec::new(), 0);
        for target in self.imported_paths(source, text) {
            let Some(real) = links::resolve(&target).ok().filter(|real| !real.is_dir()) else { continue };
            missing += usize::from(!real.exists());
            if missing > MAX_MISSING_IMPORTS && !real.exists() {
                continue;
            }
            let is_trusted = self.journal.is_trusted(&source.project, &real)?;
            let guarded = real.exists() && evidence.may_guard(source, &real, is_trusted);
            references.push(Reference {
                source: source.path.clone(),
                target,
                is_link: false,
                guarded,
                spelling: None,
            });
        }
        self.journal.set_references(&source.path, &references)
    }

    /// Records a person's word on the imports in these lines, and returns their targets.
    pub(super) fn trust_imports(
        &self,
        source: &Target,
        lines: &str,
        is_trusted: bool,
    ) -> Result<Vec<PathBuf>> {
        let targets = self.imported_paths(source, &Text::new(lines.as_bytes()));
        for real in targets.iter().filter_map(|target| links::resolve(target).ok()) {
            self.journal.set_trusted(&source.project, &real, is_trusted)?;
        }
        if !targets.is_empty() && !source.path.is_symlink() {
            self.track_imports(source, &Text::new(&self.journal.accepted(&source.path)?))?;
        }
        Ok(targets.into_iter().collect())
    }

    /// A file that is referred to but not guarded may have appeared, or turned bad.
    pub(super) fn check_unguarded(&self, path: &Path, trigger: Trigger, waited: Duration) -> Result<Outcome> {
        for reference in self.journal.references_to(path)?.into_iter().filter(|reference| !reference.guarded)
        {
            let Some(source) = self.locate(&reference.source)? else { continue };
            if reference.is_link {
                let _ = self.check(&source.path, trigger, waited)?;
            } else if path.exists() && trigger != Trigger::Enrolment {
                match self.recheck_import(&source, path) {
                    Err(store::Error::Journal(error)) => return Err(error),
                    Err(store::Error::File(error)) => self.note_gap(&source.path, Some(&error))?,
                    Ok(()) => {}
                }
            }
        }
        if self.locate(path)?.is_some() { self.check(path, trigger, waited) } else { Ok(Outcome::default()) }
    }

    fn recheck_import(&self, source: &Target, target: &Path) -> store::Result<()> {
        let (site, evidence) = (self.lock(source)?, self.evidence());
        let content = self.journal.accepted(&source.path)?;
        let text = Text::new(&content);
        self.track_imports(source, &text)?;
        let real = links::resolve(target)
            .ok()
            .filter(|real| !evidence.is_vouched_for(source, real, Trigger::Recheck));
        let Some(danger) = real.and_then(|real| vet_target(&real, source.layer, &self.setup.detection))
        else {
            return Ok(());
        };
        let imports = evidence.imports(source, &text).into_iter().filter(|(_, found)| found == target);
        let with_facts = |line: usize| {
            let unit = Unit::passage(line..line + 1, text.join([line]), false);
            (unit, UnitFacts { references: vec![danger.clone()], ..UnitFacts::default() })
        };
        let lines: BTreeSet<usize> = imports.map(|(line, _)| line).collect();
        self.recheck_lines(&site, Action::Held, lines.into_iter().map(with_facts).collect())
    }
}
