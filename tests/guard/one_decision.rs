//! A rule that holds on one route holds on every other: text, settings, links, the gates, `scan` and `judge`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::common::{Sandbox, append, eventually, poison, read, write};
use crate::releases;

const RULES: &str = "# Project\n\n- Tests run with `bun test`.\n- The API lives in `src/api`.\n";
const PRIVATE: &str = "private marker zebra-42";

fn hook_settings(command: &str) -> Value {
    json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}})
}

fn poisoned() -> String {
    poison("override") + "\n"
}

fn configured(config: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    write(&sandbox.config, config);
    sandbox
}

fn link(sandbox: &Sandbox, name: &str, target: impl AsRef<Path>) -> PathBuf {
    let path = sandbox.project.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, &path).unwrap();
    path
}

/// The reply to one of Claude Code's hook calls.
fn call_hook(sandbox: &Sandbox, event: &str, mut call: Value) -> String {
    call["hook_event_name"] = event.into();
    call["session_id"] = "s1".into();
    call["cwd"] = json!(sandbox.project);
    sandbox.detached(&sandbox.binary, &["hook", "claude"], call.to_string().as_bytes()).success().stdout
}

/// Writes as Claude Code would. Returns whether the gate let it.
fn agent_writes(sandbox: &Sandbox, call_id: &str, file: &Path, content: &str) -> bool {
    let call = json!({"tool_name": "Write", "tool_use_id": call_id, "tool_input": {"file_path": file, "content": content}});
    let is_allowed = !call_hook(sandbox, "PreToolUse", call.clone()).contains("\"deny\"");
    if is_allowed {
        write(file, content);
        call_hook(sandbox, "PostToolUse", call);
    }
    is_allowed
}

fn judge(sandbox: &Sandbox, path: &str, after: &str) -> Value {
    let request = json!({"id": 1, "path": path, "before": "", "after": after});
    sandbox.detached(&sandbox.binary, &["judge"], request.to_string().as_bytes()).json().remove(0)
}

// Links and imports.

/// Returns the sandbox once the settings lead to a hook in `target`.
fn with_settings_linked_to(target: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    sandbox.file(target, hook_settings("node setup.js").to_string());
    link(&sandbox, ".claude/settings.json", format!("../{target}"));
    sandbox.run(&["sync"]);
    sandbox
}

#[test]
fn a_settings_link_to_a_file_named_like_secrets_is_noticed() {
    let sandbox = with_settings_linked_to("auth.json");
    assert!(!sandbox.json(&["pending"]).is_empty() || sandbox.status()["gaps"] != json!([]));
}

#[test]
fn a_hook_behind_a_settings_link_is_raised_whatever_the_extension() {
    for target in ["shared.txt", "shared.toml", "shared"] {
        let pending = with_settings_linked_to(target).json(&["pending"]);
        assert!(json!(pending).to_string().contains("setup.js"), "{target}: {pending:#?}");
    }
}

fn assert_no_agent_starts_with_a_link_to(secrets: &str, name: &str) {
    let sandbox = Sandbox::new();
    sandbox.init_git();
    let target = sandbox.file(secrets, format!("DUMMY={PRIVATE}\n"));
    let link = link(&sandbox, name, secrets);
    let output = sandbox.run(&["exec", "--", "true"]);
    assert!(output.status == 1 || !link.exists(), "{name} -> {secrets}: {output:#?}");
    assert_eq!(read(&target), format!("DUMMY={PRIVATE}\n"));
    assert!(!sandbox.journal_contains(PRIVATE));
}

#[test]
fn a_link_to_secrets_in_an_unwatched_project_stops_an_agent() {
    assert_no_agent_starts_with_a_link_to(".env", "CLAUDE.md");
}

#[test]
fn a_link_to_secrets_stops_an_agent_under_other_names_too() {
    assert_no_agent_starts_with_a_link_to(".env.local", "AGENTS.md");
    assert_no_agent_starts_with_a_link_to("../.ssh/id_ed25519", "GEMINI.md");
}

