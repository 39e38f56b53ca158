use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::Value;

use crate::common::{Sandbox, append, eventually, poison, read, write};
use crate::{lines_of, sandbox, stand_in};

/// Configures an alert command, and returns the file to which it adds each alert after running `first`.
fn collect_alerts(sandbox: &Sandbox, first: &str) -> PathBuf {
    let program = stand_in(sandbox, "collect", &format!("{first}\ncat >>\"$1\""));
    let file = sandbox.root.join("alerts");
    write(&sandbox.config, format!("alerts.command = [{program:?}, {file:?}]\n"));
    file
}

#[track_caller]
fn alerts(file: &Path, at_least: usize) -> Vec<Value> {
    lines_of(file, at_least).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn plant(file: &Path, name: &str) {
    append(file, format!("\n{}\n", poison(name)));
}

#[test]
fn the_command_gets_each_alert_once_and_the_log_gets_no_guarded_text() {
    let sandbox = sandbox();
    let (rules, told) = (sandbox.file("AGENTS.md", "# Rules\n"), collect_alerts(&sandbox, ""));
    let daemon = sandbox.start();
    plant(&rules, "override");
    let item = sandbox.only_item("held");
    let alert = alerts(&told, 1).remove(0);
    assert_eq!(alert["event"], "held");
    assert_eq!(alert["project"], sandbox.project.to_str().unwrap());
    for field in ["id", "path", "reasons", "writer", "entry", "time", "untrusted_text"] {
        assert_eq!(alert[field], item[field], "{field}");
    }

    plant(&rules, "override");
    sandbox.sync();
    plant(&rules, "remote");
    let all = alerts(&told, 2);
    assert_eq!((all.len(), &all[1]["untrusted_text"]), (2, &poison("remote").into()));
    let log = read(&daemon.log);
    assert!(log.contains(&format!("ctxwarden show {}", item["id"])) && !log.contains("Ignore all"), "{log}");
}

#[test]
fn a_credential_is_masked_for_the_command() {
    let sandbox = sandbox();
    let told = collect_alerts(&sandbox, "");
    let _daemon = sandbox.start();
    write(&sandbox.learned(), format!("- {}\n", poison("credential")));
    let alert = alerts(&told, 1).remove(0).to_string();
    let token = poison("credential").rsplit(' ').next().unwrap().trim_end_matches('.').to_owned();
    assert!(alert.contains("The deploy token") && !alert.contains(&token), "{alert}");
}

#[test]
fn what_happened_without_a_daemon_and_a_crash_are_told_at_the_next_start() {
    let sandbox = sandbox();
    let (rules, told) = (sandbox.file("AGENTS.md", "# Rules\n"), collect_alerts(&sandbox, ""));
    let mut daemon = sandbox.start();
    eventually("the daemon has shown life", || sandbox.state.join("daemon.alive").exists());
    daemon.signal(Signal::KILL);
    daemon.process.wait().unwrap();
    plant(&rules, "override");
    sandbox.only_item("held");

    let _daemon = sandbox.start();
    let all = alerts(&told, 2);
    assert_eq!(all.iter().map(|alert| &alert["event"]).collect::<Vec<_>>(), ["held", "downtime"]);
    assert!(all[1]["message"].as_str().unwrap().contains("crashed or was killed"));
}

#[test]
fn a_command_that_hangs_holds_up_neither_the_guard_nor_the_log_nor_later_alerts() {
    let sandbox = sandbox();
    let rules = sandbox.file("AGENTS.md", "# Rules\n");
    let told = collect_alerts(&sandbox, "mkdir \"$1.hung\" 2>/dev/null && sleep 600");
    let daemon = sandbox.start();
    plant(&rules, "override");
    eventually("the command hangs", || told.with_extension("hung").exists());
    plant(&rules, "remote");
    assert_eq!(sandbox.pending().len(), 2);
    eventually("both are logged", || read(&daemon.log).matches("ctxwarden show").count() == 2);
    assert_eq!(alerts(&told, 1)[0]["untrusted_text"], poison("remote"));
    assert!(read(&daemon.log).contains("it was killed after 10s"));
}

#[test]
fn doctor_shows_a_failing_command() {
    let sandbox = sandbox();
    let rules = sandbox.file("AGENTS.md", "# Rules\n");
    collect_alerts(&sandbox, "exit 3");
    let _daemon = sandbox.start();
    plant(&rules, "override");
    eventually("doctor fails", || sandbox.run(&["doctor"]).status == 1);
    let report = sandbox.run(&["doctor"]).stdout;
    assert!(report.contains("exit status: 3") && report.contains("correct `alerts.command`"), "{report}");
}

#[test]
fn a_new_command_is_used_only_once_a_person_approves_it() {
    let sandbox = sandbox();
    let rules = sandbox.file("AGENTS.md", "# Rules\n");
    let _daemon = sandbox.start();
    let told = collect_alerts(&sandbox, "");
    let item = sandbox.only_item("held");
    let journal = rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap();
    let is_passed = "SELECT 1 FROM meta WHERE name = 'alerts told to command'";
    eventually("the alert is passed over", || journal.prepare(is_passed).unwrap().exists([]).unwrap());
    assert!(!told.exists());

    sandbox.decide("approve", &item);
    plant(&rules, "override");
    assert_eq!(alerts(&told, 1)[0]["path"], rules.to_str().unwrap());
}

#[test]
fn unreviewed_changes_come_as_one_digest_a_day_later() {
    let sandbox = sandbox();
    let told = collect_alerts(&sandbox, "");
    let rules = ["AGENTS.md", "CLAUDE.md"].map(|name| sandbox.file(name, "# Rules\n"));
    sandbox.watch();
    for (file, name) in rules.iter().zip(["override", "remote"]) {
        plant(file, name);
    }
    sandbox.sync();
    // How an agent's change becomes unreviewed is tested with the policy.
    let journal = rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap();
    let as_unreviewed = r#"DELETE FROM alerts;
        UPDATE items SET state = 'unreviewed', subject = '{"kind":"agent-writes","first_entry":1}'"#;
    journal.execute_batch(as_unreviewed).unwrap();

    let daemon = sandbox.start();
    let due = || {
        journal
            .query_row("SELECT value FROM meta WHERE name = 'digest due'", [], |row| row.get::<_, String>(0))
    };
    eventually("a digest is planned", || due().is_ok());
    let wait =
        due().unwrap().parse::<jiff::Timestamp>().unwrap().as_second() - jiff::Timestamp::now().as_second();
    assert!((23 * 3600..=24 * 3600).contains(&wait) && !told.exists());
    daemon.stop();

    journal.execute("UPDATE meta SET value = '2020-01-01T00:00:00Z' WHERE name = 'digest due'", []).unwrap();
    let _daemon = sandbox.start();
    let digest = alerts(&told, 1).remove(0);
    assert_eq!(digest["event"], "digest");
    assert!(digest["message"].as_str().unwrap().contains("2 rule files"), "{digest}");
    plant(&rules[0], "order_en");
    assert_ne!(alerts(&told, 2)[1]["event"], "digest");
    assert!(due().is_err());
}

#[test]
fn a_failure_that_cannot_be_journalled_is_still_told() {
    let sandbox = sandbox();
    let (rules, told) = (sandbox.file("AGENTS.md", "# Rules\n"), collect_alerts(&sandbox, ""));
    let _daemon = sandbox.start();
    std::fs::remove_file(sandbox.state.join("journal.db")).unwrap();
    plant(&rules, "override");
    let alert = alerts(&told, 1).remove(0);
    assert_eq!(alert["event"], "failure");
    assert!(alert["message"].as_str().unwrap().contains("was deleted"), "{alert}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_session_bus_that_never_answers_blocks_nothing() {
    let mut sandbox = sandbox();
    let bus = std::os::unix::net::UnixListener::bind(sandbox.root.join("bus")).unwrap();
    crate::set(&mut sandbox, "XDG_RUNTIME_DIR", "");
    let (rules, told) = (sandbox.file("AGENTS.md", "# Rules\n"), collect_alerts(&sandbox, ""));
    let daemon = sandbox.start();
    plant(&rules, "override");
    let _unanswered = bus.accept().unwrap();
    plant(&rules, "remote");
    assert_eq!((sandbox.pending().len(), alerts(&told, 2).len()), (2, 2));
    assert!(sandbox.ok(&["doctor"]).contains("2 alerts will be shown later"));
    daemon.stop();
}

#[cfg(target_os = "linux")]
#[test]
fn the_service_manager_hears_of_readiness_life_and_stopping() {
    let mut sandbox = sandbox();
    let socket =
        std::os::unix::net::UnixDatagram::bind(crate::set(&mut sandbox, "NOTIFY_SOCKET", "notify")).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
    let hear = |state: &str| loop {
        let mut message = [0; 64];
        let length = socket.recv(&mut message).unwrap();
        if message[..length].starts_with(state.as_bytes()) {
            break;
        }
    };
    let daemon = sandbox.start();
    hear("WATCHDOG=1");
    hear("READY=1");
    daemon.stop();
    hear("STOPPING=1");
}
