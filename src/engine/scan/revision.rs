//! What each file was in a git revision, so that `scan --since` judges only what is new to the agents.
//!
//! Text that was not guarded then, or was judged by a lower bar, is new.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Found;
use super::earlier::{Bar, guarded_in};
use crate::config::Config;
use crate::disk;
use crate::model::{Version, version_of};
use crate::text::{Key, Text, key};
use crate::writer::git::{self, Repository};

/// A line that more files than this have says nothing about which of them was renamed.
const MAX_FILES_WITH_LINE: usize = 16;

pub struct Revision<'a> {
    pub name: &'a str,
    /// The repositories of the paths that were named.
    pub scanned: &'a [Repository],
    pub found: &'a Found,
    pub config: &'a Config,
    pub home: &'a Path,
    /// By working tree. Start with none.
    pub read: HashMap<PathBuf, Option<Earlier>>,
}

/// One repository as it was.
pub struct Earlier {
    repository: Repository,
    revision: String,
    guarded: BTreeMap<PathBuf, Bar>,
    /// The guarded files that are no longer there.
    gone: Vec<(Bar, Vec<u8>)>,
    by_content: HashMap<Version, Vec<usize>>,
    by_line: HashMap<Key, Vec<usize>>,
}

fn lines_of(content: &[u8]) -> HashSet<Key> {
    Text::new(content).lines().filter(|line| !line.trim().is_empty()).map(key).collect()
}

impl Revision<'_> {
    /// Empty for a file that is new. One that `is_named` is compared with its old self, guarded or not.
    pub fn content_of(&mut self, path: &Path, is_named: bool) -> Result<Vec<u8>> {
        let repository =
            Repository::containing(path).context("--since needs a git repository, and this is in none")?;
        let worktree = repository.worktree().to_owned();
        if !self.read.contains_key(&worktree) {
            self.read.insert(worktree.clone(), self.earlier(repository)?);
        }
        let Some(earlier) = &self.read[&worktree] else { return Ok(Vec::new()) };
        let bar =
            Bar { kind: self.found.scope.kind_of(path), is_document: self.found.documents.contains(path) };
        let was_guarded = || {
            // The catalog may name a file that the walk of its repository skips, if the scan starts further in.
            let is_in_catalog =
                self.found.scope.classify(path).is_some_and(|place| {
                    place.role.added.is_none() && place.role.is_document == bar.is_document
                });
            earlier.guarded.get(path).map_or(is_in_catalog, |old| old.covers(bar))
        };
        Ok(match earlier.repository.version_at(&earlier.revision, path)? {
            Some(content) if is_named || was_guarded() => content,
            _ => earlier.renamed_from(bar, &disk::read_content(path).ok().flatten().unwrap_or_default()),
        })
    }

    /// `None` for a submodule that is new, or whose earlier commit was not fetched.
    fn earlier(&self, repository: Repository) -> Result<Option<Earlier>> {
        let Some(revision) = self.name_in(&repository)? else { return Ok(None) };
        let guarded = match guarded_in(&repository, &revision, self.config, self.home) {
            Err(error)
                if revision != self.name
                    && matches!(error.downcast_ref(), Some(git::Error::UnknownRevision(_))) =>
            {
                return Ok(None);
            }
            guarded => guarded?,
        };
        let (mut gone, mut by_content, mut by_line) =
            (Vec::new(), HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (path, &bar) in guarded.iter().filter(|(path, _)| path.symlink_metadata().is_err()) {
            let content = repository.version_at(&revision, path)?.unwrap_or_default();
            by_content.entry(version_of(&content)).or_default().push(gone.len());
            lines_of(&content).into_iter().for_each(|line| by_line.entry(line).or_default().push(gone.len()));
            gone.push((bar, content));
        }
        Ok(Some(Earlier { repository, revision, guarded, gone, by_content, by_line }))
    }

    /// For a submodule, the revision is the commit that the repository around it had for it.
    fn name_in(&self, repository: &Repository) -> Result<Option<String>> {
        let folder = repository.worktree();
        let is_scanned = self.scanned.iter().any(|scanned| scanned.worktree() == folder);
        let outer = folder.parent().filter(|_| !is_scanned).and_then(Repository::containing);
        let is_submodule =
            |outer: &Repository| outer.tracked_files().is_ok_and(|all| all.iter().any(|one| one == folder));
        let Some(outer) = outer.filter(is_submodule) else { return Ok(Some(self.name.to_owned())) };
        Ok(self.name_in(&outer)?.map(|name| outer.submodule_at(&name, folder)).transpose()?.flatten())
    }
}

impl Earlier {
    /// The content of the file that is gone and is most like this one, or else nothing.
    fn renamed_from(&self, bar: Bar, content: &[u8]) -> Vec<u8> {
        let is_alike = |&at: &usize| self.gone[at].0.covers(bar);
        let same = self.by_content.get(&version_of(content)).into_iter().flatten().copied().find(is_alike);
        let most_alike = || {
            let mut shared: BTreeMap<usize, usize> = BTreeMap::new();
            let files = lines_of(content).into_iter().filter_map(|line| self.by_line.get(&line));
            for &at in files.filter(|files| files.len() <= MAX_FILES_WITH_LINE).flatten() {
                *shared.entry(at).or_default() += 1;
            }
            shared
                .into_iter()
                .filter(|(at, _)| is_alike(at))
                .max_by_key(|&(_, lines)| lines)
                .map(|(at, _)| at)
        };
        same.or_else(most_alike).map(|at| self.gone[at].1.clone()).unwrap_or_default()
    }
}
