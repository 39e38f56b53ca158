//! What imports and links lead to. A target that we do not guard is read and judged, but never copied.

use std::path::{Path, PathBuf};

use super::{Evidence, wording};
use crate::catalog::{Format, imports, secrets};
use crate::detect;
use crate::disk::{self, Found, links};
use crate::model::{Layer, Trigger};
use crate::policy::{self, Case, Danger, Reference, Ruling};
use crate::store::{Target, text::passages_of};
use crate::text::{Change, Outline, Text};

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
    vet_secret(real).or_else(|| match disk::read(real).ok()? {
        Found::Missing => None,
        Found::Oversize => dangerous(Danger::TooLarge),
        Found::File(file) => {
            // Its own imports load too. They are not followed from here, so a secret among them counts.
            let change = Change::between(b"", &file.bytes);
            let units = wording::examine(settings, layer, &change, passages_of(&change), &vet_name);
            let decision = policy::decide(&Case::scan(layer, units));
            dangerous(Danger::Poison).filter(|_| decision.rulings.iter().any(Ruling::is_held))
        }
    })
}

/// Each import in the text, with its line.
pub fn imports_by_line(source: &Path, text: &Text<'_>, home: &Path) -> Vec<(usize, PathBuf)> {
    let outline = Outline::of(text);
    let mut found = Vec::new();
    for index in (0..text.len()).filter(|&index| !outline.is_code(text, index)) {
        let line = text.readable(index);
        let resolve = |span| (index, imports::resolve(&line[span], source, home));
        found.extend(imports::in_line(&line).into_iter().map(resolve));
    }
    found
}

impl Evidence<'_> {
    pub fn imports(&self, source: &Target, text: &Text<'_>) -> Vec<(usize, PathBuf)> {
        let has_imports = (source.layer, source.format) == (Layer::Rules, Format::Text);
        if has_imports { imports_by_line(&source.path, text, &self.setup.dirs.home) } else { Vec::new() }
    }

    /// Whether an import's target may be copied and rewritten.
    pub fn may_guard(&self, source: &Target, real: &Path, is_trusted: bool) -> bool {
        let is_text = secrets::is_document(real) || self.setup.scope.classify(real).is_some();
        is_text && (is_trusted || source.surrounds(real)) && !disk::is_secret(real)
    }

    /// What a new import line brings with it.
    pub(super) fn vet_import(&self, source: &Target, import: &str, trigger: Trigger) -> Option<Reference> {
        let target = imports::resolve(import, &source.path, &self.setup.dirs.home);
        let real = links::resolve(&target).ok().filter(|real| !real.is_dir())?;
        let known = self.journal.references_from(&source.path).unwrap_or_default();
        if known.iter().any(|known| known.target == target) || self.is_vouched_for(source, &real, trigger) {
            return None;
        }
        // `@/components/Button` is an alias in source code, not a path from the root.
        let is_plausible = !import.starts_with('/')
            || real.parent().is_some_and(|folder| folder.parent().is_some() && folder.is_dir());
        let outside = (is_plausible && !source.surrounds(&real)).then_some(LEADS_OUTSIDE);
        vet_target(&real, source.layer, &self.setup.detection).or(outside)
    }

    /// Whether a person trusts the target, or it is checked under its own name.
    pub fn is_vouched_for(&self, source: &Target, real: &Path, trigger: Trigger) -> bool {
        self.journal.is_trusted(&source.project, real).unwrap_or(false)
            || self.may_guard(source, real, trigger == Trigger::Enrolment)
    }

    pub(super) fn vet_link(&self, link: &Target, real: &Path) -> Option<Reference> {
        let danger = match link.format {
            Format::Text => vet_target(real, link.layer, &self.setup.detection),
            format => format.is_loaded_whole().then(|| vet_secret(real)).flatten(),
        };
        danger.or((!link.surrounds(real)).then_some(LEADS_OUTSIDE))
    }
}
