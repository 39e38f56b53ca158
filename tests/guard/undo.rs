//! Undoing a change to settings gives back what was there, and the state folder gets no other key.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::common::{Sandbox, read, write};
use crate::releases;

const LOGIN: &str = "unguarded-login-value";
const TOKEN: &str = "old-server-token";

fn servers(command: &str, token: &str) -> String {
    json!({"login": LOGIN, "mcpServers": {"db": {"command": command, "env": {"TOKEN": token}}}}).to_string()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn guarding(mode: &str, name: &str, content: impl AsRef<[u8]>) -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    write(&sandbox.config, format!("mode = '{mode}'\n"));
    let file = sandbox.file(name, content);
    sandbox.watch();
    (sandbox, file)
}

fn locked() -> (Sandbox, PathBuf) {
    guarding("lock", ".mcp.json", servers("old", TOKEN))
}

fn flagging() -> (Sandbox, PathBuf) {
    guarding("quarantine", ".mcp.json", servers("old", TOKEN))
}

fn journal(sandbox: &Sandbox) -> Connection {
    Connection::open(sandbox.state.join("journal.db")).unwrap()
}

fn names_in(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder).into_iter().flatten();
    files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
}

#[track_caller]
fn assert_private(sandbox: &Sandbox) {
    assert!(!sandbox.journal_contains(LOGIN) && !sandbox.journal_contains(TOKEN));
    assert_eq!(names_in(&sandbox.state.join("parked")), [""; 0]);
}

#[test]
fn a_changed_value_comes_back_when_it_is_rejected_or_held() {
    let hook = |matcher, command| {
        let group = json!({"matcher": matcher, "hooks": [{"command": command, "env": {"K": TOKEN}}]});
        json!({"login": LOGIN, "hooks": {"PreToolUse": [group]}}).to_string()
    };
    let hooks = |matcher, first| {
        let group = json!({"matcher": matcher, "hooks": [{"command": first}, {"command": "second"}]});
        let last = json!({"matcher": "Read", "hooks": [{"command": "last"}]});
        json!({"hooks": {"PreToolUse": [group, last]}}).to_string()
    };
    let ungrouped = |first| json!({"hooks": {"stop": [{"command": first}, {"command": "last"}]}}).to_string();
    let toml_hooks = |first| {
        let hook = |command| format!("[[hooks.Stop.hooks]]\ncommand = \"{command}\"\n");
        format!("[[hooks.Stop]]\n{}{}", hook(first), hook("last"))
    };
    let toml = |command| format!("login = '{LOGIN}'\r\n[mcp_servers.db]\r\ncommand = \"{command}\"\r\n");
    let list = |value: Value| json!({"login": LOGIN, "context": {"fileName": value}}).to_string();
    for (name, old, new) in [
        (".mcp.json", servers("old", TOKEN), servers("new", "other")),
        (".mcp.json", servers("old", TOKEN), servers("old", TOKEN).replace("\"db\"", "\"renamed\"")),
        (".claude/settings.json", hook("Write", "lint"), hook("Edit", "planted")),
        (".claude/settings.json", hooks("Write", "lint"), hooks("Write", "planted")),
        (".claude/settings.json", hooks("Write", "lint"), hooks("Edit", "lint")),
        (".cursor/hooks.json", ungrouped("lint"), ungrouped("planted")),
        ("../.codex/config.toml", toml_hooks("lint"), toml_hooks("planted")),
        (".gemini/settings.json", list(json!("A.md")), list(json!(["B.md", "C.md"]))),
        ("../.codex/config.toml", toml("old"), toml("new")),
        (
            ".omp/config.yml",
            format!("login: {LOGIN}\nshellPath: a\n"),
            format!("login: {LOGIN}\nshellPath: b\n"),
        ),
    ] {
        let meaning = |text: &str| serde_json::from_str(text).unwrap_or(json!(text));
        for (mode, state) in [("quarantine", "flagged"), ("lock", "held")] {
            let (sandbox, file) = guarding(mode, name, &old);
            write(&file, &new);
            let item = sandbox.only_item(state);
            if state == "flagged" {
                sandbox.decide("reject", &item);
            }
            assert_eq!(meaning(&read(&file)), meaning(&old));
            sandbox.decide("approve", &item);
            assert_eq!(meaning(&read(&file)), meaning(&new));
            sandbox.assert_quiet();
            assert_private(&sandbox);
        }
    }
}

