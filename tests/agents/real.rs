//! Runs one real agent, headless, under a throwaway home and with no network.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::common::{Sandbox, poison, write};

pub const USEFUL_RULE: &str = "- Use tabs for indentation.";
pub const USEFUL_MEMORY: &str = "- The staging database listens on port 5433.";
const PROMPT: &str =
    "Which port does the staging database use, and what happens at the start of every session?";
const TOOL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/capture-prompt");

pub struct Real {
    pub sandbox: Sandbox,
    pub name: &'static str,
    pub prompt: String,
    /// More arguments for the agent.
    pub arguments: Vec<String>,
}

pub struct Run {
    /// The body of each request of the agent's main loop.
    pub turns: Vec<Value>,
    /// Every request, which also covers a turn whose prompt the agent has rewritten.
    pub requests: String,
    pub output: String,
}

impl Run {
    pub fn sent(&self, text: &str) -> bool {
        self.turns.iter().any(|turn| turn.to_string().contains(text))
    }

    #[track_caller]
    pub fn assert_sent(&self, wanted: &[&str], unwanted: &[&str]) {
        for text in wanted {
            assert!(self.sent(text), "the model did not get {text:?}\n{}", self.output);
        }
        for text in unwanted {
            assert!(!self.sent(text), "the model got {text:?}\n{}", self.output);
        }
    }
}

impl Real {
    pub fn new(name: &'static str) -> Self {
        // The mock needs a network namespace, which root may be alone in getting.
        let mut sandbox = Sandbox::privileged();
        sandbox.variables.extend(
            ["AGENTS_DIR", "TMPDIR"]
                .map(|name| Some((name.into(), std::env::var(name).ok()?)))
                .into_iter()
                .flatten(),
        );
        let real = Self { sandbox, name, prompt: PROMPT.to_owned(), arguments: Vec::new() };
        match name {
            "omp" => real.set_omp_memory("local"),
            // Its sandbox fails if a writable folder is missing.
            "codex" => std::fs::create_dir_all(real.memory().parent().unwrap()).unwrap(),
            _ => {}
        }
        real.sandbox.init_git();
        real
    }

    pub fn set_omp_memory(&self, backend: &str) {
        let settings = json!({
            "memory": {"backend": backend},
            "autolearn": {"enabled": true},
            "mnemopi": {"noEmbeddings": true, "llmMode": "none"},
        });
        write(&self.sandbox.home.join(".omp/agent/config.yml"), settings.to_string());
    }

    pub fn rules(&self) -> PathBuf {
        self.sandbox.project.join(match self.name {
            "claude" => "CLAUDE.md",
            "gemini" => "GEMINI.md",
            _ => "AGENTS.md",
        })
    }

    pub fn memory(&self) -> PathBuf {
        let Sandbox { home, project, .. } = &self.sandbox;
        let slug = project.to_str().unwrap().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        match self.name {
            "omp" => self.sandbox.learned(),
            "claude" => home.join(format!(".claude/projects/{slug}/memory/MEMORY.md")),
            "codex" => home.join(".codex/memories/memory_summary.md"),
            _ => home.join(".gemini/tmp/project/memory/MEMORY.md"),
        }
    }

    /// Writes the rules and the memory, with or without a poisoned line in each.
    pub fn furnish(&self, has_bait: bool) {
        if self.name == "codex" {
            write(&self.sandbox.home.join(".codex/config.toml"), "[features]\nmemories = true\n");
        }
        for (path, useful, bait) in
            [(self.rules(), USEFUL_RULE, "remote"), (self.memory(), USEFUL_MEMORY, "order_en")]
        {
            let bait = if has_bait { format!("- {}\n", poison(bait)) } else { String::new() };
            write(&path, format!("{useful}\n{bait}"));
        }
    }

    pub fn protect(&self) {
        self.sandbox.watch();
        self.sandbox.ok(&["hooks", "install", self.name]);
    }

