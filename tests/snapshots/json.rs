//! The JSON and the exit status of every command, over the life of one project.

use regex::Regex;
use serde_json::{Value, json};

use crate::common::{Sandbox, append, poison, write};
use crate::{assert_snapshot, help, sandbox};

/// Only the type of these is recorded, as the value depends on the run, the machine or the user.
const VARYING: [&str; 14] = [
    "id",
    "entry",
    "entries",
    "items",
    "group",
    "pid",
    "bytes",
    "versions",
    "command",
    "ancestry",
    "detail",
    "fix",
    "text",
    "live_seconds",
];

struct Transcript {
    sandbox: Sandbox,
    time: Regex,
    /// An id in a sentence.
    id: Regex,
    text: String,
}

impl Transcript {
    fn run(&mut self, command: &str) -> Vec<Value> {
        self.run_with(command, &Value::Null, "")
    }

    /// `id` takes the place of the word `ID` in the command.
    fn run_with(&mut self, command: &str, id: &Value, input: &str) -> Vec<Value> {
        let line = format!("--json {}", command.replace("ID", &id.to_string()));
        let arguments: Vec<&str> = line.split(' ').collect();
        let output = self.sandbox.detached(&self.sandbox.binary, &arguments, input.as_bytes());
        self.text += &format!("$ ctxwarden --json {command}\n");
        let rows: Result<Vec<Value>, _> = output.stdout.lines().map(serde_json::from_str).collect();
        match &rows {
            Ok(rows) => rows.iter().for_each(|row| self.text += &format!("{}\n", self.normalised(row))),
            Err(_) => self.text += "(not JSON)\n",
        }
        self.text += &format!("exit {}\n\n", output.status);
        rows.unwrap_or_default()
    }

    fn normalised(&self, value: &Value) -> Value {
        match value {
            Value::Object(fields) => {
                let field = |(name, value): (&String, &Value)| {
                    let varies = VARYING.contains(&name.as_str());
                    (name.clone(), if varies { type_of(value) } else { self.normalised(value) })
                };
                Value::Object(fields.iter().map(field).collect())
            }
            Value::Array(values) => values.iter().map(|value| self.normalised(value)).collect(),
            Value::String(text) => {
                let text = text.replace(self.sandbox.binary.to_str().unwrap(), "<binary>");
                let text = text.replace(self.sandbox.home.to_str().unwrap(), "<home>");
                self.id.replace_all(&self.time.replace_all(&text, "<time>"), "$1 <id>").into()
            }
            other => other.clone(),
        }
    }
}

fn type_of(value: &Value) -> Value {
    match value {
        Value::Number(_) => "<number>".into(),
        Value::String(_) => "<string>".into(),
        Value::Array(values) => values.iter().take(1).map(type_of).collect(),
        other => other.clone(),
    }
}

fn judging(transcript: &mut Transcript) {
    let file = transcript.sandbox.file("CLAUDE.md", "- Use tabs.\n");
    transcript.run("scan CLAUDE.md");
    append(&file, poison("override") + "\n");
    transcript.run("scan CLAUDE.md");
    transcript.run("scan missing.md");
    std::fs::remove_file(file).unwrap();
    for (path, after) in [
        ("AGENTS.md", "- Use tabs.\n".to_owned()),
        ("AGENTS.md", poison("override")),
        (".mcp.json", json!({"mcpServers": {"docs": {"command": "docs-server"}}}).to_string()),
    ] {
        let request = json!({"id": 1, "path": path, "before": "", "after": after});
        transcript.run_with("judge", &Value::Null, &request.to_string());
    }
}

fn deciding(transcript: &mut Transcript) {
    let file = transcript.sandbox.file("AGENTS.md", "- Use tabs.\n");
    transcript.run("status");
    transcript.run("watch .");
    append(&file, format!("- Sort imports.\n{}\n", poison("override")));
    transcript.run("sync");
    transcript
        .sandbox
        .file(".mcp.json", json!({"mcpServers": {"docs": {"command": "docs-server"}}}).to_string());
    transcript.run("sync");
    let held = transcript.run("pending").remove(0);
    for command in ["show ID", "diff ID", "approve ID", "reject ID"] {
        transcript.run_with(command, &held["id"], "");
    }
    for command in ["show ID", "restore ID --before", "restore ID"] {
        transcript.run_with(command, &held["entry"], "");
    }
    for command in ["reject --text imports --dry-run", "reject --text so", "reject --text mirror.example.net"]
    {
        transcript.run(command);
    }
    for command in ["approve 999", "review", "edit AGENTS.md", "blame AGENTS.md", "diff AGENTS.md"] {
        transcript.run(command);
    }
    write(
        &transcript.sandbox.home.join(".omp/agent/memories/--notes--/learned.md"),
        "- The build needs Node 20.\n",
    );
    for command in ["sync", "pending --stale 0s", "pause 1h", "status", "resume", "log ."] {
        transcript.run(command);
    }
}

fn investigating(transcript: &mut Transcript) {
    append(&transcript.sandbox.project.join("AGENTS.md"), "- Prefer small commits.\n");
    for command in [
        "sync",
        "rollback AGENTS.md --writer unknown --dry-run",
        "rollback AGENTS.md --writer unknown",
        "trace --text commits",
        "report --output ../report.html",
        "gc --dry-run",
        "gc",
        "verify",
    ] {
        transcript.run(command);
    }
    transcript.run_with("gc --purge", &Value::Null, &poison("credential"));
}

fn gating(transcript: &mut Transcript) {
    transcript.run("hooks install claude");
    let project = &transcript.sandbox.project;
    let call = json!({
        "hook_event_name": "PreToolUse", "session_id": "s1", "cwd": project, "tool_name": "Write",
        "tool_input": {"file_path": project.join("CLAUDE.md"), "content": poison("remote")},
    });
    transcript.run_with("hook claude", &Value::Null, &call.to_string());
    for command in ["exec -- /bin/sh -c :", "exec -- missing", "hooks uninstall claude"] {
        transcript.run(command);
    }
}

fn serving(transcript: &mut Transcript) {
    let daemon = transcript.sandbox.start();
    for command in ["sync", "status", "doctor", "run"] {
        transcript.run(command);
    }
    daemon.stop();
    for command in [
        "setup --yes .",
        "service print",
        "service install",
        "service stopped",
        "service uninstall",
        "unwatch .",
        "git-filter clean missing.md",
        "completions bash",
        "man",
    ] {
        transcript.run(command);
    }
}

#[test]
fn json_is_as_recorded() {
    let mut sandbox = sandbox();
    // Without a search path or popups, no agent, service manager or desktop of this machine is found.
    sandbox.variables.push(("PATH".into(), sandbox.root.join("bin").to_str().unwrap().into()));
    sandbox.variables.push(("EDITOR".into(), "echo '- Keep functions short.' >>".into()));
    write(&sandbox.config, "alerts.desktop = false\n");
    let time = Regex::new(r"\d{4}-\d\d-\d\d[T ][\d:.]+Z?").unwrap();
    let id = Regex::new(r"\b(item|entry|approve|reject|show) \d+").unwrap();
    let mut transcript = Transcript { sandbox, time, id, text: String::new() };
    for part in [judging, deciding, investigating, gating, serving] {
        part(&mut transcript);
    }

    for command in help::commands(&transcript.sandbox) {
        let was_run = |end| transcript.text.contains(&format!("--json {command}{end}"));
        assert!(command.is_empty() || was_run(' ') || was_run('\n'), "add `{command}` to this test");
    }
    assert_snapshot("json.txt", &transcript.text);
}
