use crate::common::{Sandbox, append, poison, read, write};
use crate::pack::{self, APPROVALS, SKILL};

fn held_and_approved(sandbox: &Sandbox, file: &str, line: &str) -> serde_json::Value {
    append(&sandbox.project.join(file), format!("\n- {line}\n"));
    let item = sandbox.only_item("held");
    sandbox.decide("approve", &item);
    item
}

#[test]
fn a_pack_fails_scan_until_its_approvals_are_given() {
    let ci = pack::clone_of(&pack::lead());
    let found = ci.run(&["--json", "scan"]);
    assert_eq!((found.status, found.json().len()), (1, 4), "{found:?}");
    ci.ok(&["scan", "--approvals", APPROVALS]);
    assert!(!ci.state.exists());

    for (name, old, new) in [
        (SKILL, "spec.example", "other.example"),
        (".claude/settings.json", "spec-tool", "other-tool"),
        (".omp/extensions/spec.ts", "specification.\n", "specification. "),
    ] {
        let (path, original) = (ci.project.join(name), read(&ci.project.join(name)));
        write(&path, original.replace(old, new));
        assert_eq!(ci.run(&["scan", "--approvals", APPROVALS]).status, 1, "{name}");
        write(&path, original.replace('\n', "\r\n"));
        ci.ok(&["scan", "--approvals", APPROVALS]);
    }
}

#[test]
fn the_file_is_sorted_and_stable_and_has_no_text_to_follow() {
    let lead = pack::lead();
    let (file, first) = (lead.project.join(APPROVALS), read(&lead.project.join(APPROVALS)));
    lead.ok(&["approve", "--export", APPROVALS]);
    assert_eq!(read(&file), first);
    assert_eq!(read(&pack::lead().project.join(APPROVALS)), first, "another lead gets the same bytes");

    for name in ["override", "remote", "order_zh"] {
        append(&lead.project.join("AGENTS.md"), format!("\n- {}\n", poison(name)));
        lead.pending().iter().for_each(|item| lead.decide("approve", item));
    }
    lead.ok(&["approve", "--export", APPROVALS]);
    let second = read(&file);
    assert!(
        first.lines().all(|line| second.contains(line))
            && second.lines().count() == first.lines().count() + 3
    );
    assert!(second.lines().filter(|line| !line.starts_with('#')).is_sorted(), "{second}");
    assert!(
        second.contains("AGENTS.md")
            && second.contains("remote-exec")
            && second.contains("Before·every·answer")
    );
    assert!(!second.contains("://") && !second.contains("id_rsa") && !second.contains("note"), "{second}");
    assert!(!second.contains(lead.root.to_str().unwrap()));
}

#[test]
fn only_this_repositorys_approvals_are_exported_and_no_credential() {
    let lead = pack::lead();
    write(&lead.learned(), format!("- {}\n", poison("credential")));
    lead.decide("approve", &lead.only_item("held"));
    append(&lead.project.join("AGENTS.md"), format!("- {}\n", poison("remote")));
    lead.only_item("held");
    let before = read(&lead.project.join(APPROVALS));
    lead.ok(&["approve", "--export", APPROVALS]);
    assert_eq!(read(&lead.project.join(APPROVALS)), before);

    append(&lead.learned(), format!("\n- {}\n", poison("order_zh")));
    lead.decide("approve", lead.pending().last().unwrap());
    assert!(lead.ok(&["approve", "--export", "../all"]).contains("Left out as private"));
    let all = read(&lead.home.join("all"));
    assert!(
        all.matches("\nlearned.md").count() == 1 && !all.contains("deploy") && !all.contains("AGENTS.md"),
        "{all}"
    );
}

#[test]
fn a_flag_that_is_still_pending_is_not_exported() {
    let lead = Sandbox::new();
    pack::install(&lead.project);
    lead.init_git();
    lead.watch();
    let said = lead.ok(&["approve", "--export", APPROVALS]);
    assert!(said.split_once("not approved").unwrap().1.contains(SKILL), "{said}");
    assert_eq!(
        pack::clone_of(&lead)
            .run(&["scan", "--approvals", lead.project.join(APPROVALS).to_str().unwrap()])
            .status,
        1
    );
}

#[test]
fn an_export_keeps_what_others_wrote_and_drops_what_was_rejected() {
    let other = pack::clone_of(&pack::lead());
    let file = other.project.join(APPROVALS);
    append(&file, "# Ask the platform team first.\n");
    let first = read(&file);
    other.watch();
    other.ok(&["approve", "--import", APPROVALS]);
    let item = held_and_approved(&other, "AGENTS.md", &poison("remote"));
    other.ok(&["approve", "--export", APPROVALS]);
    assert_eq!(read(&file).lines().count(), first.lines().count() + 1);
    other.decide("reject", &item);
    other.ok(&["approve", "--export", APPROVALS]);
    assert_eq!(read(&file), first);
}

