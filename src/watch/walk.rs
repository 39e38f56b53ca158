//! Finds the guarded files, entering only folders that can hold one.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::catalog::{Added, Addition, Scope, names};
use crate::disk::links;

/// The walk is limited behind links, because a link can lead to a tree of any size.
const MAX_FOLDERS_BEHIND_LINKS: usize = 5000;

#[derive(Clone, Debug)]
pub struct Folder {
    /// As agents know it.
    pub path: PathBuf,
    /// With links resolved.
    pub real: PathBuf,
}

impl Folder {
    pub fn at(path: &Path) -> Option<Self> {
        let real = fs::canonicalize(path).ok().filter(|real| real.is_dir())?;
        Some(Self { path: path.to_owned(), real })
    }
}

#[derive(Debug, Default)]
pub struct Found {
    pub files: Vec<PathBuf>,
    pub linked_folders: Vec<PathBuf>,
    /// Folders that hold a `.git` or `.jj`.
    pub worktrees: Vec<PathBuf>,
    /// Folders that could not be searched, and why.
    pub skipped: Vec<(PathBuf, String)>,
}

/// Gets each level of folders before it is read, so that a watch can be in place first.
pub type BeforeReading<'a> = &'a mut dyn FnMut(&[Folder]);

pub fn everything(scope: &Scope, before_reading: BeforeReading<'_>) -> Found {
    below(scope, Path::new("/"), before_reading)
}

pub fn below(scope: &Scope, top: &Path, before_reading: BeforeReading<'_>) -> Found {
    // Each base is a start of its own, in case a folder above it cannot be listed.
    let mut starts: Vec<&Path> = scope.bases().filter(|base| base.starts_with(top)).chain([top]).collect();
    starts.sort();
    starts.dedup();
    let mut walk = Walk { scope, starts: HashSet::new(), behind_links: 0, found: Found::default() };
    let mut level: Vec<Folder> = starts.into_iter().filter_map(|start| walk.resolve(start)).collect();
    // Only the bases that exist now are skipped later, so one that is created during the walk is entered.
    walk.starts = level.iter().map(|folder| folder.path.clone()).collect();
    let linked = level.iter().filter(|folder| folder.path != folder.real);
    walk.found.linked_folders.extend(linked.map(|folder| folder.path.clone()));
    while !level.is_empty() {
        before_reading(&level);
        let mut next = Vec::new();
        for folder in &level {
            if let Err(error) = walk.read(folder, &mut next)
                && error.kind() != ErrorKind::NotFound
                && scope.contains(&folder.path)
            {
                walk.found.skipped.push((folder.path.clone(), format!("the folder cannot be read: {error}")));
            }
        }
        level = next;
    }
    walk.found
}

/// The guarded files that an addition brings in, among others.
pub fn added(scope: &Scope, addition: &Addition) -> Vec<PathBuf> {
    let name = match &addition.added {
        Added::Files(files) => Some(&files.pattern).filter(|pattern| pattern.is_one_name()),
        // A name also counts above the folder of its addition.
        Added::Nested(_) => return everything(scope, &mut |_| ()).files,
        _ => None,
    };
    let Some(name) = name else { return below(scope, &addition.folder, &mut |_| ()).files };
    // A script may lie at the top of a large project, which need not be searched for it.
    let beside = fs::read_dir(&addition.folder).into_iter().flatten().flatten();
    beside
        .filter(|entry| name.matches(&names(entry.file_name().as_ref())))
        .map(|entry| entry.path())
        .collect()
}

struct Walk<'a> {
    scope: &'a Scope,
    starts: HashSet<PathBuf>,
    behind_links: usize,
    found: Found,
}

impl Walk<'_> {
    /// A folder that is there but cannot be reached is skipped, with the cause.
    fn resolve(&mut self, path: &Path) -> Option<Folder> {
        let error = match fs::canonicalize(path) {
            Ok(real) => return real.is_dir().then(|| Folder { path: path.to_owned(), real }),
            // An installer may make it again at any moment, which brings an event of its own.
            Err(error) if error.kind() == ErrorKind::NotFound => return None,
            Err(error) => error,
        };
        if self.scope.contains(path) && (path.is_dir() || error.kind() == ErrorKind::PermissionDenied) {
            self.skip(path, format!("the folder cannot be read: {error}"));
        }
        None
    }

    /// A later walk from `folder` must meet the same cause, or the gap would end too early.
    fn skip(&mut self, folder: &Path, cause: String) {
        if self.found.skipped.last().is_none_or(|(last, _)| last != folder) {
            self.found.skipped.push((folder.to_owned(), cause));
        }
    }

    fn read(&mut self, folder: &Folder, next: &mut Vec<Folder>) -> std::io::Result<()> {
        for entry in fs::read_dir(&folder.real)? {
            let entry = entry?;
            let (name, kind) = match entry.file_type() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                kind => (entry.file_name(), kind?),
            };
            let path = folder.path.join(&name);
            if crate::disk::WORKTREE_MARKS.iter().any(|mark| name == *mark) {
                self.found.worktrees.push(folder.path.clone());
            } else if kind.is_dir() {
                if self.scope.enters(&path) {
                    self.enter(Folder { path, real: folder.real.join(name) }, next);
                }
            } else if kind.is_symlink()
                && self.scope.follows(&path)
                && let Some(linked) = self.resolve(&path)
            {
                if folder.real.starts_with(&linked.real) {
                    let cause = "it is a link to a folder above itself, and is not followed";
                    self.found.skipped.push((path, cause.to_owned()));
                } else {
                    self.found.linked_folders.push(path);
                    self.enter(linked, next);
                }
            } else if self.scope.classify(&path).is_some() {
                self.found.files.push(path);
            }
        }
        Ok(())
    }

    fn enter(&mut self, folder: Folder, next: &mut Vec<Folder>) {
        if links::is_too_long(&folder.path) || links::is_too_long(&folder.real) {
            let cause = "a folder in it has a path that is too long to be opened; shorten or remove it";
            return self.skip(folder.path.parent().unwrap_or(&folder.path), cause.to_owned());
        }
        if folder.path.as_os_str() != folder.real.as_os_str() {
            self.behind_links += 1;
            if self.behind_links > MAX_FOLDERS_BEHIND_LINKS {
                let cause = format!(
                    "links lead to more than {MAX_FOLDERS_BEHIND_LINKS} folders; the rest are not followed"
                );
                let link = self.found.linked_folders.iter().find(|link| folder.path.starts_with(link));
                return self.skip(&link.unwrap_or(&folder.path).clone(), cause);
            }
        }
        if !self.starts.contains(&folder.path) {
            next.push(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;

    #[test]
    fn a_base_that_appears_just_before_its_parent_is_watched_is_entered() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let (root, file) = (top.join("project"), top.join("project/AGENTS.md"));
        let scope = Scope::new(Catalog::extended(&[], &[]), vec![root.clone()], &[]);
        let found = below(&scope, &top, &mut |_| {
            fs::create_dir_all(&root).and_then(|()| fs::write(&file, "")).unwrap();
        });
        assert_eq!(found.files, [file]);
    }
}
