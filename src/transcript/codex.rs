//! Codex's transcripts, which it calls rollouts.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::find::{is_named_after, modified, transcripts_in};
use super::log::{Event, Format, Log};
use super::rows::{self, between, items, string, take, text_of};

pub const FORMAT: Format = Format {
    agent: "codex",
    folder: "sessions",
    read,
    parent,
    subagents,
    side_folder: |_| None,
    is_written_late: false,
};

/// The first row gives the parent's id before its long instructions.
const HEAD_BYTES: u64 = 4096;
const MAX_LATER_ROLLOUTS: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    r#type: String,
    timestamp: Value,
    payload: Payload,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    r#type: Option<String>,
    id: Value,
    cwd: Option<String>,
    source: Value,
    parent_thread_id: Option<String>,
    role: Option<String>,
    content: Value,
    name: Option<String>,
    namespace: Option<String>,
    call_id: Value,
    arguments: Value,
    input: Value,
    action: Value,
    output: Value,
    item: Option<Item>,
    message: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    r#type: String,
    content: Value,
}

fn read(text: &str, log: &mut Log) {
    // Other messages have the user's role too. Only a real prompt is repeated as an event.
    let (mut unconfirmed, mut has_prompt_events) = (Vec::new(), false);
    for Row { r#type, timestamp, payload } in rows::parse::<Row>(text) {
        if !matches!(r#type.as_str(), "session_meta" | "turn_context" | "response_item" | "event_msg") {
            continue;
        }
        log.row(&timestamp);
        match (r#type.as_str(), payload.r#type.as_deref().unwrap_or_default()) {
            ("session_meta", _) => {
                log.set_session(&payload.id);
                log.set_folder(&payload.cwd.unwrap_or_default());
                log.is_subagent |=
                    payload.parent_thread_id.is_some() || payload.source.get("subagent").is_some();
            }
            ("turn_context", _) => log.set_folder(&payload.cwd.unwrap_or_default()),
            ("event_msg", kind) => {
                let item = payload.item.filter(|item| item.r#type == "UserMessage").map(|item| item.content);
                if let Some(content) = item.or((kind == "user_message").then_some(payload.message)) {
                    has_prompt_events = true;
                    user_text(text_of(content), log);
                }
            }
            (_, "message") if payload.role.as_deref() == Some("user") => {
                for text in items(payload.content).into_iter().map(text_of) {
                    if text.starts_with("<subagent_notification") {
                        log.push(Event::Report(text));
                    } else if text.starts_with("<user_shell_command") {
                        let command = between(&text, "<command>", "</command>").unwrap_or_default().trim();
                        log.users_command(command, text.clone());
                    } else if !text.trim_start().starts_with('<')
                        && !text.starts_with(crate::catalog::CODEX_RULES_HEADING)
                    {
                        unconfirmed.push(log.events.len());
                        log.prompt(text, true);
                    }
                }
            }
            (_, "function_call" | "custom_tool_call" | "local_shell_call") => call(payload, log),
            (_, "function_call_output" | "custom_tool_call_output") => {
                let text = text_of(payload.output);
                log.push(Event::Result {
                    id: string(&payload.call_id),
                    text,
                    is_error: false,
                    side_file: None,
                });
            }
            _ => {}
        }
    }
    if has_prompt_events {
        let mut places = 0..;
        log.events.retain(|_| places.next().is_some_and(|at| unconfirmed.binary_search(&at).is_err()));
    }
}

fn user_text(text: String, log: &mut Log) {
    // An editor puts the open file and the selection before the request.
    let request = text.rsplit_once("## My request for Codex:").map(|(_, request)| request.to_owned());
    log.prompt(request.filter(|_| text.starts_with("# Context from my IDE")).unwrap_or(text), true);
}

fn call(mut payload: Payload, log: &mut Log) {
    let name = payload.name.unwrap_or_else(|| "shell".to_owned());
    let name = match payload.namespace.filter(|space| space.starts_with("mcp__") || space == "web") {
        Some(space) => format!("{}__{name}", space.trim_end_matches('_')),
        None => name,
    };
    let arguments =
        payload.arguments.as_str().and_then(|text| rows::parse::<Value>(&text.replace('\n', " ")).next());
    let input = arguments.unwrap_or_else(|| match take(&mut payload.action, "command") {
        Value::Null => payload.input,
        command => serde_json::json!({"command": command}),
    });
    log.call(&payload.call_id, &name.into(), input);
}

fn parent_id(file: &Path) -> Option<String> {
    let head = rows::head(file, HEAD_BYTES)?;
    let value = head.lines().next()?.split_once("\"parent_thread_id\":")?.1;
    Some(value.trim_start().strip_prefix('"')?.split('"').next()?.to_owned())
}

fn rollouts_around(file: &Path) -> Vec<PathBuf> {
    let sessions = file.ancestors().take(5).find(|folder| folder.ends_with(FORMAT.folder));
    sessions.or(file.parent()).map(transcripts_in).unwrap_or_default()
}

fn parent(file: &Path) -> Option<PathBuf> {
    let id = parent_id(file)?;
    rollouts_around(file).into_iter().find(|other| is_named_after(other, &id))
}

fn subagents(log: &Log) -> Vec<PathBuf> {
    let spawns = |event: &Event| matches!(event, Event::Call { name, .. } if name.starts_with("spawn_agent"));
    if log.session.is_none() || !log.events.iter().any(|(_, event)| spawns(event)) {
        return Vec::new();
    }
    let mut others = rollouts_around(&log.file);
    others.sort_by_cached_key(|file| std::cmp::Reverse(modified(file)));
    others.into_iter().take(MAX_LATER_ROLLOUTS).filter(|file| parent_id(file) == log.session).collect()
}
