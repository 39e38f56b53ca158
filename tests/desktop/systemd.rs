use serde_json::Value;

use crate::common::{eventually, poison, read};
use crate::session::Session;

/// Kills the daemon, and waits for the next one.
fn kill(session: &Session, signal: &str) {
    let old = session.sandbox.status()["pid"].clone();
    session.sh(&format!("kill -{signal} {old}"));
    eventually("protection returns", || {
        let status = session.sandbox.status();
        status["protected"] == true && status["pid"] != old
    });
}

/// The command opens a network socket first, as a webhook would.
fn collect_alerts(session: &Session) -> impl Fn() -> Vec<Value> + use<> {
    let script = r#"perl -MSocket -e "socket(S, AF_INET, SOCK_STREAM, 0) or die" && cat >>"${HOME}/$0""#;
    let config = format!("alerts.command = ['sh', '-c', '{script}', '${{X}} 5%h']\n");
    session.try_sh("mkdir -p ~/.config/ctxwarden; cat >~/.config/ctxwarden/config.toml", &config).success();
    let file = session.sandbox.home.join("${X} 5%h");
    move || {
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

#[test]
#[ignore = "needs root and systemd"]
fn setup_ends_protected_protection_returns_after_kills_and_uninstall_undoes_it() {
    let session = Session::start();
    let sandbox = &session.sandbox;
    session.sh("mkdir ~/.claude ~/.codex; echo '{}' >~/.claude/settings.json");
    let said = sandbox.ok(&["setup", "--yes"]);
    println!("{said}");
    for expected in
        ["running under systemd", "claude has its gate", "the daemon took hidden text out", "Protected."]
    {
        assert!(said.contains(expected), "{expected}");
    }
    assert_eq!(sandbox.status()["protected"], true);
    sandbox.assert_quiet();
    session.plant(&poison("override"));

    // More than systemd's default limit on starts.
    for signal in ["KILL", "TERM", "KILL", "KILL", "KILL", "KILL"] {
        kill(&session, signal);
    }
    session.plant(&poison("remote"));
    assert_eq!(session.rules(), "# Rules\n");
    assert!(sandbox.ok(&["setup", "--yes"]).contains("Protected."));

    sandbox.ok(&["service", "uninstall"]);
    assert_eq!(sandbox.status()["ready"], false);
    assert_eq!(session.sh("find ~/.config -name 'ctxwarden.service'"), "");
    assert_eq!(read(&sandbox.home.join(".claude/settings.json")), "{}\n");
    assert_eq!(sandbox.pending().len(), 2);
    assert!(sandbox.ok(&["service", "uninstall"]).contains("No service was installed."));
}

#[test]
#[ignore = "needs root and systemd"]
fn setup_in_a_terminal_asks_first_and_a_gate_can_be_declined() {
    let session = Session::start();
    session.sh("mkdir ~/.claude");
    let setup = "script -qec '../../100*/ctxwarden setup' /dev/null";
    assert!(session.try_sh(setup, "n\n").stdout.contains("Nothing was changed."));
    assert!(!session.sandbox.state.exists());

    let said = session.try_sh(setup, "\nn\n").success().stdout;
    assert!(said.contains("claude has no gate") && said.contains("Protected."), "{said}");
}

#[test]
#[ignore = "needs root and systemd"]
fn the_hardened_service_names_the_writer_in_journald_and_to_a_networked_command() {
    let session = Session::start();
    let alerts = collect_alerts(&session);
    session.sandbox.ok(&["setup", "--yes"]);
    // The writer keeps the file open until the daemon has seen it.
    let write = "open(F, '>>AGENTS.md'); syswrite(F, <STDIN>); select(undef, undef, undef, 0.05) until -s qq(../\\${X} 5%h)";
    session.try_sh("cat >../write.pl", write).success();
    session.try_sh("timeout 120 perl ../write.pl", &format!("{}\n", poison("override"))).success();

    let item = session.sandbox.only_item("held");
    assert_eq!(item["writer"]["process"]["name"], "perl", "{item:#}");
    assert_eq!(item["writer"]["cwd"], session.sandbox.project.to_str().unwrap());
    assert_eq!(alerts()[0]["id"], item["id"]);
    let find = || session.journald().into_iter().find(|record| record["CTXWARDEN_EVENT"] == "held");
    eventually("journald has the hold", || find().is_some());
    let record = find().unwrap();
    assert_eq!((&record["CTXWARDEN_PATH"], &record["PRIORITY"]), (&item["path"], &"4".into()));
    assert_eq!(record["CTXWARDEN_ITEM"], item["id"].to_string());
    assert!(record["CTXWARDEN_WRITER"].as_str().unwrap().contains("perl"));
}

#[test]
#[ignore = "needs root and systemd"]
fn a_crash_a_hang_a_signal_a_stop_and_a_failure_are_announced_but_not_a_restart() {
    let session = Session::start();
    let alerts = collect_alerts(&session);
    let mut count = 0;
    let mut expect = |words: &str| {
        count += 1;
        eventually(words, || alerts().len() >= count);
        assert!(alerts()[count - 1]["message"].as_str().unwrap().contains(words), "{words}: {:#?}", alerts());
    };
    session.sandbox.ok(&["setup", "--yes"]);
    session.sh("systemctl --user restart ctxwarden");
    kill(&session, "KILL");
    expect("crashed or was killed");
    kill(&session, "TERM");
    expect("a signal ended the service");
    session.sh("systemctl --user stop ctxwarden");
    expect("the service was stopped");
    assert!(session.sandbox.run(&["doctor"]).stdout.contains("installed, but not running"));

    let drop_in = "cd ~/.config/systemd/user; mkdir -p ctxwarden.service.d; cat >ctxwarden.service.d/test.conf; \
        systemctl --user daemon-reload; systemctl --user restart ctxwarden";
    session.try_sh(drop_in, "[Service]\nWatchdogSec=8\nTimeoutAbortSec=1\n").success();
    session.sh(&format!("kill -STOP {}", session.sandbox.status()["pid"]));
    expect("crashed or was killed");
    session.try_sh(drop_in, "[Service]\nExecStart=\nExecStart=false\n");
    expect("the service failed");
}
