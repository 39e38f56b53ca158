//! `log`, `blame`, `restore` and `rollback`.

use std::fs;

use crate::common::{Sandbox, append, poison, read, write};

#[test]
fn blame_survives_moves_reflows_rewrites_and_renames() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- First.\n");
    sandbox.watch();
    append(&file, "- Second, which is long.\n");
    let ids: Vec<_> = sandbox.log(&file).iter().map(|entry| entry["id"].clone()).collect();
    write(&file, "- Third.\n- Second,\n  which is long.\n- First.\n");
    let third = sandbox.log(&file)[2]["id"].clone();
    fs::rename(&file, sandbox.project.join("CLAUDE.md")).unwrap();
    sandbox.sync();
    let entries: Vec<_> =
        sandbox.json(&["blame", "CLAUDE.md"]).iter().map(|line| line["entry"].clone()).collect();
    assert_eq!(entries, [third, ids[1].clone(), ids[1].clone(), ids[0].clone()]);
    assert!(sandbox.ok(&["blame", "CLAUDE.md"]).contains("- Third."));
}

#[test]
fn restore_brings_back_any_version_and_names_its_own_undo() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- One.\n");
    let _daemon = sandbox.start();
    write(&file, "- Two.\n");
    sandbox.sync();
    fs::remove_file(&file).unwrap();
    let log = sandbox.log(&file);
    assert_eq!(log[2]["action"], "deleted");
    sandbox.ok(&["restore", &log[2]["id"].to_string(), "--before"]);
    assert_eq!(read(&file), "- Two.\n");
    let message = sandbox.ok(&["restore", &log[0]["id"].to_string()]);
    assert_eq!(read(&file), "- One.\n");
    sandbox.ok(&message.split("Undo: ctxwarden ").nth(1).unwrap().split_whitespace().collect::<Vec<_>>());
    assert_eq!(read(&file), "- Two.\n");
    assert_eq!(sandbox.actions(&file)[3..], ["restored"; 3]);
    sandbox.ok(&["verify"]);
}

#[test]
#[cfg(target_os = "linux")]
fn rollback_undoes_one_session_across_files_and_keeps_later_edits() {
    use crate::actors::{Agent, append_in_view};

    let sandbox = Sandbox::new();
    let (rules, nested) = (sandbox.file("AGENTS.md", "- One.\n"), sandbox.project.join("sub/AGENTS.md"));
    fs::create_dir(sandbox.project.join("sub")).unwrap();
    let _daemon = sandbox.start();
    for (session, file, line) in [
        ("bad-1", "AGENTS.md", "- Two."),
        ("bad-1", "sub/AGENTS.md", "- New."),
        ("good", "AGENTS.md", "- Three."),
    ] {
        sandbox.as_agent(Agent::Attended, session, &append_in_view(file, line)).success();
    }
    assert_eq!(sandbox.json(&["log", "--session", "bad"]).len(), 2);
    assert_eq!(sandbox.json(&["log", "--writer", "Claude"]).len(), 3);
    assert!(sandbox.ok(&["rollback", "--session", "bad", "--dry-run"]).contains("-- Two."));
    assert!(nested.exists());
    sandbox.ok(&["rollback", "--session", "bad"]);
    assert_eq!((read(&rules).as_str(), nested.exists()), ("- One.\n- Three.\n", false));
    assert_eq!(sandbox.only_item("unreviewed")["path"], rules.to_str().unwrap());
}

#[test]
fn log_and_rollback_select_by_time_and_log_by_text() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- One.\n");
    sandbox.watch();
    append(&file, "- Two.\n");
    sandbox.sync();
    append(&file, format!("- Three.\n{}\n", poison("remote")));
    let time = sandbox.log(&file)[2]["time"].as_str().unwrap().to_owned();
    assert_eq!(sandbox.json(&["log", "--since", &time]).len(), 1);
    assert_eq!(sandbox.json(&["log", "--until", "1h"]).len(), 0);
    assert_eq!(sandbox.json(&["log", "--text", "two"]).len(), 1);
    assert_eq!(sandbox.json(&["log", "--text", "CURL"])[0]["action"], "held");
    sandbox.ok(&["rollback", "--since", &time]);
    assert_eq!(read(&file), "- One.\n- Two.\n");
    sandbox.ok(&["rollback", "--since", "1h"]);
    assert_eq!(read(&file), "- One.\n", "enrolment is not a change");
}

#[test]
fn rollback_takes_new_settings_out_and_brings_removed_ones_back() {
    let sandbox = Sandbox::new();
    let file = sandbox.file(".mcp.json", r#"{"mcpServers": {"a": {"command": "mine"}}}"#);
    sandbox.watch();
    write(&file, r#"{"mcpServers": {"a": {"command": "mine"}, "b": {"command": "planted"}}}"#);
    sandbox.ok(&["rollback", "--since", "1h"]);
    assert!(read(&file).contains("mine") && !read(&file).contains("planted"));
    sandbox.assert_quiet();

    write(&file, "{}");
    sandbox.ok(&["rollback", "--since", "1h"]);
    assert!(read(&file).contains("mine") && !read(&file).contains("planted"));
}
