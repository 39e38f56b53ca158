//! What each file was in a git revision, so that `scan --since` judges only what is new to the agents.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Found;
use crate::catalog::{Format, Layer, secrets};
use crate::disk::{self, links};
use crate::evidence::references::{documents_named, imports_by_line};
use crate::model::{Version, version_of};
use crate::text::{Key, Text, key};
use crate::writer::git::Repository;

/// A line that more files than this have says nothing about which of them was renamed.
const MAX_FILES_WITH_LINE: usize = 16;

pub struct Revision<'a> {
    name: &'a str,
    found: &'a Found,
    home: &'a Path,
    repositories: HashMap<PathBuf, Earlier>,
}

struct Earlier {
    repository: Repository,
    moved: OnceCell<Moved>,
}

/// The guarded files of the revision, and those of them that are no longer there.
#[derive(Default)]
struct Moved {
    /// Each with whether it was only read on demand.
    guarded: BTreeMap<PathBuf, bool>,
    gone: Vec<(PathBuf, Vec<u8>)>,
    by_content: HashMap<Version, Vec<usize>>,
    by_line: HashMap<Key, Vec<usize>>,
}

fn lines_of(content: &[u8]) -> HashSet<Key> {
    Text::new(content).lines().filter(|line| !line.trim().is_empty()).map(key).collect()
}

impl<'a> Revision<'a> {
    pub fn new(name: &'a str, found: &'a Found, home: &'a Path) -> Self {
        Self { name, found, home, repositories: HashMap::new() }
    }

    /// Empty for a file that is new.
    pub fn content_of(&mut self, path: &Path) -> Result<Vec<u8>> {
        let repository =
            Repository::containing(path).context("--since needs a git repository, and this is in none")?;
        let worktree = repository.worktree().to_owned();
        self.repositories.entry(worktree.clone()).or_insert(Earlier { repository, moved: OnceCell::new() });
        let Earlier { repository, moved } = &self.repositories[&worktree];
        if let Some(content) = repository.version_at(self.name, path)? {
            return Ok(content);
        }
        if moved.get().is_none() {
            let _ = moved.set(self.moved_in(repository)?);
        }
        let (Some(moved), Ok(Some(content))) = (moved.get(), disk::read_content(path)) else {
            return Ok(Vec::new());
        };
        let source = self.renamed_from(moved, path, &content);
        Ok(source.map(|old| self.without_new_references(moved, path, old)).unwrap_or_default())
    }

    fn moved_in(&self, repository: &Repository) -> Result<Moved> {
        let (scope, top, all) = (&self.found.scope, repository.worktree(), repository.files_at(self.name)?);
        let is_gone = |path: &PathBuf| path.symlink_metadata().is_err();
        let mut moved = Moved::default();
        if !all.iter().any(is_gone) {
            return Ok(moved);
        }
        for path in &all {
            moved
                .guarded
                .extend(scope.classify_anywhere(path).map(|place| (path.clone(), place.role.is_document)));
        }
        let mut unread = Vec::from_iter(moved.guarded.keys().cloned());
        while let Some(path) = unread.pop() {
            if moved.guarded[&path] || scope.kind_of(&path) != (Layer::Rules, Format::Text) {
                continue;
            }
            let content = repository.version_at(self.name, &path)?.unwrap_or_default();
            for (target, is_document) in self.references(&path, top, &Text::new(&content)) {
                let was_document = moved.guarded.get(&target).copied();
                if all.contains(&target) && secrets::is_document(&target) && was_document != Some(false) {
                    moved.guarded.insert(target.clone(), is_document);
                    unread.extend((!is_document).then_some(target));
                }
            }
        }
        for path in moved.guarded.keys().filter(|path| is_gone(path)) {
            let (content, at) =
                (repository.version_at(self.name, path)?.unwrap_or_default(), moved.gone.len());
            moved.by_content.entry(version_of(&content)).or_default().push(at);
            lines_of(&content).into_iter().for_each(|line| moved.by_line.entry(line).or_default().push(at));
            moved.gone.push((path.clone(), content));
        }
        Ok(moved)
    }

    /// What the text imports or orders read, each with whether it is only read on demand.
    fn references(&self, path: &Path, top: &Path, text: &Text<'_>) -> Vec<(PathBuf, bool)> {
        let imports = imports_by_line(path, text, self.home).into_iter().map(|(_, target)| (target, false));
        let ordered = documents_named(path, top, text, self.home).into_iter().map(|target| (target, true));
        let real =
            |(target, is_document): (PathBuf, bool)| (links::resolve(&target).unwrap_or(target), is_document);
        imports.chain(ordered).map(real).collect()
    }

    /// The content of the file that is gone and is most like this one. Text that was not guarded, or was judged by
    /// a lower bar, is new to the agents.
    fn renamed_from<'m>(&self, moved: &'m Moved, path: &Path, content: &[u8]) -> Option<&'m [u8]> {
        let scope = &self.found.scope;
        let is_alike = |&at: &usize| {
            let old = &moved.gone[at].0;
            scope.kind_of(old) == scope.kind_of(path)
                && (!moved.guarded[old] || self.found.documents.contains(path))
        };
        let same = moved.by_content.get(&version_of(content)).into_iter().flatten().copied().find(is_alike);
        let most_alike = || {
            let mut shared: BTreeMap<usize, usize> = BTreeMap::new();
            let files = lines_of(content).into_iter().filter_map(|line| moved.by_line.get(&line));
            for &at in files.filter(|files| files.len() <= MAX_FILES_WITH_LINE).flatten() {
                *shared.entry(at).or_default() += 1;
            }
            shared
                .into_iter()
                .filter(|(at, _)| is_alike(at))
                .max_by_key(|&(_, lines)| lines)
                .map(|(at, _)| at)
        };
        Some(&moved.gone[same.or_else(most_alike)?].1)
    }

    /// From its new folder, an old import may lead to a file that no agent loaded. Such a line counts as new.
    fn without_new_references(&self, moved: &Moved, path: &Path, old: &[u8]) -> Vec<u8> {
        let text = Text::new(old);
        let is_unjudged = |target: &PathBuf| {
            links::resolve(target).is_ok_and(|real| {
                let is_renamed = || self.found.files.contains(&real) && self.is_new(&real);
                real.exists() && moved.guarded.get(&real) != Some(&false) && !is_renamed()
            })
        };
        let imports = imports_by_line(path, &text, self.home).into_iter();
        let lines: BTreeSet<usize> =
            imports.filter(|(_, target)| is_unjudged(target)).map(|(line, _)| line).collect();
        if lines.is_empty() || self.found.scope.kind_of(path) != (Layer::Rules, Format::Text) {
            return old.to_owned();
        }
        text.join((0..text.len()).filter(|line| !lines.contains(line))).into_bytes()
    }

    /// Such a file is judged under its own name.
    fn is_new(&self, path: &Path) -> bool {
        let earlier = path.ancestors().find_map(|folder| self.repositories.get(folder));
        earlier.is_some_and(|earlier| matches!(earlier.repository.version_at(self.name, path), Ok(None)))
    }
}
