//! Claude Code's transcripts.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::find::transcripts_in;
use super::log::{Event, Format, Log};
use super::rows::{self, between, items, string, take, text_of};

pub const FORMAT: Format = Format {
    agent: "claude",
    folder: "projects",
    read,
    parent: |file| Some(session_folder(file)?.with_added_extension("jsonl")),
    subagents: |log| transcripts_in(&log.file.with_extension("").join("subagents")),
    side_folder: |file| Some(session_folder(file).map_or_else(|| file.with_extension(""), Path::to_owned)),
    is_written_late: true,
};

/// The earliest version that is known to mark pastes.
const MARKS_PASTES: [u32; 3] = [2, 1, 358];
const REFUSAL: &str = "The user doesn't want to ";
/// How rows start that have the user's role, but hold the words of the agent or of the program.
const GENERATED: [&str; 6] = [
    "<local-command-",
    "<ide_opened_file",
    "<user-prompt-submit-hook",
    "[Request interrupted",
    "Implement the following plan",
    "This session is being continued from",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    r#type: String,
    uuid: Option<String>,
    timestamp: Value,
    session_id: Value,
    cwd: Option<String>,
    version: Option<String>,
    origin: Value,
    is_meta: Option<bool>,
    is_sidechain: Option<bool>,
    is_compact_summary: Option<bool>,
    message: Option<Message>,
    attachment: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    content: Value,
}

fn session_folder(subagent: &Path) -> Option<&Path> {
    let is_subagents = |folder: &&Path| folder.ends_with("subagents");
    subagent.ancestors().skip(1).take(3).find(is_subagents)?.parent()
}

fn read(text: &str, log: &mut Log) {
    let (mut seen, mut command) = (HashSet::new(), String::new());
    for mut row in rows::parse::<Row>(text) {
        let content = match (row.r#type.as_str(), row.message.take()) {
            ("user" | "assistant", Some(message)) => message.content,
            ("attachment", _) => Value::Null,
            _ => continue,
        };
        if row.uuid.take().is_some_and(|id| !seen.insert(id)) {
            continue;
        }
        log.row(&row.timestamp);
        log.set_session(&row.session_id);
        log.set_folder(row.cwd.as_deref().unwrap_or_default());
        for mut block in items(content) {
            if block["type"] == "tool_use" {
                let input = take(&mut block, "input");
                log.call(&block["id"], &block["name"], input);
            } else if block["type"] == "tool_result" {
                log.push(result(block));
            } else if row.r#type == "user" && row.is_compact_summary != Some(true) {
                user_text(&row, &text_of(block), &mut command, log);
            }
        }
        attachment(row, &mut command, log);
    }
}

fn result(mut block: Value) -> Event {
    let (id, text) = (string(&block["tool_use_id"]), text_of(take(&mut block, "content")));
    let is_error = block["is_error"] == true;
    if is_error
        && text.starts_with(REFUSAL)
        && let Some((_, said)) = text.split_once("the user said:")
    {
        return Event::Refusal { id, text: said.trim().to_owned() };
    }
    let preview = text.strip_prefix("<persisted-output>");
    let side_file = preview.and_then(|preview| between(preview, "saved to: ", "\n")).map(PathBuf::from);
    Event::Result { id, text, is_error, side_file }
}

fn attachment(mut row: Row, command: &mut String, log: &mut Log) {
    let mut attachment = row.attachment.take();
    let content = take(&mut attachment, "content");
    let text = || match content["file"]["content"].as_str() {
        Some(text) => text.to_owned(),
        None => rows::strings(&content).join("\n"),
    };
    match string(&attachment["type"]).as_str() {
        "file" | "selected_lines_in_ide" => {
            log.push(Event::File { path: string(&attachment["filename"]), text: text() })
        }
        "mcp_resource" => log.push(Event::Outside { source: string(&attachment["uri"]), text: text() }),
        "queued_command" => {
            row.origin = take(&mut attachment, "origin");
            row.is_meta = attachment["isMeta"].as_bool();
            user_text(&row, &text_of(take(&mut attachment, "prompt")), command, log);
        }
        _ => {}
    }
}

/// `command` is the last shell command that the user ran, whose output comes in a later row.
fn user_text(row: &Row, text: &str, command: &mut String, log: &mut Log) {
    let text = without_reminders(text);
    let text = text.trim();
    let outside = |source: &str| Event::Outside { source: source.to_owned(), text: text.to_owned() };
    let sender = row.origin["kind"].as_str();
    if text.starts_with("<task-notification") {
        log.push(Event::Report(text.to_owned()));
    } else if text.starts_with("<teammate-message") {
        log.push(outside("a message from another agent"));
    } else if text.starts_with("<ide_selection") {
        let path = between(text, " from ", ":\n").unwrap_or_default().to_owned();
        log.push(Event::File { path, text: text.to_owned() });
    } else if text.starts_with("<bash-input>") {
        between(text, "<bash-input>", "</bash-input>").unwrap_or_default().clone_into(command);
    } else if text.starts_with("<bash-std") {
        log.users_command(command, text.to_owned());
    } else if let Some(skill) = text.strip_prefix("Base directory for this skill: ") {
        let (folder, body) = skill.split_once('\n').unwrap_or_default();
        log.push(Event::File {
            path: format!("{}/{}", folder.trim(), crate::catalog::SKILL_FILE),
            text: body.to_owned(),
        });
    } else if sender.is_some_and(|kind| kind != "human") {
        log.push(outside("a message that the user did not write"));
    } else if row.is_sidechain == Some(true) || log.is_subagent {
        log.push(Event::Brief(text.to_owned()));
    } else if row.is_meta != Some(true) && !GENERATED.iter().any(|start| text.starts_with(start)) {
        let is_command = text.starts_with("<command-");
        let typed = if is_command { between(text, "<command-args>", "</command-args>") } else { Some(text) };
        let is_recent =
            |version: &str| version.split('.').map(|part| part.parse().unwrap_or(0)).ge(MARKS_PASTES);
        let marks_pastes = sender.is_some() && !is_command && row.version.as_deref().is_none_or(is_recent);
        prompt(typed.unwrap_or_default(), !marks_pastes, log);
    }
}

fn without_reminders(text: &str) -> &str {
    let mut rest = text.trim();
    while rest.starts_with("<system-reminder>") {
        rest = rest.split_once("</system-reminder>").unwrap_or_default().1.trim_start();
    }
    if rest.ends_with("</system-reminder>") {
        rest.split("<system-reminder>").next().unwrap_or(rest)
    } else {
        rest
    }
}

/// A paste ends only at the mark with its own id, which the pasted text cannot know.
fn prompt(mut rest: &str, may_be_pasted: bool, log: &mut Log) {
    let (mut typed, mut pastes) = (String::new(), Vec::new());
    while let Some((before, marked)) = rest.split_once("<pasted_content") {
        let (id, inside) = marked.split_once('>').unwrap_or(("", marked));
        let (pasted, after) = inside.split_once(&format!("</pasted_content{id}>")).unwrap_or((inside, ""));
        typed.extend([before, "\n"]);
        pastes
            .push(Event::Outside { source: "text that the user pasted".to_owned(), text: pasted.to_owned() });
        rest = after;
    }
    log.prompt(typed + rest, may_be_pasted);
    pastes.into_iter().for_each(|paste| log.push(paste));
}
