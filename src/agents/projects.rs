//! The folders in which an agent may be started, as far as they are known without a walk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::disk::is_hidden;
use crate::engine::Engine;
use crate::writer::git::Repository;

/// The current folder, the watched ones, and each project or folder with guarded files that the journal knows.
/// A folder comes before those inside it. A journal that cannot be read adds none; that is reported elsewhere.
pub fn known_projects(engine: Option<&Engine>) -> Vec<PathBuf> {
    let mut folders = BTreeSet::from_iter(std::env::current_dir().ok());
    let repository = folders.first().and_then(|current| Repository::containing(current));
    folders.extend(repository.map(|repository| repository.worktree().to_owned()));
    if let Some(engine) = engine {
        let (scope, journal) = (&engine.setup().scope, engine.journal());
        for root in scope.roots() {
            folders.insert(root.clone());
            folders.extend(journal.projects_below(root).unwrap_or_default());
        }
        let roots = journal.roots().unwrap_or_default();
        let was_unwatched =
            |file: &Path| roots.iter().any(|root| !root.active && file.starts_with(&root.path));
        for file in journal.present_files().unwrap_or_default() {
            match scope.classify(&file.path) {
                Some(place) if place.in_project => folders.extend(holder(&file.path, &place.base)),
                // A gate has met this file in a project that is not watched.
                None if scope.classify_anywhere(&file.path).is_some() && !was_unwatched(&file.path) => {
                    folders.extend([file.project])
                }
                _ => {}
            }
        }
    }
    folders.into_iter().filter(|folder| folder.is_dir()).collect()
}

/// The folder that a file belongs to: `app` for `app/AGENTS.md` and for `app/.claude/rules/style.md`.
fn holder(file: &Path, root: &Path) -> Option<PathBuf> {
    let hidden =
        file.ancestors().skip(1).take_while(|folder| *folder != root).find(|folder| is_hidden(folder));
    hidden.unwrap_or(file).parent().map(Path::to_owned)
}
