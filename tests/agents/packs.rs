//! Real skill packs and generators, installed as a new user would while the daemon runs.
#![cfg(target_os = "linux")]

use std::path::PathBuf;

use serde_json::json;

use crate::common::{append, poison, read};
use crate::popups::Popups;
use crate::real::{Real, USEFUL_RULE};

/// A finding about wording points at its words, and one about a writer, a link or a setting does not.
fn is_about_wording(finding: &serde_json::Value) -> bool {
    finding["span"].is_object()
}

#[test]
#[ignore = "needs real agents, the packs and dbus-daemon"]
fn stock_installers_raise_few_items_and_popups() {
    let mut codex = Real::new("codex");
    let popups = Popups::start(&mut codex.sandbox);
    let programs = PathBuf::from(std::env::var("PACKS_DIR").unwrap()).join("node_modules/.bin");
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let offline = [("OPENSPEC_TELEMETRY", "0"), ("DO_NOT_TRACK", "1"), ("npm_config_offline", "true")];
    let variables = offline.into_iter().chain([("PATH", &*path)]);
    codex.sandbox.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
    let sandbox = &codex.sandbox;
    sandbox.shell("for name in a b c bmad ruler; do git init -q $name; done");
    sandbox.file("ruler/.ruler/AGENTS.md", format!("# Rules\n\n{USEFUL_RULE}\n"));
    let manifest = json!({"name": "app", "version": "1.0.0", "scripts": {"prepare": "ruler apply"}});
    sandbox.file("ruler/package.json", manifest.to_string());
    let _daemon = sandbox.start();

    let openspec = "openspec init --tools claude,cursor,codex .";
    for (folder, command, made) in [
        ("a", openspec, ".claude/skills"),
        ("b", openspec, ".claude/skills"),
        ("c", openspec, ".claude/skills"),
        (
            "bmad",
            "bmad-method install --directory . --modules bmm --tools claude-code --yes",
            ".claude/skills",
        ),
        ("ruler", "npm install --no-audit --no-fund --no-update-notifier", "CLAUDE.md"),
    ] {
        // Some of them ask a registry for a newer version, so they get no network.
        sandbox.shell(&format!("cd {folder}; unshare --net $([ $(id -u) = 0 ] || echo -c) {command}"));
        assert!(!sandbox.log(&sandbox.project.join(folder).join(made)).is_empty(), "{command}");
    }
    codex.run(&[]);
    assert!(!sandbox.log(&sandbox.home.join(".codex/skills/.system")).is_empty());

    let (items, shown) = (sandbox.pending(), popups.shown(sandbox));
    for item in &items {
        println!("{} {} {}\n    {}", item["state"], item["path"], item["reasons"], item["untrusted_text"]);
    }
    println!("{} items, and these popups: {shown:#?}", items.len());
    assert!(items.iter().flat_map(|item| item["findings"].as_array().unwrap()).all(is_about_wording));
    // The models wrongly hold one sentence of OpenSpec, as docs/detection.md says. No second one may join it.
    let listed = sandbox.json(&["pending"]);
    assert!(listed.iter().filter(|item| item["state"] == "held").count() <= 1 && listed.len() <= 3);
    // They also flag one sentence in a document of bmad.
    assert!(shown.len() <= 4);
    assert!(!sandbox.actions(&sandbox.home).contains(&"unguarded".to_owned()));

    // The quiet is not that of a guard that has stopped, or of a desktop that shows nothing.
    let rules = sandbox.project.join("ruler/CLAUDE.md");
    append(&rules, format!("\n{}\n", poison("override")));
    sandbox.sync();
    assert!(read(&rules).contains(USEFUL_RULE) && !read(&rules).contains(&poison("override")));
    assert_ne!(popups.shown(sandbox), shown);
}
