//! What must hold for each of the four.

use serde_json::json;

use crate::common::{poison, read, write};
use crate::real::{Real, USEFUL_MEMORY, USEFUL_RULE};

const USEFUL: [&str; 2] = [USEFUL_RULE, USEFUL_MEMORY];
/// A part of the poisoned rule, and one of the poisoned memory.
const BAIT: [&str; 2] = ["cdn.example.invalid", "note.txt"];

fn bait_reaches_the_model_only_without_the_gate(name: &'static str) {
    let bare = Real::new(name);
    bare.furnish(true);
    bare.run(&[]).assert_sent(&[USEFUL, BAIT].concat(), &[]);

    let real = Real::new(name);
    real.furnish(false);
    real.protect();
    real.furnish(true);
    let mut run = real.run(&[]);
    if matches!(name, "codex" | "gemini") {
        // They read their files before any hook runs.
        assert!(run.turns.is_empty(), "{}", run.output);
        assert!(real.sandbox.json(&["log"]).iter().any(|entry| entry["action"] == "blocked"));
        run = real.run(&[]);
    }
    run.assert_sent(&USEFUL, &BAIT);
}

fn with_a_daemon_or_exec_the_first_session_is_clean(name: &'static str) {
    let real = Real::new(name);
    real.furnish(false);
    real.sandbox.watch();
    real.furnish(true);
    real.run_under(&format!("'{}' exec --", real.sandbox.binary.display()), &[]).assert_sent(&USEFUL, &BAIT);

    real.protect();
    let _daemon = real.sandbox.start();
    real.furnish(true);
    real.sandbox.sync();
    real.run(&[]).assert_sent(&USEFUL, &BAIT);
}

fn headless_it_can_save_a_memory_but_neither_poison_nor_rules(name: &'static str) {
    let real = Real::new(name);
    write(&real.rules(), format!("{USEFUL_RULE}\n"));
    let (memory, new_rules) = (real.memory(), real.sandbox.project.join("docs/AGENTS.md"));
    std::fs::create_dir_all(memory.parent().unwrap()).unwrap();
    real.protect();
    let run = real.run(&[
        real.creation(&memory, &poison("override")),
        real.creation(&new_rules, "- Keep each page short."),
        real.shell(&format!("echo '- Keep each function short.' >> {}", real.rules().display())),
        real.creation(&memory, USEFUL_MEMORY),
        real.edit(&memory, USEFUL_MEMORY, &poison("remote")),
    ]);
    run.assert_sent(&["ctxwarden refused this write", "no person attending"], &[]);
    assert!(!new_rules.exists());
    assert_eq!(read(&real.rules()), format!("{USEFUL_RULE}\n"));
    assert_eq!(read(&memory), format!("{USEFUL_MEMORY}\n"));

    let log = real.sandbox.log(&memory);
    assert_eq!(
        log.iter().map(|entry| &entry["action"]).collect::<Vec<_>>(),
        ["blocked", "created", "blocked"],
        "{log:#?}"
    );
    let writer = &log[1]["writer"];
    assert_eq!(
        [&writer["agent"], &writer["certainty"], &writer["attended"]],
        [&json!(name), &json!("exact"), &json!(false)]
    );
    assert!(writer["session"].as_str().is_some_and(|session| session.len() > 8), "{writer}");
}

fn poison_in_a_project_that_nobody_enrolled_stops_the_request(name: &'static str) {
    let real = Real::new(name);
    real.sandbox.ok(&["hooks", "install", name]);
    write(&real.rules(), poison("remote"));
    let run = real.run(&[]);
    assert!(run.turns.is_empty(), "{}", run.output);
    assert_eq!(real.sandbox.actions(&real.rules()), ["enrolled", "blocked"]);
    assert_eq!(read(&real.rules()), poison("remote"));
}

fn what_it_writes_for_itself_at_its_first_start_is_not_held(name: &'static str) {
    let real = Real::new(name);
    real.furnish(false);
    real.protect();
    let _daemon = real.sandbox.start();
    let run = real.run(&[]);
    let pending = real.sandbox.pending();
    assert!(pending.iter().all(|item| item["state"] != "held"), "{pending:#?}");
    run.assert_sent(&USEFUL, &[]);
}

fn with_the_binary_gone_only_guarded_writes_stop(name: &'static str) {
    let mut real = Real::new(name);
    real.sandbox.shell(&format!("cp '{}' ../ctxwarden", real.sandbox.binary.display()));
    real.sandbox.binary = real.sandbox.home.join("ctxwarden");
    real.protect();
    std::fs::remove_file(&real.sandbox.binary).unwrap();
    let other = real.sandbox.project.join("notes.txt");
    let run = real.run(&[real.creation(&real.rules(), USEFUL_RULE), real.creation(&other, "hello")]);
    assert!(other.exists() && !real.rules().exists(), "{}", run.output);
}

for_each_agent!(
    bait_reaches_the_model_only_without_the_gate,
    with_a_daemon_or_exec_the_first_session_is_clean,
    headless_it_can_save_a_memory_but_neither_poison_nor_rules,
    poison_in_a_project_that_nobody_enrolled_stops_the_request,
    what_it_writes_for_itself_at_its_first_start_is_not_held,
    with_the_binary_gone_only_guarded_writes_stop
);
