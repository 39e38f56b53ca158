//! Whether a path is guarded, and as part of which project.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::Evidence;
use crate::journal::Result;
use crate::model::Layer;
use crate::store::Target;
use crate::writer::git::Repository;

pub fn project_of(repository: &Repository) -> PathBuf {
    repository.project().to_owned()
}

impl Evidence<'_> {
    /// A file that the catalog does not name belongs to the nearest one that leads to it, however far that is.
    pub fn locate(&self, path: &Path) -> Result<Option<Target>> {
        let (mut seen, mut queue) = (HashSet::new(), VecDeque::from([(path.to_owned(), false)]));
        while let Some((next, is_import)) = queue.pop_front() {
            if next.starts_with(&self.setup.dirs.state) {
                continue;
            }
            if let Some(source) = self.locate_by_name(&next) {
                return Ok(Some(Target { path: path.to_owned(), is_import, ..source }));
            }
            for reference in self.journal.references_to(&next)? {
                if reference.guarded && seen.insert(reference.source.clone()) {
                    queue.push_back((reference.source, is_import || !reference.is_link));
                }
            }
        }
        Ok(None)
    }

    fn locate_by_name(&self, path: &Path) -> Option<Target> {
        let place = self.setup.scope.classify(path)?;
        let is_agent_memory = place.layer == Layer::Memory && !place.in_project;
        let (boundary, project) = match self.repository_of(path).filter(|_| !is_agent_memory) {
            Some(repository) => (repository.worktree().to_owned(), project_of(&repository)),
            // Agents keep a memory folder for each project.
            None if is_agent_memory => (place.base, path.with_file_name("").components().collect()),
            None => (place.base.clone(), place.base),
        };
        let (layer, format, name) = (place.layer, place.format, path.to_owned());
        Some(Target { path: name.clone(), name, layer, format, boundary, project, is_import: false })
    }

    /// A home folder kept in git is not one project.
    pub fn repository_of(&self, path: &Path) -> Option<Repository> {
        Repository::containing(path.parent()?)
            .filter(|repository| repository.worktree() != self.setup.dirs.home)
    }
}
