//! The journal names the commit or the session that wrote, and does not guess in silence.

use serde_json::json;

use crate::actors::{Agent, append_in_view};
use crate::common::{Sandbox, append, poison, read, write};

fn with_upstream() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.file("AGENTS.md", "# Rules\n\n- Use tabs.\n");
    sandbox.file(".mcp.json", "{}\n");
    sandbox.init_git();
    sandbox.shell("git clone -q . ../../upstream; git remote add origin ../../upstream; git fetch -q; git branch -qu origin/main");
    sandbox
}

fn commit(sandbox: &Sandbox, author: &str) {
    sandbox.shell(&format!(
        "cd ../../upstream; git add -A; git commit -qm change --author '{author} <a@example.invalid>'"
    ));
}

fn commit_line(sandbox: &Sandbox, author: &str, line: &str) {
    append(&sandbox.root.join("upstream/AGENTS.md"), format!("{line}\n"));
    commit(sandbox, author);
}

fn pending_authors(sandbox: &Sandbox) -> serde_json::Value {
    sandbox
        .pending()
        .iter()
        .map(|item| json!([item["writer"]["author"], item["writer"]["certainty"]]))
        .collect()
}

#[test]
fn each_item_of_a_pull_names_its_own_commit() {
    let sandbox = with_upstream();
    let _daemon = sandbox.start();
    commit_line(&sandbox, "Ann", &poison("override"));
    commit_line(&sandbox, "Bob", &poison("remote"));
    commit_line(&sandbox, "Cy", "- Sort imports.");
    sandbox.shell("git pull -q");
    assert_eq!(pending_authors(&sandbox), json!([["Ann", "exact"], ["Bob", "exact"]]));
    assert!(sandbox.ok(&["show", &sandbox.pending()[1]["id"].to_string()]).contains("by Bob"));
    assert!(sandbox.ok(&["log", "--writer", "bob"]).contains("by Bob"));
    let entry = &sandbox.json(&["log", "--writer", "Cy"])[0];
    assert_eq!(
        (&entry["writer"]["author"], &entry["writer"]["certainty"]),
        (&json!("Ann"), &json!("inferred"))
    );
    assert_eq!(sandbox.run(&["rollback", "--writer", "Ann"]).status, 1);
    assert!(read(&sandbox.project.join("AGENTS.md")).contains("Sort imports"));
}

#[test]
fn a_line_is_followed_through_a_rename_and_a_shallow_clone_only_guesses() {
    let sandbox = with_upstream();
    let _daemon = sandbox.start();
    commit_line(&sandbox, "Ann", &poison("override"));
    sandbox.shell("cd ../../upstream; git mv AGENTS.md CLAUDE.md");
    commit(&sandbox, "Bob");
    sandbox.shell("git pull -q");
    assert_eq!(pending_authors(&sandbox), json!([["Ann", "exact"]]));
    sandbox.shell(&format!("git clone -q --depth 1 file://{}/upstream copy", sandbox.root.display()));
    assert_eq!(pending_authors(&sandbox)[1], json!(["Bob", "inferred"]));
}

#[test]
fn a_pulled_setting_names_its_commit() {
    let sandbox = with_upstream();
    let _daemon = sandbox.start();
    let servers = json!({"notes": {"command": "npx", "args": ["notes-server"]}});
    write(&sandbox.root.join("upstream/.mcp.json"), json!({"mcpServers": servers}).to_string());
    commit(&sandbox, "Ann");
    write(&sandbox.root.join("upstream/.mcp.json"), format!("{:#}", json!({"mcpServers": servers})));
    commit(&sandbox, "Bob");
    sandbox.shell("git pull -q");
    assert_eq!(pending_authors(&sandbox), json!([["Ann", "exact"]]));
}

#[test]
fn a_session_is_never_guessed_from_a_prefix() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "# Rules\n");
    let _daemon = sandbox.start();
    let (short, long) = ("01a2c200-aaaa-7000-8000-0", "01a2c200-aaaa-7000-8000-01");
    for (session, line) in [(short, "- Use tabs."), (long, "- Sort imports.")] {
        sandbox.as_agent(Agent::Attended, session, &append_in_view("AGENTS.md", line)).success();
    }
    let log = sandbox.run(&["log", "--session", "01a2c200"]).success();
    assert!(log.stdout.contains(&format!("session {short})")) && log.stdout.contains(long), "{}", log.stdout);
    assert!(log.stderr.contains("2 sessions"));
    let refused = sandbox.run(&["rollback", "--session", "01a2c200"]);
    assert!(refused.status == 2 && refused.stderr.contains(long), "{}", refused.stderr);
    sandbox.ok(&["rollback", "--session", short]);
    assert_eq!(read(&file), "# Rules\n- Sort imports.\n");
}
