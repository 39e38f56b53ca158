use serde_json::Value;

use crate::common::{Sandbox, eventually, poison, write};
use crate::{alert_command, alerts, system_file};

fn events(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    sandbox.run(&[&["log", "--format", "ocsf"], arguments].concat()).success().json()
}

fn chain<'a>(event: &'a Value, field: &str) -> &'a Value {
    &event["unmapped"]["chain"][field]
}

fn uid(event: &Value) -> &str {
    event["metadata"]["uid"].as_str().unwrap()
}

fn with_history() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.watch();
    sandbox.file("CLAUDE.md", "Keep functions short.\n");
    sandbox.file("AGENTS.md", poison("remote"));
    write(&sandbox.learned(), poison("credential"));
    sandbox.sync();
    sandbox.ok(&["pause", "1m"]);
    sandbox
}

#[test]
fn events_are_linked_and_name_host_user_and_severity_but_no_guarded_text() {
    let sandbox = with_history();
    let all = events(&sandbox, &[]);
    assert_eq!(all.len(), sandbox.json(&["log"]).len());
    assert_eq!(chain(&all[0], "previous_link"), &"0".repeat(64));
    assert!(all.windows(2).all(|pair| chain(&pair[0], "link") == chain(&pair[1], "previous_link")));
    let with_code = |code: &str| all.iter().find(|event| event["metadata"]["event_code"] == code).unwrap();
    for (code, class, severity) in [("held", 2004, 4), ("created", 1001, 1), ("paused", 6002, 3)] {
        assert!(
            with_code(code)["class_uid"] == class && with_code(code)["severity_id"] == severity,
            "{code}"
        );
    }
    assert_eq!(all[0]["device"]["hostname"], sandbox.shell("uname -n").trim());
    assert_eq!(all[0]["actor"]["user"]["uid"], sandbox.shell("id -u").trim());
    let text = format!("{all:?}");
    assert!(!text.contains("cdn.example") && !text.contains("Zx81") && !text.contains("functions"));
    let others = events(&with_history(), &[]);
    assert!(all.iter().all(|event| others.iter().all(|other| uid(event) != uid(other))));
}

#[test]
fn after_resumes_with_nothing_missing_or_doubled() {
    let sandbox = with_history();
    let all = events(&sandbox, &[]);
    for (at, event) in all.iter().enumerate() {
        assert_eq!(events(&sandbox, &["--after", uid(event)]), all[at + 1..]);
    }
    let second = all[1]["metadata"]["sequence"].to_string();
    assert_eq!(events(&sandbox, &["--after", &second, "--limit", "2"]), all[2..4]);
    assert_eq!(events(&sandbox, &["--limit", "2"]), all[all.len() - 2..]);
    assert_eq!(sandbox.json(&["log", "--after", &second]).len(), all.len() - 2);
    assert_eq!(sandbox.run(&["log", "--after", "soon"]).status, 2);

    let replaced = with_history().run(&["log", "--format", "ocsf", "--after", uid(&all[1])]);
    assert!(replaced.json().len() == all.len() && replaced.stderr.contains("replaced"), "{replaced:?}");
}

#[test]
fn a_long_journal_is_printed_whole() {
    let sandbox = with_history();
    let journal = rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap();
    let copy = "WITH RECURSIVE ids(id) AS (SELECT 1000 UNION ALL SELECT id + 1 FROM ids WHERE id < 3499) \
        INSERT INTO entries SELECT ids.id, time, path, action, writer, before, written, after, detail, mac \
        FROM ids, (SELECT * FROM entries LIMIT 1)";
    journal.execute(copy, []).unwrap();
    let ids = |events: Vec<Value>| {
        Vec::from_iter(events.iter().map(|one| one["metadata"]["sequence"].as_i64().unwrap()))
    };
    assert_eq!(ids(events(&sandbox, &["--after", "999"])), Vec::from_iter(1000..3500));
    assert!(events(&sandbox, &[]).len() > 2500);
}

#[test]
fn an_edited_or_removed_entry_shows_in_the_events() {
    for damage in [
        "UPDATE entries SET action = 'changed' WHERE action = 'held'",
        "DELETE FROM entries WHERE action = 'held'",
    ] {
        let sandbox = with_history();
        assert!(events(&sandbox, &[]).iter().all(|event| chain(event, "is_intact") == true));
        rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap().execute(damage, []).unwrap();
        let all = events(&sandbox, &[]);
        assert!(
            all.iter().any(|event| chain(event, "is_intact") == false && event["severity_id"] == 5),
            "{damage}"
        );
    }
}

#[test]
fn weakening_the_guard_alerts_the_team_and_the_user_with_or_without_a_daemon() {
    for has_daemon in [true, false] {
        let sandbox = Sandbox::new();
        system_file(&sandbox, "policy.toml", alert_command(&sandbox, "team"));
        write(&sandbox.config, alert_command(&sandbox, "own"));
        sandbox.watch();
        sandbox.ok(&["hooks", "install", "claude"]);
        let _daemon = has_daemon.then(|| sandbox.start());
        for arguments in [&["pause", "1h"][..], &["resume"], &["unwatch", "."], &["hooks", "uninstall"]] {
            sandbox.ok(arguments);
        }
        for name in ["team", "own"] {
            eventually("all is told", || alerts(&sandbox, name) == ["paused", "unwatched", "uninstalled"]);
        }
    }
}

#[test]
fn a_gate_that_is_removed_over_a_damaged_journal_alerts_the_team() {
    let sandbox = Sandbox::new();
    system_file(&sandbox, "policy.toml", alert_command(&sandbox, "team"));
    sandbox.ok(&["hooks", "install", "claude"]);
    write(&sandbox.state.join("journal.db"), [b'x'; 8192]);
    sandbox.ok(&["hooks", "uninstall"]);
    assert_eq!(alerts(&sandbox, "team"), ["uninstalled"]);
}

#[test]
fn an_event_keeps_its_findings_when_its_item_is_raised_again() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    sandbox.file("AGENTS.md", poison("order_en"));
    sandbox.decide("approve", &sandbox.only_item("held"));
    let held = || events(&sandbox, &[]).into_iter().find(|event| event["severity_id"] == 4).unwrap();
    let first = held();
    sandbox.ok(&["reject", "--text", &poison("order_en")]);
    assert_eq!(held()["finding_info"], first["finding_info"]);
    assert!(!held().to_string().contains("kept-out"));
}
