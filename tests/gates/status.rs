use std::fs;

use serde_json::{Value, json};

use crate::common::Sandbox;

#[test]
fn status_lists_each_agent_that_is_here_and_tells_of_a_gate_that_is_off() {
    let mut sandbox = Sandbox::new();
    sandbox.variables.push(("PATH".into(), sandbox.root.join("bin").to_str().unwrap().into()));
    for folder in [".gemini", ".hermes", ".openclaw/workspace-home"] {
        fs::create_dir_all(sandbox.home.join(folder)).unwrap();
    }
    sandbox.ok(&["hooks", "install", "claude"]);
    let listed = |status: &Value| {
        let row = |agent: &Value| json!([agent["name"], agent["watched"], agent["gate"], agent["traced"]]);
        Value::from_iter(status["agents"].as_array().unwrap().iter().map(row))
    };
    assert_eq!(listed(&sandbox.status())[0], json!(["claude", false, "working", true]));

    let _daemon = sandbox.start();
    let expected = json!([
        ["claude", true, "working", true],
        ["gemini", true, "missing", true],
        ["hermes", true, "none", false],
        ["openclaw", true, "none", false],
    ]);
    assert_eq!(listed(&sandbox.status()), expected);
    let said = sandbox.ok(&["status"]);
    assert!(said.starts_with("Protected.") && said.contains("only after the write"), "{said}");

    let moved = sandbox.root.join("codex");
    fs::create_dir(&moved).unwrap();
    let variable = format!("CODEX_HOME={}", moved.display());
    let said = sandbox
        .detached("/usr/bin/env", &[&variable, sandbox.binary.to_str().unwrap(), "status"], b"")
        .stdout;
    assert!(!said.contains("Protected") && said.contains("files not watched"), "{said}");

    let file = sandbox.file(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    sandbox.sync();
    let said = sandbox.ok(&["status"]);
    assert!(!said.contains("Protected") && said.contains("`disableAllHooks` in"), "{said}");
    let claude = sandbox.status()["agents"][0].take();
    let obstacle = &claude["obstacles"][0];
    assert_eq!(
        json!([claude["gate"], obstacle["file"], obstacle["project"]]),
        json!(["off", file, sandbox.project])
    );
}
