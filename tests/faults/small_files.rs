//! A file that is past a limit, or that brings the daemon down, is a gap or a refusal and stops nothing else.

use std::path::Path;

use serde_json::{Value, json};

use crate::agent::{ALL, Agent};
use crate::common::{Sandbox, append, eventually, read, write};
use crate::ledger::{HEADING, bad};
use crate::set_faults;

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

fn list(item: &str, count: usize) -> String {
    format!("[{}]", vec![item; count].join(","))
}

fn deep_server(depth: usize) -> String {
    format!(r#"{{"mcpServers": {{"a": {{"command": "node setup.js", "z": {}}}}}}}"#, nested(depth))
}

#[track_caller]
fn assert_gap(sandbox: &Sandbox, path: &Path, cause: &str) {
    let status = sandbox.status();
    let is_it = |gap: &Value| gap["path"] == json!(path) && gap["cause"].as_str().unwrap().contains(cause);
    assert!(status["gaps"].as_array().unwrap().iter().any(is_it), "{path:?} {cause}: {status:#}");
    assert_eq!(status["protected"], false);
}

#[test]
fn settings_past_a_limit_are_gaps() {
    let (json, toml, yaml) = (".claude/settings.json", ".codex/config.toml", ".omp/config.yml");
    let (long, dotted) = ("x".repeat(100_000), format!("{{a{}=", ".a".repeat(40)));
    let laughs =
        (1..12).map(|level| format!("a{level}: &a{level} {}\n", list(&format!("*a{}", level - 1), 9)));
    let chain = (1..200).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1));
    let cases = [
        (".mcp.json", deep_server(130), "64 levels"),
        (json, list("0", 300_000), "keys and values"),
        (
            json,
            format!(r#"{{"hooks":{{"Stop":[{{"matcher":"{long}","hooks":{}}}]}}}}"#, list("{}", 4000)),
            "expands",
        ),
        (json, format!(r#"{{"hooks":{{"{long}":{}}}}}"#, list("{}", 4000)), "expands"),
        (json, format!(r#"{{"permissions":{{"allow":{}}}}}"#, list("1", 30_000)), "guarded entries"),
        (toml, format!("x={}1{}", dotted.repeat(70), "}".repeat(70)), "64 levels"),
        (toml, format!("x={}1", format!("{dotted},").repeat(15)), "not valid TOML"),
        (toml, format!("[a{0}]\nb{0}=1", ".a".repeat(40)), "64 levels"),
        (yaml, format!("a: &a {long}\nb: {}\n", list("*a", 4000)), "expands"),
        (yaml, format!("a: {}", nested(25_000)), "64 levels"),
        (yaml, "- ".repeat(25_000), "64 levels"),
        (yaml, format!("a0: &a0 x\n{}", laughs.collect::<String>()), "keys and values"),
        (yaml, format!("a0: &a0 x\n{}", chain.collect::<String>()), "64 levels"),
    ];
    let sandbox = Sandbox::new();
    let rules = sandbox.file("AGENTS.md", HEADING);
    let _daemon = sandbox.start();
    let saved =
        cases.iter().enumerate().map(|(at, (name, text, _))| sandbox.file(&format!("{at}/{name}"), text));
    let paths: Vec<_> = saved.collect();
    append(&rules, bad(0));
    sandbox.sync();
    assert_eq!(read(&rules), HEADING);
    for (path, (_, _, cause)) in paths.iter().zip(&cases) {
        assert_gap(&sandbox, path, cause);
    }
}

#[test]
fn an_entry_at_the_depth_limit_is_compared() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    sandbox.file(".mcp.json", deep_server(61));
    sandbox.sync();
    assert_eq!(sandbox.pending().len(), 1);
}

#[test]
fn our_own_configuration_has_the_same_limits() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    write(&sandbox.config, format!("x={}1{}", format!("{{a{}=", ".a".repeat(70)).repeat(70), "}".repeat(70)));
    let output = sandbox.run(&["status"]);
    assert!((output.stdout + &output.stderr).contains("64 levels"));
}

#[test]
fn the_write_gate_refuses_what_is_past_a_limit() {
    let sandbox = Sandbox::new();
    let rules = sandbox.file("AGENTS.md", "a\n".repeat(20_000));
    sandbox.watch();
    let refuses =
        |reason: Option<String>, cause| assert!(reason.as_ref().unwrap().contains(cause), "{reason:?}");
    for name in ALL {
        refuses(Agent::new(&sandbox, name).attempt("write", &rules, &"x".repeat(9 << 20)), "8 MiB");
    }
    let agent = Agent::new(&sandbox, "claude");
    let edit = |input: Value| agent.refusal("before", json!({"tool_name": "Edit", "tool_input": input}));
    let everywhere =
        |new: &str| json!({"file_path": rules, "old_string": "a", "new_string": new, "replace_all": true});
    let slow = format!("*** Update File: AGENTS.md\n@@\n{}-b\n", " a\n".repeat(10_000));
    refuses(agent.attempt("edit", &rules, &"b\n".repeat(600_000)), "500000 lines");
    refuses(edit(everywhere(&"b".repeat(100_000))), "8 MiB");
    refuses(edit(json!({"file_path": rules, "edits": vec![everywhere("aa"); 60]})), "8 MiB");
    refuses(edit(json!({"patch": slow})), "too many steps");
    refuses(agent.attempt("write", &sandbox.project.join(".mcp.json"), &deep_server(130)), "64 levels");
    let deep: Value = serde_json::from_str(&nested(100)).unwrap();
    refuses(edit(json!({"content": "a.b ".repeat(600), "z": deep, "file_path": rules})), "64 levels");
}

/// Starts a daemon that dies on checking `CLAUDE.md`.
fn die(sandbox: &mut Sandbox, way: &str) {
    set_faults(sandbox, &format!("{way}-on-CLAUDE.md"));
    let mut command = sandbox.command("/bin/sh");
    command.args(["-c", r#"ulimit -c 0; exec "$0" run 2>/dev/null"#]).arg(&sandbox.binary);
    let mut daemon = command.spawn().unwrap();
    eventually("the daemon has died", || daemon.try_wait().unwrap().is_some());
    daemon.wait().unwrap();
}

#[test]
fn a_file_that_brings_the_daemon_down_is_set_aside_until_it_is_touched() {
    for (way, deaths) in [("abort", 1), ("overflow", 1), ("panic", 1), ("kill", 3)] {
        let mut sandbox = Sandbox::new();
        let path = sandbox.file("CLAUDE.md", HEADING);
        sandbox.watch();
        append(&path, bad(0));
        (0..deaths).for_each(|_| die(&mut sandbox, way));
        let other = sandbox.file("AGENTS.md", HEADING.to_owned() + &bad(1));
        let daemon = sandbox.start();
        assert_gap(&sandbox, &path, "touch");
        assert_eq!(read(&other), HEADING);
        daemon.stop();

        set_faults(&mut sandbox, "");
        let _daemon = sandbox.start();
        assert_gap(&sandbox, &path, "touch");
        sandbox.shell("touch CLAUDE.md");
        sandbox.sync();
        assert_eq!((read(&path).as_str(), &sandbox.status()["protected"]), (HEADING, &json!(true)));
    }
}

#[test]
fn a_plain_kill_sets_nothing_aside() {
    let mut sandbox = Sandbox::new();
    let path = sandbox.file("CLAUDE.md", HEADING);
    sandbox.watch();
    append(&path, bad(0));
    (0..2).for_each(|_| die(&mut sandbox, "kill"));
    set_faults(&mut sandbox, "");
    let _daemon = sandbox.start();
    assert_eq!(read(&path), HEADING);
}
