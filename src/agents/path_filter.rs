//! What can be told about a path without the journal: enough to let most calls go at once, and to
//! know what is at stake when the journal fails.

use std::path::{Path, PathBuf};

use crate::catalog::{AgentHome, Catalog, Scope, secrets};
use crate::dirs::Dirs;
use crate::disk::links;
use crate::setup::{SystemPolicy, read_config};

pub struct PathFilter {
    pub scope: Scope,
    pub homes: Vec<AgentHome>,
}

impl PathFilter {
    pub fn new(dirs: &Dirs, projects: Vec<PathBuf>) -> Self {
        let rows = SystemPolicy::load(dirs, || None).floor.under(read_config(dirs).unwrap_or_default()).files;
        let catalog = Catalog::extended(&rows, &[]);
        let homes = catalog.agent_homes(&dirs.home, |name| std::env::var(name).ok());
        Self { scope: Scope::new(catalog, projects, &homes), homes }
    }

    /// Whether the catalog names this path.
    pub fn names(&self, path: &Path) -> bool {
        self.scope.classify_anywhere(path).is_some()
    }

    /// Whether the catalog names this path, or the one that it links to.
    pub fn is_guarded(&self, path: &Path) -> bool {
        self.names(path) || links::resolve(path).is_ok_and(|real| real != path && self.names(&real))
    }

    /// Any document counts, since only the journal knows whether a rule file imports it.
    pub fn may_be_guarded(&self, path: &Path) -> bool {
        secrets::is_document(path) || self.is_guarded(path)
    }
}
