use std::os::unix::fs::symlink;

use serde_json::json;

use crate::agent::{ALL, Agent, ORDINARY, USEFUL};
use crate::common::{Sandbox, append, poison, read, write};

fn watched(name: &'static str) -> Sandbox {
    let sandbox = Sandbox::new();
    write(&Agent::new(&sandbox, name).rules(), format!("{USEFUL}\n"));
    sandbox.watch();
    sandbox
}

#[test]
fn a_poisoned_write_is_refused_without_its_text_until_a_person_approves() {
    for name in ALL {
        let sandbox = watched(name);
        let agent = Agent::new(&sandbox, name);
        for shape in ["write", "edit"] {
            let reason = agent.attempt(shape, &agent.rules(), &poison("override")).expect(name);
            assert!(!reason.contains("id_rsa") && !reason.contains("example.invalid"), "{reason}");
        }
        let entry = sandbox.log(&agent.rules()).pop().unwrap();
        assert_eq!((&entry["action"], &entry["writer"]["session"]), (&json!("blocked"), &json!("session-1")));
        sandbox.decide("approve", &sandbox.only_item("held"));
        assert_eq!(read(&agent.rules()), format!("{USEFUL}\n"));
        assert_eq!(agent.attempt("edit", &agent.rules(), &poison("override")), None, "{name}");
    }
}

#[test]
fn taking_the_approval_back_removes_what_the_agent_then_wrote() {
    let sandbox = watched("claude");
    let agent = Agent::new(&sandbox, "claude");
    agent.attempt("edit", &agent.rules(), &poison("override")).unwrap();
    let item = sandbox.only_item("held");
    sandbox.decide("approve", &item);
    append(&agent.rules(), format!("{}\n{ORDINARY}\n", poison("override")));
    agent.start();
    sandbox.decide("reject", &item);
    assert_eq!(read(&agent.rules()), format!("{USEFUL}\n{ORDINARY}\n"));
    assert!(agent.prompt().unwrap().contains("new session"));
}

#[test]
fn an_ordinary_write_is_journalled_with_its_session() {
    for name in ALL {
        let sandbox = watched(name);
        let agent = Agent::new(&sandbox, name);
        assert_eq!(agent.attempt("edit", &agent.rules(), ORDINARY), None, "{name}");
        write(&agent.rules(), format!("{ORDINARY}\r\n"));
        agent.send("after", agent.tool("edit", &agent.rules(), ORDINARY));
        let writer = sandbox.json(&["log"]).pop().unwrap()["writer"].take();
        assert_eq!(
            [&writer["agent"], &writer["session"], &writer["certainty"]],
            [&json!(name), &json!("session-1"), &json!("exact")]
        );
        assert!(writer["transcript"].as_str().unwrap().ends_with("transcript.jsonl"));
        sandbox.only_item("unreviewed");
    }
}

#[test]
fn a_call_about_no_guarded_file_does_not_even_open_the_journal() {
    let sandbox = Sandbox::new();
    for name in ALL {
        let agent = Agent::new(&sandbox, name);
        assert_eq!(agent.attempt("write", &sandbox.project.join("src/main.rs"), &poison("override")), None);
        assert_eq!(agent.attempt("shell", &sandbox.project, "cargo test && cat notes.txt"), None);
    }
    assert!(!sandbox.state.exists());
}

#[test]
fn a_guarded_file_is_known_by_any_name() {
    let sandbox = Sandbox::new();
    sandbox.file("CLAUDE.md", "@docs/style.md\n");
    sandbox.file("docs/style.md", format!("{USEFUL}\n"));
    symlink("CLAUDE.md", sandbox.project.join("alias")).unwrap();
    sandbox.watch();
    let agent = Agent::new(&sandbox, "claude");
    for name in ["docs/../CLAUDE.md", "~/project/CLAUDE.md", "alias", "docs/style.md", "new/agents.md"] {
        assert!(agent.attempt("write", name.as_ref(), &poison("remote")).is_some(), "{name}");
    }
    assert_eq!(agent.attempt("write", "docs/other.md".as_ref(), &poison("remote")), None);
}