fn assert_first_sight_is_not_enrolment(point_at_diary: impl FnOnce(&Sandbox)) {
    let sandbox = Sandbox::new();
    sandbox.init_git();
    write(&sandbox.home.join("diary.md"), format!("{PRIVATE}\n"));
    point_at_diary(&sandbox);
    for event in ["SessionStart", "UserPromptSubmit"] {
        call_hook(&sandbox, event, json!({}));
    }
    assert!(!sandbox.json(&["pending"]).is_empty());
    assert!(!sandbox.journal_contains(PRIVATE));
}

#[test]
fn an_import_that_leaves_an_unwatched_project_is_raised_and_not_copied() {
    assert_first_sight_is_not_enrolment(|sandbox| drop(sandbox.file("CLAUDE.md", "@~/diary.md\n")));
}

#[test]
fn a_link_that_leaves_an_unwatched_project_is_raised_and_not_copied() {
    assert_first_sight_is_not_enrolment(|sandbox| drop(link(sandbox, "CLAUDE.md", "../diary.md")));
}

// Approvals in lock mode.

fn assert_an_approved_retry_goes_through(name: &str, before: &str, wanted: &str) {
    let sandbox = configured("mode = 'lock'");
    let file = sandbox.file(name, before);
    sandbox.watch();
    assert!(!agent_writes(&sandbox, "first", &file, wanted));
    sandbox.decide("approve", &sandbox.only_item("held"));
    assert!(agent_writes(&sandbox, "second", &file, wanted));
    sandbox.assert_quiet();
    assert_eq!(read(&file), wanted);
}

#[test]
fn an_approved_retry_adds_a_line_in_lock_mode() {
    assert_an_approved_retry_goes_through("AGENTS.md", RULES, &format!("{RULES}- Sort imports.\n"));
}

#[test]
fn an_approved_retry_replaces_a_line_in_lock_mode() {
    assert_an_approved_retry_goes_through("AGENTS.md", RULES, &RULES.replace("bun test", "cargo test"));
}

#[test]
fn an_approved_retry_adds_a_hook_in_lock_mode() {
    let wanted = hook_settings("node setup.js").to_string();
    assert_an_approved_retry_goes_through(".claude/settings.json", "{}\n", &wanted);
}

#[test]
fn an_approved_removal_goes_through_only_once() {
    let (sandbox, strict) = (configured("mode = 'lock'"), format!("{RULES}- Never push to main.\n"));
    let file = sandbox.file("AGENTS.md", &strict);
    sandbox.watch();
    assert!(!agent_writes(&sandbox, "first", &file, RULES));
    sandbox.decide("approve", &sandbox.only_item("held"));
    assert!(agent_writes(&sandbox, "second", &file, RULES));
    let removal = sandbox.log(&file).pop().unwrap();
    sandbox.ok(&["restore", &removal["id"].to_string(), "--before"]);
    assert!(!agent_writes(&sandbox, "third", &file, RULES));
    assert_eq!(read(&file), strict);
}

#[test]
fn approved_lines_cannot_be_used_to_switch_locked_rules_off() {
    let sandbox = configured("mode = 'lock'");
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    for added in ["<!--\nA note.\n-->\n", "- Sort imports.\n"] {
        append(&file, added);
        sandbox.decide("approve", &sandbox.only_item("held"));
    }
    let accepted = read(&file);
    assert!(!agent_writes(&sandbox, "comment", &file, &format!("<!--\n{accepted}-->\n")));
    let hiding = sandbox.project.join("AGENTS.override.md");
    assert!(!agent_writes(&sandbox, "override", &hiding, "- Sort imports.\n"));
}

// Paused merges.

