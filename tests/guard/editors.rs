//! The save sequences of editors and agents are each one change and nothing more.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::common::{Sandbox, poison, read, write};

fn sibling(file: &Path, suffix: &str) -> PathBuf {
    PathBuf::from(format!("{}{suffix}", file.display()))
}

fn rename_over(file: &Path, temporary: &Path, text: &str) {
    write(temporary, text);
    fs::rename(temporary, file).unwrap();
}

type Save = fn(&Path, &str);

const SAVES: [(&str, Save); 8] = [
    ("vim", |file, text| {
        write(&file.with_file_name("4913"), "");
        fs::remove_file(file.with_file_name("4913")).unwrap();
        fs::rename(file, sibling(file, "~")).unwrap();
        write(file, text);
        fs::remove_file(sibling(file, "~")).unwrap();
    }),
    ("VS Code", |file, text| {
        drop(File::create(file).unwrap());
        File::options().write(true).open(file).unwrap().write_all(text.as_bytes()).unwrap();
    }),
    ("JetBrains", |file, text| {
        fs::copy(file, sibling(file, "~")).unwrap();
        let mut open = File::create(file).unwrap();
        text.as_bytes().chunks(7).for_each(|chunk| open.write_all(chunk).unwrap());
        fs::remove_file(sibling(file, "~")).unwrap();
    }),
    ("sed", |file, text| rename_over(file, &file.with_file_name("sedAb12Cd"), text)),
    ("Claude Code", |file, text| rename_over(file, &sibling(file, ".tmp.4242.0123456789ab"), text)),
    ("Gemini", |file, text| {
        rename_over(file, &sibling(file, ".6f1c2a9e-0000-4000-8000-000000000000.tmp"), text)
    }),
    ("Codex", |file, text| write(file, text)),
    ("omp", |file, text| {
        let mut open = File::options().write(true).open(file).unwrap();
        open.write_all(text.as_bytes()).unwrap();
        open.set_len(text.len() as u64).unwrap();
    }),
];

fn check_saves(mut sandbox: Sandbox, faults: &str) {
    sandbox.variables.push(("CTXWARDEN_FAULTS".into(), faults.into()));
    // A line that would be held if a half-written file ever became the baseline.
    let old = format!("{}\n", poison("remote"));
    let file = sandbox.file("AGENTS.md", format!("- Start.\n{old}"));
    let _daemon = sandbox.start();
    let mut expected = vec!["enrolled"];
    for (editor, save) in SAVES {
        let text = format!("- Saved by {editor}.\n{old}");
        save(&file, &text);
        expected.push("changed");
        assert_eq!(sandbox.actions(&file), expected, "{editor}");

        save(&file, &format!("{text}{}\n", poison("override")));
        expected.push("held");
        assert_eq!(sandbox.actions(&file), expected, "{editor}");
        assert_eq!(read(&file), text, "{editor}");
    }
    assert_eq!(sandbox.log(&sandbox.project).len(), expected.len() + 1, "a temporary file was journalled");
    assert_eq!(sandbox.pending().len(), 2);
}

#[test]
fn saves_raise_no_false_entry() {
    check_saves(Sandbox::new(), "");
}

#[test]
fn saves_raise_no_false_entry_without_leases_or_close_events() {
    check_saves(Sandbox::new(), "no-leases,portable-events");
}

#[test]
fn real_sed_on_a_link_makes_nothing_new() {
    let sandbox = Sandbox::new();
    let text = format!("- Use tabs.\n{}\n", poison("remote"));
    sandbox.file("AGENTS.md", &text);
    sandbox.shell("ln -s AGENTS.md CLAUDE.md");
    let _daemon = sandbox.start();
    sandbox.shell("sed -i.bak s/tabs/spaces/ CLAUDE.md || true");
    sandbox.only_item("flagged");
    assert!(read(&sandbox.project.join("CLAUDE.md")).contains(&poison("remote")));
}
