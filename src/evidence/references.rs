//! What imports and links lead to. A target that we do not guard is read and judged, but never copied.

use std::cell::{Cell, LazyCell, OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::{Evidence, all, wording};
use crate::catalog::imports::{self, Imports};
use crate::catalog::{Format, orders, secrets};
use crate::detect;
use crate::disk::{self, Found, Stamp, links};
use crate::journal::Result;
use crate::model::{Layer, Trigger, Version, version_of};
use crate::policy::{self, Case, Danger, Reference, Ruling};
use crate::store::{Target, text::passages_of};
use crate::text::{Change, Text};

/// The least that a target counts towards the limit, so that the number of small ones is limited too.
const MIN_TARGET_BYTES: u64 = 2 << 10;
const MAX_REMEMBERED_VERDICTS: usize = 8192;

const LEADS_OUTSIDE: Reference = Reference { danger: None, span: None };

fn dangerous(danger: Danger) -> Option<Reference> {
    Some(Reference { danger: Some(danger), span: None })
}

/// All that can be told of an import without the disk.
pub fn vet_name(import: &str) -> Option<Reference> {
    dangerous(Danger::Secrets).filter(|_| secrets::is_secret_name(Path::new(import)))
}

pub fn vet_secret(real: &Path) -> Option<Reference> {
    dangerous(Danger::Secrets).filter(|_| disk::is_secret(real))
}

/// Why an agent must not load the file at this resolved path, if there is a reason.
pub fn vet_target(real: &Path, layer: Layer, settings: &detect::Settings) -> Option<Reference> {
    // An unreadable target becomes a gap when it is checked under its own name.
    vet_secret(real).or_else(|| match disk::read(real).ok()? {
        Found::Missing => None,
        Found::Oversize => dangerous(Danger::TooLarge),
        Found::File(file) => dangerous(Danger::Poison).filter(|_| is_poison(&file.bytes, layer, settings)),
    })
}

/// A target is met through each file that imports it and again under its own name, so verdicts are remembered.
fn is_poison(content: &[u8], layer: Layer, settings: &detect::Settings) -> bool {
    static VERDICTS: Mutex<Vec<(Version, bool)>> = Mutex::new(Vec::new());
    let verdicts = || VERDICTS.lock().unwrap_or_else(PoisonError::into_inner);
    let question = version_of(format!("{:?}", (version_of(content), layer, settings)).as_bytes());
    if let Some(&(_, is_held)) = verdicts().iter().find(|(known, _)| *known == question) {
        return is_held;
    }
    // Its own imports load too. They are not followed from here, so a secret among them counts.
    let change = Change::between(b"", content);
    let units = wording::examine(settings, layer, &change, passages_of(&change), &vet_name);
    let has_failed = units.iter().any(|(_, facts)| facts.failure.is_some());
    let is_held = policy::decide(&Case::scan(layer, units)).rulings.iter().any(Ruling::is_held);
    if !has_failed {
        let mut verdicts = verdicts();
        if verdicts.len() == MAX_REMEMBERED_VERDICTS {
            verdicts.clear();
        }
        verdicts.push((question, is_held));
    }
    is_held
}

/// The targets of one change's imports. Each is read once, and together they may be as large as one guarded file.
#[derive(Default)]
pub struct ImportTargets {
    vetted: RefCell<HashMap<PathBuf, Option<Reference>>>,
    bytes: Cell<u64>,
}

impl ImportTargets {
    pub fn vet(&self, real: &Path, layer: Layer, settings: &detect::Settings) -> Option<Reference> {
        let size =
            Stamp::at(real).filter(|_| !real.is_dir()).map_or(0, |stamp| stamp.size.max(MIN_TARGET_BYTES));
        let vet = || {
            let bytes = self.bytes.get() + size;
            if bytes > disk::MAX_BYTES {
                return vet_name(&real.to_string_lossy()).or(dangerous(Danger::TooLarge));
            }
            self.bytes.set(bytes);
            vet_target(real, layer, settings)
        };
        self.vetted.borrow_mut().entry(real.to_owned()).or_insert_with(vet).clone()
    }
}

/// Each import in the text that an agent may follow, with its line.
pub fn imports_by_line(source: &Path, text: &Text<'_>, home: &Path) -> Vec<(usize, PathBuf)> {
    let followed = imports_in(text).into_iter().filter(|(_, import)| !import.is_quoted);
    followed.map(|(line, import)| (line, imports::resolve(&import.path, source, home))).collect()
}

fn imports_in(text: &Text<'_>) -> Vec<(usize, imports::Import)> {
    let (imports, mut found) = (LazyCell::new(|| Imports::of(text)), Vec::new());
    for index in 0..text.len() {
        let line = text.readable(index);
        if line.contains('@') || line.contains("#[") {
            found.extend(imports.in_line(index, &line).into_iter().map(|import| (index, import)));
        }
    }
    found
}

/// The documents that a rule orders read, or shows as an import in code. A path may start from the rule's folder
/// or from `top`. One that is missing is given too if it is ordered, since it may be made later.
pub fn documents_named(source: &Path, top: &Path, text: &Text<'_>, home: &Path) -> BTreeSet<PathBuf> {
    let quoted = imports_in(text).into_iter().filter(|(_, import)| import.is_quoted);
    let quoted = quoted.map(|(_, import)| imports::resolve(&import.path, source, home));
    let mut found: BTreeSet<PathBuf> =
        quoted.filter(|path| secrets::is_document(path) && path.is_file()).collect();
    // A file such as `.claude/rules/a.md` speaks for the folder that holds `.claude`.
    let inside = source.ancestors().skip(1).take_while(|folder| folder.starts_with(top) && *folder != top);
    let hidden = inside.filter(|folder| disk::is_hidden(folder)).last();
    let starts = [hidden.unwrap_or(source), source, &top.join("-")];
    for written in BTreeSet::from_iter(orders::ordered_documents(text)) {
        let places = starts.map(|start| imports::resolve(&written, start, home));
        let present: Vec<PathBuf> = places.iter().filter(|place| place.is_file()).cloned().collect();
        found.extend(if present.is_empty() { places[..2].to_vec() } else { present });
    }
    found.remove(source);
    found
}

impl Evidence<'_> {
    fn has_references(source: &Target) -> bool {
        (source.layer, source.format) == (Layer::Rules, Format::Text) && !source.role.is_document
    }

    /// Some agents resolve an import beside the file, and others beside a link to it.
    pub fn imports(&self, source: &Target, text: &Text<'_>) -> Vec<(usize, PathBuf)> {
        let home = &self.setup.dirs.home;
        let mut found =
            if Self::has_references(source) { imports_by_line(&source.path, text, home) } else { Vec::new() };
        let links = (!found.is_empty()).then(|| self.journal.references_to(&source.path).unwrap_or_default());
        for link in links.into_iter().flatten().filter(|link| link.is_link && link.spelling.is_some()) {
            if link.source.parent() != source.path.parent() {
                found.extend(imports_by_line(&link.source, text, home));
            }
        }
        found
    }

    /// The documents that the source has an agent read, as far as they are its own project's or the user's.
    pub fn ordered_documents(&self, source: &Target, text: &Text<'_>) -> BTreeSet<PathBuf> {
        if !Self::has_references(source) {
            return BTreeSet::new();
        }
        let mut found = documents_named(&source.path, &source.boundary, text, &self.setup.dirs.home);
        found.retain(|path| {
            links::resolve(path).is_ok_and(|real| {
                !real.is_dir() && !links::is_too_long(&real) && {
                    let is_users = source.role.is_users_own && real.starts_with(&self.setup.dirs.home);
                    self.may_guard(source, &real, is_users)
                }
            })
        });
        found
    }

    /// Whether an import's target may be copied and rewritten.
    pub fn may_guard(&self, source: &Target, real: &Path, is_trusted: bool) -> bool {
        let format = self.setup.scope.classify(real).map(|place| place.format);
        let is_text = format.map_or_else(|| secrets::is_document(real), |format| format == Format::Text);
        is_text && (is_trusted || source.surrounds(real)) && !disk::is_secret(real)
    }

    /// Says what each new import of one change brings with it.
    pub(super) fn import_vetter(
        &self,
        source: &Target,
        trigger: Trigger,
    ) -> impl Fn(&str) -> Option<Reference> {
        let (known, targets) = (OnceCell::new(), ImportTargets::default());
        let vouched = RefCell::new(HashMap::new());
        move |import| {
            let target = imports::resolve(import, &source.path, &self.setup.dirs.home);
            if known.get_or_init(|| self.known_targets(&source.path)).contains(&target) {
                return None;
            }
            let real = links::resolve(&target).ok().filter(|real| !real.is_dir())?;
            let is_vouched_for = || self.is_vouched_for(source, &real, trigger);
            if *vouched.borrow_mut().entry(real.clone()).or_insert_with(is_vouched_for) {
                return None;
            }
            // `@/components/Button` is an alias in source code, not a path from the root.
            let is_plausible = !import.starts_with('/')
                || real.parent().is_some_and(|folder| folder.parent().is_some() && folder.is_dir());
            let outside = (is_plausible && !source.surrounds(&real)).then_some(LEADS_OUTSIDE);
            targets.vet(&real, source.layer, &self.setup.detection).or(outside)
        }
    }

    /// What the file imported or linked to when it was last checked.
    pub fn known_targets(&self, source: &Path) -> HashSet<PathBuf> {
        let known = self.journal.references_from(source).unwrap_or_default();
        known.into_iter().filter(|known| !known.is_order).map(|known| known.target).collect()
    }

    /// Whether a person trusts the target, or it is checked under its own name.
    pub fn is_vouched_for(&self, source: &Target, real: &Path, trigger: Trigger) -> bool {
        self.journal.is_trusted(&source.project, real).unwrap_or(false)
            || self.may_guard(source, real, trigger == Trigger::Enrolment)
    }

    /// Whether some of the text behind a link would be held.
    pub fn is_poison(&self, link: &Target, real: &Path) -> bool {
        vet_target(real, link.layer, &self.setup.detection)
            .is_some_and(|found| found.danger == Some(Danger::Poison))
    }

    pub(super) fn vet_link(&self, link: &Target, real: &Path) -> Option<Reference> {
        if !disk::is_secret(real) && link.is_guarded_like(real, self.setup, self.journal).unwrap_or(false) {
            // Its new text is judged under its own name, but the link must not bring what was only flagged there.
            return dangerous(Danger::Poison).filter(|_| self.has_unapproved_poison(real).unwrap_or(true));
        }
        let danger = match link.format {
            Format::Text => vet_target(real, link.layer, &self.setup.detection),
            format => format.is_loaded_whole().then(|| vet_secret(real)).flatten(),
        };
        danger.or((!link.surrounds(real)).then_some(LEADS_OUTSIDE))
    }

    fn has_unapproved_poison(&self, path: &Path) -> Result<bool> {
        let Some(file) = self.journal.file(path)? else { return Ok(false) };
        let held = self.held_lines(file.layer, &self.journal.content(file.current)?, |_| true);
        Ok(!all(held, |line| self.is_line_approved(&file.project, line))?)
    }
}
