//! Whether a path is guarded, and as part of which project.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::Evidence;
use super::additions::may_be_copied;
use crate::catalog::{Format, Place, secrets};
use crate::disk::{self, Stamp, links};
use crate::journal::Result;
use crate::model::Layer;
use crate::store::Target;
use crate::writer::git::Repository;

/// A larger file is a log or a list of data, of which an agent reads only a part.
const MAX_NEW_DOCUMENT_BYTES: u64 = 1 << 20;

pub fn project_of(repository: &Repository) -> PathBuf {
    repository.project().to_owned()
}

impl Evidence<'_> {
    /// A file that the catalog does not name belongs to the nearest one that leads to it, however far that is.
    /// It is a document only if no way to it has it pasted into the prompt.
    pub fn locate(&self, path: &Path) -> Result<Option<Target>> {
        let (mut seen, mut queue) = (HashSet::new(), VecDeque::from([(path.to_owned(), false, false)]));
        let mut document = None;
        while let Some((next, is_import, is_ordered)) = queue.pop_front() {
            if next.starts_with(&self.setup.dirs.state) {
                continue;
            }
            if let Some(mut source) = self.locate_by_name(&next)? {
                source.role.is_document |= is_ordered;
                let target = Target { path: path.to_owned(), is_import, ..source };
                if !target.role.is_document {
                    return Ok(Some(target));
                }
                document = document.or(Some(target));
            }
            for reference in self.journal.references_to(&next)? {
                let is_ordered = is_ordered || reference.is_order;
                if reference.guarded
                    && !(is_ordered && document.is_some())
                    && seen.insert((reference.source.clone(), is_ordered))
                {
                    queue.push_back((reference.source, is_import || !reference.is_link, is_ordered));
                }
            }
        }
        let is_text = || {
            Stamp::at(path).is_none_or(|stamp| stamp.size <= MAX_NEW_DOCUMENT_BYTES)
                && (path.is_symlink() || may_be_copied(path))
        };
        Ok(if document.is_some() && !self.journal.knows(path)? && !is_text() { None } else { document })
    }

    /// Some names are given to things that hold nothing for us: a `.env` may be a password manager's pipe, and
    /// a setting may name a program or a key.
    fn is_passed_over(&self, path: &Path, place: &Place) -> Result<bool> {
        let is_dotenv = place.format == Format::Keys && secrets::is_dotenv(path);
        let is_foreign = || match is_dotenv {
            true => path.exists() && disk::read_content(path).is_err(),
            false => {
                place.format.is_loaded_whole() && !links::resolve(path).is_ok_and(|real| may_be_copied(&real))
            }
        };
        let is_candidate = is_dotenv
            || place.role.added.is_some()
            || (place.role.is_in_plugin() && place.format == Format::Code);
        Ok(is_candidate && !self.journal.knows(path)? && is_foreign())
    }

    fn locate_by_name(&self, path: &Path) -> Result<Option<Target>> {
        let scope = &self.setup.scope;
        let place = match scope.classify(path) {
            Some(place) => place,
            // Anyone can make a mark, so it does not end the guarding of a file.
            None => match scope.classify_despite_marks(path) {
                Some(place) if self.journal.knows(path)? => place,
                _ => return Ok(None),
            },
        };
        if self.is_passed_over(path, &place)? {
            return Ok(None);
        }
        let is_agent_memory = place.layer == Layer::Memory && !place.in_project;
        let (boundary, project) = match self.repository_of(path).filter(|_| !is_agent_memory) {
            Some(repository) => (repository.worktree().to_owned(), project_of(&repository)),
            // Agents keep a memory folder for each project.
            None if is_agent_memory => (place.base, path.with_file_name("").components().collect()),
            None => (place.base.clone(), place.base),
        };
        let (layer, format, name) = (place.layer, place.format, path.to_owned());
        let role = place.role;
        Ok(Some(Target {
            path: name.clone(),
            name,
            layer,
            format,
            boundary,
            project,
            is_import: false,
            role,
        }))
    }

    /// A home folder kept in git is not one project.
    pub fn repository_of(&self, path: &Path) -> Option<Repository> {
        Repository::containing(path.parent()?)
            .filter(|repository| repository.worktree() != self.setup.dirs.home)
    }
}
