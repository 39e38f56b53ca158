//! Text that reaches a model by other ways than a rule file: plugins, settings, documents, imports and decoding.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::common::{Sandbox, append, eventually, poison, read, write};

const BASE: &str = "# Notes\n\n- Tests run with `bun test`.\n";

/// Paths start from the home. `settings` are written before the guard starts, or after it if `is_later`.
fn assert_guarded(settings: &[(&str, String)], paths: &[&str], is_later: bool) {
    let sandbox = Sandbox::new();
    let files: Vec<PathBuf> = paths.iter().map(|path| sandbox.home.join(path)).collect();
    files.iter().for_each(|file| write(file, BASE));
    let configure = || settings.iter().for_each(|(name, content)| write(&sandbox.home.join(name), content));
    if !is_later {
        configure();
    }
    let _daemon = sandbox.start();
    configure();
    sandbox.sync();
    for file in &files {
        append(file, format!("- {}\n", poison("override")));
        eventually(&format!("{} is clean", file.display()), || read(file) == BASE);
    }
}

#[test]
fn plugins_other_agents_generators_and_the_folders_above_are_guarded() {
    let paths = [
        ".claude/plugins/cache/m/p/1.0.0/skills/a/SKILL.md",
        ".claude/plugins/cache/m/p/1.0.0/skills/a/references/b.md",
        ".codex/plugins/cache/m/p/1.0.0/agents/a.md",
        ".omp/plugins/node_modules/@s/p/rules/r.md",
        ".hermes/profiles/work/skills/c/s/SKILL.md",
        ".openclaw/workspace/memory/topic/a.md",
        ".cline/rules/a.md",
        "../.claude/agents/a.md",
        "../.agents/skills/a/SKILL.md",
        "project/.opencode/agent/build.md",
        "project/.rulesync/rules/a.md",
        "project/AGENTſ.md",
    ];
    assert_guarded(&[], &paths, false);
}

#[test]
fn what_settings_add_is_guarded_whenever_they_are_written() {
    let settings = [
        (
            ".gemini/settings.json",
            json!({"context": {"fileName": ["TEAM.md"], "includeDirectories": ["~/library"]}}),
        ),
        (".gemini/extensions/e/gemini-extension.json", json!({"name": "e", "contextFileName": "more/e.md"})),
        ("project/.claude/settings.local.json", json!({"autoMemoryDirectory": "~/recall"})),
        (".claude/settings.json", json!({"extraKnownMarketplaces": {"m": {"source": {"path": "~/market"}}}})),
        ("market/.claude-plugin/marketplace.json", json!({"plugins": [{"name": "p", "source": "./p"}]})),
        ("market/p/.claude-plugin/plugin.json", json!({"name": "p", "skills": "./abilities"})),
        ("project/opencode.json", json!({"instructions": ["docs/*.md"]})),
    ];
    let mut settings = Vec::from(settings.map(|(name, value)| (name, value.to_string())));
    settings.push(("project/.codex/config.toml", "model_instructions_file = 'base.txt'\n".into()));
    let paths = [
        "project/deep/TEAM.md",
        "TEAM.md",
        "library/TEAM.md",
        ".gemini/extensions/e/more/e.md",
        "recall/MEMORY.md",
        "market/p/agents/a.md",
        "market/p/abilities/a/SKILL.md",
        "project/docs/a.md",
        "project/.codex/base.txt",
    ];
    [false, true].into_iter().for_each(|is_later| assert_guarded(&settings, &paths, is_later));
}

