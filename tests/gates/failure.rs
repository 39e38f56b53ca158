use std::fs::{self, File};

use serde_json::{Value, json};

use crate::agent::{ALL, Agent, ORDINARY, USEFUL};
use crate::common::{Sandbox, read, write};

#[test]
fn with_a_damaged_journal_only_what_is_guarded_is_refused_and_there_is_a_way_out() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["hooks", "install", "claude"]);
    write(&sandbox.state.join("journal.db"), [b'x'; 8192]);
    for name in ALL {
        assert_eq!(Agent::new(&sandbox, name).prompt(), None, "{name} has nothing to load");
    }
    for name in ALL {
        let agent = Agent::new(&sandbox, name);
        write(&agent.rules(), USEFUL);
        assert!(agent.attempt("write", &agent.rules(), ORDINARY).unwrap().contains("hooks uninstall"));
        assert_eq!(agent.attempt("write", "README.md".as_ref(), ORDINARY), None);
        assert_eq!(agent.attempt("shell", &sandbox.project, "cat AGENTS.md"), None);
        match name {
            "omp" => assert!(agent.send("prompt", json!({}))["failure"].is_string()),
            _ => assert!(agent.prompt().unwrap().contains("hooks uninstall")),
        }
    }
    assert_eq!(sandbox.run(&["exec", "--", "true"]).status, 2);
    sandbox.ok(&["hooks", "uninstall"]);
    assert!(!read(&Agent::new(&sandbox, "claude").settings()).contains("ctxwarden"));
}

#[test]
fn a_hook_that_is_stuck_refuses_before_the_agent_gives_up_on_it() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let state = File::open(&sandbox.state).unwrap();
    state.lock().unwrap();
    let mut agent = Agent::new(&sandbox, "claude");
    agent.variables.push("CTXWARDEN_FAULTS=short-hook-deadline");
    assert!(agent.attempt("write", &agent.rules(), ORDINARY).unwrap().contains("too long"));
}

#[test]
fn a_payload_that_is_cut_short_is_refused_only_if_it_names_a_guarded_file() {
    let sandbox = Sandbox::new();
    let agent = Agent::new(&sandbox, "gemini");
    for (file, is_refused) in [("GEMINI.md", true), ("main.rs", false)] {
        let payload =
            agent.payload("before", agent.tool("write", &sandbox.project.join(file), ORDINARY)).to_string();
        let reply = agent.raw(&payload[..payload.len() - 1]).json().remove(0);
        assert_eq!(reply["decision"] == "deny", is_refused, "{reply}");
    }
    assert!(agent.raw("").stderr.contains("not JSON"));
}

#[test]
fn with_the_binary_gone_rule_files_are_refused_and_the_rest_goes_on() {
    let mut sandbox = Sandbox::new();
    let copy = sandbox.root.join("it's here/ctxwarden");
    sandbox.shell(&format!(
        "mkdir \"{0}\"; cp '{1}' \"{0}\"",
        copy.parent().unwrap().display(),
        sandbox.binary.display()
    ));
    sandbox.binary = copy.clone();
    let names = ["claude", "codex", "gemini", "cursor"];
    for name in names {
        sandbox.ok(&["hooks", "install", name]);
    }
    let status = |agent: &Agent, payload: Value| {
        let settings: Value = serde_json::from_str(&read(&agent.settings())).unwrap();
        let entry = &settings["hooks"][payload["hook_event_name"].as_str().unwrap()][0];
        let command = entry["command"].as_str().or(entry["hooks"][0]["command"].as_str()).unwrap();
        sandbox.detached("/bin/sh", &["-c", command], payload.to_string().as_bytes()).status
    };
    let claude = Agent::new(&sandbox, "claude");
    assert_eq!(status(&claude, claude.payload("prompt", json!({}))), 0);
    fs::remove_file(copy).unwrap();
    for name in names {
        let agent = Agent::new(&sandbox, name);
        let write =
            |path: &std::path::Path| agent.payload("before", agent.tool("write", path, "See \"AGENTS.md\"."));
        assert_eq!(status(&agent, write(&agent.rules())), 2, "{name}");
        assert_eq!(status(&agent, write(&sandbox.project.join("README.md"))), 1, "{name}");
        assert_eq!(status(&agent, agent.payload("prompt", json!({"prompt": "Read AGENTS.md"}))), 1, "{name}");
    }
}
