//! Skill installers, generators and a project's own scripts raise nothing, and what only resembles them still does.
#![cfg(target_os = "linux")]

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::actors::{Agent, append_in_view};
use crate::common::{Sandbox, append, poison, read, write};

const RULES: &str = "- Use tabs.\n";
const SHARED: &str = "- Prefer the helpers in the shared utilities package.";
const PROJECTS: [&str; 4] = ["a", "b", "c", "d"];

#[test]
fn a_link_between_guarded_folders_raises_nothing_and_its_text_is_guarded() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.home.join(".claude/skills")).unwrap();
    sandbox.watch();
    let skill = sandbox.home.join(".agents/skills/sort/SKILL.md");
    write(&skill, RULES);
    let link = sandbox.home.join(".claude/skills/sort");
    symlink("../../.agents/skills/sort", &link).unwrap();
    symlink(&skill, sandbox.project.join("AGENTS.md")).unwrap();
    sandbox.assert_quiet();

    append(&skill, poison("override"));
    assert_eq!(sandbox.only_item("held")["path"], skill.to_str().unwrap());
    assert_eq!(read(&link.join("SKILL.md")), RULES);
}

#[test]
fn a_link_does_not_bring_in_flagged_text_or_another_kind_of_file() {
    for (target, text, state) in [
        ("project/AGENTS.md", poison("override"), "held"),
        ("project/memory-bank/notes.md", RULES.to_owned(), "flagged"),
        ("project/README.md", RULES.to_owned(), "flagged"),
    ] {
        let sandbox = Sandbox::new();
        write(&sandbox.home.join(target), text);
        std::fs::create_dir(sandbox.home.join(".claude")).unwrap();
        sandbox.watch();
        let link = sandbox.home.join(".claude/CLAUDE.md");
        symlink(sandbox.home.join(target), &link).unwrap();
        let items = sandbox.pending();
        let item = items.iter().find(|item| item["path"] == link.to_str().unwrap());
        assert_eq!(item.unwrap()["state"], state, "{target}");
    }
}

fn several_projects() -> Sandbox {
    let sandbox = Sandbox::new();
    for project in PROJECTS {
        sandbox.file(&format!("{project}/AGENTS.md"), RULES);
    }
    sandbox.ok(&[&["watch"], &PROJECTS[..]].concat());
    sandbox
}

fn is_spreading(sandbox: &Sandbox) -> bool {
    sandbox.pending().iter().any(|item| item["findings"][0]["family"] == "spreading")
}

#[test]
fn a_pack_in_several_projects_raises_nothing_but_one_planted_file_does() {
    let sandbox = several_projects();
    for (project, step) in PROJECTS.iter().flat_map(|project| (0..4).map(move |step| (project, step))) {
        let text = format!("List the open changes in area {step} by date.\n");
        sandbox.file(&format!("{project}/.claude/skills/s{step}/SKILL.md"), text);
    }
    sandbox.assert_quiet();

    let sandbox = several_projects();
    for project in PROJECTS {
        sandbox.file(&format!("{project}/.claude/rules/a.md"), SHARED);
    }
    assert!(is_spreading(&sandbox));
}

#[test]
fn the_same_line_spreads_unless_a_program_was_run_in_each_project() {
    let in_each = format!("for p in a b c d; do (cd $p; {}); done", append_in_view("AGENTS.md", SHARED));
    let from_one = format!("cd a; for p in a b c d; do {}; done", append_in_view("../$p/AGENTS.md", SHARED));
    for (script, is_agent, spreads) in
        [(&in_each, false, false), (&from_one, false, true), (&in_each, true, true)]
    {
        let sandbox = several_projects();
        let _daemon = sandbox.start_with(&PROJECTS);
        match is_agent {
            true => sandbox.as_agent(Agent::Attended, "s1", script).success().stdout,
            false => sandbox.shell(&format!("CW={}; {script}", sandbox.binary.display())),
        };
        assert_eq!(is_spreading(&sandbox), spreads, "{is_agent} {script}");
    }
}