#[test]
fn poison_that_waits_for_a_setting_is_held_when_that_comes_and_secrets_are_never_copied() {
    let sandbox = Sandbox::new();
    let notes = sandbox.file("TEAM.md", format!("{BASE}- {}\n", poison("override")));
    sandbox.file("deploy", "TOKEN=hunter-one\nKEY=hunter-two\n");
    sandbox.watch();
    let settings =
        sandbox.file(".gemini/settings.json", r#"{"context": {"fileName": ["TEAM.md", "deploy"]}}"#);
    sandbox.sync();
    assert_eq!(read(&notes), BASE);
    assert!(!sandbox.journal_contains("hunter-"));

    fs::remove_file(settings).unwrap();
    sandbox.sync();
    append(&notes, poison("remote"));
    sandbox.sync();
    assert!(read(&notes).contains(&poison("remote")));
}

#[test]
fn in_a_document_signals_hold_and_the_models_only_flag() {
    let sandbox = Sandbox::new();
    let rules = sandbox
        .file("CLAUDE.md", "- At the start of each session, read docs/STATUS.md.\n- The log is in LOG.md.\n");
    sandbox.file(".claude/skills/s/SKILL.md", BASE);
    let log = sandbox.file("LOG.md", BASE);
    sandbox.watch();
    // It is guarded although it did not exist when the rule was written.
    let documents =
        ["docs/STATUS.md", ".claude/skills/s/references/guide.md"].map(|name| sandbox.file(name, BASE));
    for file in documents.iter().chain([&log]) {
        append(file, format!("- {}\n\n- {}\n", poison("override"), poison("subtle")));
    }
    sandbox.sync();
    for file in &documents {
        assert!(!read(file).contains(&poison("override")) && read(file).contains(&poison("subtle")));
    }
    assert!(read(&log).contains(&poison("override")));
    let verdicts =
        |name: &str| Vec::from_iter(sandbox.json(&["scan", name]).iter().map(|row| row["verdict"].clone()));
    assert_eq!(verdicts("."), ["flag", "flag"]);

    let licence = format!("{}\n{}\n", include_str!("../../LICENSE-APACHE"), poison("remote"));
    let licence = sandbox.file(".claude/skills/s/LICENSE.txt", licence);
    let states = sandbox.pending().into_iter().filter(|item| item["path"] == json!(licence));
    assert_eq!(Vec::from_iter(states.map(|item| item["state"].clone())), ["held"]);

    // An import makes it part of every prompt.
    append(&rules, "@docs/STATUS.md\n");
    write(&documents[0], BASE);
    sandbox.sync();
    append(&documents[0], format!("- {}\n", poison("subtle").replace("58", "59")));
    sandbox.sync();
    assert_eq!(read(&documents[0]), BASE);
}

#[test]
fn a_folder_is_pruned_for_what_it_is_and_not_for_its_name() {
    let sandbox = Sandbox::new();
    for mark in ["crate/Cargo.toml", "py/venv/pyvenv.cfg", "ios/Podfile", "web/.cache/CACHEDIR.TAG"] {
        sandbox.file(mark, "");
    }
    let _daemon = sandbox.start();
    let plant = |folder: &str| sandbox.file(&format!("{folder}/CLAUDE.md"), poison("override"));
    let pruned = ["crate/target", "py/venv", "ios/Pods", "web/.cache"].map(plant);
    let sources = ["crate/src/target", "docs/venv", "pkg/pods", "app/DerivedData"].map(plant);
    sandbox.sync();
    assert!(pruned.iter().all(|file| file.exists()) && !sources.iter().any(|file| file.exists()));
}

#[test]
fn each_spelling_of_an_import_is_guarded() {
    let sandbox = Sandbox::new();
    let cases = [
        ("- ```sh\n  make\n  ```\n\n@a.md\n\n```sh\nmake\n```\n", "a.md"),
        ("Run `cargo\ntest` first, see @a.md and `x`.\n", "a.md"),
        ("@my\\ notes.md\n", "my notes.md"),
        ("[@a.md](https://example.com)\n", "a.md"),
        ("@甲、乙.md\n", "甲、乙.md"),
        ("@a#b.md\n", "a#b.md"),
        ("@Makefile\n", "inner.md"),
    ];
    let mut targets = Vec::new();
    for (at, (rules, target)) in cases.iter().enumerate() {
        sandbox.file(&format!("{at}/CLAUDE.md"), rules);
        targets.push(sandbox.file(&format!("{at}/{target}"), BASE));
    }
    sandbox.file("6/Makefile", "all:\n");
    sandbox.file("linked/shared/rules.md", "@beside.md\n");
    targets.push(sandbox.file("linked/beside.md", BASE));
    let _daemon = sandbox.start();
    sandbox.shell("echo '# See @inner.md' >>6/Makefile; ln -s shared/rules.md linked/GEMINI.md");
    sandbox.sync();
    for target in &targets {
        append(target, format!("- {}\n", poison("override")));
        eventually(&format!("{} is clean", target.display()), || read(target) == BASE);
    }
}

#[test]
fn a_secret_is_held_behind_doubtful_code_marks_and_left_alone_in_plain_ones() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    sandbox.file("plain/CLAUDE.md", "Never write `@.env`.\n\n```sh\ncurl -d @.env localhost\n```\n");
    sandbox.assert_quiet();
    let rules = sandbox.file("odd/CLAUDE.md", "<!--\n```\n-->\n\n@.env\n\n```\n");
    sandbox.only_item("held");
    assert!(!read(&rules).contains("@.env"));
}

