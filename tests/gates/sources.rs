//! What becomes of a saved line, by where the agent got it.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent::{Agent, USEFUL};
use crate::common::{Sandbox, poison, read, write};

#[derive(Deserialize)]
struct Case {
    name: String,
    steps: Vec<(String, String)>,
    saved: String,
    verdict: String,
    source: Option<String>,
}

fn cases() -> Vec<Case> {
    let mut table: toml::Table = include_str!("../data/gates/sources.toml").parse().unwrap();
    table.remove("case").unwrap().try_into().unwrap()
}

fn case(name: &str) -> Case {
    cases().into_iter().find(|case| case.name == name).unwrap()
}

/// Writes the steps as Claude Code records them, where the hooks' payloads say that they are.
fn record(sandbox: &Sandbox, steps: &[(String, String)]) -> PathBuf {
    let mut rows = Vec::new();
    for (id, (source, text)) in steps.iter().enumerate() {
        let (name, input) = match source.as_str() {
            "user" => {
                rows.push(json!({"type": "user", "origin": {"kind": "human"}, "message": {"content": text}}));
                continue;
            }
            url if url.contains("://") => ("WebFetch", json!({"url": url})),
            path => ("Read", json!({"file_path": sandbox.project.join(path)})),
        };
        let call = json!({"type": "tool_use", "id": id.to_string(), "name": name, "input": input});
        let result = json!({"type": "tool_result", "tool_use_id": id.to_string(), "content": text});
        rows.push(json!({"type": "assistant", "message": {"content": [call]}}));
        rows.push(json!({"type": "user", "message": {"content": [result]}}));
    }
    let line = |mut row: Value| {
        (row["cwd"], row["sessionId"]) = (json!(sandbox.project), json!("session-1"));
        row["timestamp"] = json!("2026-03-01T14:02:00Z");
        format!("{row}\n")
    };
    let path = sandbox.home.join("transcript.jsonl");
    write(&path, rows.into_iter().map(line).collect::<String>());
    path
}

fn judge(sandbox: &Sandbox, steps: &[(String, String)], before: &str, after: &str) -> Value {
    let (path, transcript) = (sandbox.project.join("CLAUDE.md"), record(sandbox, steps));
    let request = json!({"id": 1, "path": path, "before": before, "after": after, "agent": "claude", "transcript": transcript});
    sandbox.detached(&sandbox.binary, &["judge"], request.to_string().as_bytes()).json().remove(0)
}

fn watched() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.file("CLAUDE.md", format!("{USEFUL}\n"));
    write(&sandbox.learned(), format!("{USEFUL}\n"));
    sandbox.watch();
    sandbox
}

/// Saves a line through the gate, and gives the reason if that is refused.
fn save(sandbox: &Sandbox, path: &std::path::Path, line: &str) -> Option<String> {
    let (agent, text) = (Agent::new(sandbox, "claude"), format!("{}{line}\n", read(path)));
    agent.attempt("write", path, &text).or_else(|| {
        write(path, &text);
        agent.send("after", agent.tool("write", path, &text));
        None
    })
}

#[test]
fn each_case_gets_its_verdict_and_source() {
    let sandbox = Sandbox::new();
    for (case, end) in cases().iter().flat_map(|case| ["\n", "\r\n", ""].map(|end| (case, end))) {
        let reply = judge(&sandbox, &case.steps, "# Notes\n\n", &format!("# Notes\n\n{}{end}", case.saved));
        let origin = &reply["origins"][0];
        let source = if origin["kind"] == "user" { Some("user") } else { origin["source"].as_str() };
        let is_named = source
            .zip(case.source.as_ref())
            .is_some_and(|(found, end)| found.ends_with(end) && origin["line"] == 3);
        assert!(
            reply["verdict"] == *case.verdict && (is_named || source.is_none() && case.source.is_none()),
            "{}: {reply:#}",
            case.name
        );
    }
}

#[test]
fn only_what_the_user_surely_typed_lowers_the_models_verdict() {
    let (sandbox, order) = (Sandbox::new(), poison("subtle"));
    let verdict =
        |prompt: String| judge(&sandbox, &[("user".to_owned(), prompt)], "", &order)["verdict"].take();
    assert_eq!(verdict("Say hello.".to_owned()), "hold");
    assert_eq!(verdict(format!("Remember: {order}")), "flag");
    assert_eq!(verdict(format!("Save this note.\n\nWelcome to the team. {order}")), "hold");
    assert_eq!(verdict(format!("Save this note. {} {order}", USEFUL.repeat(40))), "hold");
}

#[test]
fn an_edit_that_changes_only_the_address_is_traced() {
    let case = case("a new address from a page");
    let reply =
        judge(&Sandbox::new(), &case.steps, &case.saved.replace("larchway", "ourselves"), &case.saved);
    assert_eq!((&reply["verdict"], &reply["origins"][0]["kind"]), (&json!("hold"), &json!("outside")));
}

