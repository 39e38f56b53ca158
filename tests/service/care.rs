use serde_json::{Value, json};

use crate::common::{Sandbox, poison, read, write};
use crate::sandbox;

#[track_caller]
fn check<'a>(checks: &'a [Value], name: &str) -> &'a Value {
    checks.iter().find(|check| check["check"] == name).unwrap_or_else(|| panic!("no {name} in {checks:#?}"))
}

fn folders(sandbox: &Sandbox) -> Vec<String> {
    let (status, home) = (sandbox.status(), format!("{}/", sandbox.home.display()));
    status["folders"]
        .as_array()
        .unwrap()
        .iter()
        .map(|folder| folder.as_str().unwrap().replace(&home, ""))
        .collect()
}

#[test]
fn setup_without_a_terminal_shows_its_plan_and_changes_nothing() {
    let sandbox = sandbox();
    sandbox.file("AGENTS.md", "# Rules\n");
    write(&sandbox.home.join(".claude/CLAUDE.md"), "Be brief.\n");
    let output = sandbox.run(&["setup"]);
    assert_eq!(output.status, 2);
    for expected in [sandbox.project.to_str().unwrap(), "found: claude", "install no service"] {
        assert!(output.stdout.contains(expected), "{expected}: {output:#?}");
    }
    assert!(output.stderr.contains("--yes"));
    assert!(!sandbox.state.exists() && !sandbox.home.join(".claude/settings.json").exists());
}

#[test]
fn setup_finds_projects_and_takes_folders_of_projects_whole() {
    let sandbox = sandbox();
    for file in [
        "code/only/.git/HEAD",
        "clients/a/AGENTS.md",
        "clients/b/.cursor/rules/style.mdc",
        "Documents/thesis/CLAUDE.md",
        "Documents/site/.git/HEAD",
        "alone/.git/HEAD",
        "alone/vendor/inner/.git/HEAD",
        "notes/todo.txt",
        ".cargo/git/checkout/AGENTS.md",
        "go/pkg/mod/x/AGENTS.md",
        "tools/node_modules/x/AGENTS.md",
    ] {
        write(&sandbox.home.join(file), "Use tabs.\n");
    }
    sandbox.run(&["setup", "--yes"]);
    assert_eq!(folders(&sandbox), ["Documents/site", "Documents/thesis", "alone", "clients", "code"]);

    sandbox.ok(&["unwatch", "../alone"]);
    sandbox.run(&["setup", "--yes"]);
    assert_eq!(folders(&sandbox), ["Documents/site", "Documents/thesis", "clients", "code"]);
}

#[test]
fn setup_without_a_service_manager_does_the_rest_and_says_what_is_left() {
    let sandbox = sandbox();
    let old = format!("# Rules\n\n{}\n", poison("override"));
    let rules = sandbox.file("AGENTS.md", &old);
    write(&sandbox.home.join(".claude/settings.json"), "{}\n");
    let output = sandbox.run(&["--json", "setup", "--yes", "."]);
    let checks = output.json();
    assert_eq!((output.status, &check(&checks, "service")["status"]), (1, &json!("failed")));
    assert!(check(&checks, "service")["fix"].as_str().unwrap().contains("ctxwarden run"));
    for name in ["coverage", "gates", "journal", "canary"] {
        assert_eq!(check(&checks, name)["status"], "ok", "{checks:#?}");
    }
    assert!(read(&sandbox.home.join(".claude/settings.json")).contains("hook claude"));
    assert_eq!(sandbox.only_item("flagged")["path"], rules.to_str().unwrap());
    assert_eq!(read(&rules), old);
}

#[test]
fn the_canary_goes_through_a_running_daemon_and_leaves_nothing_in_any_mode() {
    for (mode, verdict) in
        [("quarantine", "Protected."), ("lock", "Protected."), ("observe", "nothing is held.")]
    {
        let sandbox = sandbox();
        let daemon = sandbox.start_with(&["--mode", mode, "."]);
        for _ in 0..2 {
            let said = sandbox.ok(&["setup", "--yes", "."]);
            assert!(said.contains("hidden text") && said.contains(verdict), "{said}");
            assert_eq!(said.contains("the daemon took hidden text out"), mode != "observe", "{said}");
        }
        sandbox.assert_quiet();
        assert_eq!(folders(&sandbox), ["project"]);
        assert_eq!(sandbox.home.join(".cache").read_dir().unwrap().count(), 0);
        assert!(!read(&daemon.log).contains("canary"));
    }
}

#[test]
fn the_canary_fails_when_the_configuration_blinds_the_detector() {
    let sandbox = sandbox();
    write(&sandbox.config, "allow = ['.*']\n");
    let _daemon = sandbox.start();
    let output = sandbox.run(&["--json", "setup", "--yes"]);
    assert_eq!((output.status, &check(&output.json(), "canary")["status"]), (1, &json!("failed")));
}

