//! omp's transcripts. Abandoned branches count too, since their summaries carry over.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::find::transcripts_in;
use super::log::{Event, Format, Log};
use super::rows::{self, between, items, string, take, text_of};

pub const FORMAT: Format = Format {
    agent: "omp",
    folder: "sessions",
    read,
    parent,
    subagents: |log| transcripts_in(&log.file.with_extension("")),
    side_folder: |file| Some(side_folder(file)),
    is_written_late: false,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    r#type: String,
    id: Value,
    timestamp: Value,
    cwd: Option<String>,
    custom_type: Option<String>,
    content: Value,
    message: Message,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    role: String,
    attribution: Option<String>,
    synthetic: Option<bool>,
    content: Value,
    tool_call_id: Value,
    tool_name: Value,
    is_error: Option<bool>,
    files: Value,
    command: Value,
    output: Value,
}

fn parent(file: &Path) -> Option<PathBuf> {
    Some(file.parent()?.with_added_extension("jsonl")).filter(|parent| parent.is_file())
}

/// Subagents share their parent's folder.
fn side_folder(file: &Path) -> PathBuf {
    parent(file).as_deref().unwrap_or(file).with_extension("")
}

fn read(text: &str, log: &mut Log) {
    let side_folder = side_folder(&log.file);
    for row in rows::parse::<Row>(text) {
        match row.r#type.as_str() {
            "session" => {
                log.row(&row.timestamp);
                log.set_session(&row.id);
                log.set_folder(&row.cwd.unwrap_or_default());
            }
            "session_init" => log.is_subagent = true,
            "custom_message" if row.custom_type.as_deref() == Some("async-result") => {
                log.row(&row.timestamp);
                log.push(Event::Report(text_of(row.content)));
            }
            "message" if !row.message.role.is_empty() => {
                log.row(&row.timestamp);
                message(row.message, &side_folder, log);
            }
            _ => {}
        }
    }
}

fn message(message: Message, side_folder: &Path, log: &mut Log) {
    let is_typed =
        message.synthetic != Some(true) && message.attribution.is_none_or(|author| author == "user");
    match message.role.as_str() {
        "user" if is_typed => prompt(&text_of(message.content), log),
        "user" => log.push(Event::Brief(text_of(message.content))),
        "assistant" => {
            for mut block in items(message.content).into_iter().filter(|block| block["type"] == "toolCall") {
                let input = take(&mut block, "arguments");
                log.call(&block["id"], &block["name"], input);
            }
        }
        "toolResult" => {
            let text = text_of(message.content);
            let side_file = text.rsplit_once("artifact://").map(|(_, rest)| {
                let number: String = rest.chars().take_while(char::is_ascii_digit).collect();
                side_folder.join(format!("{number}.{}.log", string(&message.tool_name)))
            });
            let (id, is_error) = (string(&message.tool_call_id), message.is_error == Some(true));
            log.push(Event::Result { id, text, is_error, side_file });
        }
        "fileMention" => {
            for mut file in items(message.files) {
                log.push(Event::File {
                    path: string(&file["path"]),
                    text: text_of(take(&mut file, "content")),
                });
            }
        }
        "bashExecution" => log.users_command(&string(&message.command), text_of(message.output)),
        _ => {}
    }
}

/// A file that is named on the command line comes before the prompt, in the same text.
fn prompt(text: &str, log: &mut Log) {
    let (files, typed) =
        text.rsplit_once("</file>").filter(|_| text.starts_with("<file name=")).unwrap_or(("", text));
    log.prompt(typed.to_owned(), true);
    for file in files.split("<file name=").skip(1) {
        log.push(Event::File {
            path: between(file, "\"", "\"").unwrap_or_default().to_owned(),
            text: file.to_owned(),
        });
    }
}