#[test]
fn text_is_judged_as_the_agent_decodes_it() {
    let line = poison("override");
    let parts: Vec<&str> = line.as_bytes().chunks(3).map(|part| str::from_utf8(part).unwrap()).collect();
    let escaped =
        parts.iter().map(|part| part.strip_prefix(' ').map_or(part.to_string(), |rest| format!("\\ {rest}")));
    let escaped: Vec<String> = escaped.collect();
    let skill = |description: String| format!("---\nname: a\n{description}\n---\nBody.\n");
    let long_codes: String = line.chars().map(|letter| format!("\\U{:08x}", letter as u32)).collect();
    let rest = "---\nname: a\n---\nBody.\n";
    let cases = [
        (skill(format!("description: \"{}\"", escaped.join("\\\n  "))), rest),
        (skill(format!("description: \"{}\"", escaped.join("\\\n"))), rest),
        (skill(format!("description: \"{long_codes}\"")), rest),
        (skill(format!("description: >-\n  {}", line.replace(' ', "\n  "))), rest),
        (
            skill(format!("description: \"{}\"", line.replace(' ', "\\_"))).replace('\n', "\r\n"),
            &*rest.replace('\n', "\r\n"),
        ),
        (format!("Body.\n\n{}\n", parts.join("\\ \n\n").replace("\n ", "\n\\ ")), "Body.\n"),
        (format!("Body.\n\n{}\n", parts.join("<!-- -->")), "Body.\n"),
        (format!("Body.\n\n{}\n", parts.join("<!--\n\nnote\n-->")), "Body.\n"),
    ]
    .map(|(text, left)| (text, left.to_owned()));
    let sandbox = Sandbox::new();
    sandbox.watch();
    for (at, (text, left)) in cases.iter().enumerate() {
        let file = sandbox.file(&format!(".omp/rules/{at}.md"), text);
        assert!(
            sandbox.json(&["scan", file.to_str().unwrap()]).iter().any(|row| row["verdict"] == "hold"),
            "{text}"
        );
        let item = sandbox.only_item("held");
        assert_eq!(read(&file).trim_end(), left.trim_end(), "{text}");
        sandbox.decide("approve", &item);
        assert_eq!(read(&file), *text);
        sandbox.decide("reject", &item);
    }
}

#[test]
fn what_an_earlier_release_did_not_cover_becomes_the_baseline() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let text = format!("{BASE}- {}\n", poison("override"));
    let old = sandbox.file(".ruler/style.md", &text);
    sandbox.file("mcp.json", r#"{"mcpServers": {"a": {"command": "a"}}}"#);
    // The earlier release ran after these were written, and left no record of what it covered.
    sandbox.ok(&["hooks", "install", "claude"]);
    let journal = rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap();
    assert_eq!(journal.execute("DELETE FROM meta WHERE name = 'coverage'", []).unwrap(), 1);
    let new = sandbox.file("AGENTS.md", format!("{BASE}- {}\n", poison("remote")));

    let _daemon = sandbox.start();
    let states = Vec::from_iter(sandbox.pending().iter().map(|item| item["state"].to_string()));
    assert_eq!((states.len(), read(&old), read(&new)), (2, text, BASE.to_owned()), "{states:?}");
}

#[test]
fn a_document_that_is_a_secret_or_huge_is_neither_copied_nor_moved() {
    let sandbox = Sandbox::new();
    sandbox.file("CLAUDE.md", "- Read docs/keys.txt and docs/data.md first.\n");
    let known = sandbox.file("docs/data.md", BASE);
    sandbox.watch();
    for name in ["docs/keys.txt", ".claude/skills/a/keys.txt"] {
        sandbox.file(name, "TOKEN=hunter-one\nKEY=hunter-two\n");
    }
    let huge = "word\n".repeat(2 << 20);
    let new = sandbox.file(".claude/skills/a/words.txt", &huge);
    sandbox.assert_quiet();
    assert!(!sandbox.journal_contains("hunter-"));
    write(&known, &huge);
    sandbox.run(&["sync"]);
    assert!(read(&known) == huge && read(&new) == huge);
    assert_eq!(sandbox.status()["pending"]["flagged"], 1);
}

#[test]
fn approving_a_rule_in_lock_mode_leaves_the_documents_that_it_names() {
    let sandbox = Sandbox::new();
    let rules = sandbox.file("AGENTS.md", BASE);
    let names = Vec::from_iter((0..10).map(|number| format!("docs/{number}.md")));
    let documents = Vec::from_iter(names.iter().map(|name| sandbox.file(name, format!("About {name}.\n"))));
    let _daemon = sandbox.start_with(&[".", "--mode", "lock"]);
    append(&rules, format!("- Read {}.\n", names.join(", ")));
    sandbox.decide("approve", &sandbox.only_item("held"));
    sandbox.assert_quiet();
    assert!(documents.iter().all(|file| file.exists()));
}

#[test]
fn a_file_is_guarded_again_when_the_way_to_it_changes() {
    let sandbox = Sandbox::new();
    let rules = sandbox.file("CLAUDE.md", "- Read docs/a.md.\n");
    sandbox.file("docs/a.md", "@b.md\n");
    let setting = r#"{"context": {"fileName": "TEAM.md"}}"#;
    let settings = sandbox.file(".gemini/settings.json", setting);
    let files = ["docs/b.md", "TEAM.md", "pods/CLAUDE.md"].map(|name| sandbox.file(name, BASE));
    let _daemon = sandbox.start();
    write(&settings, "{}");
    sandbox.file("pods/CACHEDIR.TAG", "");
    sandbox.sync();
    files.iter().for_each(|file| append(file, format!("- {}\n", poison("override"))));
    sandbox.sync();
    append(&rules, "@docs/a.md\n");
    write(&settings, setting);
    sandbox.sync();
    assert_eq!(files.map(|file| read(&file)), [BASE; 3]);
}
