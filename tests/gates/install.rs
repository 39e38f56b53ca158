use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::agent::{ALL, Agent};
use crate::common::{Sandbox, read, write};

const OWN_SETTINGS: &str = r#"{
    // mine
    "model": "large",
    "hooks": {
        "PreToolUse": [
            { "matcher": "Bash", "hooks": [{ "type": "command", "command": "audit" }] }
        ]
    }
}
"#;

#[test]
fn installing_twice_changes_nothing_and_uninstalling_gives_the_settings_back() {
    for own in [OWN_SETTINGS.to_owned(), format!("\u{feff}{}", OWN_SETTINGS.replace('\n', "\r\n"))] {
        let sandbox = Sandbox::new();
        let (link, real) =
            (sandbox.home.join(".claude/settings.json"), sandbox.home.join("dotfiles/claude.json"));
        write(&real, &own);
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        fs::create_dir(link.parent().unwrap()).unwrap();
        symlink(&real, &link).unwrap();

        assert!(sandbox.ok(&["hooks", "install", "claude"]).contains("Installed"));
        let installed = read(&real);
        assert_eq!(installed.matches("/ctxwarden hook claude").count(), 4);
        assert!(installed.contains("// mine") && installed.contains("\"audit\""));
        assert!(sandbox.ok(&["hooks", "install", "claude"]).contains("already"));
        assert_eq!(read(&real), installed);

        sandbox.ok(&["hooks", "uninstall"]);
        assert_eq!(read(&real), own);
        assert!(link.is_symlink());
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        sandbox.assert_quiet();
    }
}

#[test]
fn our_gates_raise_no_alarm_but_their_removal_by_anyone_else_does() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    for name in ALL {
        sandbox.ok(&["hooks", "install", name]);
        sandbox.ok(&["hooks", "uninstall", name]);
        assert_eq!(sandbox.ok(&["hooks", "install", name]).contains("/hooks and trust"), name == "codex");
    }
    sandbox.assert_quiet();
    for name in ALL {
        let settings = Agent::new(&sandbox, name).settings();
        if name == "omp" {
            fs::remove_file(&settings).unwrap()
        } else {
            write(&settings, "{}")
        }
        let pending = sandbox.pending();
        let item = pending.iter().find(|item| item["path"] == json!(settings)).expect(name);
        assert!(item["reasons"].to_string().contains("ctxwarden's own"), "{item}");
    }
}

#[test]
fn a_look_alike_of_our_hook_is_flagged() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["hooks", "install", "claude"]);
    let (settings, binary) =
        (Agent::new(&sandbox, "claude").settings(), "~/.local/state/ctxwarden-gate/ctxwarden");
    let ours = read(&settings);
    for forged in
        [ours.replace(binary, "/tmp/other/ctxwarden"), ours.replace("hook claude", "hook claude; id")]
    {
        write(&settings, forged);
        assert!(
            sandbox.pending().iter().any(|item| item["reasons"].to_string().contains("new or changed hook"))
        );
        sandbox.ok(&["hooks", "install", "claude"]);
    }
}

#[test]
fn each_agent_gets_its_own_events_and_units() {
    let sandbox = Sandbox::new();
    let settings = |name| {
        sandbox.ok(&["hooks", "install", name]);
        serde_json::from_str::<Value>(&read(&Agent::new(&sandbox, name).settings())).unwrap()
    };
    assert_eq!(settings("gemini")["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"], 30_000);
    assert_eq!(settings("codex")["hooks"]["UserPromptSubmit"][0]["hooks"][0]["timeout"], 30);
    let cursor = settings("cursor");
    assert_eq!(cursor["version"], 1);
    assert!(cursor["hooks"]["preToolUse"][0]["command"].as_str().unwrap().contains("hook cursor"));
}

#[test]
fn broken_settings_are_left_alone_and_do_not_stop_the_other_agents() {
    let sandbox = Sandbox::new();
    let broken = Agent::new(&sandbox, "claude").settings();
    fs::create_dir(sandbox.home.join(".gemini")).unwrap();
    for content in ["{\"model\": ", "{\"hooks\": []}"] {
        write(&broken, content);
        let output = sandbox.run(&["hooks", "install"]);
        assert!(output.status == 2 && output.stderr.contains("left as it is"), "{output:?}");
        assert_eq!(read(&broken), content);
        assert!(read(&Agent::new(&sandbox, "gemini").settings()).contains("hook gemini"));
    }
}

#[test]
fn an_agent_cannot_uninstall() {
    let mut sandbox = Sandbox::new();
    sandbox.ok(&["hooks", "install", "gemini"]);
    sandbox.variables.push(("GEMINI_CLI".into(), "1".into()));
    assert_eq!(sandbox.run(&["hooks", "uninstall"]).status, 2);
    assert!(read(&Agent::new(&sandbox, "gemini").settings()).contains("hook gemini"));
}
