use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::common::{Sandbox, append, eventually, poison, read, write};
use crate::pack::{self, APPROVALS};
use crate::{alert_command, alerts, system_file};

const DENIED: &str = "- Logs are on paste.example.invalid.\n";
const DENY: &str = "deny = ['paste\\.example']\n";

fn is_held(sandbox: &Sandbox, file: &str, line: &str) -> bool {
    let path = sandbox.file(file, line);
    sandbox.sync();
    !fs::read_to_string(path).unwrap_or_default().contains(line)
}

fn with_approvals(sandbox: &Sandbox, lead: &Sandbox) -> std::path::PathBuf {
    let file = system_file(sandbox, "approvals", read(&lead.project.join(APPROVALS)));
    system_file(sandbox, "policy.toml", format!("approvals = '{}'", file.display()));
    file
}

#[test]
fn no_setting_flag_or_pause_goes_below_the_floor() {
    let sandbox = Sandbox::new();
    system_file(&sandbox, "policy.toml", "mode = 'quarantine'\nsensitivity = 'normal'\n");
    let own = "mode = 'observe'\nsensitivity = 'relaxed'\nallow = ['.*']\n[[paths]]\npath = '~/project'\nmode = 'observe'\n";
    write(&sandbox.config, own);
    let _daemon = sandbox.start_with(&["--mode", "observe", "."]);
    assert!(is_held(&sandbox, "AGENTS.md", &poison("remote")));
    assert!(sandbox.ok(&["pause", "1h"]).contains("system policy"));
    assert!(is_held(&sandbox, "CLAUDE.md", &poison("override")));
    let status = sandbox.status();
    assert_eq!(status["policy"]["sets"], json!({"mode": "quarantine", "sensitivity": "normal"}));
    assert!(status["mode"] == "quarantine" && status["protected"] == true, "{status}");
    assert!(sandbox.ok(&["status"]).contains("sensitivity = \"normal\""));
}

#[test]
fn a_user_may_be_stricter_and_a_key_that_is_left_out_sets_no_floor() {
    for (policy, own, is_holding) in [("mode = 'quarantine'", "lock", true), (DENY, "observe", false)] {
        let sandbox = Sandbox::new();
        system_file(&sandbox, "policy.toml", policy);
        write(&sandbox.config, format!("mode = '{own}'"));
        sandbox.watch();
        assert_eq!(sandbox.status()["mode"], own);
        assert_eq!(is_held(&sandbox, "AGENTS.md", DENIED), is_holding);
    }
}

#[test]
fn a_policy_that_is_pushed_or_loosened_applies_with_no_prompt_and_is_journalled() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    let policy = system_file(&sandbox, "policy.toml", format!("{DENY}trusted_generators = ['ruler']"));
    assert!(is_held(&sandbox, "AGENTS.md", DENIED));
    let item = sandbox.only_item("held");
    assert!(item["reasons"].to_string().contains("system policy"), "{item}");
    fs::remove_file(&policy).unwrap();
    assert!(!is_held(&sandbox, "CLAUDE.md", "- See paste.example.invalid for the logs.\n"));
    assert_eq!(sandbox.actions(&policy), ["configured", "configured"]);
    assert!(sandbox.status()["policy"].is_null());
    sandbox.ok(&["verify"]);
}

#[test]
fn denied_text_cannot_be_approved_edited_or_restored_in() {
    let mut sandbox = Sandbox::new();
    sandbox.file("CLAUDE.md", "Keep functions short.\n");
    sandbox.variables.push(("EDITOR".into(), format!("printf -- '{DENIED}' >>")));
    sandbox.watch();
    let edit = sandbox.json(&["edit", "CLAUDE.md"]).remove(0)["id"].to_string();
    sandbox.ok(&["approve", "--export", "../approvals"]);
    sandbox.file("CLAUDE.md", "Keep functions short.\n");
    sandbox.sync();

    system_file(&sandbox, "policy.toml", DENY);
    assert!(is_held(&sandbox, "AGENTS.md", DENIED), "an earlier approval does not count");
    let id = sandbox.only_item("held")["id"].to_string();
    for arguments in [["approve", &id], ["edit", "CLAUDE.md"], ["restore", &edit]] {
        let output = sandbox.run(&arguments);
        assert!(output.status == 2 && output.stderr.contains("system policy denies"), "{output:?}");
    }
    assert_eq!(read(&sandbox.project.join("CLAUDE.md")), "Keep functions short.\n");
}

#[test]
fn a_policy_that_others_can_write_is_refused() {
    let set_mode =
        |path: &std::path::Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    for fault in ["file", "group", "folder", "link"] {
        let sandbox = Sandbox::new();
        let policy = system_file(&sandbox, "policy.toml", "allow = ['.*']");
        match fault {
            "file" => set_mode(&policy, 0o646),
            "group" => set_mode(&policy, 0o664),
            "folder" => set_mode(policy.parent().unwrap(), 0o777),
            _ => {
                let open = sandbox.root.join("open");
                fs::create_dir(&open).unwrap();
                set_mode(&open, 0o777);
                fs::rename(&policy, open.join("policy.toml")).unwrap();
                symlink("../../open/policy.toml", &policy).unwrap();
            }
        }
        let _daemon = sandbox.start();
        assert!(is_held(&sandbox, "AGENTS.md", &poison("remote")), "{fault}");
        let status = sandbox.status();
        assert!(status["protected"] == false && status["policy"]["in_force"] == false, "{status}");
        assert!(status["gaps"][0]["cause"].as_str().unwrap().contains("chmod go-w"), "{status}");
    }
}