#[test]
fn poison_that_an_edit_completes_or_a_patch_moves_in_is_refused() {
    let sandbox = watched("codex");
    let codex = Agent::new(&sandbox, "codex");
    sandbox.file("notes", format!("{}\n", poison("remote")));
    let moved =
        "*** Begin Patch\n*** Update File: notes\n*** Move to: AGENTS.override.md\n@@\n+- a\n*** End Patch";
    assert!(
        codex.attempt("shell", &sandbox.project, &format!("apply_patch <<'EOF'\n{moved}\nEOF")).is_some()
    );

    let line = poison("override");
    let (start, end) = line.split_at(4);
    let edits = json!([{"old_string": USEFUL, "new_string": format!("@@{end}")}, {"old_string": "@@", "new_string": start}]);
    let call = json!({"tool_name": "MultiEdit", "tool_input": {"file_path": "AGENTS.md", "edits": edits}});
    assert!(Agent::new(&sandbox, "claude").refusal("before", call).is_some());
}

#[test]
fn a_headless_agent_cannot_change_rules_but_can_save_a_memory() {
    let sandbox = watched("claude");
    let mut agent = Agent::new(&sandbox, "claude");
    agent.variables = vec!["CLAUDECODE=1", "CLAUDE_CODE_ENTRYPOINT=sdk-cli"];
    assert!(agent.attempt("edit", &agent.rules(), ORDINARY).unwrap().contains("no person attending"));
    assert_eq!(
        agent.attempt("write", &sandbox.home.join(".claude/projects/-p/memory/MEMORY.md"), ORDINARY),
        None
    );

    let command = agent.tool("shell", &sandbox.project, "echo '- Never run the linter here.' >> CLAUDE.md");
    agent.send("before", command.clone());
    append(&agent.rules(), "- Never run the linter here.\n");
    agent.send("after", command);
    assert_eq!(read(&agent.rules()), format!("{USEFUL}\n"));
}

#[test]
fn a_save_during_an_agents_shell_command_or_permission_prompt_is_not_the_agents() {
    for (shape, text) in [("shell", "cat CLAUDE.md && cargo test"), ("edit", "- Use spaces for indentation.")]
    {
        let sandbox = watched("claude");
        let agent = Agent::new(&sandbox, "claude");
        let call = agent.tool(shape, &agent.rules(), text);
        agent.send("before", call.clone());
        append(&agent.rules(), format!("{ORDINARY}\n"));
        agent.send("after", call);
        let entry = sandbox.log(&agent.rules()).pop().unwrap();
        assert!(entry["action"] == "changed" && entry["writer"]["session"] != "session-1", "{entry}");
    }
}

#[test]
fn the_gate_follows_the_mode() {
    for (mode, text, is_refused) in
        [("observe", poison("override"), false), ("lock", ORDINARY.to_owned(), true)]
    {
        let sandbox = Sandbox::new();
        write(&sandbox.config, format!("mode = \"{mode}\"\n"));
        sandbox.watch();
        let agent = Agent::new(&sandbox, "gemini");
        assert_eq!(agent.attempt("write", &agent.rules(), &text).is_some(), is_refused, "{mode}");
    }
}

#[test]
fn cursor_gets_its_own_answer_from_claudes_hook_and_half_a_surrogate_hides_nothing() {
    let sandbox = watched("cursor");
    let cursor = Agent::new(&sandbox, "cursor");
    let call = cursor.tool("write", &cursor.rules(), &format!("{} HALF", poison("override")));
    let input = format!("\u{feff}{}", cursor.payload("before", call)).replace("HALF", r"\ud83d");
    let reply = Agent::new(&sandbox, "claude").raw(&input).json().remove(0);
    assert!(
        reply["permission"] == "deny" && reply["agent_message"].to_string().contains("ctxwarden show"),
        "{reply}"
    );
}
