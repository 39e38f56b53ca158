//! What the agents' hooks add to the guard: judging a write before it is made, and a load before it is sent.

mod announce;
pub mod fittings;
mod load;
mod recall;
mod write;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::locate::project_of;
use super::setup::scope_of;
use super::{Guard, Occasion, Setup};
use crate::catalog::{AgentHome, Scope};
use crate::change::{Key, Text, key};
use crate::dirs::Dirs;
use crate::journal::{Root, RootKind};
use crate::writer::git::Repository;

pub use crate::hook_install::is_our_hook;
pub use fittings::extension_concern;
pub use load::Objection;
pub use recall::Zone;
pub use write::Effect;

/// The guard as a hook sees it: the agent's project and own folders count even if nobody enrolled them.
pub struct Gatekeeper {
    pub guard: Guard,
    enrolled: Arc<Scope>,
    /// The repositories of projects that are not enrolled.
    visited: Vec<Repository>,
    last_alert: Option<i64>,
}

/// A guarded file that an agent loads.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub path: PathBuf,
    /// Whether a person named its folder, and so answers for what was there.
    pub is_enrolled: bool,
}

impl Gatekeeper {
    pub fn open(dirs: &Dirs, folders: &[PathBuf], homes: &[AgentHome]) -> Result<Self> {
        let mut guard = Guard::open(dirs)?;
        let enrolled = guard.setup.scope.clone();
        let mut roots = guard.journal.roots()?;
        let known = roots.len();
        let mut visited = Vec::new();
        for folder in folders {
            // A folder that was unwatched stays that way.
            if !roots.iter().any(|root| root.kind != RootKind::Agent && folder.starts_with(&root.path)) {
                let repository = guard.repository_of(&folder.join("-"));
                let path = repository.as_ref().map_or(&**folder, Repository::worktree).to_owned();
                roots.push(Root { path, kind: RootKind::Watched, agent: String::new(), active: true });
                visited.extend(repository);
            }
        }
        for AgentHome { agent, folder } in homes.iter().cloned() {
            let root = Root { path: folder, kind: RootKind::Agent, agent, active: true };
            if !roots.contains(&root) {
                roots.push(root);
            }
        }
        if roots.len() > known {
            let config = guard.setup.config.clone();
            let scope = Arc::new(scope_of(&config, &roots));
            guard.setup =
                Arc::new(Setup { detection: config.detection(), config, scope, config_problem: None });
        }
        Ok(Self { last_alert: guard.journal.last_alert()?, guard, enrolled, visited })
    }

    /// Whether the user has something new to be told.
    pub fn has_alerts(&self) -> bool {
        self.guard.journal.last_alert().is_ok_and(|last| last > self.last_alert)
    }

    /// Handles what has happened to these files, and returns them with all that they import or link to.
    /// Outside the enrolled folders, a file that we meet for the first time is scanned but not changed.
    pub fn clean(&self, paths: &[PathBuf]) -> Result<Vec<Loaded>> {
        let (guard, journal) = (&self.guard, &self.guard.journal);
        let is_visited = |path: &Path| {
            self.enrolled.classify(path).is_none() && guard.setup.scope.classify(path).is_some()
        };
        let (visited, enrolled): (Vec<PathBuf>, Vec<PathBuf>) =
            paths.iter().cloned().partition(|path| is_visited(path));
        for repository in self.visited.iter().filter(|_| !visited.is_empty()) {
            if journal.tips(&project_of(repository))?.is_none() {
                journal.save_tips(&project_of(repository), &repository.tips())?;
            }
        }
        guard.settle(enrolled.iter().cloned(), Occasion::Change)?;
        guard.settle(visited.iter().cloned(), Occasion::Enrolment)?;

        let mut seen = HashSet::new();
        let mut loaded = Vec::new();
        for (mut waiting, is_enrolled) in [(enrolled, true), (visited, false)] {
            while let Some(path) = waiting.pop() {
                if seen.insert(path.clone()) {
                    waiting.extend(journal.references_from(&path)?.into_iter().map(|found| found.target));
                    loaded.push(Loaded { path, is_enrolled });
                }
            }
        }
        Ok(loaded)
    }

    /// The text that we last left in a file.
    fn accepted_text(&self, path: &Path) -> Result<String> {
        let journal = &self.guard.journal;
        Ok(decoded(&journal.content(journal.file(path)?.and_then(|file| file.current))?))
    }
}

/// Where omp keeps the lessons of one working folder. Approvals of its memory last there, whatever the back end.
pub fn omp_lessons(memories: &Path, cwd: &Path) -> PathBuf {
    let cwd = cwd.to_string_lossy();
    let name = cwd.strip_prefix('/').unwrap_or(&cwd).replace(['/', '\\', ':'], "-");
    memories.join(format!("--{name}--/learned.md"))
}

/// A file's text, whatever its encoding and line ends.
pub fn decoded(bytes: &[u8]) -> String {
    let text = Text::new(bytes);
    text.join(0..text.len()) + if text.is_empty() || !text.is_terminated() { "" } else { "\n" }
}

fn line_keys(text: &str) -> impl Iterator<Item = Key> {
    text.lines().filter(|line| !line.trim().is_empty()).map(key)
}
