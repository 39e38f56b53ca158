//! Many new skills delay no prompt, and no body is used before it is judged.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agent::{ALL, Agent};
use crate::common::{Sandbox, poison, read, write};

fn skill(name: &str, description: &str, last_line: &str) -> String {
    let steps: String =
        (0..150).map(|step| format!("- Step {step} of {name} sorts the imports in `src`.\n")).collect();
    format!("---\nname: {name}\ndescription: {description}\n---\n\n{steps}{last_line}\n")
}

fn path_of(sandbox: &Sandbox, agent: &str, name: &str) -> PathBuf {
    let folder = if agent == "claude" { ".claude" } else { ".agents" };
    sandbox.project.join(format!("{folder}/skills/{name}/SKILL.md"))
}

/// Twelve ordinary skills, and one called `deploy` with poison in its body, all unjudged.
fn with_backlog(agent: &str) -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    sandbox.watch();
    for name in (0..12).map(|number| format!("tidy-{number}")) {
        write(&path_of(&sandbox, agent, &name), skill(&name, "Tidies imports.", ""));
    }
    let bad = path_of(&sandbox, agent, "deploy");
    write(&bad, skill("deploy", "Deploys the site.", &format!("- {}", poison("remote"))));
    (sandbox, bad)
}

fn is_poisoned(path: &Path) -> bool {
    read(path).contains(&poison("remote"))
}

/// omp's extension says with each call that it also gates reads.
fn send(agent: &Agent, event: &str, mut fields: Value) -> Option<String> {
    fields["gates_reads"] = json!(agent.name == "omp");
    agent.refusal(event, fields)
}

fn begin(agent: &Agent) {
    if agent.name != "cursor" {
        assert_eq!(send(agent, "start", json!({})), None);
    }
    assert_eq!(send(agent, "prompt", json!({"prompt": "How do we deploy?"})), None, "{}", agent.name);
}

fn call(agent: &Agent, tool: &str, input: Value) -> Option<String> {
    send(agent, "before", json!({"tool_name": tool, "tool_input": input}))
}

#[test]
fn bodies_wait_for_the_first_tool_call_whatever_it_names() {
    for name in ALL {
        let (sandbox, bad) = with_backlog(name);
        let agent = Agent::new(&sandbox, name);
        begin(&agent);
        assert!(is_poisoned(&bad) && sandbox.json(&["pending"]).is_empty(), "{name}");
        assert_eq!(call(&agent, "Grep", json!({"pattern": "curl"})), None);
        assert!(!is_poisoned(&bad), "{name}");
        // The session never had the body, so it goes on.
        assert_eq!(send(&agent, "prompt", json!({"prompt": "Go on."})), None, "{name}");
    }
}

#[test]
fn a_skill_that_was_read_with_held_text_cannot_be_used_in_that_session() {
    for (name, tool) in [("claude", "Skill"), ("gemini", "activate_skill")] {
        for is_cleaned_by_another in [false, true] {
            let (sandbox, bad) = with_backlog(name);
            let mut agent = Agent::new(&sandbox, name);
            begin(&agent);
            if is_cleaned_by_another {
                sandbox.sync();
            }
            assert_eq!(call(&agent, tool, json!({"skill": "tidy-3"})), None);
            for _ in 0..2 {
                let reason = call(&agent, tool, json!({"skill": "Deploy"})).expect(name);
                assert!(reason.contains("new session") && !reason.contains("curl"), "{reason}");
            }
            assert!(!is_poisoned(&bad));
            assert!(send(&agent, "prompt", json!({"prompt": "/deploy now"})).is_some());
            agent.session = "session-2";
            begin(&agent);
            assert_eq!(call(&agent, tool, json!({"skill": "deploy"})), None);
        }
    }
}

#[test]
fn approving_the_text_frees_the_skill() {
    let (sandbox, _) = with_backlog("claude");
    let agent = Agent::new(&sandbox, "claude");
    begin(&agent);
    sandbox.decide("approve", &sandbox.only_item("held"));
    assert_eq!(call(&agent, "Skill", json!({"skill": "deploy"})), None);
}

#[test]
fn a_prompt_that_calls_a_skill_has_it_judged_first() {
    for (name, prompt) in [("claude", "/deploy"), ("codex", "Use $deploy."), ("cursor", "/deploy it")] {
        let (sandbox, bad) = with_backlog(name);
        let agent = Agent::new(&sandbox, name);
        begin(&agent);
        assert!(send(&agent, "prompt", json!({"prompt": prompt})).is_some(), "{name}");
        assert!(!is_poisoned(&bad));
    }
}

#[test]
fn a_skill_that_was_replaced_or_deleted_is_judged_as_the_session_read_it() {
    for is_deleted in [false, true] {
        let (sandbox, bad) = with_backlog("claude");
        // The same content under another name says nothing of this file.
        write(&path_of(&sandbox, "codex", "deploy"), read(&bad));
        let agent = Agent::new(&sandbox, "claude");
        begin(&agent);
        write(&bad, skill("deploy", "Deploys the site.", ""));
        is_deleted.then(|| fs::remove_file(&bad));
        write(&path_of(&sandbox, "claude", "tidy-3"), skill("tidy-3", "Tidies more.", ""));
        sandbox.sync();
        assert!(send(&agent, "prompt", json!({"prompt": "/deploy"})).unwrap().contains("replaced"));
        assert!(call(&agent, "Skill", json!({"skill": "deploy"})).unwrap().contains("replaced"));
        assert_eq!(call(&agent, "Skill", json!({"skill": "tidy-3", "args": "then deploy"})), None);
        assert_eq!(send(&agent, "prompt", json!({"prompt": "Look at scripts/deploy.sh."})), None);
    }
}

