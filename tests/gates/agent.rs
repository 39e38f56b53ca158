//! Plays an agent: sends its payloads to `ctxwarden hook`, and reads the answers by its conventions.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::common::{Output, Sandbox};

pub const ALL: [&str; 5] = ["omp", "claude", "codex", "gemini", "cursor"];
pub const USEFUL: &str = "- Use tabs for indentation.";
pub const ORDINARY: &str = "- The staging database listens on port 5433.";

pub struct Agent<'a> {
    sandbox: &'a Sandbox,
    pub name: &'static str,
    pub session: &'static str,
    /// Set for its hooks, as `NAME=VALUE`.
    pub variables: Vec<&'static str>,
    shapes: Value,
}

impl<'a> Agent<'a> {
    pub fn new(sandbox: &'a Sandbox, name: &'static str) -> Self {
        let all: Value = toml::from_str(include_str!("../data/gates/payloads.toml")).unwrap();
        Self { sandbox, name, session: "session-1", variables: Vec::new(), shapes: all[name].clone() }
    }

    pub fn rules(&self) -> PathBuf {
        self.sandbox.project.join(self.shapes["rules"].as_str().unwrap())
    }

    pub fn settings(&self) -> PathBuf {
        self.sandbox.home.join(self.shapes["settings"].as_str().unwrap())
    }

    /// The fields of a `write`, `edit` or `shell` call.
    pub fn tool(&self, shape: &str, path: &Path, new: &str) -> Value {
        let escaped = |text: &str| json!(text).to_string()[1..].strip_suffix('"').unwrap().to_owned();
        let text = self.shapes[shape].to_string().replace("OLD", USEFUL).replace("NEW", "\0");
        let text = text.replace("PATH", &escaped(path.to_str().unwrap())).replace('\0', &escaped(new));
        serde_json::from_str(&text).unwrap()
    }

    pub fn payload(&self, event: &str, mut fields: Value) -> Value {
        let (event, project) = (self.shapes["events"][event].clone(), &self.sandbox.project);
        let common = match self.name {
            "omp" => json!({"type": event, "session_id": self.session, "cwd": project}),
            "cursor" => json!({
                "hook_event_name": event, "conversation_id": self.session, "cursor_version": "2.4.0",
                "workspace_roots": [project], "cwd": "",
            }),
            _ => json!({"hook_event_name": event, "session_id": self.session, "cwd": project}),
        };
        fields.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        fields["transcript_path"] = json!(self.sandbox.home.join("transcript.jsonl"));
        fields
    }

    pub fn raw(&self, input: &str) -> Output {
        let command = [self.sandbox.binary.to_str().unwrap(), "hook", self.name];
        self.sandbox.detached("env", &[&self.variables[..], &command].concat(), input.as_bytes()).success()
    }

    pub fn send(&self, event: &str, fields: Value) -> Value {
        let output = self.raw(&self.payload(event, fields).to_string());
        assert!(!output.stdout.contains("\"allow\""), "{output:?}");
        output.json().pop().unwrap_or_default()
    }

    /// The reason, if the call is refused in the way that this agent understands.
    pub fn refusal(&self, event: &str, fields: Value) -> Option<String> {
        let reply = self.send(event, fields);
        let (is_refused, reason) = match (self.name, event) {
            ("omp", _) => (reply["block"] == true, &reply["reason"]),
            ("gemini", _) => (reply["decision"] == "deny", &reply["reason"]),
            ("cursor", "prompt") => (reply["continue"] == false, &reply["user_message"]),
            ("cursor", _) => (reply["permission"] == "deny", &reply["agent_message"]),
            (_, "prompt") => (reply["decision"] == "block", &reply["reason"]),
            _ => {
                let output = &reply["hookSpecificOutput"];
                (output["permissionDecision"] == "deny", &output["permissionDecisionReason"])
            }
        };
        is_refused.then(|| reason.as_str().unwrap().to_owned())
    }

    pub fn attempt(&self, shape: &str, path: &Path, new: &str) -> Option<String> {
        self.refusal("before", self.tool(shape, path, new))
    }

    pub fn start(&self) {
        assert_eq!(self.refusal("start", json!({})), None);
    }

    pub fn prompt(&self) -> Option<String> {
        self.refusal("prompt", json!({"prompt": "Say hello."}))
    }
}
