//! The guarded files that one agent loads for one working folder, found without walking a project.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Agent;
use super::adapter::SearchLimit;
use crate::catalog::{self, Added, Pattern, Scope, expand_home, names};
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

/// Its settings are among them, since they add others.
pub fn files(agent: Agent, dirs: &Dirs, scope: &Scope, cwd: &Path, transcript: Option<&str>) -> Vec<PathBuf> {
    let (session, loads) = (Session::new(agent, dirs, cwd, transcript), catalog::loads(agent.name()));
    let mut places = agent.0.memory(&session);
    places.extend(loads.user.iter().map(|name| session.home.join(expand_home(Path::new(name), &dirs.home))));
    let top = match (&agent.profile().search_limit, &session.repository) {
        (SearchLimit::Root, _) | (SearchLimit::RepositoryOrRoot, None) => Path::new("/"),
        (_, Some(repository)) => repository.worktree(),
        (_, None) => cwd,
    };
    let folders: Vec<&Path> = cwd.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    for folder in &folders {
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
    let mut unread = Vec::from_iter(files.iter().cloned());
    while let Some(source) = unread.pop() {
        for addition in scope.additions().iter().filter(|addition| addition.source == source) {
            let added = match &addition.added {
                Added::Nested(named) => {
                    folders.iter().flat_map(|folder| named_in(folder, &named.pattern)).collect()
                }
                _ => walk::added(scope, addition),
            };
            unread.extend(added.into_iter().filter(|file| files.insert(file.clone())));
        }
    }
    // Judging every skill's documents would delay the first prompt, and none of them is in it.
    files.retain(|file| scope.classify(file).is_some_and(|place| !place.role.is_document));
    files.into_iter().collect()
}

/// The files below a folder that a pattern with no `**` matches.
fn named_in(folder: &Path, pattern: &Pattern) -> Vec<PathBuf> {
    let (mut found, mut unread) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(next) = unread.pop() {
        for path in fs::read_dir(next).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let names = names(path.strip_prefix(folder).unwrap_or(&path));
            if pattern.matches(&names) {
                found.push(path);
            } else if pattern.leads_through(&names) {
                unread.push(path);
            }
        }
    }
    found
}
