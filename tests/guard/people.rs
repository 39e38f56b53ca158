//! What only a person may do.

use crate::actors::Agent;
use crate::common::{Sandbox, append, poison, read, write};

const RULES: &str = "- Use tabs.\n";

#[test]
fn agents_are_refused_and_the_attempt_is_journalled() {
    let mut sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    append(&file, poison("override"));
    let id = sandbox.only_item("held")["id"].to_string();
    let commands = [
        &format!("approve {id}"),
        &format!("reject {id}"),
        "edit AGENTS.md",
        "restore 1",
        "rollback --since 1h",
        "unwatch .",
        "pause 1h",
        "run --mode observe",
    ];
    for command in commands {
        let output =
            sandbox.as_agent(Agent::Attended, "s1", &format!("env -i HOME=\"$HOME\" \"$CW\" {command}"));
        assert!(output.status == 2 && output.stderr.contains("to the user"), "{output:?}");
    }
    sandbox.variables.push(("CLAUDECODE".into(), "1".into()));
    assert_eq!(
        sandbox.detached(&sandbox.binary, &["approve", &id], b"yes\n").status,
        2,
        "a pipe is not a person"
    );
    assert_eq!(sandbox.actions(&sandbox.state), ["refused"; 9]);
    sandbox.only_item("held");
}

#[test]
#[ignore = "needs script(1) from util-linux"]
fn a_person_in_an_editors_terminal_can_confirm() {
    let mut sandbox = Sandbox::new();
    sandbox.watch();
    sandbox.variables.push(("CLAUDECODE".into(), "1".into()));
    let command = format!("{} pause 1h", sandbox.binary.display());
    assert_eq!(sandbox.detached("script", &["-qec", &command, "/dev/null"], b"no\n").status, 2);
    sandbox.detached("script", &["-qec", &command, "/dev/null"], b"yes\n").success();
    assert_eq!(sandbox.actions(&sandbox.state), ["refused", "paused"]);
}

#[test]
fn an_edit_is_approved_in_any_mode_and_keeps_a_concurrent_write() {
    for mode in ["quarantine", "lock"] {
        let mut sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", RULES);
        let _daemon = sandbox.start_with(&["--mode", mode, "."]);
        write(&sandbox.root.join("line"), format!("{}\n", poison("remote")));
        let meanwhile = if mode == "lock" { "" } else { "echo '- Meanwhile.' >>AGENTS.md;" };
        sandbox.variables.push(("EDITOR".into(), format!("{meanwhile} cat ../../line >>")));
        sandbox.ok(&["edit", "AGENTS.md"]);
        sandbox.assert_quiet();
        assert_eq!(
            read(&file),
            format!("{RULES}{}\n{}", poison("remote"), if mode == "lock" { "" } else { "- Meanwhile.\n" })
        );
        let line = &sandbox.json(&["blame", "AGENTS.md"])[1];
        assert!(line["reviewed"] == true && line["writer"]["kind"] == "person", "{line}");
    }
}

#[test]
fn unreviewed_memory_is_listed_and_can_expire() {
    let sandbox = Sandbox::new();
    let file = sandbox.learned();
    sandbox.watch();
    write(&file, "# Lessons\n- The build needs Node 20.\n");
    sandbox.sync();
    append(&file, "- The tests need a database.\n");
    sandbox.assert_quiet();
    let stale = sandbox.json(&["pending", "--stale"]);
    assert_eq!((stale.len(), sandbox.json(&["pending", "--stale", "1d"]).len()), (2, 0));
    sandbox.decide("approve", &stale[0]);

    write(&sandbox.config, "expire_after = '1us'\n");
    let item = sandbox.only_item("held");
    assert_eq!(read(&file), "# Lessons\n- The build needs Node 20.\n");
    sandbox.decide("approve", &item);
    sandbox.assert_quiet();
    assert!(read(&file).ends_with("- The tests need a database.\n"));
}
