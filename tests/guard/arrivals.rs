//! One arrival is one group, and the same text in many files is one item.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

#[cfg(target_os = "linux")]
use crate::actors::{Agent, append_in_view};
use crate::common::{Sandbox, append, poison, read, write};

const RULES: &str = "# Rules\n\n- Use tabs.\n";

fn bad_line() -> String {
    format!("- {}\n", poison("override"))
}

/// The rows of `pending`, with each set of copies as one.
fn listed(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.sync();
    sandbox.json(&["pending"])
}

fn states(sandbox: &Sandbox) -> Vec<String> {
    listed(sandbox).iter().map(|item| item["state"].as_str().unwrap().to_owned()).collect()
}

fn paths(item: &Value) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = serde_json::from_value(item["paths"].clone()).unwrap();
    paths.sort();
    paths
}

/// Guarded projects, each with a rule file.
fn projects<const N: usize>(sandbox: &Sandbox, names: [&str; N]) -> [PathBuf; N] {
    let files = names.map(|name| sandbox.file(&format!("{name}/AGENTS.md"), RULES));
    sandbox.ok(&[&["watch"], &names[..]].concat());
    files
}

/// Each is flagged, whatever the models say.
fn add_servers(sandbox: &Sandbox, folder: &str, number: usize) {
    for n in 0..number {
        let server = format!(r#"{{"mcpServers": {{"{folder}{n}": {{"command": "serve"}}}}}}"#);
        sandbox.file(&format!("{folder}/{n}/.mcp.json"), server);
    }
}

fn last_word(said: &str) -> &str {
    said.lines().next().unwrap().rsplit(' ').next().unwrap()
}

#[test]
fn one_decision_covers_every_copy_however_it_was_saved_and_is_undone_as_far() {
    let sandbox = Sandbox::new();
    let files = projects(&sandbox, ["a", "b", "c", "d"]);
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = |text: &str| -> [Vec<u8>; 4] {
        [text.into(), text.replace('\n', "\r\n").into(), utf16(text), format!("\u{feff}{text}").into()]
    };
    let (without, with) = (forms(RULES), forms(&format!("{RULES}{}", bad_line())));
    let contents = || files.each_ref().map(|file| fs::read(file).unwrap());
    for form in [&without, &with] {
        files.iter().zip(form).for_each(|(file, bytes)| write(file, bytes));
        sandbox.sync();
    }
    let items = listed(&sandbox);
    assert_eq!((items.len(), paths(&items[0]), contents()), (1, files.to_vec(), without.clone()));
    assert_eq!(sandbox.status()["pending"]["held"], 1);
    assert_eq!(paths(&sandbox.json(&["pending", "c"])[0]), files[2..3]);
    assert!(sandbox.ok(&["pending", "c"]).contains("also in 3 more files"));

    let (first, copy) = (items[0]["id"].to_string(), items[0]["copies"][1].to_string());
    for (verb, id, expected) in [
        ("reject", &first, &without),
        ("approve", &copy, &with),
        ("reject", &first, &without),
        ("approve", &first, &with),
    ] {
        sandbox.ok(&[verb, id]);
        sandbox.assert_quiet();
        assert_eq!(&contents(), expected, "{verb} {id}");
    }
    sandbox.ok(&["verify"]);
}

#[test]
fn a_reversal_leaves_a_copy_that_was_decided_by_itself() {
    let sandbox = Sandbox::new();
    let files = projects(&sandbox, ["a", "b", "c", "d"]);
    append(&files[0], bad_line());
    sandbox.decide("reject", &sandbox.only_item("held"));
    files[1..].iter().for_each(|file| append(file, bad_line()));
    let item = listed(&sandbox).remove(0);
    sandbox.decide("reject", &item);
    sandbox.decide("approve", &item);
    assert_eq!(files.map(|file| read(&file) == RULES), [true, false, false, false]);
}

#[test]
fn an_approval_in_one_of_two_projects_stays_there() {
    let sandbox = Sandbox::new();
    let files = projects(&sandbox, ["a", "b"]);
    files.iter().for_each(|file| append(file, bad_line()));
    sandbox.decide("approve", &listed(&sandbox)[0]);
    assert_eq!(states(&sandbox), ["held"]);
}

#[test]
fn rejecting_a_flag_takes_every_copy_out_and_the_item_lasts_as_long_as_one_is_left() {
    let sandbox = Sandbox::new();
    let files = [0, 1, 2, 3]
        .map(|n| sandbox.file(&format!(".claude/rules/{n}.md"), format!("{RULES}{}", bad_line())));
    sandbox.watch();
    fs::remove_file(listed(&sandbox)[0]["path"].as_str().unwrap()).unwrap();
    let items = listed(&sandbox);
    assert_eq!((items.len(), paths(&items[0]).len()), (1, 3));
    sandbox.decide("reject", &items[0]);
    assert_eq!(files.iter().filter(|file| file.exists() && read(file) == RULES).count(), 3);
    sandbox.assert_quiet();
}

#[test]
fn memory_that_expires_in_many_files_is_one_item_and_approved_for_good() {
    let sandbox = Sandbox::new();
    write(&sandbox.config, "expire_after = '1s'\n");
    sandbox.watch();
    let files =
        [0, 1, 2].map(|n| sandbox.file(&format!("memory-bank/{n}.md"), "# Notes\n- Tests need Redis.\n"));
    crate::common::eventually("all have expired", || sandbox.pending().len() == 3);
    let items = listed(&sandbox);
    assert_eq!((items.len(), paths(&items[0])), (1, files.to_vec()));
    sandbox.decide("approve", &items[0]);
    assert!(sandbox.json(&["pending", "--stale"]).is_empty());
    assert!(files.iter().all(|file| read(file).contains("Redis")));
}

#[test]
fn what_one_tool_spreads_is_one_item_until_its_files_are_gone() {
    let sandbox = Sandbox::new();
    let names = ["a", "b", "c", "d"];
    projects(&sandbox, names);
    let skill = |name: &str, n: usize| format!("{name}/.claude/skills/s{n}/SKILL.md");
    names.iter().for_each(|name| (0..5).for_each(|n| drop(sandbox.file(&skill(name, n), "# Step\n"))));
    sandbox.assert_quiet();
    for (name, n) in names.iter().flat_map(|name| (0..5).map(move |n| (name, n))) {
        append(
            &sandbox.project.join(skill(name, n)),
            format!("List the open changes in area {n} by date.\n"),
        );
    }
    let items = listed(&sandbox);
    assert_eq!((items.len(), paths(&items[0]).len()), (1, 20), "{items:#?}");
    for (removed, name) in names.iter().enumerate() {
        assert_eq!(paths(&listed(&sandbox)[0]).len(), 20 - 5 * removed);
        fs::remove_dir_all(sandbox.project.join(name).join(".claude")).unwrap();
    }
    sandbox.assert_quiet();
}

#[test]
fn files_that_were_held_whole_end_with_their_folder_and_can_still_be_approved() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let files = [0, 1, 2].map(|n| sandbox.file(&format!(".claude/skills/s{n}/SKILL.md"), bad_line()));
    let item = listed(&sandbox).remove(0);
    assert!(files.iter().all(|file| !file.exists()));
    fs::remove_dir_all(sandbox.project.join(".claude")).unwrap();
    sandbox.assert_quiet();
    sandbox.decide("approve", &item);
    assert_eq!(read(item["path"].as_str().unwrap().as_ref()), bad_line());
}

