//! Finds what keeps an agent from running a gate that is in place. Each agent's switches have a file of their own.

pub mod claude;
pub mod codex;
pub mod gemini;
mod ignore_file;
pub mod omp;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::call::list;
use super::hook_settings::Found;
use super::{Agent, read_content};
use crate::dirs::Dirs;
use crate::{inert, settings};

/// Why a gate does not work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// With none, only a step of its installation is left.
    pub cause: Option<String>,
    pub fix: String,
    pub file: Option<PathBuf>,
    /// The folder in which it is off. With none, it is off everywhere.
    pub project: Option<PathBuf>,
}

impl Obstacle {
    pub fn new(file: &Path, cause: String, fix: &str) -> Self {
        Self { cause: Some(cause), fix: fix.to_owned(), file: Some(file.to_owned()), project: None }
    }

    /// The rest of a sentence whose subject is the gate.
    pub fn effect(&self) -> String {
        let place = self.project.as_deref().map(|folder| format!(" in {}", inert::path(folder)));
        let cause = self.cause.as_ref().map_or(" yet".to_owned(), |cause| format!(": {cause}"));
        format!("does not work{}{cause}", place.unwrap_or_default())
    }
}

/// One look at an agent's settings: those that hold everywhere, or those for one working folder.
pub struct Survey<'a> {
    dirs: &'a Dirs,
    /// The agent's own folder.
    home: &'a Path,
    gate_file: &'a Path,
    hooks: &'a [Found],
    project: Option<&'a Path>,
    obstacles: Vec<Obstacle>,
}

/// A settings file that was read.
struct Layer {
    path: PathBuf,
    value: Value,
}

/// Each obstacle once, with the widest place that it applies to.
pub fn survey(agent: Agent, dirs: &Dirs, hooks: &[Found], projects: &[PathBuf]) -> Vec<Obstacle> {
    let (home, gate_file) = (&agent.home(dirs), &agent.gate_file(dirs));
    let mut survey = Survey { dirs, home, gate_file, hooks, project: None, obstacles: Vec::new() };
    agent.0.find_switches(&mut survey);
    for project in projects {
        survey.project = Some(project);
        agent.0.find_switches(&mut survey);
    }
    let mut seen = HashSet::new();
    survey.obstacles.retain(|obstacle| seen.insert(obstacle.cause.clone()));
    survey.obstacles
}

impl Survey<'_> {
    fn report(&mut self, file: &Path, cause: String, fix: &str) {
        let project = self.project.map(Path::to_owned);
        self.obstacles.push(Obstacle { project, ..Obstacle::new(file, cause, fix) });
    }

    /// Only the key is named, since a value may be a credential.
    fn switched_off(&mut self, key: &str, file: &Path) {
        let shown = inert::path(file);
        self.report(
            file,
            format!("`{key}` in {shown} switches it off"),
            &format!("take that out of {shown}"),
        );
    }

    fn switched_off_by_environment(&mut self, name: &str) {
        let (cause, fix) = (format!("the variable `{name}` switches it off"), format!("unset `{name}`"));
        self.obstacles.push(Obstacle { cause: Some(cause), fix, file: None, project: None });
    }

    /// A file that the agent could not read either is passed over. One that is only past our limits may hide a switch.
    fn content(&mut self, path: &Path) -> Option<Vec<u8>> {
        match path.is_file().then(|| read_content(path))? {
            Err(error) if error.kind() == std::io::ErrorKind::Other => self.unchecked(path),
            content => content.ok()?,
        }
    }

    fn read(&mut self, path: PathBuf) -> Option<Layer> {
        match settings::parse(&path, &self.content(&path)?) {
            Ok(value) => Some(Layer { path, value }),
            Err(settings::Error::Syntax { .. }) => None,
            Err(_) => self.unchecked(&path),
        }
    }

    fn read_all(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Vec<Layer> {
        paths.into_iter().filter_map(|path| self.read(path)).collect()
    }

    /// Each variable of a `.env` with its last value. Values are secrets, and must never be shown.
    fn variables_in(&mut self, path: &Path) -> Vec<(String, String)> {
        let file = self.read(path.to_owned()).map(|layer| layer.value).unwrap_or_default();
        let last = |(name, value): (&String, &Value)| {
            Some((name.clone(), list(value).last().unwrap_or(value).as_str()?.to_owned()))
        };
        file["dotenv"].as_object().into_iter().flatten().filter_map(last).collect()
    }

    fn unchecked<T>(&mut self, path: &Path) -> Option<T> {
        let cause = format!("{} could switch it off, and is too large or deep to check", inert::path(path));
        self.report(path, cause, "make that file smaller");
        None
    }

    /// For an agent that takes only plain JSON, where we also read comments and trailing commas.
    fn require_plain_json(&mut self, allowed_start: &str) {
        let bytes = self.content(self.gate_file).unwrap_or_default();
        let json = bytes.strip_prefix(allowed_start.as_bytes()).unwrap_or(&bytes);
        if let Err(error) = serde_json::from_slice::<serde::de::IgnoredAny>(json) {
            let (shown, line) = (inert::path(self.gate_file), error.line());
            let cause = format!("line {line} of {shown} is not plain JSON, so the agent ignores the file");
            self.report(self.gate_file, cause, "take out any comment, trailing comma or byte-order mark");
        }
    }
}

/// The last of the layers that sets a key, which is the one that counts, and its value.
fn in_force<'a>(layers: &'a [Layer], pointer: &str) -> Option<(&'a Path, &'a Value)> {
    layers.iter().rev().find_map(|layer| Some((&*layer.path, layer.value.pointer(pointer)?)))
}

/// The entries of a folder, in the order of their names.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A folder and those above it in its repository, from the top down.
fn within_repository(folder: &Path) -> Vec<&Path> {
    let depth = folder.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    let mut folders: Vec<&Path> = folder.ancestors().take(depth + 1).collect();
    folders.reverse();
    folders
}