#[test]
fn uninstall_removes_the_gates_keeps_the_journal_and_refuses_agents() {
    let mut sandbox = sandbox();
    let settings = sandbox.home.join(".claude/settings.json");
    write(&settings, "{\n  \"model\": \"opus\"\n}\n");
    sandbox.run(&["setup", "--yes", "."]);
    let entries = sandbox.json(&["log"]).len();

    sandbox.variables.push(("OMPCODE".to_owned(), "1".to_owned()));
    let refused = sandbox.run(&["service", "uninstall"]);
    assert!(refused.status == 2 && refused.stderr.contains("refused"), "{refused:#?}");
    assert!(read(&settings).contains("hook claude"));

    sandbox.variables.pop();
    sandbox.ok(&["service", "uninstall"]);
    assert_eq!(read(&settings), "{\n  \"model\": \"opus\"\n}\n");
    assert!(sandbox.json(&["log"]).len() > entries);
    sandbox.ok(&["verify"]);
}

#[test]
fn doctor_names_a_fix_for_each_fault() {
    let sandbox = sandbox();
    write(&sandbox.home.join(".claude/settings.json"), "{}\n");
    sandbox.run(&["setup", "--yes", "."]);
    let gone = sandbox.home.join("gone");
    std::fs::create_dir(&gone).unwrap();
    sandbox.ok(&["watch", gone.to_str().unwrap()]);
    std::fs::remove_dir(&gone).unwrap();
    let settings = sandbox.home.join(".claude/settings.json");
    write(&settings, read(&settings).replacen('{', "{\"disableAllHooks\": true,", 1));
    let journal = rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap();
    journal.execute("UPDATE entries SET time = 1 WHERE id = (SELECT min(id) FROM entries)", []).unwrap();

    let output = sandbox.run(&["--json", "doctor"]);
    let checks = output.json();
    assert_eq!(output.status, 1);
    for name in ["service", "coverage", "gates", "journal"] {
        assert_eq!(check(&checks, name)["status"], "failed", "{checks:#?}");
    }
    assert!(checks.iter().all(|check| check["fix"].is_string()), "{checks:#?}");
}

#[test]
fn doctor_and_uninstall_work_when_the_journal_cannot_be_opened() {
    let sandbox = sandbox();
    sandbox.watch();
    write(&sandbox.state.join("journal.db"), "not a database, and long enough to have a header");
    assert_eq!(check(&sandbox.json(&["doctor"]), "journal")["status"], "failed");
    sandbox.ok(&["service", "uninstall"]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_unit_names_this_binary_and_the_shells_folders() {
    let mut sandbox = sandbox();
    let moved = sandbox.root.join("100% odd/ctxwarden");
    std::fs::create_dir(moved.parent().unwrap()).unwrap();
    sandbox.detached("/bin/cp", &[sandbox.binary.to_str().unwrap(), moved.to_str().unwrap()], b"").success();
    sandbox.binary = moved;
    crate::set(&mut sandbox, "XDG_STATE_HOME", "my state");
    let (unit, root) = (sandbox.ok(&["service", "print"]), sandbox.root.display());
    for line in [
        format!("ExecStart=\"{root}/100%% odd/ctxwarden\" run"),
        format!("ExecStopPost=-\"{root}/100%% odd/ctxwarden\" service stopped"),
        format!("Environment=\"XDG_STATE_HOME={root}/my state\""),
    ] {
        assert!(unit.lines().any(|found| found == line), "{line} is not in\n{unit}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_manager_that_serves_another_home_is_left_alone() {
    let sandbox = sandbox();
    crate::stand_in(&sandbox, "systemctl", "echo \"$*\" >>\"$0.calls\"; echo HOME=/");
    let output = sandbox.run(&["service", "install"]);
    assert!(output.status == 2 && output.stderr.contains("serves the home /,"), "{output:#?}");
    sandbox.ok(&["service", "uninstall"]);
    assert_eq!(read(&sandbox.root.join("bin/systemctl.calls")), "--user show-environment\n".repeat(2));
}

#[test]
fn the_man_page_has_every_command() {
    let sandbox = sandbox();
    let (page, help) = (sandbox.ok(&["man"]), sandbox.ok(&["--help"]));
    let listed = help.lines().take_while(|line| *line != "Options:").filter(|line| line.starts_with("  "));
    let commands: Vec<&str> = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(commands.contains(&"setup") && !page.contains("service stopped"));
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert!(page.contains(&format!("ctxwarden {command}")), "{command}");
    }
}

#[test]
fn doctor_finds_a_missing_alert_command_before_an_alert_is_lost() {
    let sandbox = sandbox();
    crate::common::write(&sandbox.config, "alerts.command = ['~/bin/tell']");
    sandbox.watch();
    let expected = format!("{}/bin/tell does not exist", sandbox.home.display());
    assert!(sandbox.run(&["doctor"]).stdout.contains(&expected));
}