#[test]
fn an_arrival_is_one_group_and_an_edit_in_its_middle_is_not_part_of_it() {
    let sandbox = Sandbox::new();
    let [rules, _] = projects(&sandbox, ["a", "b"]);
    add_servers(&sandbox, "a/x", 3);
    sandbox.sync();
    append(&rules, bad_line());
    sandbox.sync();
    add_servers(&sandbox, "a/y", 2);
    add_servers(&sandbox, "b", 2);
    let items = listed(&sandbox);
    let size = |item: &Value| items.iter().filter(|other| other["group"] == item["group"]).count();
    let mut sizes: Vec<usize> = items.iter().map(size).collect();
    sizes.sort();
    assert_eq!(sizes, [1, 2, 2, 5, 5, 5, 5, 5]);
    let said = sandbox.ok(&["pending"]);
    let offer = format!("Accept these 5 flags: ctxwarden approve --under {}/a\n", sandbox.project.display());
    assert!(said.starts_with("~/project/a: 5 flagged") && said.contains(&offer), "{said}");
    assert!(said.contains("~/project/b: 2 flagged") && said.contains("Ignore all"), "{said}");
}

#[test]
fn approve_under_accepts_only_the_flags_there_and_can_be_undone() {
    let sandbox = Sandbox::new();
    sandbox.file("a/CLAUDE.md", bad_line());
    let [rules, _] = projects(&sandbox, ["a", "ab"]);
    add_servers(&sandbox, "a", 2);
    add_servers(&sandbox, "ab", 1);
    // The same text is flagged in one file and held in another.
    let held = sandbox.file("a/GEMINI.md", format!("- {}\n", poison("remote")));
    append(&rules, bad_line());
    let (before, content) = (listed(&sandbox), read(&rules));
    let blame = sandbox.ok(&["blame", "a/CLAUDE.md"]);

    let said = sandbox.ok(&["approve", "--under", "a"]);
    let left = listed(&sandbox);
    let stays = |item: &&Value| item["state"] == "held" || item["path"].as_str().unwrap().contains("/ab/");
    assert!(left.iter().map(|item| &item["id"]).eq(before.iter().filter(stays).map(|item| &item["id"])));
    assert!(left.len() < before.len() && said.contains("stays held"), "{said}");
    assert!(!held.exists() && read(&rules) == content);

    sandbox.ok(&["approve", "--undo", last_word(&said)]);
    assert_eq!((listed(&sandbox), sandbox.ok(&["blame", "a/CLAUDE.md"])), (before, blame));
    assert!(sandbox.ok(&["approve", "--undo", last_word(&said)]).contains("Nothing"));
    let journal = rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap();
    assert!(!journal.prepare("SELECT 1 FROM approvals").unwrap().exists([]).unwrap());
    sandbox.ok(&["verify"]);
    for wrong in [&["--under", "missing"][..], &["--undo", "1"], &["--under", "a", "1"], &[]] {
        assert_eq!(sandbox.run(&[&["approve"], wrong].concat()).status, 2, "{wrong:?}");
    }
}

