//! Which paths are guarded, in which layer, for which agent. Nothing here touches the disk.

pub mod imports;
mod pattern;
mod scope;
pub mod secrets;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use scope::{AgentHome, Scope};

/// What a guarded file is for, which sets the bar for its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Rules,
    Memory,
    Settings,
}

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
    pub project: Vec<pattern::Pattern>,
    #[serde(default)]
    pub ancestors: Vec<pattern::Pattern>,
    #[serde(default)]
    pub user: Vec<pattern::Pattern>,
}

fn any_agent() -> String {
    "any".to_owned()
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    prune: Vec<String>,
    homes: BTreeMap<String, Vec<String>>,
    files: Vec<Row>,
}

impl Catalog {
    /// The built-in table, then the user's rows, which so cannot move a known file to a laxer layer.
    pub fn extended(rows: &[Row], prune: &[String]) -> Self {
        let mut catalog: Self =
            toml::from_str(include_str!("catalog.toml")).expect("the built-in catalog is tested");
        catalog.files.extend_from_slice(rows);
        catalog.prune.extend_from_slice(prune);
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
    let (levels_up, hidden): (usize, &[&str]) = match names.iter().map(String::as_str).collect::<Vec<_>>()[..]
    {
        [
            ..,
            ".omp" | ".claude" | ".agents" | ".agent" | ".gemini",
            "agents.md" | "claude.md" | "gemini.md",
        ] => (2, &["AGENTS.md", "CLAUDE.md"]),
        [.., "agents.override.md" | ".rules" | ".hermes.md" | "hermes.md"] => {
            (1, &["AGENTS.md", "CLAUDE.md"])
        }
        [.., "claude.md" | "claude.local.md"] => (1, &["AGENTS.md"]),
        _ => (0, &[]),
    };
    let folder = path.ancestors().nth(levels_up).unwrap_or(path);
    hidden.iter().map(|name| folder.join(name)).collect()
}
