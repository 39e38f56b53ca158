//! Which paths are guarded, in which layer, for which agent. Nothing here reads a file.

mod addition;
mod description;
pub mod imports;
pub mod orders;
mod pattern;
mod prune;
mod scope;
pub mod secrets;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

pub use crate::model::{Layer, Role};
pub use addition::{Added, Addition, Files};
pub use description::{Agent, Loads, WEAK_MARKER};
pub use pattern::{Pattern, folded, names};
pub use scope::{AgentHome, Place, Scope};

pub static BUILT_IN: LazyLock<Catalog> =
    LazyLock::new(|| toml::from_str(SOURCE).expect("the built-in catalog is tested"));

pub const SOURCE: &str = concat!(include_str!("catalog.toml"), include_str!("agents.toml"));

/// The file in a skill's folder that agents load.
pub const SKILL_FILE: &str = "SKILL.md";
/// The notes that omp and Codex make of each session in the background.
pub const RAW_MEMORIES: &str = "raw_memories.md";
/// Those notes, and the files that are made from them.
pub const SUMMARIES: [&str; 3] = [RAW_MEMORIES, "MEMORY.md", "memory_summary.md"];
/// How Codex starts the message in which it hands its rule files to the model.
pub const CODEX_RULES_HEADING: &str = "# AGENTS.md";

/// How a guarded file is compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Text,
    Keys,
    Code,
    Mnemopi,
}

impl Format {
    /// Whether agents load all of such a file, and so the journal keeps all of it.
    pub fn is_loaded_whole(self) -> bool {
        matches!(self, Self::Text | Self::Code)
    }
}

/// One row of the catalog; `catalog.toml` explains the fields.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    #[serde(default = "any_agent")]
    pub agent: String,
    pub layer: Layer,
    #[serde(default)]
    pub format: Format,
    #[serde(default)]
    pub project: Vec<Pattern>,
    #[serde(default)]
    pub ancestors: Vec<Pattern>,
    #[serde(default)]
    pub user: Vec<Pattern>,
    folder: Option<Pattern>,
    #[serde(default)]
    both: Vec<Pattern>,
    #[serde(default)]
    plugin: Vec<Pattern>,
    #[serde(default)]
    keeps_answers: bool,
    /// The system policy sets this on the user's rows, so that none exempts a document from being judged as text.
    #[serde(skip)]
    pub spares_documents: bool,
}

impl Row {
    /// All its patterns that apply in a project's folders.
    pub fn in_project(&self) -> Vec<Pattern> {
        let inside = self.folder.iter().flat_map(|folder| self.both.iter().map(|inner| folder.join(inner)));
        self.project.iter().cloned().chain(inside).collect()
    }
}

/// The folders in which an agent keeps one plugin each.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Plugins {
    agent: String,
    project: Vec<Pattern>,
    user: Vec<Pattern>,
}

fn any_agent() -> String {
    "any".to_owned()
}

#[derive(Clone, Debug, Deserialize)]
struct Hiding {
    files: Vec<Pattern>,
    hidden: Vec<String>,
}

/// What the hook command refuses when the binary cannot run.
#[derive(Clone, Debug, Deserialize)]
pub struct Fallback {
    pub rules: Vec<String>,
    pub memory: Vec<String>,
    pub variants: Vec<String>,
    pub extension: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'static")]
pub struct Catalog {
    pub agents: Vec<Agent>,
    pub fallback: Fallback,
    prune: prune::Prune,
    skill_documents: Pattern,
    plugins: Vec<Plugins>,
    memory_names: Vec<String>,
    hides: Vec<Hiding>,
    homes: BTreeMap<String, Vec<String>>,
    pub files: Vec<Row>,
}

impl Catalog {
    /// The user's rows come after the built-in ones, so they cannot move a known file to a laxer layer.
    pub fn extended(rows: &[Row], prune: &[String]) -> Self {
        let mut catalog = BUILT_IN.clone();
        catalog.files.extend_from_slice(rows);
        catalog.prune.add(prune);
        catalog
    }

    /// The agents' own folders, whether or not they exist yet.
    pub fn agent_homes(&self, home: &Path, variable: impl Fn(&str) -> Option<String>) -> Vec<AgentHome> {
        let mut found = Vec::new();
        for (agent, templates) in &self.homes {
            // On macOS a mere look into Documents stops us until a dialog is answered.
            let is_open = |text: &&String| !(cfg!(target_os = "macos") && text.starts_with("~/Documents/"));
            let folders = templates.iter().filter(is_open).filter_map(|text| expand(text, home, &variable));
            found.extend(folders.map(|folder| AgentHome { agent: agent.clone(), folder }));
        }
        found
    }
}

fn expand(template: &str, home: &Path, variable: impl Fn(&str) -> Option<String>) -> Option<PathBuf> {
    let mut folder = PathBuf::new();
    for part in template.split('/') {
        match part.strip_prefix('$') {
            Some(name) => folder.push(variable(name).filter(|value| !value.is_empty())?),
            None => folder.push(part),
        }
    }
    Some(expand_home(&folder, home)).filter(|folder| folder.is_absolute())
}

/// Replaces a leading `~`.
pub fn expand_home(path: &Path, home: &Path) -> PathBuf {
    match path.strip_prefix("~") {
        Ok(rest) => home.components().chain(rest.components()).collect(),
        Err(_) => path.to_owned(),
    }
}

/// The files that some agent stops loading once this one exists.
pub fn hidden_by(path: &Path) -> Vec<PathBuf> {
    let names = pattern::names(path);
    let found = BUILT_IN.hides.iter().find_map(|Hiding { files, hidden }| {
        let depth = files.iter().find_map(|pattern| pattern.matches_end(&names))?;
        let folder = path.ancestors().nth(depth)?;
        Some(hidden.iter().map(|name| folder.join(name)).collect())
    });
    found.unwrap_or_default()
}

/// What the agent with this name loads. Panics if the catalog does not describe it.
pub fn loads(agent: &str) -> &'static Loads {
    &BUILT_IN.agents.iter().find(|known| known.name == agent).expect("each gated agent is tested").loads
}