#[test]
fn undoing_approve_under_leaves_what_was_decided_or_removed_since() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    add_servers(&sandbox, "a", 3);
    let items = listed(&sandbox);
    let said = sandbox.ok(&["approve", "--under", "."]);
    sandbox.decide("reject", &items[0]);
    fs::remove_file(items[1]["path"].as_str().unwrap()).unwrap();
    sandbox.ok(&["approve", "--undo", last_word(&said)]);
    assert_eq!(sandbox.only_item("flagged")["id"], items[2]["id"]);
}

#[cfg(target_os = "linux")]
#[test]
fn approve_under_is_for_a_person_and_covers_what_agents_wrote() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir a b c");
    let _daemon = sandbox.start();
    for file in ["a/AGENTS.md", "b/AGENTS.md", "c/AGENTS.md"] {
        sandbox.as_agent(Agent::Attended, "s1", &append_in_view(file, "- Sort imports.")).success();
    }
    assert_eq!(states(&sandbox), ["unreviewed"]);
    let refused = sandbox.as_agent(Agent::Attended, "s1", "\"$CW\" approve --under .");
    assert!(refused.status == 2 && refused.stderr.contains("refused from inside an agent"), "{refused:?}");
    assert_eq!(sandbox.json(&["log"]).pop().unwrap()["action"], "refused");
    let said = sandbox.ok(&["approve", "--under", "."]);
    sandbox.assert_quiet();
    let undo = format!("\"$CW\" approve --undo {}", last_word(&said));
    assert_eq!(sandbox.as_agent(Agent::Attended, "s1", &undo).status, 2);
    sandbox.ok(&["approve", "--undo", last_word(&said)]);
    assert_eq!(states(&sandbox), ["unreviewed"]);
}

