//! The gates inside the agents: installing them, and answering their calls.

mod call;
mod edits;
mod glance;
mod hook;
mod hook_settings;
mod install;
mod load_gate;
mod loads;
mod omp_prompt;
mod patch;
mod reply;

use std::path::PathBuf;

use crate::dirs::Dirs;
use crate::guard::gate::fittings::read_file;

pub use hook::answer;
pub use install::Gate;
pub use load_gate::clear_for_start;
pub use reply::Reply;

/// An agent that can take a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Omp,
    Claude,
    Codex,
    Gemini,
    Cursor,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Agent {
    pub const ALL: [Self; 5] = [Self::Omp, Self::Claude, Self::Codex, Self::Gemini, Self::Cursor];

    /// As on the command line and in the journal.
    pub fn name(self) -> &'static str {
        match self {
            Self::Omp => "omp",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
        }
    }

    /// Whether it has a folder under the home, or a command on `PATH`.
    pub fn is_present(self, dirs: &Dirs) -> bool {
        let commands = [self.name().to_owned(), format!("{}-agent", self.name())];
        let has_command = |folder: PathBuf| commands.iter().any(|command| folder.join(command).is_file());
        self.home(dirs).is_dir()
            || (self == Self::Omp && dirs.home.join(".omp").is_dir())
            || std::env::split_paths(&variable("PATH").unwrap_or_default()).any(has_command)
    }

    /// The folder that holds the user's settings for it.
    fn home(self, dirs: &Dirs) -> PathBuf {
        let moved = |name, usual| variable(name).unwrap_or_else(|| dirs.home.join(usual));
        let folder = match self {
            Self::Omp => {
                let base = dirs.home.join(variable("PI_CONFIG_DIR").unwrap_or(".omp".into()));
                match variable("OMP_PROFILE").or_else(|| variable("PI_PROFILE")) {
                    Some(profile) => base.join("profiles").join(profile).join("agent"),
                    None => variable("PI_CODING_AGENT_DIR").unwrap_or_else(|| base.join("agent")),
                }
            }
            Self::Claude => moved("CLAUDE_CONFIG_DIR", ".claude"),
            Self::Codex => moved("CODEX_HOME", ".codex"),
            Self::Gemini => moved("GEMINI_CLI_HOME", "").join(".gemini"),
            Self::Cursor => dirs.home.join(".cursor"),
        };
        let folder = crate::catalog::expand_home(&folder, &dirs.home);
        std::path::absolute(&folder).unwrap_or(folder)
    }

    /// The file that holds our gate.
    fn gate_file(self, dirs: &Dirs) -> PathBuf {
        self.home(dirs).join(match self {
            Self::Omp => "extensions/ctxwarden.js",
            Self::Claude | Self::Gemini => "settings.json",
            Self::Codex | Self::Cursor => "hooks.json",
        })
    }
}