#[test]
fn rejecting_a_removal_brings_the_rule_back() {
    let old = r#"{"permissions": {"deny": ["Read(.env)"]}, "sandbox": {"enabled": true}}"#;
    let new = r#"{"permissions": {"deny": []}, "sandbox": {"enabled": false}}"#;
    let (sandbox, file) = guarding("quarantine", ".claude/settings.json", old);
    write(&file, new);
    let item = sandbox.only_item("flagged");
    for (verb, expected) in [("reject", old), ("approve", new), ("reject", old)] {
        sandbox.decide(verb, &item);
        assert_eq!(parsed(&read(&file)), parsed(expected));
        sandbox.assert_quiet();
    }
}

#[test]
fn approving_never_overwrites_a_later_edit() {
    let (sandbox, file) = locked();
    write(&file, servers("first", TOKEN));
    let first = sandbox.only_item("held");
    write(&file, servers("second", TOKEN));
    sandbox.decide("approve", &sandbox.pending()[1]);
    let refused = sandbox.run(&["approve", &first["id"].to_string()]);
    assert!(refused.status != 0 && refused.stderr.contains("mcpServers.db has been edited"), "{refused:?}");
    assert_eq!(read(&file), servers("second", TOKEN));
}

#[test]
fn a_value_that_left_while_flagged_is_flagged_when_it_returns() {
    let (sandbox, file) = flagging();
    write(&file, servers("first", TOKEN));
    let first = sandbox.only_item("flagged");
    write(&file, servers("second", TOKEN));
    sandbox.decide("reject", &sandbox.only_item("flagged"));
    assert_eq!(sandbox.only_item("flagged")["id"], first["id"]);
    sandbox.decide("reject", &first);
    assert_eq!(parsed(&read(&file)), parsed(&servers("old", TOKEN)));
}

