//! The agents that are installed here, and how fully each is covered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Agent, Gate, Obstacle, known_projects};
use crate::catalog::BUILT_IN;
use crate::engine::Engine;
use crate::journal::{Root, RootKind};
use crate::transcript;

/// The catalog's name for files that belong to no one agent.
const SHARED: &str = "any";

pub struct Coverage {
    pub name: String,
    /// Those of its own folders that exist.
    pub folders: Vec<PathBuf>,
    /// Whether a daemon watches all of them.
    pub is_watched: bool,
    /// `None` if there is no gate for this agent.
    pub gate: Option<Gate>,
    /// Whether its lines can be traced to a transcript.
    pub is_traced: bool,
}

impl Coverage {
    pub fn obstacles(&self) -> &[Obstacle] {
        match &self.gate {
            Some(Gate::Broken(obstacles)) => obstacles,
            _ => &[],
        }
    }
}

/// Those that can take a gate come first.
pub fn coverage(engine: &Engine, is_running: bool) -> Result<Vec<Coverage>> {
    let (dirs, enrolled) = (engine.dirs(), engine.journal().roots()?);
    let homes = BUILT_IN.agent_homes(&dirs.home, |name| std::env::var(name).ok());
    let homes: Vec<Root> = homes.iter().map(Root::from).collect();
    let (mut found, mut watched) = (BTreeMap::<&str, BTreeSet<PathBuf>>::new(), BTreeSet::new());
    for root in
        homes.iter().chain(&enrolled).filter(|root| root.kind == RootKind::Agent && root.agent != SHARED)
    {
        for folder in existing(&root.path) {
            watched.extend(enrolled.contains(root).then(|| folder.clone()));
            found.entry(&root.agent).or_default().insert(folder);
        }
    }
    for agent in Agent::ALL.into_iter().filter(|agent| agent.is_present(dirs)) {
        found.entry(agent.name()).or_default();
    }

    let projects = known_projects(Some(engine));
    let gate = |agent: Agent| {
        let unreadable = |error| Obstacle::new(&agent.gate_file(dirs), format!("{error:#}"), "mend that");
        agent.gate_in(dirs, &projects).unwrap_or_else(|error| Gate::Broken(vec![unreadable(error)]))
    };
    let covered = |(name, folders): (&str, BTreeSet<PathBuf>)| Coverage {
        name: name.to_owned(),
        is_watched: is_running && folders.is_subset(&watched),
        folders: folders.into_iter().collect(),
        gate: Agent::ALL.into_iter().find(|agent| agent.name() == name).map(gate),
        is_traced: transcript::is_readable(name),
    };
    let mut agents: Vec<Coverage> = found.into_iter().map(covered).collect();
    agents.sort_by_key(|agent| agent.gate.is_none());
    Ok(agents)
}

/// The folders that a path with wildcards stands for.
fn existing(pattern: &Path) -> Vec<PathBuf> {
    let step = |folders: Vec<PathBuf>, name: &std::ffi::OsStr| {
        let Some(wildcard) = name.to_str().filter(|name| name.contains('*')) else {
            return folders.iter().map(|folder| folder.join(name)).collect();
        };
        let entries = folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let matching =
            entries.filter(|entry| fast_glob::glob_match(wildcard, entry.file_name().as_encoded_bytes()));
        matching.map(|entry| entry.path()).collect()
    };
    pattern.iter().fold(vec![PathBuf::new()], step).into_iter().filter(|folder| folder.is_dir()).collect()
}
