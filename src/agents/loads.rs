//! The guarded files that one agent loads for one working folder, found without walking a project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Agent;
use super::adapter::SearchLimit;
use crate::catalog::{self, Layer, Scope, expand_home};
use crate::dirs::Dirs;
use crate::watch::walk;
use crate::writer::git::Repository;

/// Where an agent runs.
pub struct Session<'a> {
    pub dirs: &'a Dirs,
    /// The agent's own folder.
    pub home: PathBuf,
    pub cwd: &'a Path,
    pub repository: Option<Repository>,
    transcript: Option<&'a str>,
}

impl<'a> Session<'a> {
    pub fn new(agent: Agent, dirs: &'a Dirs, cwd: &'a Path, transcript: Option<&'a str>) -> Self {
        Self { dirs, home: agent.home(dirs), cwd, repository: Repository::git_worktree_of(cwd), transcript }
    }

    pub fn above_transcript(&self, levels: usize) -> Option<PathBuf> {
        Path::new(self.transcript?).ancestors().nth(levels).map(Path::to_owned)
    }
}

pub fn files(agent: Agent, dirs: &Dirs, scope: &Scope, cwd: &Path, transcript: Option<&str>) -> Vec<PathBuf> {
    let (session, loads) = (Session::new(agent, dirs, cwd, transcript), catalog::loads(agent.name()));
    let mut places = agent.0.memory(&session);
    places.extend(loads.user.iter().map(|name| session.home.join(expand_home(Path::new(name), &dirs.home))));
    let top = match (&agent.profile().search_limit, &session.repository) {
        (SearchLimit::Root, _) | (SearchLimit::RepositoryOrRoot, None) => Path::new("/"),
        (_, Some(repository)) => repository.worktree(),
        (_, None) => cwd,
    };
    for folder in cwd.ancestors().take_while(|folder| folder.starts_with(top)) {
        for (inner, names) in loads.project.iter().filter(|(inner, _)| folder.join(inner).is_dir()) {
            places.extend(names.iter().map(|name| folder.join(inner).join(name)));
        }
    }

    let mut files = BTreeSet::new();
    for place in places.into_iter().filter(|place| place.symlink_metadata().is_ok()) {
        if place.is_dir() {
            files.extend(walk::below(scope, &place, &mut |_| ()).files);
        } else {
            files.insert(place);
        }
    }
    files.retain(|file| scope.classify(file).is_some_and(|place| place.layer != Layer::Settings));
    files.into_iter().collect()
}