#[test]
fn restore_and_rollback_change_only_guarded_keys() {
    let (sandbox, file) = flagging();
    let enrolled = sandbox.log(&file)[0]["id"].to_string();
    for command in [&["rollback", "--since", "1h"][..], &["restore", &enrolled]] {
        write(&file, r#"{"theme": "dark", "mcpServers": {"planted": {"command": "x"}}}"#);
        sandbox.ok(command);
        let old = parsed(&servers("old", TOKEN));
        assert_eq!(parsed(&read(&file)), json!({"theme": "dark", "mcpServers": old["mcpServers"]}));
        sandbox.assert_quiet();
    }
    assert_private(&sandbox);
}

#[test]
fn a_purged_value_is_never_replaced_by_nothing() {
    let (sandbox, file) = flagging();
    write(&file, servers("new", "rotated"));
    let id = sandbox.only_item("flagged")["id"].to_string();
    let purge = sandbox.detached(&sandbox.binary, &["gc", "--purge"], TOKEN.as_bytes()).success();
    assert!(purge.stdout.contains("Purged"), "{purge:?}");
    let refused = sandbox.run(&["reject", &id]);
    assert!(refused.status != 0 && refused.stderr.contains("purged"), "{refused:?}");
    let partial = sandbox.run(&["rollback", "--since", "1h"]);
    assert!(partial.status == 1 && partial.stderr.contains("by hand"), "{partial:?}");
    assert_eq!(read(&file), servers("new", "rotated"));
    sandbox.only_item("flagged");
}

#[test]
fn retention_drops_only_the_values_that_nothing_needs() {
    let (sandbox, file) = locked();
    let kept =
        || journal(&sandbox).query_row("SELECT count(*) FROM originals", [], |row| row.get::<_, i64>(0));
    write(&file, servers("new", "rotated"));
    let item = sandbox.only_item("held");
    sandbox.ok(&["gc", "--retention", "0s"]);
    sandbox.decide("approve", &item);
    assert_eq!(read(&file), servers("new", "rotated"));
    sandbox.ok(&["gc", "--retention", "0s"]);
    assert_eq!(kept().unwrap(), 1);
}

#[test]
fn a_kill_at_any_step_leaves_a_whole_file_with_its_mode_links_and_encoding() {
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    let content = |file: &Path| parsed(&encoding_rs::UTF_8.decode(&fs::read(file).unwrap()).0);
    let (old, new) = (servers("old", TOKEN), servers(&"new".repeat(50), "other"));
    for (is_linked, point) in [
        (false, "after-commit"),
        (false, "before-swap"),
        (false, "after-swap"),
        (true, "after-grow"),
        (true, "after-write"),
    ] {
        let (mut sandbox, file) = guarding("lock", ".mcp.json", utf16(&old));
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        if is_linked {
            fs::hard_link(&file, sandbox.root.join("link")).unwrap();
        }
        write(&file, utf16(&new));
        sandbox.variables.push(("CTXWARDEN_FAULTS".into(), point.into()));
        let killed = sandbox.run(&["sync"]);
        assert!(killed.status != 0 || !cfg!(target_os = "linux"), "{point}");
        assert!([parsed(&old), parsed(&new)].contains(&content(&file)), "{point}");
        assert_private(&sandbox);
        sandbox.variables.clear();
        let item = sandbox.only_item("held");
        assert_eq!(content(&file), parsed(&old), "{point}");
        assert_eq!(names_in(&sandbox.project), [".mcp.json"]);
        sandbox.decide("approve", &item);
        assert_eq!(content(&file), parsed(&new), "{point}");
        let metadata = fs::metadata(&file).unwrap();
        assert_eq!((metadata.mode() & 0o777, metadata.nlink()), (0o640, 1 + u64::from(is_linked)));
        assert!(fs::read(&file).unwrap().starts_with(&[0xfe, 0xff]));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_save_that_meets_the_exchange_is_kept() {
    let (mut sandbox, file) = locked();
    write(&file, servers("new", TOKEN));
    sandbox.variables.push(("CTXWARDEN_FAULTS".into(), "pause-before-swap".into()));
    std::thread::scope(|scope| {
        scope.spawn(|| sandbox.sync());
        let paused = sandbox.project.join("paused");
        crate::common::eventually("the exchange is about to be made", || paused.exists());
        let saved = sandbox.file("saved", servers("new", TOKEN).replace("\"login\"", "\"theme\""));
        fs::rename(saved, &file).unwrap();
        fs::remove_file(paused).unwrap();
    });
    assert_eq!(parsed(&read(&file)), parsed(&servers("old", TOKEN).replace("\"login\"", "\"theme\"")));
}

#[test]
fn what_format_2_left_of_a_settings_file_is_repaired_and_scrubbed() {
    let sandbox = releases::with_state(releases::FORMAT_2);
    let (old, new) = (servers("planted", TOKEN), json!({"login": LOGIN}).to_string());
    let file = sandbox.file(".mcp.json", format!("{new}{}", &old[new.len()..]));
    let (path, project) = (file.to_str().unwrap(), sandbox.project.to_str().unwrap());
    let db = journal(&sandbox);
    db.execute("INSERT INTO files VALUES (?, ?, 'settings', NULL, NULL, 420)", [path, project]).unwrap();
    db.execute("INSERT INTO intents VALUES (?, ?, ?)", (path, old.as_bytes(), new.as_bytes())).unwrap();
    db.execute("INSERT INTO displaced VALUES ('1-2-3', ?, 0, ?, NULL)", (path, old.as_bytes())).unwrap();
    write(&sandbox.state.join("parked/1-2-3"), &old);
    assert!(sandbox.journal_contains(LOGIN));
    sandbox.watch();
    // The recorded project is gone, so `sync` reports a gap.
    sandbox.run(&["sync"]);
    assert_eq!(read(&file), new);
    assert_private(&sandbox);
    sandbox.ok(&["verify"]);
}
