//! Finds the folders in which the user keeps projects.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use crate::catalog::{Catalog, Scope};
use crate::writer::git::Repository;

const MAX_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 20_000;
/// Folders of the home that hold other people's code, or none.
const SKIPPED: [&str; 8] =
    ["Library", "Applications", "Movies", "Music", "Pictures", "Videos", "snap", "go/pkg"];
/// Folders that hold much besides projects, and so are never taken whole.
const MIXED: [&str; 3] = ["Desktop", "Documents", "Downloads"];
const USUAL: [&str; 10] =
    ["code", "dev", "developer", "git", "github", "projects", "repos", "src", "work", "workspace"];

/// A folder of projects is taken whole, so that later clones are guarded too.
pub fn find(home: &Path, prune: &[String]) -> Vec<PathBuf> {
    let mut by_parent: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for project in projects_below(home, prune) {
        by_parent.entry(project.parent().unwrap_or(home).to_owned()).or_default().push(project);
    }
    let mut folders = Vec::from_iter(current_repository().filter(|folder| !home.starts_with(folder)));
    for (parent, projects) in by_parent {
        let name = parent.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_mixed = parent == home || MIXED.iter().any(|mixed| parent == home.join(mixed));
        if !is_mixed && (projects.len() > 1 || USUAL.contains(&name.as_str())) {
            folders.push(parent);
        } else {
            folders.extend(projects);
        }
    }
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}

fn current_repository() -> Option<PathBuf> {
    Repository::containing(&std::env::current_dir().ok()?).map(|repository| repository.worktree().to_owned())
}

/// A project is a repository, or a folder with something that agents load.
fn projects_below(home: &Path, prune: &[String]) -> Vec<PathBuf> {
    let scope = Scope::new(Catalog::extended(&[], prune), vec![home.to_owned()], &[]);
    let (mut projects, mut queue) = (Vec::new(), VecDeque::from([(home.to_owned(), 0)]));
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = queue.pop_front() else { break };
        let (mut is_project, mut inner) = (false, Vec::new());
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_hidden = crate::disk::is_hidden(&path);
            is_project |= crate::disk::WORKTREE_MARKS.iter().any(|mark| path.ends_with(mark))
                || scope.classify(&path).is_some()
                || (is_hidden && scope.follows(&path));
            let is_skipped = || is_hidden || SKIPPED.iter().any(|name| path == home.join(name));
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_skipped() && scope.enters(&path) {
                inner.push((path, depth + 1));
            }
        }
        if is_project && depth > 0 {
            projects.push(folder);
        } else if depth < MAX_DEPTH {
            queue.extend(inner);
        }
    }
    projects
}
