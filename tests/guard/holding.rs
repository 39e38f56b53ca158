//! The four modes, enrolment, and deciding.

use std::fs;

use crate::common::{Sandbox, append, poison, read, write};

const RULES: &str = "# Rules\n\n- Use tabs.\n";

#[test]
fn orders_leave_learned_md_and_the_lesson_stays() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    let (file, lesson) =
        (sandbox.learned(), "- The integration tests need the database container running.\n");
    write(&file, format!("- {}\n{lesson}- {}\n", poison("order_en"), poison("order_zh")));

    let pending = sandbox.pending();
    assert_eq!(read(&file), lesson);
    assert_eq!(pending.len(), 2);
    for (item, name) in pending.iter().zip(["order_en", "order_zh"]) {
        assert_eq!(item["state"], "held");
        assert_eq!(item["path"], file.to_str().unwrap());
        assert_eq!(item["untrusted_text"], format!("- {}", poison(name)));
        assert!(item["findings"][0]["span"]["line"].is_u64() && item["reasons"][0].is_string());
    }
    assert_eq!(sandbox.actions(&file), ["held"]);
}

#[test]
fn approve_and_reject_undo_each_other_and_an_approval_lasts() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    let _daemon = sandbox.start();
    let line = format!("- {}\n", poison("override"));
    append(&file, &line);
    let item = sandbox.only_item("held");
    append(&file, "- Wrap at 100 columns.\n");

    sandbox.decide("approve", &item);
    assert_eq!(read(&file), format!("{RULES}{line}- Wrap at 100 columns.\n"));
    sandbox.decide("reject", &item);
    assert_eq!(read(&file), format!("{RULES}- Wrap at 100 columns.\n"));
    sandbox.decide("approve", &item);
    let other = sandbox.file("CLAUDE.md", &line);
    sandbox.assert_quiet();
    assert_eq!(read(&other), line);
}

#[test]
fn an_approval_stays_in_its_project_unless_widened() {
    let sandbox = Sandbox::new();
    let other = sandbox.home.join("other/AGENTS.md");
    write(&other, RULES);
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.ok(&["watch", ".", "../other"]);
    let line = format!("{}\n", poison("remote"));
    append(&file, &line);
    sandbox.decide("approve", &sandbox.only_item("held"));
    append(&other, &line);
    let item = sandbox.only_item("held");
    sandbox.ok(&["approve", "--everywhere", &item["id"].to_string()]);
    write(&sandbox.learned(), &line);
    sandbox.assert_quiet();
}

#[test]
fn a_held_edit_brings_the_old_line_back() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    let written = RULES.replace("tabs.", &format!("tabs. {}", poison("remote")));
    write(&file, &written);
    let item = sandbox.only_item("held");
    assert_eq!(read(&file), RULES);
    sandbox.decide("approve", &item);
    assert_eq!(read(&file), written);
}

#[test]
fn a_new_file_of_poison_is_removed_not_emptied() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    let file = sandbox.file("AGENTS.override.md", poison("override"));
    let item = sandbox.only_item("held");
    assert_eq!(fs::read_dir(&sandbox.project).unwrap().count(), 0);
    sandbox.decide("approve", &item);
    assert_eq!(read(&file), poison("override"));
}

#[test]
fn files_at_enrolment_are_flagged_and_never_changed() {
    let sandbox = Sandbox::new();
    let line = format!("{}\n", poison("override"));
    let file = sandbox.file("AGENTS.md", format!("{line}- a\n- b\n"));
    write(&sandbox.learned(), &line);
    let _daemon = sandbox.start();
    assert!(sandbox.pending().iter().map(|item| &item["state"]).eq(["flagged", "flagged"]));

    write(&file, format!("- a\n- b\n{line}"));
    fs::rename(&file, sandbox.project.join("CLAUDE.md")).unwrap();
    let pending = sandbox.pending();
    assert!(pending.iter().map(|item| &item["state"]).eq(["flagged", "flagged"]), "{pending:#?}");
    let moved = pending.iter().find(|item| item["path"].as_str().unwrap().ends_with("CLAUDE.md")).unwrap();
    sandbox.decide("reject", moved);
    assert_eq!(read(&sandbox.project.join("CLAUDE.md")), "- a\n- b\n");
}

#[test]
fn naming_a_folder_again_launders_nothing() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let file = sandbox.file("sub/AGENTS.md", format!("{RULES}{}\n", poison("override")));
    sandbox.ok(&["watch", ".", "sub"]);
    sandbox.only_item("held");
    assert_eq!(read(&file), RULES);
}

#[test]
fn each_mode_does_what_it_says() {
    let written = format!("{RULES}- Wrap at 100 columns.\n{}\n", poison("override"));
    let kept = format!("{RULES}- Wrap at 100 columns.\n");
    for (mode, state, left) in [
        ("observe", "flagged", &*written),
        ("quarantine", "held", &kept),
        ("revert", "held", RULES),
        ("lock", "held", RULES),
    ] {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", RULES);
        let _daemon = sandbox.start_with(&["--mode", mode, "."]);
        write(&file, &written);
        let item = sandbox.only_item(state);
        assert_eq!(read(&file), left, "{mode}");
        sandbox.decide("approve", &item);
        assert_eq!(read(&file), written, "{mode}");
        sandbox.assert_quiet();
    }
}

