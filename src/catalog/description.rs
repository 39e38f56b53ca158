//! What the catalog says about one agent: how it shows in the process table, and what it loads.

use std::collections::BTreeMap;

use serde::Deserialize;

type Names = Vec<&'static str>;

/// Claude Code sets this for its children, but so do omp and the terminals built into editors.
pub const WEAK_MARKER: &str = "CLAUDECODE";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub name: &'static str,
    /// Its folder under the home.
    pub folder: &'static str,
    pub programs: Names,
    /// Other programs have its name, so that counts only if it is exact and the name of an installed command.
    pub has_common_name: bool,
    /// Arguments that show one of those other programs, if they come first.
    pub namesakes: Names,
    /// Part of the script's path when a runtime starts it from its package.
    pub packages: Names,
    /// Variables that it sets for its children.
    pub markers: Names,
    /// Variables that hold its session's ID.
    pub sessions: Names,
    /// Arguments that run it with nobody at the keyboard.
    #[serde(default = "usual_headless")]
    pub headless: Names,
    /// Arguments with which an editor or desktop program drives it.
    #[serde(default = "usual_embedded")]
    pub embedded: Names,
    /// Folders below its own into which it unpacks the skills that it ships with.
    pub bundled: Names,
    pub loads: Loads,
}

/// The guarded files and folders that an agent reads as a session starts. They are exact names, so that
/// the load gate needs no walk. Skills and subagents count, since their descriptions are in every prompt.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, bound = "'de: 'static")]
pub struct Loads {
    /// By subfolder of the working folder, and of each folder above it.
    pub project: BTreeMap<String, Names>,
    /// Below the agent's own folder, or `~`.
    pub user: Names,
    /// By memory back end. The agent's adapter finds the folders.
    pub memory: BTreeMap<String, Names>,
}

fn usual_headless() -> Names {
    vec!["-p", "--prompt"]
}

fn usual_embedded() -> Names {
    vec!["acp", "--acp", "--experimental-acp"]
}

impl Agent {
    pub fn sets(&self, variable: &str) -> bool {
        self.markers.contains(&variable) || self.sessions.contains(&variable)
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
