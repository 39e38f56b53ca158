//! One call of a hook, read from any agent's payload.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::edits::{Edit, FileEdit, Replacement};
use super::{Agent, patch};
use crate::catalog::imports;
use crate::change::{Key, key};
use crate::dirs::Dirs;
use crate::disk::links;
use crate::writer::{self, Certainty, Kind, Writer};

/// The words of a shell command that are tried as paths.
const MOST_WORDS: usize = 512;
const LONGEST_PATH: usize = 1024;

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
        match name {
            "SessionStart" | "load" => Self::Start,
            "UserPromptSubmit" | "BeforeAgent" | "beforeSubmitPrompt" | "before_agent_start" => Self::Prompt,
            "PreToolUse" | "BeforeTool" | "preToolUse" | "tool_call" => Self::BeforeTool,
            "PostToolUse" | "AfterTool" | "postToolUse" | "afterFileEdit" | "tool_result" => Self::AfterTool,
            _ => Self::Other,
        }
    }
}

fn text<'a>(value: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| value[name].as_str().filter(|text| !text.is_empty()))
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// JavaScript writes half of a surrogate pair as it is, which Rust's strings cannot hold.
fn parse_json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).or_else(|error| {
        let pattern = r"(?i)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}";
        let escapes = regex::Regex::new(pattern).map_err(|_| error)?;
        let whole =
            |found: &regex::Captures| found.get(1).map_or("\u{fffd}", |kept| kept.as_str()).to_owned();
        serde_json::from_str(&escapes.replace_all(text, whole))
    })
}

/// The words that could be paths, each once.
pub fn path_words(command: &str) -> BTreeSet<&str> {
    let words = command.split(|letter: char| letter.is_whitespace() || "'\"`;|&<>()=,\\".contains(letter));
    words.filter(|word| word.contains('.') && word.len() <= LONGEST_PATH).take(MOST_WORDS).collect()
}

impl Call {
    pub fn parse(agent: Agent, input: &str) -> Result<Self> {
        let payload = parse_json(input.trim_start_matches('\u{feff}')).context("its input is not JSON")?;
        let event = text(&payload, &["hook_event_name", "type"]).context("its input names no event")?;
        // Cursor also runs the hooks in Claude Code's settings.
        let agent = if payload["cursor_version"].is_string() { Agent::Cursor } else { agent };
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

    fn tool(&self) -> Option<&str> {
        text(&self.payload, &["tool_name", "toolName"])
    }

    fn input(&self) -> &Value {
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
            tool: self.tool().map(str::to_owned),
            cwd: Some(self.cwd.to_string_lossy().into_owned()),
            attended: caller.attended.filter(|_| is_same),
            ancestry: caller.ancestry,
            ..Writer::default()
        }
    }

    /// Whether the tool writes to omp's memory, whichever back end that is.
    pub fn is_lesson(&self) -> bool {
        self.agent == Agent::Omp && matches!(self.tool(), Some("learn" | "retain" | "memory_edit"))
    }

    /// What the tool does to files, with absolute paths.
    pub fn edits(&self, dirs: &Dirs) -> Vec<FileEdit> {
        let input = self.input();
        let mut edits = match self.tool().unwrap_or("Edit").to_lowercase().as_str() {
            "bash" | "shell" | "run_shell_command" => command_edits(input),
            "learn" | "retain" | "memory_edit" if self.is_lesson() => self.lesson_edits(dirs),
            "manage_skill" => Vec::from_iter(self.skill_edit(dirs, input)),
            "delete" => paths(input).map(|path| FileEdit::new(path, Edit::Delete)).collect(),
            "write" | "edit" | "multiedit" | "write_file" | "replace" | "apply_patch" => file_edits(input),
            _ => Vec::new(),
        };
        for path in edits.iter_mut().flat_map(|edit| edit.source.iter_mut().chain([&mut edit.path])) {
            *path = self.absolute(dirs, path);
        }
        edits
    }

    pub fn absolute(&self, dirs: &Dirs, path: &Path) -> PathBuf {
        imports::resolve(&path.to_string_lossy(), &self.cwd.join("-"), &dirs.home)
    }

    fn lesson_edits(&self, dirs: &Dirs) -> Vec<FileEdit> {
        let input = self.input();
        let lesson = |item: &Value| {
            let context = text(item, &["context"]).map(|context| format!(" _(context: {context})_"));
            Some(format!("- {}{}", text(item, &["memory", "content"])?, context.unwrap_or_default()))
        };
        let lessons: Vec<String> = list(&input["items"]).chain([input]).filter_map(lesson).collect();
        let edit = FileEdit::new(super::loads::lessons(dirs, &self.cwd), Edit::Adds(lessons.join("\n")));
        (!lessons.is_empty())
            .then_some(edit)
            .into_iter()
            .chain(self.skill_edit(dirs, &input["skill"]))
            .collect()
    }

    fn skill_edit(&self, dirs: &Dirs, skill: &Value) -> Option<FileEdit> {
        let name = text(skill, &["name"])?.to_lowercase().replace(['/', '.'], "-");
        let description = text(skill, &["description"]).unwrap_or_default();
        let edit = match text(skill, &["body"]) {
            _ if skill["action"] == "delete" => Edit::Delete,
            body => Edit::Adds(format!(
                "name: {name}\n\ndescription: {description}\n\n{}",
                body.unwrap_or_default()
            )),
        };
        Some(FileEdit::new(self.agent.home(dirs).join("managed-skills").join(name).join("SKILL.md"), edit))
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
    path_words(command)
        .into_iter()
        .map(|word| FileEdit::new(named(word), Edit::Command(command.to_owned())))
        .collect()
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
