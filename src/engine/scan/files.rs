//! Finds the files that a scan of some folders must read, with no help from the journal.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::catalog::{Addition, Format, Layer, Place, Scope, secrets};
use crate::disk::{self, links};
use crate::engine::additions::MAX_ADDITIONS;
use crate::evidence::additions::{Source, may_be_copied};
use crate::evidence::references::{documents_named, imports_by_line};
use crate::text::Text;
use crate::watch::walk;
use crate::writer::git::Repository;

pub struct Found {
    pub scope: Scope,
    pub files: BTreeSet<PathBuf>,
    /// Those of the files that are only read on demand.
    pub documents: BTreeSet<PathBuf>,
}

/// Adds the guarded files below the scope's folders, and what they import, order read or add by a setting.
pub fn find_files(
    scope: Scope,
    mut files: BTreeSet<PathBuf>,
    home: &Path,
    problems: &mut Vec<String>,
) -> Found {
    for folder in scope.roots() {
        let found = walk::below(&scope, folder, &mut |_| ());
        // A `.env` may be a password manager's pipe.
        files.extend(found.files.into_iter().filter(|file| file.is_file() || !secrets::is_dotenv(file)));
        problems.extend(found.skipped.iter().map(|(folder, cause)| format!("{}: {cause}", folder.display())));
        // Anyone can commit the mark of a build folder, so a tracked file counts despite one.
        let tracked = Repository::containing(folder).and_then(|repository| repository.tracked_files().ok());
        let is_guarded = |file: &PathBuf| {
            file.starts_with(folder) && scope.classify_despite_marks(file).is_some() && file.is_file()
        };
        files.extend(tracked.into_iter().flatten().filter(is_guarded));
    }
    let scope = add_named_files(scope, &mut files, home);
    let top_of = |file: &Path| scope.roots().iter().find(|folder| file.starts_with(folder));
    let mut loaded: BTreeSet<PathBuf> =
        files.iter().filter(|file| !scope.role_of(file).is_document).cloned().collect();
    let mut unread = Vec::from_iter(loaded.iter().cloned());
    while let Some(file) = unread.pop() {
        if scope.kind_of(&file) == (Layer::Rules, Format::Text) {
            let bytes = disk::read_content(&file).ok().flatten().unwrap_or_default();
            let text = Text::new(&bytes);
            let document = |target: PathBuf| real_document(&target).filter(|real| top_of(real).is_some());
            let imported = imports_by_line(&file, &text, home).into_iter().map(|(_, target)| target);
            unread.extend(imported.filter_map(document).filter(|real| loaded.insert(real.clone())));
            let ordered = top_of(&file).into_iter().flat_map(|top| documents_named(&file, top, &text, home));
            files.extend(ordered.filter_map(document));
        }
    }
    let documents = files.difference(&loaded).cloned().collect();
    files.extend(loaded);
    let is_second_name =
        |file: &PathBuf| links::resolve(file).is_ok_and(|real| real != *file && files.contains(&real));
    let files = files.iter().filter(|file| !is_second_name(file)).cloned().collect();
    Found { scope, files, documents }
}

/// The document that a path leads to, with links resolved. A secrets file is none.
fn real_document(path: &Path) -> Option<PathBuf> {
    let real = links::resolve(path).ok()?;
    (real.is_file() && secrets::is_document(&real) && !disk::is_secret(&real)).then_some(real)
}

/// The scope with all that the settings among `files` add, in as many rounds as it takes. The files are added too.
fn add_named_files(mut scope: Scope, files: &mut BTreeSet<PathBuf>, home: &Path) -> Scope {
    let mut unread = Vec::from_iter(files.iter().cloned());
    while let Some(path) = unread.pop() {
        let read = || disk::read_content(&path).ok().flatten();
        let additions =
            scope.classify(&path).map(|place| additions_in(&path, &place, home, read)).unwrap_or_default();
        if additions.is_empty() {
            continue;
        }
        scope = scope.with_additions(additions.clone());
        for file in additions.iter().flat_map(|addition| walk::added(&scope, addition)) {
            let is_inside = scope.roots().iter().any(|root| file.starts_with(root));
            let format = scope.kind_of(&file).1;
            if is_inside && (!format.is_loaded_whole() || may_be_copied(&file)) && files.insert(file.clone())
            {
                unread.push(file);
            }
        }
    }
    scope
}

/// What a settings file names, or a skill runs as it loads. `read` gives its content.
pub(super) fn additions_in(
    path: &Path,
    place: &Place,
    home: &Path,
    read: impl FnOnce() -> Option<Vec<u8>>,
) -> Vec<Addition> {
    let is_rule = (place.layer, place.format) == (Layer::Rules, Format::Text) && !place.role.is_document;
    if place.format != Format::Keys && !is_rule {
        return Vec::new();
    }
    let source = Source {
        path,
        format: place.format,
        boundary: &place.base,
        is_users_own: place.role.is_users_own,
        home,
    };
    let named = read().and_then(|content| source.additions(&content)).into_iter().flatten();
    let addition =
        |(folder, added)| Addition { source: path.to_owned(), folder, added, since: Timestamp::MIN };
    named.map(addition).take(MAX_ADDITIONS).collect()
}