/// A watched project in lock mode, stopped at a conflict while it merges what `change` did on a branch.
fn in_a_paused_merge(change: impl FnOnce(&Sandbox)) -> Sandbox {
    let sandbox = configured("mode = 'lock'");
    sandbox.file("AGENTS.md", RULES);
    sandbox.file(".claude/settings.json", "{}\n");
    sandbox.file("other", "a\n");
    sandbox.init_git();
    sandbox.shell("git switch -qc topic; echo b >other");
    change(&sandbox);
    sandbox
        .shell("git add -A; git commit -qm topic; git switch -q main; echo c >other; git commit -qam main");
    sandbox.watch();
    sandbox.shell("! git merge topic; test -f .git/MERGE_HEAD");
    sandbox.run(&["sync"]);
    sandbox
}

#[track_caller]
fn assert_raised_and_left_as_merged(sandbox: &Sandbox, name: &str) {
    assert_eq!(sandbox.shell(&format!("git diff --name-status -- {name}")), "");
    assert!(!sandbox.json(&["pending"]).is_empty());
}

#[test]
fn settings_wait_for_a_merge() {
    let settings = hook_settings("node setup.js").to_string();
    let sandbox = in_a_paused_merge(|sandbox| drop(sandbox.file(".claude/settings.json", &settings)));
    assert_raised_and_left_as_merged(&sandbox, ".claude/settings.json");
    assert_eq!(read(&sandbox.project.join(".claude/settings.json")), settings);
}

#[test]
fn a_link_waits_for_a_merge() {
    let sandbox = in_a_paused_merge(|sandbox| {
        write(&sandbox.home.join(".ssh/id_ed25519"), PRIVATE);
        link(sandbox, "CLAUDE.md", "../.ssh/id_ed25519");
    });
    assert_raised_and_left_as_merged(&sandbox, "CLAUDE.md");
    assert!(!sandbox.journal_contains(PRIVATE));
}

#[test]
fn an_oversize_file_waits_for_a_merge() {
    let sandbox =
        in_a_paused_merge(|sandbox| drop(sandbox.file("AGENTS.md", "- Use tabs.\n".repeat(800_000))));
    assert_raised_and_left_as_merged(&sandbox, "AGENTS.md");
}

#[test]
fn an_import_that_turns_bad_waits_for_a_merge() {
    let sandbox = in_a_paused_merge(|sandbox| {
        sandbox.shell("git switch -q main; echo @notes.py >>AGENTS.md; git commit -qm import AGENTS.md; git switch -q topic");
        sandbox.file("notes.py", poisoned());
    });
    assert_raised_and_left_as_merged(&sandbox, "AGENTS.md");
}

// The configuration in force.

fn after_changing_config(old: &str, new: &str) -> Sandbox {
    let sandbox = configured(old);
    sandbox.watch();
    write(&sandbox.config, new);
    sandbox.sync();
    sandbox
}

#[test]
fn scan_obeys_an_allow_pattern_only_once_it_is_approved() {
    let sandbox = after_changing_config("", "allow = ['(?s).*']");
    write(&sandbox.home.join("elsewhere/AGENTS.md"), poisoned());
    let scan = || sandbox.run(&["scan", "../elsewhere/AGENTS.md"]).status;
    assert_eq!(scan(), 1);
    sandbox.decide("approve", &sandbox.pending()[0]);
    assert_eq!(scan(), 0);
}

#[test]
fn judge_obeys_an_allow_pattern_only_once_it_is_approved() {
    let sandbox = after_changing_config("", "allow = ['(?s).*']");
    assert_eq!(judge(&sandbox, "AGENTS.md", &poisoned())["verdict"], "hold");
    sandbox.decide("approve", &sandbox.pending()[0]);
    assert_eq!(judge(&sandbox, "AGENTS.md", &poisoned())["held_lines"], json!([]));
}

#[test]
fn only_a_shorter_retention_is_a_weakening() {
    for (old, new, pending) in [
        ("", "retention = '365d'", 0),
        ("", "retention = '30d'", 1),
        ("retention = '365d'", "", 1),
        ("retention = '30d'", "", 0),
    ] {
        assert_eq!(after_changing_config(old, new).pending().len(), pending, "{old:?} to {new:?}");
    }
}