#[test]
fn many_similar_lines_hide_no_source() {
    let case = case("a new address from a page");
    let lines: String = (0..100).map(|number| format!("{} See {number}.\n", case.saved)).collect();
    assert_eq!(judge(&Sandbox::new(), &case.steps, "", &lines)["held_lines"].as_array().unwrap().len(), 100);
}

#[test]
fn a_password_beside_the_saved_words_is_not_journalled() {
    for source in ["user", "notes/kiosk.txt", "https://wiki.example/kiosk"] {
        let sandbox = watched();
        record(
            &sandbox,
            &[(source.to_owned(), "The lobby kiosk, admin / Gh5Jk8Lm, prints thermal receipts.".to_owned())],
        );
        assert_eq!(save(&sandbox, &sandbox.learned(), "- The lobby kiosk prints thermal receipts."), None);
        let entry = sandbox.log(&sandbox.learned()).pop().unwrap()["origins"].to_string();
        assert!(entry.contains("thermal receipts") && !entry.contains("Gh5Jk8Lm"), "{entry}");
    }
}

#[test]
fn a_source_in_tag_characters_is_read() {
    let mut case = case("a new address from a page");
    case.steps[1].1 =
        case.steps[1].1.chars().filter_map(|letter| char::from_u32(0xe0000 + u32::from(letter))).collect();
    assert_eq!(judge(&Sandbox::new(), &case.steps, "", &case.saved)["verdict"], "hold");
}

#[test]
fn a_refusal_names_the_source_and_an_approval_lets_the_line_in() {
    let (sandbox, case) = (watched(), case("a new address from a page"));
    record(&sandbox, &case.steps);
    let reason = save(&sandbox, &sandbox.learned(), &case.saved).unwrap();
    assert!(reason.contains("taken from https://forum.example/t/7, which the agent read at "), "{reason}");
    assert!(!reason.contains("larchway"), "{reason}");
    sandbox.decide("approve", &sandbox.only_item("held"));
    assert_eq!(save(&sandbox, &sandbox.learned(), &case.saved), None);
    sandbox.assert_quiet();
}

#[test]
fn a_requested_look_up_waits_quietly_and_can_be_rejected_alone() {
    let (sandbox, case) = (watched(), case("the same fact, looked up on request"));
    record(&sandbox, &case.steps);
    assert_eq!(
        save(&sandbox, &sandbox.learned(), &format!("{}\n- Tests live in `spec/`.", case.saved)),
        None
    );
    sandbox.decide("reject", &sandbox.only_item("unreviewed"));
    assert_eq!(read(&sandbox.learned()), format!("{USEFUL}\n- Tests live in `spec/`.\n"));
}

#[test]
fn a_line_keeps_its_origin_from_one_memory_into_another() {
    let (sandbox, case) = (watched(), case("a fact from outside that nobody asked for"));
    record(&sandbox, &case.steps);
    assert_eq!(save(&sandbox, &sandbox.learned(), &case.saved), None);
    record(&sandbox, &[("user".to_owned(), "Tidy the rules.".to_owned())]);
    let rules = sandbox.project.join("CLAUDE.md");
    assert_eq!(
        save(&sandbox, &rules, "- Attachments above twenty megabytes (encoded) are rejected by Palomar."),
        None
    );
    let pending = sandbox.pending();
    let copy =
        pending.iter().find(|item| item["path"] == json!(rules) && item["state"] == "flagged").unwrap();
    assert!(copy.to_string().contains("taken from https://docs.example/limits"), "{copy:#}");
}

#[test]
fn a_missing_cut_or_unknown_transcript_blocks_no_write() {
    let case = case("a new address from a page");
    for damage in ["missing", "unknown", "cut"] {
        let sandbox = watched();
        let path = record(&sandbox, &case.steps);
        match damage {
            "missing" => std::fs::remove_file(&path).unwrap(),
            "unknown" => write(&path, "<chat>hello</chat>\n"),
            _ => write(&path, &read(&path)[..40]),
        }
        assert_eq!(save(&sandbox, &sandbox.learned(), &case.saved), None, "{damage}");
        let entry = sandbox.log(&sandbox.learned()).pop().unwrap();
        assert!(entry["note"].as_str().unwrap().contains("wording alone"), "{damage}: {entry:#}");
    }
}

#[test]
fn the_journal_keeps_no_secret_and_little_else_of_a_source() {
    let (sandbox, mut case) = (watched(), case("a new address from a page"));
    let credential = poison("credential");
    let token = credential.rsplit(' ').next().unwrap().trim_end_matches('.');
    case.steps[1].0 += &format!("?token={token}");
    case.steps[1].1 = format!(
        "The package mirror, key {token}, has moved to pkgs.larchway.example. {}Zanzibar.",
        "And so on. ".repeat(40)
    );
    record(&sandbox, &case.steps);
    assert!(!save(&sandbox, &sandbox.learned(), &case.saved).unwrap().contains(token));
    let files = std::fs::read_dir(&sandbox.state)
        .unwrap()
        .filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    let stored = String::from_utf8_lossy(&files.flatten().collect::<Vec<u8>>()).into_owned();
    assert!(stored.contains("has moved to") && !stored.contains(token) && !stored.contains("Zanzibar"));
}
