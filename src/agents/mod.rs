//! The gates inside the agents: installing them, and answering their calls.

mod adapter;
mod call;
mod coverage;
mod edits;
mod hook;
mod hook_settings;
mod install;
mod load_gate;
mod loads;
mod patch;
mod path_filter;
mod postponed;
mod project_memory;
mod projects;
mod search;
mod skill_gate;
mod spelling;
mod switches;
mod tools;

mod claude;
mod codex;
mod cursor;
mod gemini;
mod omp;
mod omp_paths;
mod omp_prompt;

use std::path::PathBuf;

use clap::builder::PossibleValue;

use crate::dirs::Dirs;
use crate::disk::read_content;
use adapter::{Adapter, Profile};

pub use adapter::Reply;
pub use coverage::{Coverage, coverage};
pub use hook::{MAX_INPUT_BYTES, answer};
pub use install::Gate;
pub use load_gate::clear_for_start;
pub use project_memory::project_memory;
pub use projects::known_projects;
pub use switches::Obstacle;
#[cfg(feature = "fuzzing")]
pub use {call::Call, edits::Edit, patch::parse as parse_patch};

/// An agent that can take a gate.
#[derive(Clone, Copy)]
pub struct Agent(&'static dyn Adapter);

impl clap::ValueEnum for Agent {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Agent {
    pub const ALL: [Self; 5] = [
        Self(&omp::Omp),
        Self(&claude::Claude),
        Self(&codex::Codex),
        Self(&gemini::Gemini),
        Self(&cursor::Cursor),
    ];

    pub fn name(self) -> &'static str {
        self.profile().name
    }

    /// Whether it has a folder under the home, or a command on `PATH`.
    pub fn is_present(self, dirs: &Dirs) -> bool {
        let commands = [self.name().to_owned(), format!("{}-agent", self.name())];
        let has_command = |folder: PathBuf| commands.iter().any(|command| folder.join(command).is_file());
        self.home(dirs).is_dir()
            || self.profile().install_folder.is_some_and(|folder| dirs.home.join(folder).is_dir())
            || std::env::split_paths(&variable("PATH").unwrap_or_default()).any(has_command)
    }

    fn profile(self) -> &'static Profile {
        self.0.profile()
    }

    /// The adapter's answer as an absolute path, since a variable may hold a relative one.
    fn home(self, dirs: &Dirs) -> PathBuf {
        let folder = crate::catalog::expand_home(&self.0.home(dirs), &dirs.home);
        std::path::absolute(&folder).unwrap_or(folder)
    }

    fn files_named(self, path: &str, base: spelling::Base) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> =
            self.0.files_named(path, base).iter().flat_map(|file| base.without_dots(file)).collect();
        files.dedup();
        files
    }

    fn gate_file(self, dirs: &Dirs) -> PathBuf {
        self.home(dirs).join(self.profile().gate_file)
    }
}
