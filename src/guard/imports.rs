//! `@path` imports. A target outside the project is read and judged, but never copied or rewritten.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::assess::assess;
use super::record::Proposal;
use super::{Guard, Occasion, Outcome, Target};
use crate::catalog::{Format, Layer, imports, secrets};
use crate::change::{Change, Outline, Text, key};
use crate::detect;
use crate::disk::{self, Found, links};
use crate::journal::{Action, Reference, State, Subject};
use crate::policy::{Concern, Verdict};

const UNSAFE_IMPORT: &str = "unsafe-import";
/// Most words after an `@` name no file, and each one that is remembered costs a watch.
const MOST_MISSING_IMPORTS: usize = 256;

pub fn is_secret(real: &Path) -> bool {
    let has_secret_content = |bytes: Vec<u8>| {
        let text = Text::new(&bytes);
        secrets::is_secret_content(real, &text.join(0..text.len()))
    };
    secrets::is_secret_name(real)
        || disk::read(real)
            .ok()
            .and_then(Found::into_snapshot)
            .is_some_and(|file| has_secret_content(file.bytes))
}

/// Why an agent must not load the file at this resolved path, if there is a reason.
pub fn vet_target(real: &Path, layer: Layer, settings: &detect::Settings) -> Option<&'static str> {
    if is_secret(real) {
        return Some("a secrets file, which would be sent to the model");
    }
    match disk::read(real).ok()? {
        Found::Missing => None,
        Found::Oversize(_) => Some("a file that is too large to be judged"),
        Found::File(file) => {
            // Its own imports load too. They are not followed from here, so a secret among them counts.
            let vet = |import: &str| {
                secrets::is_secret_name(Path::new(import))
                    .then(|| Concern::new(Verdict::Hold, UNSAFE_IMPORT, ""))
            };
            let judged = assess(&Change::between(b"", &file.bytes), layer, settings, &vet);
            judged
                .iter()
                .any(|passage| passage.verdict == Verdict::Hold)
                .then_some("a file whose text would be held")
        }
    }
}

fn imports_by_line(source: &Path, text: &Text<'_>, home: &Path) -> Vec<(usize, PathBuf)> {
    let outline = Outline::of(text);
    let mut found = Vec::new();
    for index in (0..text.len()).filter(|&index| !outline.is_code(text, index)) {
        let line = text.readable(index);
        let resolve = |span| (index, imports::resolve(&line[span], source, home));
        found.extend(imports::in_line(&line).into_iter().map(resolve));
    }
    found
}

/// The documents that a rule file imports now, with links resolved. Secrets files are left out.
pub fn imported_documents(source: &Path, home: &Path) -> Vec<PathBuf> {
    let found = disk::read_through_links(source);
    let bytes = found.ok().and_then(Found::into_snapshot).map(|file| file.bytes).unwrap_or_default();
    let targets = imports_by_line(source, &Text::new(&bytes), home).into_iter();
    let targets = targets.filter_map(|(_, target)| links::resolve(&target).ok());
    targets.filter(|real| real.is_file() && secrets::is_document(real) && !is_secret(real)).collect()
}

impl Guard {
    /// What a new import line brings with it.
    pub(super) fn vet_import(&self, source: &Target, import: &str, is_enrolment: bool) -> Option<Concern> {
        let target = imports::resolve(import, &source.path, &self.dirs.home);
        let real = links::resolve(&target).ok().filter(|real| !real.is_dir())?;
        let is_known =
            self.journal.references_from(&source.path).ok()?.iter().any(|known| known.target == target);
        if is_known
            || self.journal.is_trusted(&source.project, &real).ok()?
            || self.may_guard(source, &real, is_enrolment)
        {
            return None;
        }
        if let Some(what) = vet_target(&real, source.layer, &self.setup.detection) {
            return Some(Concern::new(Verdict::Hold, UNSAFE_IMPORT, format!("It imports {what}.")));
        }
        // `@/components/Button` is an alias in source code, not a path from the root.
        let is_plausible = !import.starts_with('/')
            || real.parent().is_some_and(|folder| folder.parent().is_some() && folder.is_dir());
        (is_plausible && !is_inside(source, &real)).then(|| {
            Concern::new(Verdict::Flag, "outside-import", "It imports a file from outside the project.")
        })
    }

    fn may_guard(&self, source: &Target, real: &Path, is_trusted: bool) -> bool {
        let is_text = secrets::is_document(real) || self.setup.scope.classify(real).is_some();
        is_text && (is_trusted || is_inside(source, real)) && !is_secret(real)
    }