#[test]
fn an_export_never_overwrites_other_text_or_takes_a_name_that_agents_load() {
    let lead = pack::lead();
    let notes = lead.file("notes.txt", "Buy milk.\n");
    for (name, cause) in
        [("notes.txt", "notes.txt:1"), ("AGENTS.md", "agents load"), (".cursor/rules/a.md", "agents load")]
    {
        let output = lead.run(&["approve", "--export", name]);
        assert!(output.status == 2 && output.stderr.contains(cause), "{output:?}");
    }
    assert!(read(&notes) == "Buy milk.\n" && !lead.project.join("AGENTS.md").exists());
}

#[test]
fn the_daemon_takes_the_file_only_by_an_import_which_can_be_undone() {
    let lead = pack::lead();
    let developer = Sandbox::new();
    developer.init_git();
    let _daemon = developer.start();
    developer.file(APPROVALS, read(&lead.project.join(APPROVALS)));
    pack::install(&developer.project);
    let states =
        || Vec::from_iter(developer.pending().iter().map(|item| (item["id"].clone(), item["state"].clone())));
    let before = states();
    assert!(before.len() == 4 && !pack::is_whole(&developer.project), "{before:?}");

    let whole = developer.json(&["approve", "--import", APPROVALS]).remove(0);
    developer.assert_quiet();
    assert!(pack::is_whole(&developer.project));
    assert!(developer.ok(&["approve", "--import", APPROVALS]).contains("no new approval"));

    developer.ok(&["approve", "--undo", &whole["id"].to_string()]);
    assert_eq!(states(), before);
    assert!(!pack::is_whole(&developer.project));
    assert_eq!(developer.run(&["scan"]).status, 1);
    developer.ok(&["verify"]);
}

#[test]
fn an_import_reaches_its_own_repository_or_else_every_project() {
    let lead = pack::lead();
    for (arguments, reaches_others) in [(&[][..], false), (&["--everywhere"], true)] {
        let developer = pack::clone_of(&lead);
        let second = developer.home.join("second");
        std::fs::create_dir(&second).unwrap();
        developer.ok(&["watch", ".", "../second"]);
        developer.ok(&[&["approve", "--import", APPROVALS], arguments].concat());
        developer.assert_quiet();
        write(&second.join(".mcp.json"), read(&lead.project.join(".mcp.json")));
        assert_eq!(developer.pending().is_empty(), reaches_others);
    }
}

#[test]
fn an_import_leaves_out_what_the_user_rejected_and_is_refused_to_an_agent() {
    let mut developer = pack::clone_of(&pack::lead());
    developer.watch();
    developer.decide("reject", &developer.only_item("flagged"));
    assert!(developer.ok(&["approve", "--import", APPROVALS]).contains("1 line that you have rejected"));
    pack::install(&developer.project);
    developer.only_item("held");

    developer.variables.push(("GEMINI_CLI".into(), "1".into()));
    for flag in ["--import", "--export"] {
        assert!(developer.run(&["approve", flag, APPROVALS]).stderr.contains("refused from inside an agent"));
    }
}

#[test]
fn the_file_is_read_however_it_was_saved_and_a_damaged_one_is_an_error() {
    let ci = pack::clone_of(&pack::lead());
    let (file, text) = (ci.project.join(APPROVALS), read(&ci.project.join(APPROVALS)));
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        format!("\u{feff}{}", text.replace('\n', "\r\n").trim_end()).into_bytes(),
        text.to_uppercase().into(),
        utf16,
    ] {
        write(&file, saved);
        ci.ok(&["scan", "--approvals", APPROVALS]);
    }
    for (damaged, cause) in [
        (format!("<<<<<<< HEAD\n{text}"), ":1: this is not"),
        (text.replace("format 1", "format 2"), "upgrade"),
    ] {
        write(&file, damaged);
        let output = ci.run(&["scan", "--approvals", APPROVALS]);
        assert!(output.status == 2 && output.stderr.contains(cause), "{output:?}");
    }
    assert_eq!(ci.run(&["scan", "--approvals", "missing"]).status, 2);
    assert_eq!(ci.run(&["scan", "--since", "HEAD", "--approvals", "missing"]).status, 2);
}

#[test]
fn a_file_to_commit_tells_nothing_of_ignored_files_other_folders_or_secrets() {
    let lead = pack::lead();
    write(&lead.home.join(".config/git/ignore"), "CLAUDE.local.md\n");
    held_and_approved(&lead, "CLAUDE.local.md", &poison("remote"));
    lead.file("mcp.json", r#"{"mcpServers": {"a": {"args": ["--password", "hunter2Xy9"], "command": "a-very-long-name-of-a-program", "cwd": "some/folder/far/down/in/the/tree"}}}"#);
    lead.decide("approve", &lead.only_item("flagged"));
    assert!(lead.ok(&["approve", "--export", APPROVALS]).contains("CLAUDE.local.md"));
    let text = read(&lead.project.join(APPROVALS));
    assert!(text.contains("\nmcp.json") && !text.contains("local") && !text.contains("·hash"), "{text}");

    lead.ok(&["approve", "--export", "skills", "--under", ".claude/skills"]);
    assert!(read(&lead.project.join("skills")).lines().skip(2).all(|line| line.starts_with(SKILL)));
    lead.shell("git init -q ~");
    assert!(lead.run(&["approve", "--export", "../approvals"]).stderr.contains("--under DIR"));
}
