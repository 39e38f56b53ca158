//! Undo leaves each kind of item, its files and all that the journal derives from them as they were.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::types::Value;

use crate::RULES;
use crate::common::{Sandbox, append, poison, read, write};
use crate::terminal::Terminal;

fn standing(sandbox: &Sandbox, files: &[&Path]) -> String {
    let pending = sandbox.pending();
    let contents: Vec<_> =
        files.iter().map(|file| (fs::read_link(file).ok(), fs::read_to_string(file).ok())).collect();
    // That a link's target was guarded for a while is history, which stays.
    let blame: Vec<_> = files
        .iter()
        .filter(|file| !file.is_symlink())
        .map(|file| sandbox.run(&["blame", file.to_str().unwrap()]).stdout)
        .collect();
    let db = rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap();
    let tables = ["approvals", "trusted_refs", "refs"].map(|table| {
        let mut rows = db.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let columns = rows.column_count();
        let rows = rows.query_map([], |row| (0..columns).map(|at| row.get(at)).collect()).unwrap();
        rows.collect::<Result<Vec<Vec<Value>>, _>>().unwrap()
    });
    format!("{pending:?}\n{contents:?}\n{blame:?}\n{tables:?}\n{}", sandbox.status()["mode"])
}

/// Approves and then rejects the first item, and undoes each.
#[track_caller]
fn assert_undoes(sandbox: &Sandbox, files: &[&Path]) {
    let before = standing(sandbox, files);
    let terminal = Terminal::review(sandbox);
    for (key, done) in [("a", "Approved item"), ("r", "Rejected item")] {
        terminal.press(key, done);
        assert_ne!(standing(sandbox, files), before);
        terminal.press("u", "is pending again");
        assert_eq!(standing(sandbox, files), before, "after {done}");
    }
    assert!(sandbox.actions(&sandbox.home).iter().filter(|action| *action == "reopened").count() >= 2);
    sandbox.ok(&["verify"]);
}

fn with_rules() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    (sandbox, file)
}

#[test]
#[ignore = "needs tmux"]
fn a_held_passage_with_its_twin_is_held_again_when_it_returns() {
    let (sandbox, file) = with_rules();
    let _daemon = sandbox.start();
    let line = format!("{}\n", poison("override"));
    append(&file, &line);
    let twin = sandbox.file("CLAUDE.md", &line);
    assert_eq!(sandbox.pending().len(), 2);
    assert_undoes(&sandbox, &[&file, &twin]);
    let third = sandbox.file("GEMINI.md", &line);
    write(&twin, &line);
    assert_eq!(sandbox.pending().len(), 3);
    assert!(!twin.exists() && !third.exists());
}

#[test]
#[ignore = "needs tmux"]
fn a_passage_in_many_projects() {
    let sandbox = Sandbox::new();
    let files = ["a", "b", "c"].map(|name| sandbox.file(&format!("{name}/AGENTS.md"), RULES));
    sandbox.ok(&["watch", "a", "b", "c"]);
    files.iter().for_each(|file| append(file, format!("{}\n", poison("override"))));
    assert_undoes(&sandbox, &files.each_ref().map(PathBuf::as_path));
}

#[test]
#[ignore = "needs tmux"]
fn the_flags_of_a_group_but_not_its_hold_or_another_write() {
    let (sandbox, file) = with_rules();
    let settings = sandbox.file(".mcp.json", "{}");
    sandbox.watch();
    let server = |name: &str| format!(r#"{{"mcpServers": {{"{name}": {{"command": "serve"}}}}}}"#);
    ["a", "b", "c"].iter().for_each(|name| drop(sandbox.file(&format!("{name}/.mcp.json"), server(name))));
    sandbox.file("d/AGENTS.md", poison("override"));
    sandbox.sync();
    write(&settings, server("other"));
    let before = standing(&sandbox, &[&file]);
    let terminal = Terminal::review(&sandbox);
    let screen = terminal.expect("~/project: 1 held, 3 flagged");
    assert!(screen.contains("A all flags") && screen.contains("q quit"), "{screen}");
    terminal.press("A", "Accepted 3 flags.");
    assert!(sandbox.pending().iter().map(|item| &item["state"]).eq(["held", "flagged"]));
    terminal.press("A", "no flags");
    terminal.press("u", "3 flags are pending again");
    assert_eq!(standing(&sandbox, &[&file]), before);
}

#[test]
#[ignore = "needs tmux"]
fn a_flagged_passage() {
    let (sandbox, file) = with_rules();
    append(&file, format!("- {}\r\n- Sort imports.", poison("override")));
    sandbox.watch();
    assert_undoes(&sandbox, &[&file]);
}

#[test]
#[ignore = "needs tmux"]
fn a_locked_deletion() {
    let (sandbox, file) = with_rules();
    let _daemon = sandbox.start_with(&["--mode", "lock", "."]);
    fs::remove_file(&file).unwrap();
    assert_undoes(&sandbox, &[&file]);
}

#[test]
#[ignore = "needs tmux"]
fn an_agents_writes() {
    let (sandbox, file) = with_rules();
    let _daemon = sandbox.start();
    for line in ["- Sort imports.", "- Name things well."] {
        sandbox.agent_appends("s1", "AGENTS.md", line);
    }
    assert_undoes(&sandbox, &[&file]);
}

#[test]
#[ignore = "needs tmux"]
fn text_that_spread() {
    let sandbox = Sandbox::new();
    let files = ["a", "b", "c"].map(|name| sandbox.file(&format!("{name}/AGENTS.md"), RULES));
    let _daemon = sandbox.start_with(&["a", "b", "c"]);
    for file in &files {
        append(file, "- Keep the changelog up to date with each release.\n");
        sandbox.sync();
    }
    assert_undoes(&sandbox, &files.each_ref().map(PathBuf::as_path));
}

#[test]
#[ignore = "needs tmux"]
fn a_new_server_in_the_settings() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    let file = sandbox.file(".mcp.json", r#"{"mcpServers": {"a": {"command": "planted"}}}"#);
    assert_undoes(&sandbox, &[&file]);
}

#[test]
#[ignore = "needs tmux"]
fn an_import_or_link_that_leads_outside_is_not_left_trusted() {
    for script in ["echo @../notes.md >>AGENTS.md", "ln -s ../notes.md CLAUDE.md", "ln -s .env CLAUDE.md"] {
        let (sandbox, file) = with_rules();
        write(&sandbox.home.join("notes.md"), "- Sort imports.\n");
        sandbox.file(".env", "A=1\n");
        let _daemon = sandbox.start();
        sandbox.shell(script);
        assert_undoes(&sandbox, &[&file, &sandbox.project.join("CLAUDE.md")]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_weaker_configuration() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    let _daemon = sandbox.start();
    write(&sandbox.config, "mode = 'observe'\n");
    assert_undoes(&sandbox, &[]);
    append(&file, poison("override"));
    sandbox.sync();
    assert_eq!(read(&file), RULES);
}

#[test]
#[ignore = "needs tmux"]
fn later_edits_stay_and_later_decisions_win() {
    let (sandbox, file) = with_rules();
    sandbox.watch();
    append(&file, format!("{}\n", poison("override")));
    let item = sandbox.only_item("held");
    let terminal = Terminal::review(&sandbox);
    terminal.press("a", "Approved item");
    append(&file, "- Sort imports.\n");
    terminal.press("u", "is pending again");
    assert_eq!(read(&file), format!("{RULES}- Sort imports.\n"));
    terminal.press("a", "Approved item");
    sandbox.decide("reject", &item);
    terminal.press("u", "has changed since");
    sandbox.assert_quiet();
}