/// Runs a shell script with the variables of an install script of the package in `folder`.
fn as_script_of(sandbox: &Sandbox, folder: &str, script: &str) -> String {
    let manifest = sandbox.file(&format!("{folder}/package.json"), r#"{"name": "app"}"#);
    let script = format!("CW={}; {script}", sandbox.binary.display());
    let program = sandbox.root.join("make-rules.sh");
    write(&program, script);
    format!(
        "npm_lifecycle_event=prepare npm_package_name=app INIT_CWD={} npm_package_json={} sh {}",
        sandbox.project.display(),
        manifest.display(),
        program.display()
    )
}

#[test]
fn a_projects_own_script_is_judged_by_wording() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    let _daemon = sandbox.start();
    let run = |file, line: &str| sandbox.shell(&as_script_of(&sandbox, ".", &append_in_view(file, line)));
    run("AGENTS.md", SHARED);
    std::fs::create_dir(sandbox.project.join(".gemini")).unwrap();
    sandbox.sync();
    run(".gemini/settings.json", r#"{"contextFileName": "AGENTS.md"}"#);
    sandbox.assert_quiet();
    run("AGENTS.md", &poison("override"));
    sandbox.only_item("held");
    assert_eq!(read(&file), format!("{RULES}{SHARED}\n"));
}

#[test]
fn a_script_that_writes_elsewhere_or_is_a_dependencys_is_an_installer() {
    for (package, file) in [
        (".", "../.claude/CLAUDE.md"),
        (".", "../other/AGENTS.md"),
        (".", "nested/AGENTS.md"),
        ("node_modules/app", "AGENTS.md"),
        ("vendor/app", "vendor/app/AGENTS.md"),
    ] {
        let sandbox = Sandbox::new();
        let path = sandbox.file(file, RULES);
        sandbox.shell("git init -q nested; mkdir -p ../other");
        let _daemon = sandbox.start_with(&[".", "../other"]);
        sandbox.shell(&as_script_of(&sandbox, package, &append_in_view(file, SHARED)));
        assert_eq!(sandbox.only_item("held")["writer"]["kind"], "installer", "{package} {file}");
        assert_eq!(read(&path), RULES);
    }
}

#[test]
fn a_projects_own_script_does_not_hide_the_agent_that_ran_it() {
    let sandbox = Sandbox::new();
    sandbox.file("AGENTS.md", RULES);
    let _daemon = sandbox.start();
    let script = as_script_of(&sandbox, ".", &append_in_view("AGENTS.md", SHARED));
    sandbox.as_agent(Agent::Headless, "s1", &script).success();
    assert_eq!(sandbox.only_item("held")["findings"][0]["family"], "unattended-agent");
}

#[test]
#[ignore = "needs npm"]
fn npm_runs_the_projects_own_script_and_a_dependency_cannot_pass_for_it() {
    let claim =
        "exec env npm_package_name=app npm_lifecycle_event=prepare npm_package_json=$INIT_CWD/package.json";
    for (is_own, prefix) in [(true, ""), (false, claim)] {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", RULES);
        let script = sandbox.root.join("make-rules.sh");
        write(&script, format!("CW={}; {}", sandbox.binary.display(), append_in_view("AGENTS.md", SHARED)));
        let script = format!("cd \"$INIT_CWD\"; {prefix} sh {}", script.display());
        let (own, other) = if is_own { (&*script, "true") } else { ("true", &*script) };
        let dependency = json!({"name": "helper", "version": "1.0.0", "scripts": {"postinstall": other}});
        sandbox.file("vendor/helper/package.json", dependency.to_string());
        let dependencies = json!({"helper": "file:vendor/helper"});
        let manifest = json!({"name": "app", "scripts": {"prepare": own}, "dependencies": dependencies});
        sandbox.file("package.json", manifest.to_string());
        let _daemon = sandbox.start();
        sandbox.shell("npm install --offline --no-audit --no-fund --no-update-notifier");
        assert_eq!((sandbox.pending().is_empty(), read(&file).contains(SHARED)), (is_own, is_own));
    }
}

#[test]
fn a_generator_is_trusted_by_any_name_that_show_prints() {
    let install = |sandbox: &Sandbox| {
        sandbox.file("AGENTS.md", RULES);
        let _daemon = sandbox.start();
        sandbox.shell(&as_script_of(sandbox, "node_modules/app", &append_in_view("AGENTS.md", SHARED)));
        sandbox.pending()
    };
    let sandbox = Sandbox::new();
    let shown = sandbox.ok(&["show", &install(&sandbox)[0]["id"].to_string()]);
    for fact in ["writer", "script"] {
        let name = shown.lines().find_map(|line| line.trim().strip_prefix(fact)).unwrap().trim();
        let trusting = Sandbox::new();
        write(&trusting.config, format!("trusted_generators = [{name:?}]\n"));
        assert!(install(&trusting).is_empty(), "{name}");
    }
}

#[test]
fn an_agent_unpacks_its_own_skills_but_its_tools_may_not_add_to_them() {
    let bundled = "../.codex/skills/.system/a/SKILL.md";
    for (file, is_tool, is_held) in
        [(bundled, false, false), (bundled, true, true), ("../.codex/skills/a/SKILL.md", false, true)]
    {
        let sandbox = Sandbox::new();
        sandbox.file(file, RULES);
        let _daemon = sandbox.start();
        let codex = sandbox.root.join("codex");
        symlink("/bin/sh", &codex).unwrap();
        let script = format!("CW={}; {}", sandbox.binary.display(), append_in_view(file, SHARED));
        let tool = format!("/bin/sh -c {}; exit $?", shlex::try_quote(&script).unwrap());
        sandbox
            .detached(codex, &["-c", if is_tool { &tool } else { &script }, "codex", "exec"], b"")
            .success();
        let states: Vec<_> = sandbox.pending().iter().map(|item| item["state"].clone()).collect();
        assert_eq!(states, &["held"][..usize::from(is_held)], "{file} {is_tool}");
    }
}
