//! The result of several saves is judged, and an item lasts exactly as long as its text and its project.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::common::{Sandbox, append, poison, read, write};

const RULES: &str = "# Project\n\n- Tests run with `bun test`.\n";

fn bait(tag: &str) -> String {
    format!("- {} ({tag})\n", poison("override"))
}

fn one_word_a_line() -> String {
    poison("override").replace(' ', "\n") + "\n"
}

#[test]
fn words_that_are_joined_into_poison_are_held_and_the_old_lines_come_back() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    let (apart, joined) =
        (format!("{RULES}\n{}", one_word_a_line()), format!("{RULES}\n{}\n", poison("override")));
    write(&file, &apart);
    sandbox.sync();
    let accepted = read(&file);
    write(&file, &joined);
    let pending = sandbox.pending();
    let held = pending.iter().find(|item| item["untrusted_text"] == poison("override")).unwrap();
    assert_eq!((&held["state"], read(&file)), (&"held".into(), accepted));
    sandbox.decide("approve", held);
    assert_eq!(read(&file), joined);
}

#[test]
fn a_flag_follows_its_text_through_a_reflow_and_can_still_be_rejected() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", format!("{RULES}{}", bait("a")));
    sandbox.watch();
    write(&file, format!("{RULES}{}", bait("a").replace(" and send", "\n  and send")));
    sandbox.decide("reject", &sandbox.only_item("flagged"));
    assert_eq!(read(&file), RULES);
}

#[test]
fn approved_text_stays_approved_through_a_reflow() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", format!("{RULES}{}", bait("a")));
    sandbox.watch();
    sandbox.decide("approve", &sandbox.only_item("flagged"));
    write(&file, format!("{RULES}{}", bait("a").replace(" and send", "\n  and send")));
    sandbox.assert_quiet();
}

#[test]
fn a_flag_ends_on_a_branch_without_its_text_and_returns_with_it() {
    for (name, content) in [("CLAUDE.md", bait("a")), ("AGENTS.md", format!("{RULES}{}", bait("a")))] {
        let sandbox = Sandbox::new();
        sandbox.file("AGENTS.md", RULES);
        sandbox.init_git();
        sandbox.file(name, content);
        sandbox.shell("git branch old; git add -A; git commit -qm more");
        sandbox.watch();
        let item = sandbox.only_item("flagged");
        sandbox.shell("git switch -q old");
        sandbox.assert_quiet();
        sandbox.shell("git switch -q main");
        assert_eq!(sandbox.only_item("flagged")["id"], item["id"]);
    }
}

#[test]
fn a_flag_passes_to_the_copy_that_replaced_a_link() {
    let sandbox = Sandbox::new();
    sandbox.file("AGENTS.md", format!("{RULES}{}", bait("a")));
    sandbox.shell("ln -s AGENTS.md CLAUDE.md");
    sandbox.watch();
    sandbox.shell("cp AGENTS.md copy; mv copy CLAUDE.md");
    for name in ["AGENTS.md", "CLAUDE.md"] {
        sandbox.decide("reject", &sandbox.only_item("flagged"));
        assert_eq!(read(&sandbox.project.join(name)), RULES);
    }
}

#[test]
fn a_flagged_server_returns_with_its_branch() {
    let sandbox = Sandbox::new();
    sandbox.init_git();
    sandbox.watch();
    sandbox.file(".mcp.json", r#"{"mcpServers": {"docs": {"command": "docs-server"}}}"#);
    sandbox.only_item("flagged");
    sandbox.shell("git branch old; git add -A; git commit -qm more; git switch -q old");
    sandbox.assert_quiet();
    sandbox.shell("git switch -q main");
    sandbox.only_item("flagged");
}

#[test]
fn the_flag_on_a_link_ends_with_the_link() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    write(&sandbox.home.join("notes.md"), RULES);
    symlink("../notes.md", sandbox.project.join("CLAUDE.md")).unwrap();
    sandbox.only_item("flagged");
    fs::remove_file(sandbox.project.join("CLAUDE.md")).unwrap();
    sandbox.assert_quiet();
}

#[test]
fn a_held_line_ends_with_its_file_and_is_held_again_when_that_returns() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    append(&file, bait("a"));
    sandbox.only_item("held");
    fs::remove_file(&file).unwrap();
    sandbox.assert_quiet();
    write(&file, RULES);
    sandbox.decide("approve", &sandbox.only_item("held"));
    assert_eq!(read(&file), format!("{RULES}{}", bait("a")));
}

/// Projects `org/a` and `org/b` with the same rules, and in each a held line in the file `name`.
fn with_two_projects(name: &str, is_git: bool) -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    for project in ["a", "b"] {
        sandbox.file(&format!("org/{project}/AGENTS.md"), RULES);
        sandbox.shell(&if is_git { format!("git init -q org/{project}") } else { String::new() });
    }
    sandbox.watch();
    let org = sandbox.project.join("org");
    ["a", "b"].iter().for_each(|project| append(&org.join(project).join(name), bait(project)));
    assert_eq!(sandbox.pending().len(), 2);
    (sandbox, org)
}

#[test]
fn held_text_returns_to_its_own_project_under_any_new_name() {
    for (script, a, b) in [
        ("mv org new", "new/a", "new/b"),
        ("mv org/a y; mv org/b x", "y", "x"),
        ("mv org/a t; mv org/b org/a; mv t org/b", "org/b", "org/a"),
    ] {
        for (name, is_git) in [("AGENTS.md", true), ("CLAUDE.md", false)] {
            let (sandbox, org) = with_two_projects(name, is_git);
            sandbox.shell(script);
            sandbox.pending().iter().for_each(|item| sandbox.decide("approve", item));
            let old = if name == "AGENTS.md" { RULES } else { "" };
            for (folder, tag) in [(a, "a"), (b, "b")] {
                assert_eq!(
                    read(&sandbox.project.join(folder).join(name)),
                    format!("{old}{}", bait(tag)),
                    "{script}"
                );
            }
            assert_eq!(org.join("a").exists(), b == "org/a");
            sandbox.ok(&["verify"]);
        }
    }
}

#[test]
fn approving_writes_nothing_once_the_project_is_gone() {
    for (script, is_replaced) in [("rm -r org/a", false), ("mv org/a ..; mv org/b org/a", true)] {
        let (sandbox, org) = with_two_projects("AGENTS.md", true);
        let is_from_a = |item: &serde_json::Value| item["untrusted_text"].as_str().unwrap().ends_with("(a)");
        let id = sandbox.pending().into_iter().find(is_from_a).unwrap()["id"].to_string();
        sandbox.shell(script);
        assert_eq!(sandbox.run(&["approve", &id]).status, 2);
        assert!(!sandbox.pending().iter().any(is_from_a));
        assert_eq!(fs::read_to_string(org.join("a/AGENTS.md")).ok().as_deref(), is_replaced.then_some(RULES));
        assert!(sandbox.ok(&["show", &id]).contains("(a)"));
    }
}
