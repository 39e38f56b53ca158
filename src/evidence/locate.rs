//! Whether a path is guarded, and as part of which project.

use std::path::{Path, PathBuf};

use super::Evidence;
use crate::journal::Result;
use crate::model::Layer;
use crate::store::Target;
use crate::writer::git::Repository;

/// Agents follow five imports, and each may pass through a link.
const MAX_HOPS: usize = 12;

pub fn project_of(repository: &Repository) -> PathBuf {
    let common = repository.common_dir();
    common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common).to_owned()
}

impl Evidence<'_> {
    pub fn locate(&self, path: &Path) -> Result<Option<Target>> {
        self.locate_via(path, &mut Vec::new(), MAX_HOPS)
    }

    fn locate_via(&self, path: &Path, visited: &mut Vec<PathBuf>, hops: usize) -> Result<Option<Target>> {
        if path.starts_with(&self.setup.dirs.state) {
            return Ok(None);
        }
        if let Some(place) = self.setup.scope.classify(path) {
            let is_agent_memory = place.layer == Layer::Memory && !place.in_project;
            let (boundary, project) = match self.repository_of(path).filter(|_| !is_agent_memory) {
                Some(repository) => (repository.worktree().to_owned(), project_of(&repository)),
                // Agents keep a memory folder for each project.
                None if is_agent_memory => (place.base, path.with_file_name("").components().collect()),
                None => (place.base.clone(), place.base),
            };
            let (layer, format, name) = (place.layer, place.format, path.to_owned());
            return Ok(Some(Target {
                path: name.clone(),
                name,
                layer,
                format,
                boundary,
                project,
                is_import: false,
            }));
        }
        for reference in self.journal.references_to(path)? {
            if !reference.guarded || hops == 0 || visited.contains(&reference.source) {
                continue;
            }
            visited.push(reference.source.clone());
            if let Some(source) = self.locate_via(&reference.source, visited, hops - 1)? {
                let is_import = source.is_import || !reference.is_link;
                return Ok(Some(Target { path: path.to_owned(), is_import, ..source }));
            }
        }
        Ok(None)
    }

    /// A home folder kept in git is not one project.
    pub fn repository_of(&self, path: &Path) -> Option<Repository> {
        Repository::containing(path.parent()?)
            .filter(|repository| repository.worktree() != self.setup.dirs.home)
    }
}