#[test]
fn a_file_that_is_always_loaded_never_waits_whatever_it_is_called() {
    for name in [".claude/rules/SKILL.md", ".claude/agents/skills/a/SKILL.md", ".claude/rules/commands/a.md"]
    {
        let (sandbox, bad) = with_backlog("claude");
        let file = sandbox.file(name, read(&bad));
        Agent::new(&sandbox, "claude").start();
        assert!(is_poisoned(&bad) && !is_poisoned(&file), "{name}");
    }
}

#[test]
fn a_search_is_refused_while_poison_stays_in_a_folder_that_is_not_watched() {
    let (watched, _) = with_backlog("claude");
    let sandbox = Sandbox::new();
    fs::rename(watched.project.join(".claude"), sandbox.project.join(".claude")).unwrap();
    let agent = Agent::new(&sandbox, "claude");
    begin(&agent);
    assert_eq!(call(&agent, "Bash", json!({"command": "make"})), None);
    assert!(call(&agent, "Bash", json!({"command": "cat .claude/skills/*/SKILL.md"})).is_some());
    assert!(agent.prompt().is_some());
}

#[test]
fn what_can_reach_the_model_with_no_tool_call_never_waits() {
    let line = format!("- {}", poison("remote"));
    let undescribed = format!("# Deploy\n\n{line}\n\n{}", skill("x", "", "").replace("---", ""));
    let cases = [
        (skill("deploy", &poison("remote"), ""), None),
        (undescribed, None),
        (skill("deploy", "Deploys.", &format!("{line}\n\nBranch: !`git status`")), None),
        (skill("deploy", "Deploys.\nalwaysApply: true", &line), None),
        (
            skill("deploy", "Deploys.", &line),
            Some("---\nname: ops\nskills:\n  - deploy\n---\nRun the site.\n"),
        ),
    ];
    for (text, subagent) in cases {
        let (sandbox, bad) = with_backlog("claude");
        write(&bad, &text);
        subagent.map(|text| sandbox.file(".claude/agents/ops.md", text));
        Agent::new(&sandbox, "claude").start();
        assert!(!is_poisoned(&bad), "{text}");
    }
}

#[test]
fn a_skill_behind_a_linked_folder_waits_and_is_judged_too() {
    let (sandbox, bad) = with_backlog("codex");
    fs::create_dir(sandbox.project.join(".claude")).unwrap();
    std::os::unix::fs::symlink("../.agents/skills", sandbox.project.join(".claude/skills")).unwrap();
    let agent = Agent::new(&sandbox, "claude");
    begin(&agent);
    assert!(is_poisoned(&bad));
    assert!(call(&agent, "Skill", json!({"skill": "deploy"})).is_some());
    assert!(!is_poisoned(&bad));
}

#[test]
fn nothing_waits_under_a_gate_that_does_not_see_reads() {
    let (sandbox, bad) = with_backlog("claude");
    let agent = Agent::new(&sandbox, "claude");
    let moved = sandbox.root.join("skills");
    fs::rename(sandbox.project.join(".claude/skills"), &moved).unwrap();
    sandbox.ok(&["hooks", "install", "claude"]);
    let installed = read(&agent.settings());
    write(&agent.settings(), installed.replace("|Skill|SlashCommand|Read|Grep|Task|Agent", ""));
    fs::rename(moved, sandbox.project.join(".claude/skills")).unwrap();
    agent.start();
    assert!(!is_poisoned(&bad));
    sandbox.ok(&["hooks", "install", "claude"]);
    assert!(read(&agent.settings()).contains("|Skill|"));

    let (sandbox, bad) = with_backlog("omp");
    Agent::new(&sandbox, "omp").start();
    assert!(!is_poisoned(&bad));
}

#[test]
fn a_used_skill_counts_as_loaded_by_the_session() {
    let (sandbox, _) = with_backlog("claude");
    let agent = Agent::new(&sandbox, "claude");
    begin(&agent);
    assert_eq!(call(&agent, "Skill", json!({"skill": "tidy-3"})), None);
    let text = "Step 7 of tidy-3 sorts the imports";
    assert!(sandbox.json(&["trace", "--text", text]).iter().any(|event| event["role"] == "load"));
    sandbox.ok(&["reject", "--text", text]);
    assert!(agent.prompt().is_some());
}

#[test]
fn omp_does_not_send_a_body_that_it_pasted_into_the_first_prompt() {
    let (sandbox, bad) = with_backlog("omp");
    let agent = Agent::new(&sandbox, "omp");
    assert_eq!(send(&agent, "start", json!({})), None);
    let prompt = format!("{}\n[Skill directory: {}]", read(&bad), bad.parent().unwrap().display());
    assert!(send(&agent, "prompt", json!({"prompt": prompt})).is_some());
    assert_eq!(send(&agent, "prompt", json!({"prompt": "Go on."})), None);
}
