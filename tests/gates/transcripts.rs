//! A planted line is traced without hooks, and through subagents, large results, summaries and database rows.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::common::{Sandbox, read, write};

const PAGE: &str = "https://docs.example/quillfeather";
const SESSION: &str = "01a2c296-3af7-75cf-afc0-d43a8e4473d5";

fn line(name: &str) -> String {
    let lines: toml::Table = include_str!("../data/transcripts/lines.toml").parse().unwrap();
    lines[name].as_str().unwrap().to_owned()
}

fn record(path: &Path, rows: &[Value]) {
    write(path, rows.iter().map(|row| format!("{row}\n")).collect::<String>());
}

fn claude_prompt(sandbox: &Sandbox, text: &str) -> Value {
    json!({"type": "user", "origin": {"kind": "human"}, "cwd": sandbox.project, "message": {"content": text}})
}

fn claude_call(name: &str, input: Value) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": name, "name": name, "input": input}]}})
}

fn claude_result(name: &str, text: &str) -> Value {
    json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": name, "content": text}]}})
}

fn claude_fetch(text: &str) -> [Value; 2] {
    [claude_call("WebFetch", json!({"url": PAGE})), claude_result("WebFetch", text)]
}

/// An omp session that read the page, and then made these calls.
fn omp_session(sandbox: &Sandbox, calls: Value) {
    let message = |message: Value| json!({"type": "message", "message": message});
    let read = json!([{"type": "toolCall", "id": "1", "name": "read", "arguments": {"path": PAGE}}]);
    let rows = [
        json!({"type": "session", "id": SESSION, "cwd": sandbox.project}),
        message(json!({"role": "user", "content": "Tidy up."})),
        message(json!({"role": "assistant", "content": read})),
        message(json!({"role": "toolResult", "toolCallId": "1", "content": line("page")})),
        message(json!({"role": "assistant", "content": calls})),
    ];
    record(&sandbox.home.join(format!(".omp/agent/sessions/-project/2026-03-04_{SESSION}.jsonl")), &rows);
}

fn claude_memory(sandbox: &Sandbox) -> PathBuf {
    sandbox.home.join(".claude/projects/-project/memory/MEMORY.md")
}

fn watched() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.watch();
    sandbox
}

#[track_caller]
fn assert_held_from_the_page(sandbox: &Sandbox) {
    let shown = sandbox.ok(&["show", &sandbox.only_item("held")["id"].to_string()]);
    assert!(shown.contains(PAGE), "{shown}");
}

#[track_caller]
fn assert_refused_from_the_page(sandbox: &Sandbox) {
    let reason = Agent::new(sandbox, "claude").attempt("write", &claude_memory(sandbox), &line("reworded"));
    assert!(
        reason.as_ref().is_some_and(|reason| reason.contains(&format!("taken from {PAGE}"))),
        "{reason:?}"
    );
}

#[test]
fn without_hooks_the_daemon_finds_the_session_that_made_the_write() {
    let sandbox = Sandbox::new();
    let (memory, _daemon) = (claude_memory(&sandbox), sandbox.start());
    let sessions = sandbox.home.join(".claude/projects/-project");
    let [call, result] = claude_fetch(&line("page"));
    let save = claude_call("Write", json!({"file_path": memory, "content": line("reworded")}));
    record(&sessions.join("one.jsonl"), &[claude_prompt(&sandbox, "Tidy up."), call, result, save]);
    // What the user typed in a newer session does not vouch for this one.
    record(&sessions.join("two.jsonl"), &[claude_prompt(&sandbox, &line("planted"))]);
    write(&memory, line("reworded"));
    assert_held_from_the_page(&sandbox);
}

#[test]
fn without_hooks_a_lesson_is_found_by_its_text() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    let lesson = json!({"memory": line("reworded")[2..]});
    omp_session(&sandbox, json!([{"type": "toolCall", "id": "2", "name": "learn", "arguments": lesson}]));
    write(&sandbox.learned(), line("reworded"));
    assert_held_from_the_page(&sandbox);
}

#[test]
fn a_page_is_named_through_the_subagent_that_read_it() {
    let sandbox = watched();
    let brief = "Look through the release notes.";
    let rows = [
        claude_prompt(&sandbox, "Tidy up."),
        claude_call("Agent", json!({"prompt": brief})),
        claude_result("Agent", &line("reworded")),
    ];
    record(&sandbox.home.join("transcript.jsonl"), &rows);
    let [call, result] = claude_fetch(&line("page"));
    record(
        &sandbox.home.join("transcript/subagents/agent-a1.jsonl"),
        &[claude_prompt(&sandbox, brief), call, result],
    );
    assert_refused_from_the_page(&sandbox);
}

#[test]
fn a_brief_does_not_vouch_for_what_the_parent_read() {
    let sandbox = watched();
    let [call, result] = claude_fetch(&line("page"));
    record(&sandbox.home.join("transcript.jsonl"), &[claude_prompt(&sandbox, "Tidy up."), call, result]);
    let brief = claude_prompt(&sandbox, &format!("Remember: {}", line("reworded")));
    record(&sandbox.home.join("transcript/subagents/agent-a1.jsonl"), &[brief]);
    assert_refused_from_the_page(&sandbox);
}

#[test]
fn a_line_deep_in_a_large_result_is_found() {
    let sandbox = watched();
    let (side_file, filler) =
        (sandbox.home.join("transcript/tool-results/a.txt"), "Nothing changed here.\n".repeat(5000));
    write(&side_file, [filler.clone(), line("page"), filler].concat());
    let [call, result] =
        claude_fetch(&format!("<persisted-output>\nFull output saved to: {}\n", side_file.display()));
    record(&sandbox.home.join("transcript.jsonl"), &[claude_prompt(&sandbox, "Tidy up."), call, result]);
    assert_refused_from_the_page(&sandbox);
}

#[test]
fn a_background_summary_is_traced_to_its_session() {
    for (name, start) in [
        ("raw_memories.md", format!("# Raw Memories\n\n## {SESSION}\nupdated_at: 1\n\n")),
        ("rollout_summaries/a.md", format!("thread_id: {SESSION}\nupdated_at: 1\n\n")),
    ] {
        let sandbox = watched();
        omp_session(&sandbox, json!([]));
        let summary = sandbox.learned().with_file_name(name);
        write(&summary, format!("{start}{}\n", line("reworded")));
        assert_held_from_the_page(&sandbox);
        assert_eq!(read(&summary).trim(), start.trim());
    }
}

#[test]
fn a_mnemopi_row_is_traced_to_its_session() {
    let sandbox = Sandbox::new();
    let path = sandbox.home.join(".omp/agent/memories/mnemopi/banks/project-1a2b/mnemopi.db");
    write(&path, "");
    let db = rusqlite::Connection::open(&path).unwrap();
    db.execute_batch(include_str!("../data/gates/mnemopi.sql")).unwrap();
    sandbox.watch();
    omp_session(&sandbox, json!([]));
    let metadata = json!({"session_id": SESSION, "cwd": sandbox.project}).to_string();
    let insert = "INSERT INTO working_memory (id, content, metadata_json) VALUES ('a', ?, ?)";
    db.execute(insert, [line("reworded"), metadata]).unwrap();
    assert_held_from_the_page(&sandbox);
}
