//! One call of a hook, read from any agent's payload.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::edits::FileEdit;
use super::spelling::Base;
use super::{Agent, tools};
use crate::catalog::imports;
use crate::dirs::Dirs;
use crate::disk::links;
use crate::model::{Certainty, Kind, Writer};
use crate::text::{Key, key};
use crate::writer::{self};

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

    /// Tells the session from those of other agents too.
    pub fn session_name(&self) -> Option<String> {
        self.session().map(|id| format!("{} {id}", self.agent.name()))
    }

    /// Whether the gate that made this call will also call us before the agent reads a file or a skill.
    pub fn gates_reads(&self, dirs: &Dirs) -> bool {
        self.payload["gates_reads"] == true || self.agent.gates_reads(dirs)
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

    /// What the tool does to files, with absolute paths. A path that may stand for several files gives an edit for each.
    pub fn edits(&self, dirs: &Dirs) -> Vec<FileEdit> {
        if let Some(edits) = self.agent.0.memory_edits(self, dirs) {
            let absolute = |edit: FileEdit| FileEdit { path: self.absolute(dirs, &edit.path), ..edit };
            return edits.into_iter().map(absolute).collect();
        }
        let base = Base { dirs, cwd: &self.cwd };
        let mut edits = Vec::new();
        for edit in tools::edits(self.tool().unwrap_or("Edit"), self.input()) {
            let files = |path: &Path| {
                let spelling = path.to_string_lossy();
                match edit.is_command() && !spelling.contains("://") {
                    true => base.without_dots(&base.expanded(&spelling)),
                    false => self.agent.files_named(&spelling, base),
                }
            };
            let sources = edit.source.as_deref().map(files).unwrap_or_default();
            let source = sources.iter().find(|source| source.exists()).or(sources.first());
            let at = |path| FileEdit { path, source: source.cloned(), ..edit.clone() };
            edits.extend(files(&edit.path).into_iter().map(at));
        }
        edits
    }

    pub fn absolute(&self, dirs: &Dirs, path: &Path) -> PathBuf {
        imports::resolve(&path.to_string_lossy(), &self.cwd.join("-"), &dirs.home)
    }
}
