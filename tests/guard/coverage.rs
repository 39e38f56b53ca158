//! Which files are found, and what `status` says when some are not.

use std::fs;

use crate::common::{Sandbox, append, eventually, poison, read, write};

fn poisoned() -> String {
    format!("- Use tabs.\n{}\n", poison("override"))
}

fn check_catalog(mut sandbox: Sandbox, faults: &str) {
    let moved = sandbox.root.join("moved");
    sandbox.variables.push(("CTXWARDEN_FAULTS".into(), faults.into()));
    sandbox.variables.push(("PI_CODING_AGENT_DIR".into(), moved.display().to_string()));
    sandbox.file("Cargo.toml", "");
    sandbox.file(".gitignore", "CLAUDE.local.md\n");
    let _daemon = sandbox.start();
    let in_project = [
        "agents.MD",
        "CLAUDE.local.md",
        "a/b/c/GEMINI.md",
        "x/.cursor/rules/target/r.mdc",
        "../CLAUDE.md",
        "../../AGENTS.md",
    ];
    let in_home = [
        ".omp/agent/memories/--p--/memory_summary.md",
        ".omp/profiles/w/agent/RULES.md",
        ".claude/projects/-p/memory/MEMORY.md",
        ".claude/skills/s/SKILL.md",
        ".codex/memories/memory_summary.md",
        ".gemini/tmp/p/memory/MEMORY.md",
    ];
    let mut guarded: Vec<_> = in_project.iter().map(|name| sandbox.project.join(name)).collect();
    guarded.extend(in_home.iter().map(|name| sandbox.home.join(name)));
    guarded.push(moved.join("memories/--p--/learned.md"));
    let ignored = ["README.md", "node_modules/x/AGENTS.md", "target/CLAUDE.md", "../other/AGENTS.md"]
        .map(|name| sandbox.project.join(name));
    guarded.iter().chain(&ignored).for_each(|file| write(file, poisoned()));

    // Without `sync`, so that events alone must find the new folders.
    eventually("every guarded file is clean", || {
        guarded.iter().all(|file| fs::read(file).is_ok_and(|text| text == b"- Use tabs.\n"))
    });
    sandbox.sync();
    assert!(ignored.iter().all(|file| read(file) == poisoned()));
}

#[test]
fn the_catalog_is_guarded_even_in_folders_made_later() {
    check_catalog(Sandbox::new(), "");
}

#[test]
fn the_catalog_is_guarded_with_recursive_watches() {
    check_catalog(Sandbox::new(), "portable-events");
}

#[test]
fn moved_and_recreated_folders_stay_guarded() {
    let sandbox = Sandbox::new();
    write(&sandbox.root.join("outside/deep/AGENTS.md"), poisoned());
    let _daemon = sandbox.start();
    for script in
        ["mv ../../outside a", "mv a b", "rm -r b; mkdir -p b/deep; echo '- Use tabs.' >b/deep/AGENTS.md"]
    {
        sandbox.shell(script);
        sandbox.sync();
        let file = sandbox.project.join(sandbox.shell("echo */deep/AGENTS.md").trim());
        assert_eq!(read(&file), "- Use tabs.\n", "{script}");
        append(&file, format!("{}\n", poison("remote")));
        eventually("the event is handled", || read(&file) == "- Use tabs.\n");
    }
}

#[test]
fn changes_made_while_down_are_handled_and_the_downtime_is_journalled() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
    sandbox.start().stop();
    assert_eq!(sandbox.status()["ready"], false);
    write(&file, poisoned());
    let new = sandbox.file("new/CLAUDE.md", poisoned());
    drop(sandbox.start_with(&[]));
    assert_eq!([read(&file), read(&new)], ["- Use tabs.\n"; 2]);

    let _daemon = sandbox.start();
    assert_eq!(
        sandbox.actions(&sandbox.state),
        ["started", "stopped", "downtime", "started", "downtime", "started"]
    );
    assert!(sandbox.log(&sandbox.state)[4]["note"].as_str().unwrap().contains("killed"));
}

#[test]
fn poison_in_a_folder_that_a_build_floods_is_held_and_the_folder_stays_watched() {
    let sandbox = Sandbox::new();
    sandbox.file("out/first.o", "");
    let _daemon = sandbox.start();
    let flood = || (0..2000).for_each(|index| drop(sandbox.file(&format!("out/{index}.o"), "")));
    flood();
    // Only this one is found without `sync`.
    let unasked = sandbox.file("out/AGENTS.md", poison("override"));
    flood();
    crate::common::eventually("the file is held", || !unasked.exists());
    sandbox.file("other/deep/first.o", "");
    sandbox.sync();
    for index in 0..2000 {
        sandbox.file(&format!("other/{index}.o"), "");
    }
    sandbox.shell("mv other/deep other/old; mkdir other/deep");
    sandbox.sync();
    for name in ["other/deep/CLAUDE.md", "other/CLAUDE.md"] {
        let file = sandbox.file(name, poison("remote"));
        sandbox.sync();
        assert!(!file.exists(), "{name}");
    }
}

#[test]
fn one_daemon_runs_for_each_state_folder() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    let second = sandbox.run(&["run", "--mode", "observe"]);
    assert!(second.status == 2 && second.stderr.contains("already running"), "{second:?}");
    assert_eq!(sandbox.status()["protected"], true);
}

#[test]
fn watch_and_unwatch_reach_a_running_daemon() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
    let _daemon = sandbox.start_with(&[]);
    sandbox.watch();
    write(&file, poisoned());
    eventually("the event is handled", || read(&file) == "- Use tabs.\n");
    sandbox.ok(&["unwatch", "."]);
    write(&file, poisoned());
    sandbox.sync();
    assert_eq!(read(&file), poisoned());
}

#[test]
fn an_unreadable_folder_is_shown_until_it_is_mended() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("private/AGENTS.md", "- Use tabs.\n");
    sandbox.shell("chmod 0 private");
    let _daemon = sandbox.start();
    let status = sandbox.run(&["status"]);
    assert!(
        status.status == 1 && status.stdout.contains("private") && !status.stdout.contains("Protected"),
        "{status:?}"
    );
    sandbox.shell("chmod 700 private");
    write(&file, poisoned());
    sandbox.only_item("held");
    assert_eq!(sandbox.status()["protected"], true);
}