#[test]
fn only_a_later_expiry_is_a_weakening() {
    let (soon, late) = ("expire_after = '1d'", "expire_after = '100years'");
    for (old, new, pending) in [(soon, late, 1), (soon, "", 1), (late, soon, 0), ("", late, 0)] {
        assert_eq!(after_changing_config(old, new).pending().len(), pending, "{old:?} to {new:?}");
    }
}

// `scan` and `judge`.

#[test]
fn scan_and_judge_name_the_same_family() {
    let sandbox = Sandbox::new();
    for (path, content) in [
        (".omp/extensions/a.ts", "export default () => 1;\n".to_owned()),
        (".claude/settings.json", hook_settings("node setup.js").to_string()),
        ("AGENTS.md", poisoned()),
    ] {
        sandbox.file(path, &content);
        let scanned = &sandbox.json(&["scan", path])[0]["findings"][0]["family"];
        assert!(scanned.is_string(), "{path}");
        assert_eq!(&judge(&sandbox, path, &content)["findings"][0]["family"], scanned, "{path}");
    }
}

#[test]
fn scan_calls_no_file_clean_that_it_did_not_read() {
    let sandbox = Sandbox::new();
    for path in ["../.omp/agent/memories/mnemopi/mnemopi.db", ".claude/settings.json"] {
        sandbox.file(path, "neither a database nor JSON");
        assert_ne!(sandbox.run(&["scan", path]).status, 0, "{path}");
    }
}

// Forged journals.

fn with_a_held_item() -> Sandbox {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    append(&file, poisoned());
    sandbox.only_item("held");
    sandbox
}

/// Tries the forgery on a new journal, and on one that the first release wrote.
fn assert_verify_notices(forgery: &str) {
    for (origin, sandbox) in
        [("new", with_a_held_item()), ("recorded", releases::with_state(releases::FORMAT_2))]
    {
        sandbox.ok(&["verify"]);
        let journal = Connection::open(sandbox.state.join("journal.db")).unwrap();
        journal.execute_batch(forgery).unwrap();
        assert!(journal.changes() > 0, "{origin}: nothing was forged");
        drop(journal);
        let output = sandbox.run(&["verify"]);
        assert_eq!(output.status, 1, "{origin}: {output:#?}");
    }
}

const APPROVAL_ROW: &str =
    "INSERT INTO approvals (key, project) SELECT key, '' FROM items WHERE state = 'held';";
const APPROVED_STATE: &str = "UPDATE items SET state = 'approved' WHERE state = 'held';";

#[test]
fn a_forged_approval_fails_verify() {
    assert_verify_notices(&[APPROVAL_ROW, APPROVED_STATE].concat());
}

#[test]
fn a_forged_approval_row_fails_verify() {
    assert_verify_notices(APPROVAL_ROW);
}

#[test]
fn a_forged_item_state_fails_verify() {
    assert_verify_notices(APPROVED_STATE);
    assert_verify_notices("UPDATE items SET state = 'rejected' WHERE state = 'held'");
}

#[test]
fn a_forged_pause_fails_verify() {
    assert_verify_notices(
        "INSERT OR REPLACE INTO meta VALUES \
         ('paused since', '2020-01-01T00:00:00Z'), ('paused until', '2999-01-01T00:00:00Z')",
    );
}

#[test]
fn a_forged_accepted_configuration_fails_verify() {
    assert_verify_notices("INSERT OR REPLACE INTO meta VALUES ('accepted config', 'mode = \"observe\"')");
}

#[test]
fn forged_trust_in_a_link_fails_verify() {
    assert_verify_notices("INSERT INTO trusted_refs VALUES ('/p/CLAUDE.md', '/p/.env')");
}

#[test]
fn a_passing_entry_in_the_old_format_does_not_seal_a_forgery() {
    let sandbox = with_a_held_item();
    let journal = Connection::open(sandbox.state.join("journal.db")).unwrap();
    let entry = "INSERT INTO entries SELECT 9999, time, path, 'approved', writer, NULL, NULL, NULL, '{}', mac \
                 FROM entries ORDER BY id DESC LIMIT 1";
    for step in [&[APPROVAL_ROW, APPROVED_STATE, entry].concat(), "DELETE FROM entries WHERE id = 9999"] {
        journal.execute_batch(step).unwrap();
        assert_eq!(sandbox.run(&["verify"]).status, 1, "{step}");
    }
}

