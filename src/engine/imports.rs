//! Keeps track of `@path` imports, and judges an import again when its unguarded target changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Engine, Outcome};
use crate::catalog::{Format, secrets};
use crate::disk::{self, Stamp, links};
use crate::evidence::references::{imports_by_line, vet_target};
use crate::journal::{Reference, Result, Tx};
use crate::model::{Action, Layer, Trigger};
use crate::policy::{Unit, UnitFacts};
use crate::store::{self, Context, FileError, Target, UNREADABLE};
use crate::text::Text;

/// Most words after an `@` name no file, but each must be watched in case one appears.
const MAX_IMPORTS: usize = 4096;
/// What finding and tracking one import costs, in bytes of text that take as long to judge.
const IMPORT_BYTES: u64 = 256;

/// The gap of a file that has more references than are followed.
pub(super) fn excess(references: &[Reference]) -> Option<FileError> {
    let cause =
        || format!("it names more than {MAX_IMPORTS} imports, and the rest are not followed; remove some");
    (references.len() > MAX_IMPORTS).then(|| FileError::new(cause()))
}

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

    /// How many bytes of imports a check would judge: the file's new targets, or itself if it is only a target.
    pub fn import_bytes(&self, path: &Path) -> u64 {
        let content = disk::read_content(path).ok().flatten().unwrap_or_default();
        if !content.iter().any(|byte| b"@[".contains(byte)) && self.setup.scope.classify(path).is_some() {
            return 0;
        }
        match self.locate(path) {
            Ok(Some(source)) if (source.layer, source.format) == (Layer::Rules, Format::Text) => {}
            Ok(None) => return content.len() as u64,
            _ => return 0,
        }
        let known = self.evidence().known_targets(path);
        let imports = imports_by_line(path, &Text::new(&content), &self.dirs().home).into_iter();
        let new: BTreeSet<PathBuf> =
            imports.map(|(_, target)| target).filter(|target| !known.contains(target)).collect();
        new.iter().map(|target| IMPORT_BYTES + Stamp::at(target).map_or(0, |stamp| stamp.size)).sum()
    }

    pub(super) fn track_imports(&self, source: &Target, text: &Text<'_>) -> Result<()> {
        let (present, mut missing): (Vec<_>, Vec<_>) = self
            .with_indirect(source, self.imported_paths(source, text))?
            .into_iter()
            .partition(|target| links::is_present(target));
        missing.retain(|target| !links::is_too_long(target));
        // One more than the limit is kept, which is how `excess` knows.
        let targets: BTreeSet<PathBuf> = present.into_iter().chain(missing).take(MAX_IMPORTS + 1).collect();
        let ordered = self.evidence().ordered_documents(source, text);
        let ordered =
            ordered.difference(&targets).take(MAX_IMPORTS + 1 - targets.len()).map(|target| Reference {
                source: source.path.clone(),
                target: target.clone(),
                is_link: false,
                is_order: true,
                guarded: true,
                spelling: None,
            });
        let mut references: Vec<Reference> = ordered.collect();
        for target in targets {
            references.push(self.reference_to(source, target)?);
        }
        references.sort_by(|one, other| one.target.cmp(&other.target));
        let old = self.evidence().known_targets(&source.path);
        self.journal.set_references(&source.path, &references)?;
        // A file that was only a document until now has imports of its own.
        for import in
            references.iter().filter(|new| new.guarded && !new.is_order && !old.contains(&new.target))
        {
            if self.journal.knows(&import.target)? && self.journal.references_from(&import.target)?.is_empty()
            {
                self.locate(&import.target)?
                    .map_or(Ok(()), |imported| self.track_references_anew(&imported))?;
            }
        }
        Ok(())
    }

    /// For when a file's text leads to other files than before, although it is the same.
    pub(super) fn track_references_anew(&self, source: &Target) -> Result<()> {
        if (source.layer, source.format) != (Layer::Rules, Format::Text) || source.path.is_symlink() {
            return Ok(());
        }
        // The transaction keeps a check of the file itself from coming in between.
        self.journal.transaction(|| match self.journal.file(&source.path)?.and_then(|file| file.current) {
            Some(_) => self.track_imports(source, &Text::new(&self.journal.accepted(&source.path)?)),
            None => Ok(()),
        })
    }

    /// An unguarded target has no record of its own, so the files that it imports count as the source's.
    fn with_indirect(&self, source: &Target, mut targets: BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        let (mut unread, mut bytes) = (Vec::from_iter(targets.iter().cloned()), 0);
        while let Some(path) =
            unread.pop().filter(|_| targets.len() <= MAX_IMPORTS && bytes <= disk::MAX_BYTES)
        {
            if !path.is_file() || self.reference_to(source, path.clone())?.guarded || disk::is_secret(&path) {
                continue;
            }
            let content = disk::read_content(&path).ok().flatten().unwrap_or_default();
            bytes += content.len() as u64;
            let imports = imports_by_line(&path, &Text::new(&content), &self.dirs().home).into_iter();
            let may_appear = |next: &PathBuf| next.is_file() || secrets::is_document(next);
            let files = imports.map(|(_, next)| next).filter(|next| may_appear(next) && *next != source.path);
            unread.extend(files.filter(|next| targets.insert(next.clone())));
        }
        Ok(targets)
    }

    fn reference_to(&self, source: &Target, target: PathBuf) -> Result<Reference> {
        let guarded = match links::resolve(&target) {
            Ok(real) if real.exists() && !real.is_dir() => {
                self.evidence().may_guard(source, &real, self.journal.is_trusted(&source.project, &real)?)
            }
            _ => false,
        };
        Ok(Reference {
            source: source.path.clone(),
            target,
            is_link: false,
            is_order: false,
            guarded,
            spelling: None,
        })
    }

    /// Records a person's word on the imports in these lines, and returns their targets.
    pub(super) fn trust_imports(
        &self,
        source: &Target,
        lines: &str,
        is_trusted: bool,
    ) -> Result<Vec<PathBuf>> {
        let text = Text::new(lines.as_bytes());
        let mut targets = self.imported_paths(source, &text);
        for real in targets.iter().filter_map(|target| links::resolve(target).ok()) {
            self.journal.set_trusted(&source.project, &real, is_trusted)?;
        }
        targets.extend(self.evidence().ordered_documents(source, &text));
        if !targets.is_empty() && !source.path.is_symlink() {
            self.track_imports(source, &Text::new(&self.journal.accepted(&source.path)?))?;
        }
        Ok(targets.into_iter().collect())
    }

    /// A file that is referred to but not guarded may have appeared, or turned bad.
    pub(super) fn check_unguarded(&self, path: &Path, trigger: Trigger, waited: Duration) -> Result<Outcome> {
        let mut retry = None;
        for link in self.journal.references_to(path)?.iter().filter(|link| link.is_link && !link.guarded) {
            if let Some(source) = self.locate(&link.source)? {
                retry = self.check(&source.path, trigger, waited)?.retry.or(retry);
            }
        }
        let (is_imported, follow) = self.recheck_imports_of(path, trigger)?;
        if self.locate(path)?.is_some() {
            return self.check(path, trigger, waited);
        }
        let open = || links::resolve(path).and_then(|real| disk::open(&real, false)).context(UNREADABLE);
        // `curl -d @/dev/stdin` names no file that could be guarded, and a gap would block prompts.
        let is_file = links::is_present(path) && !path.is_dir() && !path.starts_with("/dev");
        match (is_imported && is_file).then(open) {
            Some(Err(store::Error::File(error))) => self.note_gap(path, Some(&error))?,
            _ => self.note_gap(path, None)?,
        }
        Ok(Outcome { retry, follow, ..Outcome::default() })
    }

    /// Returns whether the file is imported without being guarded for that, and what it imports in turn.
    pub(super) fn recheck_imports_of(&self, path: &Path, trigger: Trigger) -> Result<(bool, Vec<PathBuf>)> {
        let (mut is_imported, mut follow) = (false, BTreeSet::new());
        for import in
            self.journal.references_to(path)?.iter().filter(|import| !import.is_link && !import.guarded)
        {
            let Some(source) = self.locate(&import.source)? else { continue };
            is_imported = true;
            if !path.exists() || trigger == Trigger::Enrolment {
                continue;
            }
            match self.recheck_import(&source, path) {
                Err(store::Error::Journal(error)) => return Err(error),
                Err(store::Error::File(error)) => self.note_gap(&source.path, Some(&error))?,
                Ok(()) => {}
            }
            let inner = self.with_indirect(&source, BTreeSet::from([path.to_owned()]))?;
            let known = self.evidence().known_targets(&source.path);
            if inner.iter().any(|target| !known.contains(target)) {
                self.track_references_anew(&source)?;
            }
            follow.extend(inner.into_iter().filter(|next| next != path));
        }
        Ok((is_imported, follow.into_iter().collect()))
    }

    fn recheck_import(&self, source: &Target, target: &Path) -> store::Result<()> {
        let evidence = self.evidence();
        let real = links::resolve(target)
            .ok()
            .filter(|real| !evidence.is_vouched_for(source, real, Trigger::Recheck));
        // The target is judged before the source is locked, so that a large one does not delay the source's checks.
        let danger = real.and_then(|real| vet_target(&real, source.layer, &self.setup.detection));
        let site = self.lock(source)?;
        if self.reference_to(source, target.to_owned())?.guarded {
            self.journal.guard_reference(&source.path, target)?;
        }
        let Some(danger) = danger else { return Ok(()) };
        let content = self.journal.accepted(&source.path)?;
        let text = Text::new(&content);
        let mut imports = evidence.imports(source, &text);
        let is_direct = imports.iter().any(|(_, found)| found == target);
        let leads_there = |found: &PathBuf| {
            self.with_indirect(source, BTreeSet::from([found.clone()])).is_ok_and(|all| all.contains(target))
        };
        imports.retain(|(_, found)| found == target || (!is_direct && leads_there(found)));
        let with_facts = |line: usize| {
            let unit = Unit::passage(line..line + 1, text.join([line]), false);
            (unit, UnitFacts { references: vec![danger.clone()], ..UnitFacts::default() })
        };
        let lines: BTreeSet<usize> = imports.into_iter().map(|(line, _)| line).collect();
        self.recheck_lines(&site, Action::Held, lines.into_iter().map(with_facts).collect())
    }
}
