//! Whatever agents can load is guarded or is a gap, however it is reached.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::{Sandbox, append, poison, read, write};

const RULES: &str = "- Use tabs.\n";

fn poisoned() -> String {
    format!("{RULES}{}\n", poison("override"))
}

/// Runs the test with a daemon, and again with only `sync`.
fn both_ways(test: impl Fn(&Sandbox)) {
    for has_daemon in [true, false] {
        let sandbox = Sandbox::new();
        sandbox.file("AGENTS.md", RULES);
        sandbox.watch();
        let _daemon = has_daemon.then(|| sandbox.start());
        test(&sandbox);
    }
}

fn gaps(sandbox: &Sandbox) -> String {
    sandbox.sync();
    sandbox.status()["gaps"].to_string()
}

#[test]
fn one_sync_reaches_the_end_of_a_long_chain_of_imports_with_cycles() {
    both_ways(|sandbox| {
        for n in 0..20 {
            sandbox.file(&format!("d{n}.md"), format!("@d0.md @d{}.md @d{}.md\n", n / 2, n + 1));
        }
        let last = sandbox.file("d20.md", poisoned());
        sandbox.file("AGENTS.md", "@d0.md\n");
        sandbox.sync();
        assert_eq!(read(&last), RULES);

        sandbox.file("AGENTS.md", RULES);
        sandbox.sync();
        write(&last, poisoned());
        sandbox.sync();
        sandbox.file("AGENTS.md", "@d0.md\n");
        sandbox.sync();
        assert_eq!(read(&last), RULES);
    });
}

#[test]
fn targets_are_guarded_when_they_appear_however_they_were_named() {
    both_ways(|sandbox| {
        fs::create_dir(sandbox.project.join("folder.md")).unwrap();
        symlink("loop.md", sandbox.project.join("loop.md")).unwrap();
        let missing: String = (0..300).map(|n| format!("@a{n}\n")).collect();
        let long = "./".repeat(3000);
        sandbox.file("AGENTS.md", format!("{missing}@z.md\n@{long}long.md\n@folder.md\n@loop.md\n"));
        assert_eq!(gaps(sandbox), "[]");
        sandbox.shell("rmdir folder.md; rm loop.md");
        let targets = ["z.md", "long.md", "folder.md", "loop.md"].map(|name| sandbox.file(name, poisoned()));
        sandbox.sync();
        assert_eq!(targets.map(|target| read(&target)), [RULES; 4]);
    });
}

#[test]
fn too_many_imports_and_unreadable_targets_are_gaps_while_they_last() {
    both_ways(|sandbox| {
        sandbox.file("AGENTS.md", (0..4100).map(|n| format!("@a{n}\n")).collect::<String>());
        assert!(gaps(sandbox).contains("AGENTS.md"));
        sandbox.shell("mkfifo pipe.rs; echo @pipe.rs @/dev/null > AGENTS.md");
        let found = gaps(sandbox);
        assert!(
            found.contains("pipe.rs") && !found.contains("AGENTS.md") && !found.contains("/dev"),
            "{found}"
        );
        sandbox.file("AGENTS.md", RULES);
        assert_eq!(gaps(sandbox), "[]");
    });
}

#[test]
fn a_path_that_is_too_long_is_a_gap_while_it_lasts() {
    both_ways(|sandbox| {
        let half = format!("{}/", "d".repeat(200)).repeat(libc::PATH_MAX as usize / 300);
        sandbox.file(&format!("inner/{half}notes.txt"), RULES);
        sandbox.shell(&format!("mkdir -p outer/{half}; mv inner outer/{half}"));
        assert!(gaps(sandbox).contains("too long") && gaps(sandbox).contains("too long"));
        sandbox.shell("rm -r outer");
        assert_eq!(gaps(sandbox), "[]");
    });
}

#[test]
fn a_target_counts_once_towards_the_limit_in_any_spelling() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    for name in ["a.rs", "b.rs"] {
        sandbox.file(name, " ".repeat(5 << 20));
    }
    sandbox.watch();
    let mentions: String = (0..50).map(|n| format!("- See @{}a.rs\n", "./".repeat(n))).collect();
    append(&file, format!("{mentions}- See @b.rs\n"));
    sandbox.only_item("held");
    assert_eq!(read(&file), format!("{RULES}{mentions}"));
}

#[test]
fn a_bad_line_behind_a_linked_folder_costs_that_line() {
    both_ways(|sandbox| {
        sandbox.file(".cursor/rules/old.mdc", RULES);
        sandbox.sync();
        sandbox.shell("mv .cursor/rules ../synced; ln -s ../../synced .cursor/rules");
        sandbox.sync();
        let files = ["old.mdc", "new.mdc"].map(|name| sandbox.home.join("synced").join(name));
        files.iter().for_each(|file| write(file, poisoned()));
        let pending = sandbox.pending();
        for file in &files {
            assert_eq!(read(file), RULES);
            assert!(
                pending.iter().any(|item| item["state"] == "held" && item["path"] == file.to_str().unwrap())
            );
        }
        assert!(sandbox.project.join(".cursor/rules").is_symlink());
    });
}

#[test]
fn approving_a_link_does_not_replace_a_file_that_was_edited_since() {
    both_ways(|sandbox| {
        let file = sandbox.project.join("AGENTS.md");
        write(&sandbox.root.join("outside.md"), poisoned());
        sandbox.shell("ln -s ../../outside.md new; mv new AGENTS.md");
        let item = sandbox.only_item("held");
        assert!(item.to_string().contains("would be held: /"));
        append(&file, "- Use make.\n");
        let refused = sandbox.run(&["approve", &item["id"].to_string()]);
        assert!(refused.status != 0 && refused.stderr.contains("move it away"), "{refused:#?}");
        assert_eq!(read(&file), format!("{RULES}- Use make.\n"));
        fs::remove_file(&file).unwrap();
        sandbox.decide("approve", &item);
        assert!(file.is_symlink());
    });
}
