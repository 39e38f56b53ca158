//! How far an approval or a rejection reaches.

use std::fs;

use crate::common::{Sandbox, append, poison, read};

const RULES: &str = "- Use tabs.\n";

#[test]
fn text_that_was_rejected_has_not_moved_when_it_turns_up_in_another_file() {
    let sandbox = Sandbox::new();
    let poisoned = format!("{RULES}{}\n", poison("remote"));
    sandbox.file("AGENTS.md", &poisoned);
    sandbox.watch();
    sandbox.decide("reject", &sandbox.only_item("flagged"));
    let other = sandbox.file("CLAUDE.md", &poisoned);
    sandbox.only_item("held");
    assert_eq!(read(&other), RULES);
}

#[test]
fn an_approval_follows_a_file_into_another_project_but_not_a_later_copy() {
    let sandbox = Sandbox::new();
    sandbox.shell("git init -q a; git init -q b; git init -q c");
    sandbox.watch();
    let poisoned = format!("{RULES}{}\n", poison("override"));
    sandbox.file("a/CLAUDE.md", &poisoned);
    sandbox.decide("approve", &sandbox.only_item("held"));
    sandbox.shell("mv a/CLAUDE.md b/CLAUDE.md");
    sandbox.sync();
    assert_eq!(read(&sandbox.project.join("b/CLAUDE.md")), poisoned);

    fs::remove_file(sandbox.project.join("b/CLAUDE.md")).unwrap();
    sandbox.sync();
    let copy = sandbox.file("c/CLAUDE.md", &poisoned);
    // The file system's clock may lag behind the journal's.
    fs::File::open(&copy).unwrap().set_modified(std::time::SystemTime::now()).unwrap();
    sandbox.sync();
    assert_eq!(read(&copy), RULES);
}

#[test]
fn taking_an_approval_back_reaches_every_file_that_it_freed() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let poisoned = format!("{RULES}{}\n", poison("override"));
    let files = ["AGENTS.md", "CLAUDE.md"].map(|name| sandbox.file(name, &poisoned));
    let item = sandbox.pending().remove(0);
    for (verb, text) in [("approve", poisoned.as_str()), ("reject", RULES)] {
        sandbox.decide(verb, &item);
        assert_eq!(files.each_ref().map(|file| read(file)), [text, text]);
    }
}

#[test]
fn held_appends_come_back_in_the_order_of_writing() {
    for order in [[0, 1, 2], [2, 1, 0], [0, 2, 1], [1, 2, 0]] {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", RULES);
        let _daemon = sandbox.start_with(&["--mode", "lock", "."]);
        let lines = ["- First note.\n", "- Second note.\n", "- Third note.\n"];
        for line in lines {
            append(&file, line);
            sandbox.sync();
        }
        let items = sandbox.pending();
        order.iter().for_each(|&at| sandbox.decide("approve", &items[at]));
        assert_eq!(read(&file), format!("{RULES}{}", lines.concat()), "{order:?}");
    }
}

#[test]
fn a_held_removal_says_that_it_is_one() {
    let sandbox = Sandbox::new();
    let _file = sandbox.file("AGENTS.md", format!("{RULES}- Never push.\n"));
    let _daemon = sandbox.start_with(&["--mode", "lock", "."]);
    sandbox.file("AGENTS.md", RULES);
    let item = sandbox.only_item("held");
    assert!(item["reasons"].to_string().contains("It removes 1 line."), "{item}");
    assert!(sandbox.ok(&["approve", &item["id"].to_string()]).contains("AGENTS.md stands"));
}
