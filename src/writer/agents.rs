//! How each coding agent shows in the process table.

pub struct Agent {
    pub name: &'static str,
    pub programs: &'static [&'static str],
    /// Part of the script's path when a runtime starts it from its package.
    pub packages: &'static [&'static str],
    /// Variables that it sets for its children.
    pub markers: &'static [&'static str],
    /// Variables that hold its session's ID.
    pub sessions: &'static [&'static str],
    /// Arguments that run it with nobody at the keyboard.
    pub headless: &'static [&'static str],
    /// Arguments with which an editor or desktop program drives it.
    pub embedded: &'static [&'static str],
    /// Its folder under the home.
    pub folder: &'static str,
}

/// Claude Code sets this for its children, but so do omp and the terminals built into editors.
pub const WEAK_MARKER: &str = "CLAUDECODE";

const PLAIN: Agent = Agent {
    name: "",
    programs: &[],
    packages: &[],
    markers: &[],
    sessions: &[],
    headless: &["-p", "--prompt"],
    embedded: &["acp", "--acp", "--experimental-acp"],
    folder: "",
};

/// Claude Code comes last, since other agents imitate its markers.
pub const AGENTS: &[Agent] = &[
    Agent {
        name: "omp",
        programs: &["omp"],
        packages: &["@oh-my-pi/pi-coding-agent/"],
        markers: &["OMPCODE"],
        headless: &["-p", "--print"],
        folder: ".omp",
        ..PLAIN
    },
    Agent {
        name: "codex",
        programs: &["codex", "codex-linux-sandbox"],
        packages: &["@openai/codex"],
        markers: &["CODEX_SANDBOX", "CODEX_CI", "CODEX_TOOL_CALL_ID"],
        sessions: &["CODEX_SESSION_ID", "CODEX_THREAD_ID"],
        headless: &["exec", "e"],
        embedded: &["app-server"],
        folder: ".codex",
    },
    Agent {
        name: "gemini",
        programs: &["gemini"],
        packages: &["@google/gemini-cli/"],
        markers: &["GEMINI_CLI"],
        sessions: &["GEMINI_SESSION_ID"],
        folder: ".gemini",
        ..PLAIN
    },
    Agent {
        name: "cursor",
        programs: &["cursor-agent"],
        packages: &["/cursor-agent/versions/"],
        markers: &["CURSOR_AGENT", "CURSOR_PROJECT_DIR"],
        headless: &["-p", "--print"],
        folder: ".cursor",
        ..PLAIN
    },
    Agent {
        name: "copilot",
        programs: &["copilot"],
        packages: &["@github/copilot/"],
        markers: &["COPILOT_CLI"],
        sessions: &["COPILOT_AGENT_SESSION_ID"],
        folder: ".copilot",
        ..PLAIN
    },
    Agent {
        name: "opencode",
        programs: &["opencode"],
        markers: &["OPENCODE"],
        headless: &["run"],
        folder: ".config/opencode",
        ..PLAIN
    },
    Agent {
        name: "qwen",
        programs: &["qwen"],
        packages: &["@qwen-code/qwen-code/"],
        markers: &["QWEN_CODE"],
        folder: ".qwen",
        ..PLAIN
    },
    Agent {
        name: "aider",
        programs: &["aider"],
        headless: &["-m", "--message", "--message-file"],
        folder: ".aider",
        ..PLAIN
    },
    Agent {
        name: "claude",
        programs: &["claude", "claude.exe"],
        packages: &["@anthropic-ai/claude-code/", "/claude/versions/"],
        markers: &[WEAK_MARKER, "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_PID"],
        sessions: &["CLAUDE_CODE_SESSION_ID"],
        headless: &["-p", "--print"],
        folder: ".claude",
        ..PLAIN
    },
];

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
