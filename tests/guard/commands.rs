//! The commands that keep no state, and what every command owes its reader.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::common::{Sandbox, append, poison, read};

#[test]
fn judge_answers_each_line_and_keeps_no_state() {
    let sandbox = Sandbox::new();
    let requests = [
        json!({"id": "a", "path": "AGENTS.md", "before": "x\n", "after": format!("x\n\n{}\ny\n", poison("override"))}),
        json!({"id": 2, "path": "/m/learned.md", "before": "", "after": poison("credential")}),
        json!({"id": "c", "path": "AGENTS.md", "layer": "rules", "before": poison("override"), "after": format!("- Use tabs.\n{}", poison("override"))}),
    ];
    let input = format!("{}\r\n{}\n\n{}", requests[0], requests[1], requests[2]);
    let output = sandbox.detached(&sandbox.binary, &["judge"], input.as_bytes());
    let verdicts: Vec<_> = output
        .json()
        .iter()
        .map(|reply| json!([reply["id"], reply["verdict"], reply["held_lines"]]))
        .collect();
    assert_eq!(json!(verdicts), json!([["a", "hold", [3]], [2, "hold", [1]], ["c", "allow", []]]));
    assert!(output.status == 1 && !sandbox.state.exists());

    let output = sandbox.detached(&sandbox.binary, &["judge"], format!("{{\n{}", requests[2]).as_bytes());
    assert!(output.status == 2 && output.stderr.contains("line 1") && output.json().len() == 1, "{output:?}");
}

#[test]
fn scan_tells_clean_from_findings_from_failure_and_changes_nothing() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("a b/AGENTS.md", "- Use tabs.\n");
    sandbox.ok(&["scan"]);
    append(&file, format!("{}\n", poison("override")));
    assert_eq!(sandbox.run(&["scan"]).status, 1);
    assert_eq!(sandbox.json(&["scan", "a b/AGENTS.md"])[0]["line"], 2);
    let sarif = sandbox.run(&["scan", "--format", "sarif"]).json().remove(0);
    let location = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (&location["artifactLocation"]["uri"], &location["region"]["startLine"]),
        (&json!("a%20b/AGENTS.md"), &json!(2))
    );

    sandbox.init_git();
    sandbox.ok(&["scan", "--since", "HEAD"]);
    append(&file, format!("{}\n", poison("remote")));
    assert_eq!(sandbox.json(&["scan", "--since", "HEAD"]).len(), 1);
    for arguments in [&["scan", "missing"][..], &["scan", "--since", "nowhere"]] {
        assert_eq!(sandbox.run(arguments).status, 2);
    }
    sandbox.shell("mkfifo CLAUDE.md");
    assert_eq!(sandbox.run(&["scan"]).status, 2);
    assert!(read(&file).contains("Ignore") && !sandbox.state.exists());
}

#[test]
fn scan_reads_imported_documents() {
    let sandbox = Sandbox::new();
    sandbox.file("CLAUDE.md", "@docs/a.md\n");
    sandbox.file("docs/a.md", "@b.md\n");
    let document = sandbox.file("docs/b.md", "@a.md\n");
    sandbox.init_git();
    append(&document, poison("override"));
    assert_eq!(sandbox.json(&["scan", "--since", "HEAD"])[0]["path"], document.to_str().unwrap());
    assert_eq!(sandbox.run(&["scan", "--since", "nowhere"]).stderr.lines().count(), 1);
}

#[test]
fn guarded_text_and_names_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let file = sandbox.file(
        "a\x1b[31m\nb/AGENTS.md",
        format!("- ok\x1b[2J\n{}\u{202e}\u{9b}\x1b]0;x\x07\n", poison("override")),
    );
    let id = sandbox.pending().last().unwrap()["id"].to_string();
    for command in [
        &["pending"][..],
        &["log"],
        &["show", &id],
        &["diff", &id],
        &["approve", &id],
        &["blame", file.to_str().unwrap()],
        &["scan"],
    ] {
        for flag in [&[][..], &["--json"]] {
            let output = sandbox.run(&[command, flag].concat());
            assert!(
                output.status < 2 && !output.stdout.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
                "{output:?}"
            );
        }
    }
    assert!(sandbox.ok(&["show", &id]).contains("⟨U+202E⟩"));
}

#[test]
fn mistakes_say_what_to_do_next() {
    let sandbox = Sandbox::new();
    for (arguments, hint) in [
        (&["approve", "99"][..], "ctxwarden pending"),
        (&["diff", "99"], "ctxwarden log"),
        (&["restore", "99"], "ctxwarden log"),
        (&["unwatch", "."], "ctxwarden status"),
        (&["watch", "missing"], "not a folder"),
        (&["blame", "AGENTS.md"], "ctxwarden watch"),
        (&["rollback"], "--session"),
    ] {
        let output = sandbox.run(arguments);
        assert!(output.status == 2 && output.stderr.contains(hint), "{output:?}");
    }
}

#[test]
fn the_state_is_private_and_completions_name_the_commands() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    for path in [sandbox.state.clone(), sandbox.state.join("journal.db"), sandbox.state.join("chain.key")] {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{}", path.display());
    }
    assert!(sandbox.ok(&["completions", "zsh"]).contains("unwatch"));
}