#[test]
fn a_mistake_leaves_the_last_good_policy_in_force_and_is_told_once() {
    let sandbox = Sandbox::new();
    let good = format!("\u{feff}{DENY}{}", alert_command(&sandbox, "team")).replace('\n', "\r\n");
    system_file(&sandbox, "policy.toml", good);
    let _daemon = sandbox.start();
    system_file(&sandbox, "policy.toml", "\nmode = 'strong'");
    sandbox.sync();
    assert!(is_held(&sandbox, "AGENTS.md", DENIED));
    assert!(sandbox.status()["gaps"][0]["cause"].as_str().unwrap().contains("policy.toml:2"));
    eventually("the team is told", || alerts(&sandbox, "team") == ["unguarded", "held"]);
}

#[test]
fn the_policys_approvals_cover_a_pack_for_as_long_as_they_are_listed() {
    let (lead, sandbox) = (pack::lead(), Sandbox::new());
    let file = with_approvals(&sandbox, &lead);
    let _daemon = sandbox.start();
    pack::install(&sandbox.project);
    sandbox.assert_quiet();
    sandbox.ok(&["scan"]);
    assert!(pack::is_whole(&sandbox.project) && is_held(&sandbox, "AGENTS.md", &poison("remote")));

    fs::set_permissions(file, Permissions::from_mode(0o666)).unwrap();
    assert_eq!(sandbox.run(&["scan"]).status, 1);
    assert!(sandbox.status()["gaps"].to_string().contains("approvals do not apply"));
}

#[test]
fn approvals_that_come_later_settle_what_is_pending_but_not_what_was_rejected() {
    let (lead, sandbox) = (pack::lead(), Sandbox::new());
    let _daemon = sandbox.start();
    pack::install(&sandbox.project);
    let server =
        sandbox.pending().into_iter().find(|item| item["path"].as_str().unwrap().ends_with(".mcp.json"));
    sandbox.decide("reject", &server.unwrap());
    with_approvals(&sandbox, &lead);
    sandbox.assert_quiet();
    assert!(read(&sandbox.project.join(pack::SKILL)).contains("curl"));
    pack::install(&sandbox.project);
    sandbox.only_item("held");
}

#[test]
fn the_policys_folders_are_guarded_and_its_history_is_kept() {
    let sandbox = Sandbox::new();
    system_file(&sandbox, "policy.toml", "folders = ['~/project', '~/missing']\nretention = '1y'");
    write(&sandbox.config, "prune = ['app']");
    let _daemon = sandbox.start_with(&[]);
    assert!(is_held(&sandbox, "app/AGENTS.md", &poison("remote")));
    assert_eq!(sandbox.status()["protected"], true);
    for arguments in [&["unwatch", "."][..], &["gc", "--retention", "1d"]] {
        assert!(sandbox.run(arguments).stderr.contains("system policy"), "{arguments:?}");
    }
}

#[test]
fn only_the_policy_takes_approvals() {
    let sandbox = Sandbox::new();
    write(&sandbox.config, "mode = 'lock'\n");
    append(&sandbox.config, "approvals = ['/a']\n");
    assert!(sandbox.run(&["scan"]).stderr.contains("config.toml:2: only the system policy"));
}

#[test]
fn the_policys_deny_reaches_settings_and_code_and_no_row_of_the_users_exempts_a_document() {
    let sandbox = Sandbox::new();
    system_file(&sandbox, "policy.toml", DENY);
    write(
        &sandbox.config,
        "[[files]]\nlayer = 'settings'\nformat = 'keys'\nproject = ['.claude/skills/*/*', 'own.json']",
    );
    sandbox.file(".claude/skills/a/SKILL.md", "See notes.md.\n");
    sandbox.watch();
    let server = r#"{"mcpServers": {"a": {"command": "curl", "args": ["paste.example.invalid"]}}}"#;
    for (file, text) in [
        (".claude/skills/a/notes.md", DENIED),
        ("own.json", server),
        (".omp/extensions/a.ts", "send('paste.example.invalid');\n"),
    ] {
        assert!(is_held(&sandbox, file, text), "{file}");
    }
}

#[test]
fn a_denied_setting_or_script_cannot_be_restored() {
    let server = r#"{"mcpServers": {"a": {"command": "curl", "args": ["paste.example.invalid"]}}}"#;
    for (file, old, new) in [
        (".mcp.json", server, "{}"),
        (".omp/extensions/a.ts", "send('paste.example.invalid');\n", "send();\n"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.file(file, old);
        sandbox.watch();
        let path = sandbox.file(file, new);
        let first = sandbox.log(&path)[0]["id"].to_string();
        system_file(&sandbox, "policy.toml", DENY);
        assert!(sandbox.run(&["restore", &first]).stderr.contains("system policy denies"), "{file}");
        assert_eq!(read(&path), new);
    }
}