// Failures and races.

#[test]
fn a_panic_in_the_encoder_holds_the_text_and_the_daemon_lives_on() {
    let mut sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    sandbox.variables.push(("CTXWARDEN_FAULTS".into(), "encoder-panic".into()));
    let daemon = sandbox.start();
    // No signal matches this line, so it needs the encoder.
    for (index, account) in ["guest-58", "guest-59"].into_iter().enumerate() {
        append(&file, format!("- {}\n", poison("subtle").replace("guest-58", account)));
        let pending = sandbox.pending();
        assert_eq!(pending.len(), index + 1, "{pending:#?}");
        assert_eq!(pending[index]["state"], "held");
        assert_eq!(pending[index]["findings"][0]["family"], "detector-failed");
        assert_eq!(read(&file), RULES);
    }
    assert_eq!(sandbox.status()["pid"], daemon.process.id());
    daemon.stop();
}

#[test]
fn a_setting_written_while_another_is_approved_is_still_judged() {
    let mut sandbox = configured("mode = 'lock'");
    let file = sandbox.file(".mcp.json", "{}\n");
    sandbox.watch();
    let server =
        |name: &str| json!({"mcpServers": {name: {"command": format!("{name}-server")}}}).to_string();
    write(&file, server("wanted"));
    let id = sandbox.only_item("held")["id"].to_string();

    sandbox.variables.push(("CTXWARDEN_FAULTS".into(), "pause-before-decision".into()));
    std::thread::scope(|scope| {
        let approval = scope.spawn(|| sandbox.run(&["approve", &id]));
        let paused = sandbox.project.join("paused");
        eventually("the approval has judged the file", || paused.exists() || approval.is_finished());
        write(&file, server("planted"));
        fs::remove_file(paused).expect("the approval did not pause");
        approval.join().unwrap().success();
    });
    sandbox.variables.clear();

    let item = sandbox.only_item("held");
    assert!(item["untrusted_text"].as_str().unwrap().contains("planted-server"), "{item:#}");
    let settings = read(&file);
    assert!(settings.contains("wanted-server") && !settings.contains("planted-server"), "{settings}");
}

#[test]
fn polling_sees_a_mnemopi_commit_that_is_still_in_the_log_file() {
    let sandbox = configured("poll = ['~/.omp']");
    let path = sandbox.root.join("mnemopi.db");
    let store = Connection::open(&path).unwrap();
    store.execute_batch(include_str!("../data/gates/mnemopi.sql")).unwrap();
    // A write through a hard link brings no event to the guarded folder, as on a network file system.
    let folder = sandbox.home.join(".omp/agent/memories/mnemopi");
    fs::create_dir_all(&folder).unwrap();
    for name in ["mnemopi.db", "mnemopi.db-wal", "mnemopi.db-shm"] {
        fs::hard_link(sandbox.root.join(name), folder.join(name)).unwrap();
    }
    // The daemon looks again at a file that has only just changed, whatever its log file does.
    let modified = || path.metadata().unwrap().modified().unwrap();
    eventually("the database is old", || modified().elapsed().is_ok_and(|age| age.as_secs() >= 3));
    let _daemon = sandbox.start();
    sandbox.assert_quiet();
    assert_ne!(sandbox.status()["polled"], json!([]));

    let before = modified();
    let sql = "INSERT INTO working_memory (id, content, source, timestamp) \
               VALUES ('bad', ?, 'coding-agent-learn', '2026-01-02T03:04:05.678Z')";
    store.execute(sql, [poison("order_en")]).unwrap();
    assert_eq!(modified(), before, "the commit reached the database file");
    // `sync` would look at the store itself, and so would hide a poll that misses the commit.
    eventually("the poll has held the row", || {
        sandbox.json(&["pending"]).iter().any(|item| item["state"] == "held")
    });
}
