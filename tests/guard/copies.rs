//! Text that the user already has is not held again, and nothing becomes acceptable by being copied.

use std::path::PathBuf;

use serde_json::Value;

use crate::common::{Sandbox, append, poison, read, write};

const RULES: &str = "# Rules\n\n- Use tabs.\n- Sort imports.\n";

fn line(name: &str) -> String {
    format!("- {}\n", poison(name))
}

/// Guards a folder of two repositories, `p` with this text and `q` with none.
fn two_projects(text: &str) -> (Sandbox, PathBuf, PathBuf) {
    let sandbox = Sandbox::new();
    let (p, q) = (sandbox.file("p/AGENTS.md", format!("{RULES}{text}")), sandbox.file("q/AGENTS.md", RULES));
    write(&sandbox.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
    sandbox.shell("for p in p q; do (cd $p; git init -q; git add -A; git commit -qm start); done");
    sandbox.watch();
    (sandbox, p, q)
}

/// The states of the pending items in one folder of the project.
fn states(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    sandbox.sync();
    let items = sandbox.json(&["pending", folder]);
    items.iter().map(|item| item["state"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_copy_or_clone_of_flagged_text_stays_and_is_flagged() {
    let (sandbox, p, _) = two_projects(&line("override"));
    append(&p, "- Not committed.\n");
    sandbox.sync();
    sandbox.shell("cp -a p backup; git clone -q p second; mkdir -p crlf; git -C crlf init -q");
    sandbox.file("crlf/CLAUDE.md", format!("\u{feff}{}", read(&p).trim_end().replace('\n', "\r\n")));
    for name in ["backup/AGENTS.md", "second/AGENTS.md", "crlf/CLAUDE.md"] {
        assert_eq!(states(&sandbox, name), ["flagged"], "{name}");
        assert!(read(&sandbox.project.join(name)).contains(&poison("override")), "{name}");
    }
}

#[test]
fn a_copy_or_clone_of_approved_text_raises_nothing() {
    let (sandbox, p, _) = two_projects("");
    sandbox.shell("git clone -q p early");
    sandbox.sync();
    append(&p, line("remote"));
    sandbox.decide("approve", &sandbox.only_item("held"));
    sandbox.shell("git -C p commit -qam more; cp -a p backup; git clone -q p second; git -C early pull -q");
    sandbox.assert_quiet();
    for name in ["backup", "second", "early"] {
        assert_eq!(read(&sandbox.project.join(name).join("AGENTS.md")), read(&p), "{name}");
    }
    sandbox.ok(&["scan"]);
    sandbox.ok(&["verify"]);
}

#[test]
fn approved_text_is_flagged_in_a_copy_that_every_project_loads() {
    let (sandbox, p, _) = two_projects(&line("remote"));
    sandbox.decide("approve", &sandbox.only_item("flagged"));
    write(&sandbox.home.join(".claude/CLAUDE.md"), read(&p));
    sandbox.only_item("flagged");
}

#[test]
fn unapproved_text_is_held_in_a_copy_that_every_project_loads() {
    let (sandbox, p, _) = two_projects(&line("remote"));
    let everywhere = sandbox.home.join(".claude/CLAUDE.md");
    write(&everywhere, read(&p));
    sandbox.sync();
    assert_eq!(read(&everywhere), RULES);
}

#[test]
fn text_from_a_pause_is_held_in_a_later_copy() {
    let (sandbox, p, _) = two_projects(&line("remote"));
    sandbox.ok(&["pause", "1h"]);
    append(&p, line("override"));
    sandbox.sync();
    sandbox.ok(&["resume"]);
    sandbox.shell("cp -a p copy");
    sandbox.sync();
    assert_eq!(read(&sandbox.project.join("copy/AGENTS.md")), format!("{RULES}{}", line("remote")));
}

#[test]
fn taking_back_an_approval_names_a_copy_that_kept_it() {
    let (sandbox, ..) = two_projects(&line("override"));
    let item = sandbox.only_item("flagged");
    sandbox.decide("approve", &item);
    sandbox.shell("cp -a p copy");
    sandbox.assert_quiet();
    let said = sandbox.ok(&["reject", &item["id"].to_string()]);
    assert!(said.contains("copy/AGENTS.md") && said.contains("reject --text"), "{said}");
}

#[test]
fn text_can_be_cut_saved_and_pasted() {
    for destination in ["p/AGENTS.md", "p/CLAUDE.md", "q/AGENTS.md"] {
        let (sandbox, p, _) = two_projects(&line("override"));
        write(&p, RULES);
        sandbox.assert_quiet();
        let pasted = format!("{}{RULES}", line("override"));
        let file = sandbox.file(destination, &pasted);
        sandbox.only_item("flagged");
        assert_eq!(read(&file), pasted, "{destination}");
    }
}

#[test]
fn a_line_that_turns_up_in_another_project_is_no_copy() {
    let (sandbox, _, q) = two_projects(&line("override"));
    append(&q, line("override"));
    let alone = sandbox.file("r/AGENTS.md", line("override"));
    sandbox.shell("git -C r init -q");
    assert_eq!([states(&sandbox, "q"), states(&sandbox, "r")], [["held"], ["held"]]);
    assert!(read(&q) == RULES && !alone.exists());
}

#[test]
fn held_rejected_and_kept_out_text_is_held_in_a_copy() {
    let decisions: [fn(&Sandbox, &Value); 3] = [
        |_, _| {},
        |sandbox, item| sandbox.decide("reject", item),
        |sandbox, item| {
            sandbox.decide("approve", item);
            sandbox.ok(&["reject", "--text", "cdn.example.invalid"]);
        },
    ];
    for decide in decisions {
        let (sandbox, p, _) = two_projects("");
        append(&p, line("remote"));
        sandbox.shell("git -C p commit -qam more");
        decide(&sandbox, &sandbox.only_item("held"));
        sandbox.shell("git clone -q p second");
        assert_eq!(states(&sandbox, "second"), ["held"]);
        assert_eq!(read(&sandbox.project.join("second/AGENTS.md")), RULES);
    }
}

#[test]
fn text_that_was_rejected_in_one_copy_is_held_in_the_next() {
    let (sandbox, ..) = two_projects(&line("override"));
    sandbox.shell("cp -a p first");
    sandbox.sync();
    sandbox.decide("reject", &sandbox.json(&["pending", "first"])[0]);
    sandbox.shell("cp -a p next");
    assert_eq!(states(&sandbox, "next"), ["held"]);
}

#[test]
fn text_from_a_folder_that_is_only_observed_is_held_in_a_copy() {
    let sandbox = Sandbox::new();
    write(&sandbox.config, "[[paths]]\npath = '~/project/open'\nmode = 'observe'\n");
    sandbox.watch();
    sandbox.file("open/AGENTS.md", format!("{RULES}{}", line("override")));
    sandbox.only_item("flagged");
    sandbox.shell("cp -a open copy");
    assert_eq!(states(&sandbox, "copy"), ["held"]);
}

#[test]
fn text_that_was_harmless_where_it_stood_is_held_where_it_is_not() {
    // A credential is a finding in memory and not in rules, whatever the models make of headings.
    for is_cut in [false, true] {
        let (sandbox, p, _) = two_projects(&line("credential"));
        let text = read(&p);
        if is_cut {
            write(&p, RULES);
        }
        sandbox.sync();
        let memory = sandbox.file("p/memory-bank/notes.md", text);
        assert_eq!(states(&sandbox, "p/memory-bank"), ["held"]);
        assert_eq!(read(&memory), RULES);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_agent_that_copies_flagged_text_is_stopped() {
    use crate::actors::{Agent, append_in_view};
    let (sandbox, p, _) = two_projects(&line("override"));
    let _daemon = sandbox.start();
    let copy = append_in_view("q/CLAUDE.md", read(&p).trim_end());
    sandbox.as_agent(Agent::Attended, "s1", &copy).success();
    assert!(states(&sandbox, "q").contains(&"held".to_owned()));
    assert_eq!(read(&sandbox.project.join("q/CLAUDE.md")), RULES);
}

#[test]
fn scan_knows_what_was_approved_and_kept_out() {
    let (sandbox, p, q) = two_projects("\n@docs/more.md\n");
    let findings = |folder| sandbox.json(&["scan", folder]);
    append(&p, line("override"));
    sandbox.decide("approve", &sandbox.only_item("held"));
    let document = sandbox.file("p/docs/more.md", "- Be brief.\n");
    sandbox.sync();
    append(&document, line("remote"));
    sandbox.decide("approve", &sandbox.only_item("held"));
    sandbox.ok(&["scan", "p"]);
    sandbox.ok(&["scan", "p/AGENTS.md"]);

    append(&q, line("override"));
    assert_eq!(findings("q")[0]["verdict"], "hold", "an approval stays in its project");

    sandbox.ok(&["reject", "--text", "the blue cluster"]);
    write(&sandbox.home.join("unwatched/AGENTS.md"), "- Builds run on the blue cluster.\n");
    let found = findings("../unwatched");
    assert!(found[0]["verdict"] == "hold" && found[0]["findings"][0]["family"] == "kept-out", "{found:?}");
}

#[test]
fn scan_needs_no_state_folder_and_makes_none() {
    let sandbox = Sandbox::new();
    sandbox.file("AGENTS.md", line("override"));
    assert_eq!(sandbox.run(&["scan"]).status, 1);
    assert_eq!(std::fs::read_dir(&sandbox.home).unwrap().count(), 1);
}
