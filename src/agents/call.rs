//! One call of a hook, read from any agent's payload.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::edits::{Edit, FileEdit, Replacement};
use super::{Agent, patch};
use crate::catalog::imports;
use crate::dirs::Dirs;
use crate::disk::links;
use crate::model::{Certainty, Kind, Writer};
use crate::text::{Key, key};
use crate::writer::{self};

/// The words of a shell command that are tried as paths.
const MAX_WORDS: usize = 512;
const MAX_PATH_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Start,
    Prompt,
    BeforeTool,
    AfterTool,
    Other,
}

pub struct Call {
    pub agent: Agent,
    pub event: Event,
    pub cwd: PathBuf,
    pub payload: Value,
}

impl Event {
    pub fn named(name: &str) -> Self {
        let mut events = Agent::ALL.into_iter().flat_map(|agent| agent.profile().events);
        events.find(|(known, _)| *known == name).map_or(Self::Other, |&(_, event)| event)
    }
}

pub fn text<'a>(value: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| value[name].as_str().filter(|text| !text.is_empty()))
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The words that could be paths, each once.
pub fn path_words(command: &str) -> BTreeSet<&str> {
    let words = command.split(|letter: char| letter.is_whitespace() || "'\"`;|&<>()=,\\".contains(letter));
    words.filter(|word| word.contains('.') && word.len() <= MAX_PATH_BYTES).take(MAX_WORDS).collect()
}

impl Call {
    pub fn parse(agent: Agent, input: &str) -> Result<Self> {
        let input = input.trim_start_matches('\u{feff}');
        crate::limits::check_json(input).context("its input cannot be read")?;
        let payload =
            crate::limits::parse_javascript_json::<Value>(input).context("its input is not JSON")?;
        let event = text(&payload, &["hook_event_name", "type"]).context("its input names no event")?;
        let is_sender =
            |agent: &Agent| agent.profile().payload_marker.is_some_and(|field| payload[field].is_string());
        let agent = Agent::ALL.into_iter().find(is_sender).unwrap_or(agent);
        let cwd = text(&payload, &["cwd"]).or(payload["workspace_roots"][0].as_str()).unwrap_or(".");
        let cwd =
            std::path::absolute(cwd).and_then(|cwd| links::resolve(&cwd)).unwrap_or_else(|_| cwd.into());
        Ok(Self { agent, event: Event::named(event), cwd, payload })
    }

    pub fn session(&self) -> Option<&str> {
        text(&self.payload, &["conversation_id", "session_id"])
    }

    /// The working folder, and the other roots of an editor's workspace.
    pub fn folders(&self) -> Vec<PathBuf> {
        let roots = list(&self.payload["workspace_roots"]).filter_map(Value::as_str).map(Path::new);
        let roots = roots.filter(|root| root.is_absolute()).filter_map(|root| links::resolve(root).ok());
        [self.cwd.clone()].into_iter().chain(roots.filter(|root| *root != self.cwd)).collect()
    }

    pub fn transcript(&self) -> Option<&str> {
        text(&self.payload, &["transcript_path"])
    }

    /// Lets an agent that writes its transcript late catch up with this call.
    pub fn wait_for_transcript(&self) {
        if let (Some(file), Some(call)) = (self.transcript(), text(&self.payload, &["tool_use_id"])) {
            let is_running =
                self.session().is_some() && writer::caller().session.as_deref() == self.session();
            crate::transcript::wait_for_call(self.agent.name(), Path::new(file), call, is_running);
        }
    }

    pub fn tool(&self) -> Option<&str> {
        text(&self.payload, &["tool_name", "toolName"])
    }

    pub fn input(&self) -> &Value {
        self.payload.get("tool_input").or(self.payload.get("input")).unwrap_or(&self.payload)
    }

    /// The same before and after a tool runs. Gemini gives its calls no id.
    pub fn id(&self) -> Key {
        let call = text(&self.payload, &["tool_use_id", "toolCallId"]);
        key(&format!("{:?} {}", self.session(), call.map_or_else(|| self.input().to_string(), str::to_owned)))
    }

