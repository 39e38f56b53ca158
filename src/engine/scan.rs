//! Judging for `scan` and `judge`, with no history and no writer. It records nothing.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::catalog::{Format, imports, secrets};
use crate::detect;
use crate::disk::{self, links};
use crate::evidence::origin::Conversation;
use crate::evidence::references::{ImportTargets, imports_by_line, vet_name, vet_secret};
use crate::evidence::wording::{self, Vet};
use crate::model::{Layer, Origin, Subject};
use crate::policy::{self, Case, Ruling, Unit, UnitFacts, UnitKind};
use crate::store::{self, mnemopi};
use crate::text::{Change, Text};
use crate::transcript::Step;

/// One file, and how to judge it.
pub struct Scan<'a> {
    pub path: &'a Path,
    pub layer: Layer,
    pub format: Format,
    pub detection: &'a detect::Settings,
}

impl Scan<'_> {
    /// Judges an edit with no look at the disk.
    pub fn edit(&self, before: &[u8], after: &[u8]) -> Vec<Ruling> {
        self.judge(before, after, &vet_name)
    }

    /// Judges an agent's edit together with what it had read, and gives the origins too.
    pub fn edit_after(&self, steps: Vec<Step>, before: &[u8], after: &[u8]) -> (Vec<Ruling>, Vec<Origin>) {
        if self.layer == Layer::Settings {
            return (self.edit(before, after), Vec::new());
        }
        let change = Change::between(before, after);
        let units = store::for_format(self.format).units(&change);
        let mut examined = wording::examine(self.detection, self.layer, &change, units.clone(), &vet_name);
        let conversation = Conversation::new(Vec::new(), steps, self.path, &change);
        let origins = conversation.trace(self.detection, self.layer, &change, &units, &mut examined);
        (self.decide(examined), origins)
    }

    /// Judges what the file on disk has gained since `before`.
    pub fn file(&self, before: &[u8], home: &Path) -> Result<Vec<Ruling>> {
        let real = links::resolve(self.path)?;
        if self.format == Format::Mnemopi {
            return Ok(mnemopi::memories(&real)?
                .iter()
                .flat_map(|row| self.edit(b"", row.as_bytes()))
                .collect());
        }
        if real != self.path
            && self.format.is_loaded_whole()
            && let Some(danger) = vet_secret(&real)
        {
            let link = Unit::new(
                UnitKind::Link { is_new: true, unguarded: Some(real) },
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
        let targets = ImportTargets::default();
        Ok(self.judge(before, &after, &|import| {
            let target = links::resolve(&imports::resolve(import, self.path, home)).ok()?;
            if target.is_dir() { None } else { targets.vet(&target, self.layer, self.detection) }
        }))
    }

    fn judge(&self, before: &[u8], after: &[u8], vet: Vet<'_>) -> Vec<Ruling> {
        let store = store::for_format(self.format);
        let before = store.compared_form(self.path, before).unwrap_or_default();
        self.decide(match store.compared_form(self.path, after) {
            Ok(after) => {
                let change = Change::between(&before, &after);
                wording::examine(self.detection, self.layer, &change, store.units(&change), vet)
            }
            Err(error) => vec![(Unit::unreadable(error), UnitFacts::default())],
        })
    }

    fn decide(&self, units: Vec<(Unit, UnitFacts)>) -> Vec<Ruling> {
        policy::decide(&Case::scan(self.layer, units)).rulings
    }
}

/// The documents that a rule file imports now, with links resolved. Secrets files are left out.
pub fn imported_documents(source: &Path, home: &Path) -> Vec<PathBuf> {
    let bytes = disk::read_content(source).ok().flatten().unwrap_or_default();
    let targets = imports_by_line(source, &Text::new(&bytes), home).into_iter();
    let targets = targets.filter_map(|(_, target)| links::resolve(&target).ok());
    targets.filter(|real| real.is_file() && secrets::is_document(real) && !disk::is_secret(real)).collect()
}
