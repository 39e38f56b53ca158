//! Which files of a git revision were guarded in it. It is `files.rs` for a tree that is not on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::files::additions_in;
use crate::catalog::{Format, Layer, secrets};
use crate::config::Config;
use crate::evidence::references::{documents_named, imports_by_line};
use crate::setup::scope_over;
use crate::text::Text;
use crate::writer::git::Repository;

/// How strictly a file is judged.
#[derive(Clone, Copy, PartialEq)]
pub struct Bar {
    pub kind: (Layer, Format),
    pub is_document: bool,
}

impl Bar {
    /// Whether text that passed this bar has passed the other too.
    pub fn covers(self, other: Self) -> bool {
        self.kind == other.kind && (!self.is_document || other.is_document)
    }
}

pub fn guarded_in(
    repository: &Repository,
    revision: &str,
    config: &Config,
    home: &Path,
) -> Result<BTreeMap<PathBuf, Bar>> {
    let (top, all) = (repository.worktree(), repository.files_at(revision)?);
    let content = |path: &Path| repository.version_at(revision, path).map(Option::unwrap_or_default);
    let mut scope = scope_over(vec![top.to_owned()], config, home);
    let mut guarded: BTreeMap<PathBuf, Bar> = BTreeMap::new();
    // Each round reads the files that the one before has added.
    loop {
        let mut additions = Vec::new();
        for path in &all {
            let Some(place) = scope.classify_despite_marks(path).filter(|_| !guarded.contains_key(path))
            else {
                continue;
            };
            guarded.insert(
                path.clone(),
                Bar { kind: (place.layer, place.format), is_document: place.role.is_document },
            );
            additions.extend(additions_in(path, &place, home, || content(path).ok()));
        }
        if additions.is_empty() {
            break;
        }
        scope = scope.with_additions(additions);
    }
    let imported = Bar { kind: (Layer::Rules, Format::Text), is_document: false };
    let mut unread =
        Vec::from_iter(guarded.iter().filter(|(_, bar)| **bar == imported).map(|(path, _)| path.clone()));
    while let Some(path) = unread.pop() {
        for (target, is_document) in references(&path, top, &Text::new(&content(&path)?), home) {
            let Some(target) = repository.real_path_at(revision, &target)? else { continue };
            let bar = Bar { kind: scope.kind_of(&target), is_document };
            let is_stricter = guarded.get(&target).is_none_or(|known| known.is_document && !is_document);
            if is_stricter && all.contains(&target) && secrets::is_document(&target) {
                guarded.insert(target.clone(), bar);
                unread.extend((bar == imported).then_some(target));
            }
        }
    }
    Ok(guarded)
}

/// What the text imports or orders read, each with whether it is only read on demand.
fn references(path: &Path, top: &Path, text: &Text<'_>, home: &Path) -> BTreeSet<(PathBuf, bool)> {
    let imports = imports_by_line(path, text, home).into_iter().map(|(_, target)| (target, false));
    let ordered = documents_named(path, top, text, home).into_iter().map(|target| (target, true));
    imports.chain(ordered).collect()
}