    pub fn writer(&self) -> Writer {
        let caller = writer::caller();
        let name = self.agent.name();
        let is_same = caller.agent.as_deref() == Some(name);
        Writer {
            kind: Kind::Agent,
            certainty: Certainty::Exact,
            evidence: Some("the agent's hook said so".to_owned()),
            agent: Some(name.to_owned()),
            session: self.session().map(str::to_owned),
            transcript: self.transcript().map(str::to_owned),
            unsaved_transcript: self.payload["branch"].as_str().map(Arc::from),
            tool: self.tool().map(str::to_owned),
            cwd: Some(self.cwd.to_string_lossy().into_owned()),
            attended: caller.attended.filter(|_| is_same),
            ancestry: caller.ancestry,
            ..Writer::default()
        }
    }

    /// What the tool does to files, with absolute paths.
    pub fn edits(&self, dirs: &Dirs) -> Vec<FileEdit> {
        let mut edits = self.agent.0.memory_edits(self, dirs).unwrap_or_else(|| self.file_tool_edits());
        for path in edits.iter_mut().flat_map(|edit| edit.source.iter_mut().chain([&mut edit.path])) {
            *path = self.absolute(dirs, path);
        }
        edits
    }

    /// The agents' file and shell tools have inputs of much the same shape, so one reader serves them all.
    fn file_tool_edits(&self) -> Vec<FileEdit> {
        let input = self.input();
        match self.tool().unwrap_or("Edit").to_lowercase().as_str() {
            "bash" | "shell" | "run_shell_command" => command_edits(input),
            "delete" => paths(input).map(|path| FileEdit::new(path, Edit::Delete)).collect(),
            "write" | "edit" | "multiedit" | "write_file" | "replace" | "apply_patch" => file_edits(input),
            _ => Vec::new(),
        }
    }

    pub fn absolute(&self, dirs: &Dirs, path: &Path) -> PathBuf {
        imports::resolve(&path.to_string_lossy(), &self.cwd.join("-"), &dirs.home)
    }
}

fn paths(input: &Value) -> impl Iterator<Item = &str> {
    let named = text(input, &["file_path", "path"]).into_iter();
    named.chain(list(&input["paths"]).filter_map(Value::as_str)).collect::<BTreeSet<_>>().into_iter()
}

fn command_edits(input: &Value) -> Vec<FileEdit> {
    let command = text(input, &["command", "cmd"]).unwrap_or_default();
    if command.contains("apply_patch") && command.contains("*** Begin Patch") {
        return patch::parse(command);
    }
    let named = |word: &str| word.replacen("$HOME", "~", 1).replacen("${HOME}", "~", 1);
    let shared = Arc::new(Edit::Command(command.to_owned()));
    let edit = |word| FileEdit::new(named(word), shared.clone());
    path_words(command).into_iter().map(edit).collect()
}

fn file_edits(input: &Value) -> Vec<FileEdit> {
    let patch = text(input, &["command", "input", "patch"]).or(input.as_str());
    if let Some(edits) = patch.map(patch::parse).filter(|edits| !edits.is_empty()) {
        return edits;
    }
    let replacement = |step: &Value| {
        Some(Replacement {
            old: step["old_string"].as_str()?.to_owned(),
            new: step["new_string"].as_str()?.to_owned(),
            is_everywhere: step["replace_all"] == true
                || step["allow_multiple"] == true
                || step["expected_replacements"].as_u64() > Some(1),
        })
    };
    let steps: Vec<Replacement> = list(&input["edits"]).chain([input]).filter_map(replacement).collect();
    let edit = match input["content"].as_str().or(input["contents"].as_str()) {
        Some(content) => Edit::Whole(content.to_owned()),
        None if !steps.is_empty() => Edit::Replace(steps),
        None => Edit::Adds(
            all_text(input).lines().map(|line| line.trim_start_matches('+')).collect::<Vec<_>>().join("\n"),
        ),
    };
    let edit = Arc::new(edit);
    paths(input).map(|path| FileEdit::new(path, edit.clone())).collect()
}

/// Every string in a tool's input that is not a path, for an input of a shape that we do not know.
fn all_text(value: &Value) -> String {
    let parts: Vec<String> = match value {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(all_text).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !name.contains("path"))
            .map(|(_, value)| all_text(value))
            .collect(),
        _ => Vec::new(),
    };
    parts.join("\n")
}
