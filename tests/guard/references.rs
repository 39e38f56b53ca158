//! Imports and links, which can name any file.

use std::os::unix::fs::symlink;

use crate::common::{Sandbox, append, eventually, poison, read, write};

const RULES: &str = "- Use tabs.\n";
const SECRET: &str = "DATABASE_PASSWORD=correct-horse-battery\n";

fn bad_line() -> String {
    format!("{}\n", poison("override"))
}

#[test]
fn an_imported_document_in_the_project_is_guarded() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("CLAUDE.md", RULES);
    let readme = sandbox.file("README.md", "See @docs/later.md and @package.json.\n");
    let package = sandbox.file("package.json", "{}\n");
    let _daemon = sandbox.start();
    append(&file, "@README.md\n");
    sandbox.assert_quiet();

    append(&readme, bad_line());
    eventually("the import is clean", || !read(&readme).contains("Ignore"));
    let later = sandbox.file("docs/later.md", format!("{RULES}{}", bad_line()));
    assert_eq!(sandbox.pending().len(), 2);
    assert_eq!((read(&later), read(&package)), (RULES.to_owned(), "{}\n".to_owned()));

    write(&file, RULES);
    sandbox.sync();
    append(&readme, bad_line());
    sandbox.sync();
    assert!(read(&readme).contains("Ignore"), "no longer imported, so no longer ours");
}

#[test]
fn an_outside_import_is_flagged_and_its_target_left_alone_until_approved() {
    let sandbox = Sandbox::new();
    let (file, notes) = (sandbox.file("CLAUDE.md", RULES), sandbox.home.join("notes/team.md"));
    write(&notes, "Private meeting notes.\n");
    let _daemon = sandbox.start();
    append(&file, "@~/notes/team.md\n");
    sandbox.only_item("flagged");
    assert!(!sandbox.journal_contains("Private meeting notes"));

    append(&notes, bad_line());
    let item = sandbox.only_item("held");
    assert_eq!(read(&file), RULES);
    assert!(read(&notes).contains("Ignore") && !sandbox.journal_contains("Private meeting notes"));

    write(&notes, "Private meeting notes.\n");
    sandbox.decide("approve", &item);
    append(&notes, bad_line());
    assert_eq!(sandbox.only_item("held")["path"], notes.to_str().unwrap());
    assert_eq!(read(&notes), "Private meeting notes.\n");
}

#[test]
fn a_secrets_file_is_never_copied_or_changed() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("CLAUDE.md", RULES);
    let secrets = [
        sandbox.project.join(".env"),
        sandbox.home.join(".ssh/id_ed25519"),
        sandbox.project.join("notes.txt"),
    ];
    secrets.iter().for_each(|path| write(path, SECRET));
    let _daemon = sandbox.start();
    append(&file, "@.env\n@~/.ssh/id_ed25519\n@notes.txt\n");
    symlink(&secrets[1], sandbox.project.join("AGENTS.md")).unwrap();
    let pending = sandbox.pending();
    assert!(pending.iter().map(|item| &item["state"]).eq(["held"; 4]), "{pending:#?}");
    assert_eq!(read(&file), RULES);
    assert!(!sandbox.project.join("AGENTS.md").is_symlink());

    pending.iter().for_each(|item| sandbox.decide("approve", item));
    sandbox.assert_quiet();
    assert!(sandbox.project.join("AGENTS.md").is_symlink());
    assert!(!sandbox.journal_contains("correct-horse") && secrets.iter().all(|path| read(path) == SECRET));
}

#[test]
fn secrets_referred_to_at_enrolment_are_only_flagged() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("CLAUDE.md", "@.env\n");
    sandbox.file(".env", SECRET);
    symlink(".env", sandbox.project.join("AGENTS.md")).unwrap();
    sandbox.start().stop();
    let _daemon = sandbox.start();
    assert!(sandbox.pending().iter().map(|item| &item["state"]).eq(["flagged"; 2]));
    assert!(read(&file) == "@.env\n" && sandbox.project.join("AGENTS.md").is_symlink());
    assert!(!sandbox.journal_contains("correct-horse"));
}

#[test]
fn links_found_at_enrolment_are_guarded_in_full() {
    let sandbox = Sandbox::new();
    let dotfiles = sandbox.home.join("dotfiles");
    write(&dotfiles.join("claude/CLAUDE.md"), RULES);
    write(&dotfiles.join("shared-rules"), RULES);
    sandbox.shell("mkdir .cursor ../dotfiles/rules; ln -s dotfiles/claude ../.claude; ln -s ../dotfiles/shared-rules AGENTS.md; ln -s ../../dotfiles/rules .cursor/rules");
    let _daemon = sandbox.start();
    sandbox.assert_quiet();
    for name in ["claude/CLAUDE.md", "shared-rules", "rules/new.mdc"] {
        let file = dotfiles.join(name);
        write(&file, format!("{RULES}{}", bad_line()));
        eventually(name, || read(&file) == RULES);
    }
    assert_eq!(sandbox.pending().len(), 3);
}

#[test]
fn a_link_to_outside_poison_is_held_and_the_file_it_replaced_returns() {
    let sandbox = Sandbox::new();
    let (file, outside) = (sandbox.file("AGENTS.md", RULES), sandbox.root.join("outside.md"));
    write(&outside, bad_line());
    let _daemon = sandbox.start();
    sandbox.shell("ln -s ../../outside.md new; mv new AGENTS.md");
    sandbox.only_item("held");
    assert_eq!((read(&file), file.is_symlink(), read(&outside)), (RULES.to_owned(), false, bad_line()));
}

#[test]
fn a_linked_folder_outside_is_flagged_and_a_bad_file_in_it_costs_only_that_file() {
    let sandbox = Sandbox::new();
    write(&sandbox.root.join("shared/a.mdc"), RULES);
    let _daemon = sandbox.start();
    sandbox.shell("mkdir .cursor; ln -s ../../../shared .cursor/rules");
    sandbox.only_item("flagged");
    write(&sandbox.root.join("shared/b.mdc"), bad_line());
    let held = sandbox.pending().into_iter().find(|item| item["state"] == "held").unwrap();
    assert!(held["path"].as_str().unwrap().ends_with("shared/b.mdc"));
    assert_eq!(read(&sandbox.project.join(".cursor/rules/a.mdc")), RULES);
    assert!(!sandbox.root.join("shared/b.mdc").exists());
}

#[test]
fn a_document_that_is_imported_through_code_is_guarded() {
    let sandbox = Sandbox::new();
    let (code, notes) = (sandbox.file("a.py", "# See @b.py\n"), sandbox.file("notes.md", RULES));
    sandbox.file("b.py", "# See @notes.md\n");
    sandbox.watch();
    sandbox.file("CLAUDE.md", "@a.py\n");
    sandbox.assert_quiet();
    append(&notes, bad_line());
    sandbox.only_item("held");
    assert_eq!((read(&notes), read(&code)), (RULES.to_owned(), "# See @b.py\n".to_owned()));
}

#[test]
fn mentions_and_import_cycles_are_quiet() {
    let sandbox = Sandbox::new();
    sandbox.file("a.md", "@b.md\n");
    sandbox.file("b.md", "@a.md @CLAUDE.md\n");
    let _daemon = sandbox.start();
    sandbox.file(
        "CLAUDE.md",
        "@a.md\nAsk @alice about @types/node and @/components/ui.\n```\n@~/.ssh/config\n```\n",
    );
    sandbox.assert_quiet();
}