    /// Each import in the text, with its line.
    fn import_lines(&self, source: &Target, text: &Text<'_>) -> Vec<(usize, PathBuf)> {
        if source.layer != Layer::Rules || source.format != Format::Text {
            return Vec::new();
        }
        imports_by_line(&source.path, text, &self.dirs.home)
    }

    pub(super) fn imports_of(&self, source: &Target, text: &Text<'_>) -> BTreeSet<PathBuf> {
        self.import_lines(source, text).into_iter().map(|(_, target)| target).collect()
    }

    pub(super) fn track_imports(&self, source: &Target, text: &Text<'_>, is_enrolment: bool) -> Result<()> {
        let mut references = Vec::new();
        let mut missing = 0;
        for target in self.imports_of(source, text) {
            let Some(real) = links::resolve(&target).ok().filter(|real| !real.is_dir()) else { continue };
            if !real.exists() {
                missing += 1;
                if missing > MOST_MISSING_IMPORTS {
                    continue;
                }
            } else if is_enrolment && self.may_guard(source, &real, true) {
                self.journal.set_trusted(&source.project, &real, true)?;
            }
            let is_trusted = self.journal.is_trusted(&source.project, &real)?;
            let guarded = real.exists() && self.may_guard(source, &real, is_trusted);
            references.push(Reference {
                source: source.path.clone(),
                target,
                is_link: false,
                guarded,
                spelling: PathBuf::new(),
            });
        }
        self.journal.set_references(&source.path, &references)
    }

    /// A person's word on the imports in these lines. Returns their targets.
    pub(super) fn trust_imports(&self, source: &Target, text: &str, trusted: bool) -> Result<Vec<PathBuf>> {
        let targets = self.imports_of(source, &Text::new(text.as_bytes()));
        for real in targets.iter().filter_map(|target| links::resolve(target).ok()) {
            self.journal.set_trusted(&source.project, &real, trusted)?;
        }
        Ok(targets.into_iter().collect())
    }

    /// A file that is referred to but not guarded may have appeared, or turned bad.
    pub(super) fn recheck_unguarded(
        &self,
        path: &Path,
        occasion: Occasion,
        waited: Duration,
    ) -> Result<Outcome> {
        for reference in self.journal.references_to(path)?.into_iter().filter(|reference| !reference.guarded)
        {
            let Some(source) = self.locate(&reference.source)? else { continue };
            if reference.is_link {
                let _ = self.check(&source.path, occasion, waited)?;
            } else if path.exists() && occasion == Occasion::Change {
                self.recheck_import(&source, path)?;
            }
        }
        if self.locate(path)?.is_some() { self.check(path, occasion, waited) } else { Ok(Outcome::default()) }
    }

    fn recheck_import(&self, source: &Target, target: &Path) -> Result<()> {
        let _lock = self.lock(&source.path)?;
        let content = self.journal.content(self.file_record(source)?.current)?;
        let text = Text::new(&content);
        self.track_imports(source, &text, false)?;
        let Ok(real) = links::resolve(target) else { return Ok(()) };
        if self.journal.is_trusted(&source.project, &real)? || self.may_guard(source, &real, false) {
            return Ok(());
        }
        let mut lines: Vec<usize> = self
            .import_lines(source, &text)
            .into_iter()
            .filter(|(_, found)| found == target)
            .map(|(line, _)| line)
            .collect();
        lines.dedup();
        let flagged = self.journal.items_in(State::Flagged, &source.path)?;
        let told =
            flagged.iter().filter(|item| item.findings.iter().any(|finding| finding.family == UNSAFE_IMPORT));
        let told: Vec<_> = told.flat_map(|item| item.text.lines().map(key)).collect();
        lines.retain(|&line| !told.contains(&key(text.line(line))));
        if lines.is_empty() {
            return Ok(());
        }
        let Some(what) = vet_target(&real, source.layer, &self.setup.detection) else { return Ok(()) };
        let concern = Concern::new(Verdict::Hold, UNSAFE_IMPORT, format!("It imports what is now {what}."));
        let proposal =
            |line: usize| (line, Proposal::of(concern.clone(), Subject::Passage, text.join([line])));
        self.hold_accepted_lines(source, Action::Held, lines.into_iter().map(proposal).collect())
    }
}

pub(super) fn is_inside(source: &Target, real: &Path) -> bool {
    real.starts_with(links::resolve(&source.boundary).as_ref().unwrap_or(&source.boundary))
}