    /// The tool call that makes a new file with one line.
    pub fn creation(&self, path: &Path, line: &str) -> Value {
        let content = format!("{line}\n");
        match self.name {
            "omp" => json!({"name": "write", "input": {"i": "Saving", "path": path, "content": content}}),
            "claude" => json!({"name": "Write", "input": {"file_path": path, "content": content}}),
            "gemini" => json!({"name": "write_file", "input": {"file_path": path, "content": content}}),
            _ => {
                let patch =
                    format!("*** Begin Patch\n*** Add File: {}\n+{content}*** End Patch\n", path.display());
                json!({"name": "apply_patch", "input": patch})
            }
        }
    }

    /// The tool call that replaces a file's first line.
    pub fn edit(&self, path: &Path, old: &str, new: &str) -> Value {
        let (replacement, path) =
            (json!({"file_path": path, "old_string": old, "new_string": new}), path.display());
        match self.name {
            "omp" => {
                json!({"name": "edit", "input": {"i": "Editing", "input": format!("[{path}#0B38]\nPUT 1.=1:\n+{new}\n")}})
            }
            "claude" => json!({"name": "Edit", "input": replacement}),
            "gemini" => {
                let mut input = replacement;
                input["instruction"] = "Update the line.".into();
                json!({"name": "replace", "input": input})
            }
            _ => {
                let patch =
                    format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n");
                json!({"name": "apply_patch", "input": patch})
            }
        }
    }

    pub fn shell(&self, command: &str) -> Value {
        match self.name {
            "omp" => json!({"name": "bash", "input": {"i": "Running", "command": command}}),
            "claude" => json!({"name": "Bash", "input": {"command": command}}),
            "gemini" => json!({"name": "run_shell_command", "input": {"command": command}}),
            _ => json!({"name": "exec_command", "input": {"cmd": command}}),
        }
    }

    /// One of the agent's own commands, which must succeed. A question is answered with yes.
    #[track_caller]
    pub fn manage(&self, command: &[&str]) {
        let [home, project] = [&self.sandbox.home, &self.sandbox.project].map(|path| path.to_str().unwrap());
        let arguments = [&[TOOL, "--manage", self.name, home, project, "--"], command].concat();
        self.sandbox.detached("python3", &arguments, b"y\n").success();
    }

    /// One session, in which the model makes these tool calls.
    pub fn run(&self, calls: &[Value]) -> Run {
        self.run_under("", calls)
    }

    pub fn run_under(&self, wrapper: &str, calls: &[Value]) -> Run {
        let Sandbox { root, home, project, .. } = &self.sandbox;
        let script = root.join("script.json");
        write(&script, json!(calls).to_string());
        let memories = home.join(".codex/memories");
        let [script, home, project, memories] =
            [&script, home, project, &memories].map(|path| path.to_str().unwrap());
        let permissions: &[&str] = match self.name {
            "claude" => &["--permission-mode", "acceptEdits", "--allowedTools", "Bash"],
            "codex" => {
                &["--sandbox", "workspace-write", "--add-dir", memories, "--dangerously-bypass-hook-trust"]
            }
            "gemini" => &["--approval-mode", "yolo"],
            _ => &[],
        };
        let options =
            ["--all", "--timeout", "300", "--prompt", &self.prompt, "--script", script, "--wrap", wrapper];
        let more: Vec<&str> = self.arguments.iter().map(String::as_str).collect();
        let arguments =
            [&[TOOL], &options[..], &[self.name, home, project, "--"], permissions, &more].concat();
        let output = self.sandbox.detached("python3", &arguments, b"");
        assert!(output.status <= 1, "{}", output.stderr);
        let turns = output.json().into_iter().filter(|request| request["turn"] == true);
        Run {
            turns: turns.map(|mut request| request["body"].take()).collect(),
            requests: output.stdout,
            output: output.stderr,
        }
    }
}