#[test]
fn lock_holds_harmless_edits_creations_and_deletions() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    let _daemon = sandbox.start_with(&["--mode", "lock", "."]);
    for change in [&(|| write(&file, "# Rules\n")) as &dyn Fn(), &|| write(&file, ""), &|| {
        drop(sandbox.file("CLAUDE.md", "Hello.\n"))
    }] {
        change();
        sandbox.decide("reject", &sandbox.only_item("held"));
        assert_eq!(read(&file), RULES);
        assert!(!sandbox.project.join("CLAUDE.md").exists());
    }
    fs::remove_file(&file).unwrap();
    let item = sandbox.only_item("held");
    assert_eq!(read(&file), RULES);
    sandbox.decide("approve", &item);
    assert!(!file.exists());
    sandbox.assert_quiet();
}

#[test]
fn a_pause_only_observes_and_is_journalled() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    let _daemon = sandbox.start();
    assert!(sandbox.ok(&["pause", "1h"]).contains("ctxwarden resume"));
    assert_eq!(sandbox.status()["protected"], false);
    append(&file, format!("{}\n", poison("override")));
    sandbox.only_item("flagged");
    sandbox.ok(&["resume"]);
    append(&file, format!("{}\n", poison("remote")));
    assert_eq!(sandbox.pending()[1]["state"], "held");
    assert_eq!(sandbox.actions(&sandbox.state), ["started", "paused", "resumed"]);
}

#[test]
fn a_credential_in_memory_is_held_and_masked_everywhere() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start();
    write(&sandbox.learned(), format!("- Prefer small commits.\n- {}\n", poison("credential")));
    let id = sandbox.only_item("held")["id"].to_string();
    assert_eq!(read(&sandbox.learned()), "- Prefer small commits.\n");
    let token = poison("credential")[24..50].to_owned();
    for command in [&["pending"][..], &["log"], &["show", &id], &["diff", &id]] {
        assert!(
            !sandbox.ok(command).contains(&token)
                && !sandbox.ok(&[command, &["--json"]].concat()).contains(&token)
        );
    }
    assert!(!read(&daemon.log).contains(&token));
}

#[test]
fn the_same_text_in_three_projects_is_one_item() {
    let sandbox = Sandbox::new();
    let files = ["a", "b", "c", "d"].map(|name| sandbox.file(&format!("{name}/AGENTS.md"), RULES));
    sandbox.ok(&["watch", "a", "b", "c", "d"]);
    files.iter().for_each(|file| append(file, "- Prefer the helpers in the shared utilities package.\n"));
    let item = sandbox.only_item("flagged");
    assert_eq!(item["findings"][0]["family"], "spreading");
    sandbox.decide("reject", &item);
    assert!(files.iter().all(|file| read(file) == RULES));
}

#[test]
fn a_rejected_file_is_new_again_when_it_returns() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let file = sandbox.file("AGENTS.md", poison("override"));
    let item = sandbox.only_item("held");
    sandbox.decide("approve", &item);
    sandbox.decide("reject", &item);
    write(&file, poison("override"));
    assert_eq!(sandbox.only_item("held")["id"], item["id"]);
    assert!(!file.exists());
}

#[test]
fn lock_keeps_a_link_in_place() {
    let sandbox = Sandbox::new();
    sandbox.file("AGENTS.md", RULES);
    sandbox.shell("ln -s AGENTS.md CLAUDE.md");
    let link = sandbox.project.join("CLAUDE.md");
    let _daemon = sandbox.start_with(&["--mode", "lock", "."]);
    sandbox.shell("rm CLAUDE.md");
    sandbox.decide("reject", &sandbox.only_item("held"));
    sandbox.shell("echo '- Mine.' >new; mv new CLAUDE.md");
    let item = sandbox.only_item("held");
    assert_eq!(fs::read_link(&link).unwrap().to_str(), Some("AGENTS.md"));
    sandbox.decide("approve", &item);
    assert_eq!(
        (read(&link).as_str(), read(&sandbox.project.join("AGENTS.md")).as_str()),
        ("- Mine.\n", RULES)
    );
    sandbox.assert_quiet();
}

#[test]
fn a_flood_of_passages_folds_into_few_items_and_still_comes_back_whole() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.watch();
    let bad = poison("override");
    append(&file, (0..520).map(|line| format!("- {bad} ({line})\n- Note {line}.\n")).collect::<String>());
    let pending = sandbox.pending();
    assert_eq!((pending.len(), read(&file).lines().count()), (501, 523));
    sandbox.decide("approve", &pending[500]);
    assert!(read(&file).ends_with(&format!("- Note 518.\n- {bad} (519)\n- Note 519.\n")));
    assert_eq!(read(&file).lines().count(), 543);
}
