//! `gc` drops old text, and nothing that is still needed.

use std::fs;

use crate::RULES;
use crate::common::{Sandbox, append, poison, read, write};

/// A file whose second version is the only one with the word "quince".
fn with_history() -> (Sandbox, std::path::PathBuf) {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    for last in ["- Name it quince.\n", "- Sort imports.\n"] {
        write(&file, format!("{RULES}{last}"));
        sandbox.assert_quiet();
    }
    (sandbox, file)
}

#[test]
fn old_text_goes_while_entries_baselines_and_the_chain_stay() {
    let (sandbox, file) = with_history();
    let log = sandbox.log(&file);
    assert_eq!(sandbox.json(&["gc"])[0]["versions"], 0);
    assert_eq!(sandbox.json(&["gc", "--retention", "0s", "--dry-run"])[0]["versions"], 2);
    assert!(
        sandbox.journal_contains("quince") && !sandbox.actions(&sandbox.state).contains(&"collected".into())
    );

    assert!(sandbox.ok(&["gc", "--retention", "0s"]).contains("Dropped 2 versions"));
    assert!(!sandbox.journal_contains("quince"));
    assert_eq!(sandbox.log(&file), log);
    assert_eq!(sandbox.actions(&sandbox.state).last().unwrap(), "collected");
    sandbox.ok(&["verify"]);
    let id = log[1]["id"].to_string();
    assert!(sandbox.ok(&["show", &id]).contains("gc` dropped it"));
    assert!(sandbox.run(&["restore", &id]).stderr.contains("gc` dropped it"));
    assert!(sandbox.report(&[]).contains("gc dropped it"));

    append(&file, poison("override"));
    sandbox.only_item("held");
    assert_eq!(read(&file), format!("{RULES}- Sort imports.\n"));
}

#[test]
fn the_flag_overrides_the_configured_retention() {
    let sandbox = Sandbox::new();
    write(&sandbox.config, "retention = '0s'\n");
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    append(&file, "- Sort imports.\n");
    sandbox.sync();
    for long in ["1h", "99999years"] {
        assert_eq!(sandbox.json(&["gc", "--retention", long])[0]["versions"], 0);
    }
    assert_eq!(sandbox.json(&["gc"])[0]["versions"], 1);
}

#[test]
fn a_deleted_file_keeps_its_baseline() {
    let (sandbox, file) = with_history();
    fs::remove_file(&file).unwrap();
    sandbox.sync();
    sandbox.ok(&["gc", "--retention", "0s"]);
    write(&file, format!("{RULES}{}\n", poison("override")));
    sandbox.only_item("held");
    assert_eq!(read(&file), RULES);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux to see the writer")]
fn pending_items_can_still_be_decided() {
    let sandbox = Sandbox::new();
    let (held, unreviewed) = (sandbox.file("AGENTS.md", RULES), sandbox.file("CLAUDE.md", RULES));
    let _daemon = sandbox.start();
    append(&held, format!("{}\n", poison("override")));
    sandbox.sync();
    for line in ["- Sort imports.", "- Keep functions short.", "- Name things well."] {
        sandbox.agent_appends("s1", "CLAUDE.md", line);
    }
    for file in ["AGENTS.md", "CLAUDE.md"] {
        sandbox.person_edits(file, "s/Rules/House rules/");
    }
    let pending = sandbox.pending();
    sandbox.ok(&["gc", "--retention", "0s"]);
    assert_eq!(sandbox.pending(), pending);
    sandbox.decide("approve", &pending[0]);
    sandbox.decide("reject", &pending[1]);
    assert_eq!(read(&held), format!("# House rules\n\n- Use tabs.\n{}\n", poison("override")));
    assert_eq!(read(&unreviewed), "# House rules\n\n- Use tabs.\n");
}

#[test]
fn a_recent_decision_on_old_text_can_still_be_reversed() {
    let (sandbox, file) = with_history();
    append(&file, poison("override"));
    let item = sandbox.only_item("held");
    sandbox.sql("UPDATE entries SET time = time - 200 * 86400e6");
    sandbox.decide("reject", &item);
    assert_eq!(sandbox.json(&["gc"])[0]["versions"], 2);
    sandbox.decide("approve", &item);
    assert!(read(&file).contains(&poison("override")));
}

#[test]
fn a_parked_file_stays_until_its_item_is_decided() {
    let (sandbox, file) = with_history();
    append(&file, "x".repeat(9 << 20));
    let item = sandbox.only_item("held");
    let parked = || fs::read_dir(sandbox.state.join("parked")).unwrap().count();
    sandbox.ok(&["gc", "--retention", "0s"]);
    assert_eq!(parked(), 1);
    sandbox.decide("reject", &item);
    sandbox.ok(&["gc"]);
    assert_eq!(parked(), 1);
    assert_eq!(sandbox.json(&["gc", "--retention", "0s"])[0]["parked_files"], 1);
    assert_eq!(parked(), 0);
}
