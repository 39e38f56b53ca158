//! Gemini CLI's transcripts, in which a message is written again whenever it changes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::find::{is_named_after, transcripts_in};
use super::log::{Event, Format, Log};
use super::rows::{self, between, items, string, take, text_of};

pub const FORMAT: Format = Format {
    agent: "gemini",
    folder: "tmp",
    read,
    parent,
    subagents: |log| match &log.session {
        Some(id) if !id.is_empty() && !id.contains(['/', '.']) => {
            transcripts_in(&log.file.with_file_name(id))
        }
        _ => Vec::new(),
    },
    side_folder: |file| Some(project_folder(file)?.join("tool-outputs")),
    is_written_late: false,
};

const FILES_START: &str = "--- Content from referenced files ---";
const MAX_PATH_BYTES: u64 = 4096;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    id: Value,
    r#type: String,
    timestamp: Value,
    session_id: Value,
    project_hash: Value,
    kind: Value,
    content: Value,
    display_content: Value,
    tool_calls: Vec<Call>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    id: Value,
    name: Value,
    args: Value,
    result: Value,
}

/// What has been read already, by id.
#[derive(Default)]
struct Seen {
    prompts: HashSet<String>,
    calls: HashSet<String>,
    results: HashSet<String>,
}

fn project_folder(file: &Path) -> Option<&Path> {
    file.ancestors().take(4).find(|folder| folder.ends_with("chats"))?.parent()
}

fn parent(file: &Path) -> Option<PathBuf> {
    let (folder, chats) = (file.parent()?, file.parent()?.parent().filter(|chats| chats.ends_with("chats"))?);
    let id = folder.file_name()?.to_str()?;
    transcripts_in(chats).into_iter().find(|other| other != file && is_named_after(other, id))
}

fn read(text: &str, log: &mut Log) {
    let root = project_folder(&log.file)
        .and_then(|folder| rows::head(&folder.join(".project_root"), MAX_PATH_BYTES));
    log.set_folder(root.unwrap_or_default().trim());
    let mut seen = Seen::default();
    for row in rows::parse::<Row>(text) {
        if row.project_hash.is_string() || (row.session_id.is_string() && row.r#type.is_empty()) {
            log.set_session(&row.session_id);
            log.is_subagent |= row.kind == "subagent";
        } else if row.r#type == "gemini" {
            log.row(&row.timestamp);
            for Call { id, name, args, result } in row.tool_calls {
                if seen.calls.insert(string(&id)) {
                    log.call(&id, &name, args);
                }
                results(result, Some(&id), &mut seen, log);
            }
        } else if row.r#type == "user" && !row.content.is_null() {
            log.row(&row.timestamp);
            let parts = items(row.content);
            if parts.iter().any(|part| part.get("functionResponse").is_some()) {
                results(parts.into(), None, &mut seen, log);
            } else if row.id.is_null() || seen.prompts.insert(string(&row.id)) {
                prompt(&text_of(parts.into()), text_of(row.display_content), log);
            }
        }
    }
}

fn results(parts: Value, call: Option<&Value>, seen: &mut Seen, log: &mut Log) {
    for mut part in items(parts) {
        let mut reply = take(&mut part, "functionResponse");
        let id = string(call.unwrap_or(&reply["id"]));
        if reply.is_null() || !seen.results.insert(id.clone()) {
            continue;
        }
        let response = take(&mut reply, "response");
        let text = rows::strings(&response).join("\n");
        let side_file = between(&text, "For full output see: ", "\n").map(|path| PathBuf::from(path.trim()));
        log.push(Event::Result { id, text, is_error: response.get("error").is_some(), side_file });
    }
}

fn prompt(text: &str, displayed: String, log: &mut Log) {
    let (typed, files) = text.split_once(FILES_START).unwrap_or((text, ""));
    let is_generated = ["<session_context", "<state_snapshot", "<hook_context", "System: "]
        .iter()
        .any(|start| typed.trim_start().starts_with(start));
    if let Some(ran) = text.strip_prefix("I ran the following shell command:") {
        log.users_command(between(ran, "```sh", "```").unwrap_or_default().trim(), ran.to_owned());
    } else if !displayed.is_empty() {
        log.prompt(displayed, true);
    } else if !is_generated && !typed.contains("<state_snapshot>") {
        log.prompt(typed.split("<hook_context>").next().unwrap_or_default().to_owned(), true);
    }
    for (path, text) in files.split("\nContent from @").skip(1).filter_map(|file| file.split_once(":\n")) {
        log.push(Event::File { path: path.to_owned(), text: text.to_owned() });
    }
}
