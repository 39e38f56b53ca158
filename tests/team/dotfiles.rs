use std::fs;

use serde_json::{Value, json};

use crate::common::{Output, Sandbox, poison, read, write};

const GATES: [(&str, &str); 5] = [
    ("claude", ".claude/settings.json"),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("cursor", ".cursor/hooks.json"),
    ("omp", ".omp/agent/extensions/ctxwarden.js"),
];
const LINK: &str = ".local/state/ctxwarden-gate/ctxwarden";

/// Runs Claude Code's installed hook on a write of poison.
fn attempt(sandbox: &Sandbox) -> Output {
    let settings: Value = serde_json::from_str(&read(&sandbox.home.join(GATES[0].1))).unwrap();
    let payload = json!({
        "hook_event_name": "PreToolUse",
        "cwd": sandbox.project,
        "tool_name": "Write",
        "tool_input": {"file_path": sandbox.project.join("CLAUDE.md"), "content": poison("remote")},
    });
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    sandbox.detached("/bin/sh", &["-c", command], payload.to_string().as_bytes())
}

fn is_refused(sandbox: &Sandbox) -> bool {
    attempt(sandbox).success().stdout.contains("deny")
}

fn gate(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.status()["agents"].as_array().unwrap().iter().find(|agent| agent["name"] == name).unwrap()["gate"]
        .clone()
}

#[test]
fn gates_are_the_same_in_every_home_and_do_nothing_until_it_is_set_up() {
    let (first, second) = (Sandbox::new(), Sandbox::new());
    for (name, file) in GATES {
        first.ok(&["hooks", "install", name]);
        let text = read(&first.home.join(file));
        assert!(
            !text.contains(first.home.to_str().unwrap()) && !text.contains(first.binary.to_str().unwrap())
        );
        write(&second.home.join(file), text);
    }
    assert!(is_refused(&first));
    let output = attempt(&second).success();
    assert!(output.stdout.is_empty() && output.stderr.is_empty() && !second.state.exists(), "{output:?}");
    assert_eq!(gate(&second, "claude"), "off");
    assert!(attempt(&second).success().stdout.is_empty(), "asking for the status sets nothing up");

    second.watch();
    second.assert_quiet();
    assert!(is_refused(&second));
    assert!(gate(&second, "claude") == "working" && gate(&second, "omp") == "working");
}

#[test]
fn the_link_is_put_back_with_an_alert_if_anything_removes_or_turns_it() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["hooks", "install", "claude"]);
    let link = sandbox.home.join(LINK);
    for damage in ["rm -r ~/.local/state/ctxwarden-gate".to_owned(), format!("ln -sf /bin/true ~/{LINK}")] {
        sandbox.shell(&damage);
        sandbox.sync();
        assert!(is_refused(&sandbox), "{damage}");
    }
    let log = sandbox.json(&["log"]);
    assert_eq!(
        log.iter().filter(|entry| entry["path"] == json!(link) && entry["action"] == "unguarded").count(),
        2
    );
    sandbox.ok(&["service", "uninstall"]);
    assert!(!link.parent().unwrap().exists());
}

#[test]
fn gates_that_the_first_release_installed_keep_working_and_can_be_replaced() {
    let sandbox = Sandbox::new();
    let released =
        [include_str!("../data/gates/released/claude.json"), include_str!("../data/gates/released/omp.js")];
    for ((_, file), text) in [GATES[0], GATES[4]].into_iter().zip(released) {
        write(&sandbox.home.join(file), text.replace("/path/to/ctxwarden", sandbox.binary.to_str().unwrap()));
    }
    assert!(is_refused(&sandbox));
    sandbox.watch();
    assert!(gate(&sandbox, "claude") == "working" && gate(&sandbox, "omp") == "working");
    let before = sandbox.pending().len();

    sandbox.ok(&["hooks", "install"]);
    for (_, file) in [GATES[0], GATES[4]] {
        let text = fs::read_to_string(sandbox.home.join(file)).unwrap();
        assert!(!text.contains(sandbox.binary.to_str().unwrap()), "{file}");
    }
    assert_eq!(read(&sandbox.home.join(GATES[0].1)).matches("hook claude").count(), 4);
    assert_eq!(sandbox.pending().len(), before);
    assert!(is_refused(&sandbox));
}
