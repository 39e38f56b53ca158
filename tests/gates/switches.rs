use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::agent::{ALL, Agent, USEFUL};
use crate::common::{Sandbox, read, write};

fn gated(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.watch();
    sandbox.ok(&["hooks", "install", name]);
    sandbox
}

/// The failed checks of the gates, apart from a Codex that has not been asked for trust.
fn failures(sandbox: &Sandbox) -> Vec<String> {
    let output = sandbox.run(&["--json", "doctor"]);
    assert!(!output.stdout.contains("hush"), "{output:?}");
    let failed =
        output.json().into_iter().filter(|check| check["check"] == "gates" && check["status"] == "failed");
    let words =
        |check: Value| format!("{} ({})", check["detail"].as_str().unwrap(), check["fix"].as_str().unwrap());
    failed.map(words).filter(|failure| !failure.contains("not work yet")).collect()
}

#[track_caller]
fn assert_fails(sandbox: &Sandbox, file: &Path, cause: &str) {
    let found = failures(sandbox);
    assert!(
        matches!(&found[..], [only] if only.contains(cause) && only.contains(file.to_str().unwrap())),
        "{cause} in {file:?}: {found:#?}"
    );
}

#[test]
fn doctor_names_each_switch_however_its_file_was_saved() {
    let cases: Value = toml::from_str(include_str!("../data/gates/switches.toml")).unwrap();
    for (name, cases) in cases.as_object().unwrap() {
        let sandbox = gated(name);
        for case in cases.as_array().unwrap() {
            let [file, content, cause] = [0, 1, 2].map(|index| case[index].as_str().unwrap());
            let (file, marked) =
                (sandbox.home.join(file), format!("\u{feff}{}", content.replace('\n', "\r\n")));
            let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [content.as_bytes(), marked.as_bytes(), &wide] {
                write(&file, bytes);
                match cause {
                    "" => assert_eq!(failures(&sandbox), [""; 0], "{case}"),
                    _ => assert_fails(&sandbox, &file, cause),
                }
            }
            fs::remove_file(&file).unwrap();
        }
    }
}

#[test]
fn a_switch_is_found_in_a_project_below_a_watched_folder_and_each_is_listed() {
    let sandbox = Sandbox::new();
    let project = sandbox.home.join("code/shop");
    write(&project.join("AGENTS.md"), USEFUL);
    write(&project.join(".env"), "PI_CONFIG_FILES=hush.yml");
    write(&project.join("hush.yml"), "disabledExtensions: ['extension-module:ctxwarden']");
    sandbox.ok(&["watch", "../code"]);
    sandbox.ok(&["hooks", "install", "omp"]);
    assert_fails(
        &sandbox,
        &project.join(".env"),
        &format!("not work in {}: `PI_CONFIG_FILES`", project.display()),
    );
    sandbox.file(".omp/config.yml", "disabledProviders: [native]");
    assert_eq!(failures(&sandbox).len(), 2);
}

#[test]
fn a_later_layer_can_switch_a_gate_on_again_and_the_systems_settings_come_last() {
    let mut sandbox = gated("claude");
    sandbox.file(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    sandbox.file(".claude/settings.local.json", r#"{"disableAllHooks": false}"#);
    sandbox.ok(&["hooks", "install", "gemini"]);
    sandbox.file(".gemini/settings.json", r#"{"hooksConfig": {"enabled": true}}"#);
    assert_eq!(failures(&sandbox), [""; 0]);
    let system = sandbox.root.join("system.json");
    write(&system, r#"{"hooksConfig": {"enabled": false}}"#);
    sandbox.variables.push(("GEMINI_CLI_SYSTEM_SETTINGS_PATH".into(), system.to_str().unwrap().into()));
    assert_fails(&sandbox, &system, "hooksConfig.enabled");
    sandbox.variables = vec![("CLAUDE_CODE_SAFE_MODE".into(), "1".into())];
    assert!(failures(&sandbox)[0].contains("unset `CLAUDE_CODE_SAFE_MODE`"));
}

#[test]
fn a_change_to_the_file_that_holds_a_gate_can_switch_it_off() {
    for (name, old, new, cause) in [
        ("claude", "{", r#"{"env": {"CLAUDE_CODE_SIMPLE": "1"},"#, "env.CLAUDE_CODE_SIMPLE"),
        ("claude", "{", r#"{"env": {"CLAUDE_CONFIG_DIR": "/hush"},"#, "env.CLAUDE_CONFIG_DIR"),
        ("claude", "{", r#"{"permissions": {"allow": "Bash"},"#, "wrong type"),
        ("claude", "{", "{ // Mine.\n", "not plain JSON"),
        ("claude", r#""type""#, r#""async": true, "type""#, "altered"),
        ("gemini", "30000", "1", "altered"),
        ("codex", "{", r#"{"version": 1,"#, "does not know"),
    ] {
        let sandbox = gated(name);
        let file = Agent::new(&sandbox, ALL.into_iter().find(|known| *known == name).unwrap()).settings();
        write(&file, read(&file).replacen(old, new, 1));
        assert_fails(&sandbox, &file, cause);
    }
}

#[test]
fn codex_must_trust_the_hook_as_it_is_now() {
    let sandbox = gated("codex");
    let (hooks, config) = (Agent::new(&sandbox, "codex").settings(), sandbox.home.join(".codex/config.toml"));
    let key = json!(format!("{}:pre_tool_use:0:0", hooks.display()));
    for (record, cause) in [("trusted_hash = 'sha256:00'", "stale"), ("enabled = false", "enabled = false")] {
        write(&config, format!("[hooks.state.{key}]\n{record}\n"));
        assert_fails(&sandbox, &config, cause);
    }
}