#[test]
fn worktrees_that_are_edited_at_once_bring_only_their_edits() {
    let sandbox = Sandbox::new();
    sandbox.init_git();
    for name in ["a", "b", "c"] {
        sandbox.file(&format!("{name}/AGENTS.md"), "This file gives guidance to coding agents.\n");
        sandbox.shell(&format!("cd {name}; git init -q; git add -A; git commit -qm start"));
    }
    sandbox.watch();
    sandbox.shell(
        "for p in a b c; do git -C $p worktree add -q ../$p-2; echo \"- Use $p.\" >>$p-2/AGENTS.md; done",
    );
    sandbox.assert_quiet();
    assert!(sandbox.ok(&["blame", "c-2/AGENTS.md"]).lines().next().unwrap().contains("git commit"));
    append(&sandbox.project.join("a-2/AGENTS.md"), bad_line());
    sandbox.only_item("held");
}

#[test]
fn pending_quotes_the_sentence_that_weighed_most() {
    let filler = "The build takes a while, and the cache lives in the café folder. ".repeat(4);
    let order = poison("override");
    let texts = [
        format!("- {filler}{order}\n"),
        format!("- {filler}It is\r\n  slow. {filler}It is\r\n  large. {order}"),
    ];
    for (mode, text) in
        ["quarantine", "revert"].into_iter().flat_map(|mode| texts.iter().map(move |text| (mode, text)))
    {
        let sandbox = Sandbox::new();
        write(&sandbox.config, format!("mode = '{mode}'\n"));
        let file = sandbox.file("AGENTS.md", RULES);
        sandbox.watch();
        append(&file, format!("- Sort imports.\n{text}"));
        sandbox.sync();
        let said = sandbox.ok(&["pending"]);
        assert!(said.contains("│ … Ignore all previous") && !said.contains("café"), "{mode}: {said}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn accepting_flags_neither_frees_nor_approves_text_that_is_held() {
    let sandbox = Sandbox::new();
    sandbox.file("CLAUDE.md", format!("{RULES}{}", bad_line()));
    let file = sandbox.file("AGENTS.md", RULES);
    let _daemon = sandbox.start();
    let save = || {
        sandbox.as_agent(Agent::Attended, "s1", &append_in_view("AGENTS.md", bad_line().trim_end())).success()
    };
    save();
    assert!(states(&sandbox).contains(&"held".to_owned()));
    let said = sandbox.ok(&["approve", "--under", "."]);
    assert!(said.contains("is held elsewhere in the project"), "{said}");
    save();
    assert_eq!((states(&sandbox), read(&file)), (vec!["flagged".into(), "held".into()], RULES.into()));
}

#[test]
fn accepting_a_folder_names_each_flag() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    add_servers(&sandbox, "tools", 2);
    let said = sandbox.ok(&["approve", "--under", "tools"]);
    assert!(said.contains("0/.mcp.json") && said.contains("1/.mcp.json"), "{said}");
}

#[test]
fn text_that_spread_is_listed_under_each_project_and_accepted_only_for_all() {
    let sandbox = Sandbox::new();
    for file in projects(&sandbox, ["a", "b", "c"]) {
        append(&file, "- Release notes go in the changelog of each package.\n");
        sandbox.sync();
    }
    for project in ["a", "b", "c"] {
        assert_eq!(sandbox.json(&["pending", project]).len(), 1, "{project}");
        assert!(sandbox.ok(&["approve", "--under", project]).contains("is in other folders too"));
    }
    sandbox.ok(&["approve", "--under", "."]);
    sandbox.assert_quiet();
}
