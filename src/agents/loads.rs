//! The guarded files that one agent loads for one working folder, found without walking a project.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Agent, read_file, variable};
use crate::catalog::{Layer, Scope};
use crate::dirs::Dirs;
use crate::guard::gate::omp_lessons;
use crate::watch::walk;
use crate::writer::git::Repository;

/// Skills and subagents count, since their descriptions are in every prompt.
const CLAUDE_FOLDER: &str = "CLAUDE.md AGENTS.md rules skills commands agents output-styles";
const OMP_FOLDER: &str = "AGENTS.md RULES.md SYSTEM.md SYSTEM_TEMPLATE.md APPEND_SYSTEM.md PERSONALITY.md \
                          WATCHDOG.md rules skills managed-skills agents instructions";
const SHARED_FOLDER: &str = "AGENTS.md SYSTEM.md SYSTEM_TEMPLATE.md rules skills";

impl Agent {
    /// Files and folders that it looks for in the working folder and above: a subfolder, and names in that.
    fn project_names(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Omp => &[
                ("", "AGENTS.md CLAUDE.md WATCHDOG.md .clinerules .cursor/rules .windsurf/rules"),
                (".omp", OMP_FOLDER),
                (".agent", SHARED_FOLDER),
                (".agents", SHARED_FOLDER),
                (".claude", "CLAUDE.md SYSTEM.md APPEND_SYSTEM.md skills"),
                (".codex", "SYSTEM.md APPEND_SYSTEM.md skills"),
                (".gemini", "GEMINI.md system.md APPEND_SYSTEM.md"),
                (".github", "copilot-instructions.md instructions"),
            ],
            Self::Claude => &[("", "CLAUDE.md CLAUDE.local.md AGENTS.md"), (".claude", CLAUDE_FOLDER)],
            Self::Codex => &[("", "AGENTS.md AGENTS.override.md .agents/skills .codex/skills")],
            Self::Gemini => &[("", "GEMINI.md .agents/skills"), (".gemini", "system.md skills agents")],
            Self::Cursor => &[
                ("", "AGENTS.md CLAUDE.md .cursorrules .agents/skills .claude/skills .codex/skills"),
                (".cursor", "rules skills agents"),
            ],
        }
    }

    fn user_names(self) -> &'static str {
        match self {
            Self::Omp => OMP_FOLDER,
            Self::Claude => CLAUDE_FOLDER,
            Self::Codex => {
                "AGENTS.md AGENTS.override.md skills memories/memory_summary.md memories_v2/memory_summary.md"
            }
            Self::Gemini => "GEMINI.md skills agents extensions",
            Self::Cursor => "rules skills agents",
        }
    }

    /// `transcript` is where the agent keeps this session.
    pub(super) fn loads(
        self,
        dirs: &Dirs,
        scope: &Scope,
        cwd: &Path,
        transcript: Option<&str>,
    ) -> Vec<PathBuf> {
        let home = self.home(dirs);
        let mut places: Vec<PathBuf> = self.user_names().split(' ').map(|name| home.join(name)).collect();
        places.push(dirs.home.join(".agents/skills"));
        let repository = Repository::containing(cwd);
        let top = match (self, &repository) {
            (Self::Claude | Self::Omp, _) | (Self::Gemini, None) => Path::new("/"),
            (_, Some(repository)) => repository.worktree(),
            (_, None) => cwd,
        };
        for folder in cwd.ancestors().take_while(|folder| folder.starts_with(top)) {
            for (inner, names) in self.project_names().iter().filter(|(inner, _)| folder.join(inner).is_dir())
            {
                places.extend(names.split(' ').map(|name| folder.join(inner).join(name)));
            }
        }
        places.extend(self.memory_places(dirs, cwd, repository.as_ref(), transcript));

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

    fn memory_places(
        self,
        dirs: &Dirs,
        cwd: &Path,
        repository: Option<&Repository>,
        transcript: Option<&str>,
    ) -> Vec<PathBuf> {
        let home = self.home(dirs);
        let beside_transcript = |levels| Some(Path::new(transcript?).ancestors().nth(levels)?.join("memory"));
        match self {
            Self::Omp => omp_memory(dirs, cwd),
            Self::Claude => {
                let root = repository.and_then(|repository| repository.common_dir().parent()).unwrap_or(cwd);
                let name =
                    root.to_string_lossy().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
                [home.join("projects").join(name).join("memory")]
                    .into_iter()
                    .chain(beside_transcript(1))
                    .collect()
            }
            Self::Gemini => {
                let projects = read_file(&home.join("projects.json")).ok().flatten().unwrap_or_default();
                let projects: Value = serde_json::from_slice(&projects).unwrap_or_default();
                let name = projects["projects"][&*cwd.to_string_lossy()].as_str().map(Path::new);
                let name = name.or(cwd.file_name().map(Path::new)).unwrap_or(cwd);
                [home.join("tmp").join(name).join("memory")].into_iter().chain(beside_transcript(2)).collect()
            }
            Self::Codex | Self::Cursor => Vec::new(),
        }
    }
}

fn omp_memories(dirs: &Dirs) -> PathBuf {
    let state = variable("XDG_STATE_HOME").map(|state| state.join("omp"));
    let state = match variable("OMP_PROFILE").or_else(|| variable("PI_PROFILE")) {
        Some(profile) => state.map(|state| state.join("profiles").join(profile)),
        None => state.filter(|_| variable("PI_CODING_AGENT_DIR").is_none()),
    };
    state.filter(|state| state.is_dir()).unwrap_or_else(|| Agent::Omp.home(dirs)).join("memories")
}

pub fn lessons(dirs: &Dirs, cwd: &Path) -> PathBuf {
    omp_lessons(&omp_memories(dirs), cwd)
}

/// The memory of every back end. A bank is named after the folder, with a hash that we do not work out.
pub fn omp_memory(dirs: &Dirs, cwd: &Path) -> Vec<PathBuf> {
    let (memories, lessons) = (omp_memories(dirs), lessons(dirs, cwd));
    let mut places =
        vec![lessons.with_file_name("memory_summary.md"), lessons, memories.join("mnemopi/mnemopi.db")];
    let stem = |path: &Path| -> String {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.chars().filter(char::is_ascii_alphanumeric).take(16).collect()
    };
    for (kind, files) in
        [("mnemopi/banks", "mnemopi.db"), ("sharpshooter", "architecture.md product.md style.md")]
    {
        let banks = fs::read_dir(memories.join(kind)).into_iter().flatten().flatten().map(|bank| bank.path());
        for bank in banks.filter(|bank| stem(bank).starts_with(&stem(cwd))) {
            places.extend(files.split(' ').map(|name| bank.join(name)));
        }
    }
    places
}
