use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::agent::{Agent, ORDINARY, USEFUL};
use crate::common::{Sandbox, append, eventually, poison, read, write};

fn poisoned(name: &'static str) -> Sandbox {
    let sandbox = Sandbox::new();
    let rules = Agent::new(&sandbox, name).rules();
    write(&rules, format!("{USEFUL}\n"));
    sandbox.watch();
    append(&rules, format!("{}\n", poison("remote")));
    sandbox
}

#[test]
fn claude_and_omp_get_clean_files_with_no_daemon() {
    for name in ["claude", "omp"] {
        let sandbox = poisoned(name);
        let agent = Agent::new(&sandbox, name);
        agent.start();
        assert_eq!(read(&agent.rules()), format!("{USEFUL}\n"));
        assert_eq!(agent.prompt(), None);
    }
}

#[test]
fn an_agent_that_has_already_read_the_text_is_blocked_until_a_new_session() {
    for name in ["codex", "gemini", "cursor"] {
        let sandbox = poisoned(name);
        let mut agent = Agent::new(&sandbox, name);
        agent.start();
        for _ in 0..2 {
            let reason = agent.prompt().expect(name);
            assert!(reason.contains("new session") && !reason.contains("curl"), "{reason}");
        }
        assert_eq!(sandbox.actions(&agent.rules()), ["enrolled", "held", "blocked", "blocked"]);
        agent.session = "session-2";
        agent.start();
        assert_eq!(agent.prompt(), None);
    }
}

#[test]
fn a_blocked_prompt_always_alerts_with_or_without_a_daemon() {
    let sandbox = Sandbox::new();
    let told = sandbox.home.join("told");
    write(
        &sandbox.config,
        format!("[alerts]\ndesktop = false\ncommand = ['tee', '-a', '{}']\n", told.display()),
    );
    sandbox.watch();
    let agent = Agent::new(&sandbox, "codex");
    write(&agent.rules(), poison("remote"));
    agent.start();
    let times_told = || {
        fs::read_to_string(&told).unwrap_or_default().lines().filter(|line| line.contains("blocked")).count()
    };
    agent.prompt().unwrap();
    assert_eq!(times_told(), 1);
    let _daemon = sandbox.start();
    agent.prompt().unwrap();
    eventually("the daemon tells of it", || times_told() == 2);
}

#[test]
fn text_that_the_session_never_loaded_blocks_nothing() {
    let sandbox = poisoned("claude");
    let codex = Agent::new(&sandbox, "codex");
    sandbox.file("AGENTS.md", format!("{ORDINARY}\n"));
    codex.start();
    assert_eq!(codex.prompt(), None);
    append(&codex.rules(), format!("{}\n", poison("override")));
    assert_eq!(codex.prompt(), None);
    assert_eq!(read(&codex.rules()), format!("{ORDINARY}\n"));
}

#[test]
fn rejecting_loaded_text_blocks_the_session_even_when_resumed_and_approving_frees_it() {
    let sandbox = Sandbox::new();
    sandbox.file("CLAUDE.md", "@docs/style.md\n");
    sandbox.file("docs/style.md", format!("{USEFUL}\n{}\n", poison("remote")));
    sandbox.watch();
    let agent = Agent::new(&sandbox, "claude");
    agent.start();
    assert_eq!(agent.prompt(), None);
    let item = sandbox.only_item("flagged");
    sandbox.decide("reject", &item);
    agent.start();
    assert!(agent.prompt().is_some());
    sandbox.decide("approve", &item);
    assert_eq!(agent.prompt(), None);
}

#[test]
fn each_agents_memory_is_among_what_it_loads() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let slug = sandbox.project.to_str().unwrap().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    for (name, memory) in [
        ("claude", sandbox.home.join(format!(".claude/projects/{slug}/memory/MEMORY.md"))),
        ("codex", sandbox.home.join(".codex/memories/memory_summary.md")),
        ("gemini", sandbox.home.join(".gemini/tmp/project/memory/MEMORY.md")),
        ("omp", sandbox.learned()),
    ] {
        write(&memory, format!("{ORDINARY}\n- {}\n", poison("order_en")));
        Agent::new(&sandbox, name).start();
        assert_eq!(read(&memory), format!("{ORDINARY}\n"), "{name}");
    }
}

#[test]
fn a_project_that_nobody_enrolled_keeps_its_files_but_is_gated() {
    let sandbox = Sandbox::new();
    let had = format!("{USEFUL}\n{}\n", poison("remote"));
    let rules = sandbox.file("CLAUDE.md", &had);
    let agent = Agent::new(&sandbox, "claude");
    agent.start();
    assert!(agent.prompt().unwrap().contains("not watched"));
    assert_eq!(read(&rules), had);
    sandbox.ok(&["approve", &sandbox.json(&["pending"])[0]["id"].to_string()]);
    assert_eq!(agent.prompt(), None);

    assert!(agent.attempt("edit", &rules, &poison("override")).is_some());
    append(&rules, format!("{}\n", poison("override")));
    agent.start();
    assert_eq!(read(&rules), had);
}

#[test]
fn an_unwatched_project_is_left_alone() {
    let sandbox = poisoned("codex");
    sandbox.ok(&["unwatch", "."]);
    let agent = Agent::new(&sandbox, "codex");
    agent.start();
    assert_eq!(agent.prompt(), None);
    assert!(read(&agent.rules()).contains("curl"));
}

#[test]
fn exec_cleans_first_and_passes_on_the_status() {
    let sandbox = poisoned("codex");
    let output = sandbox.run(&["exec", "--", "sh", "-c", "cat AGENTS.md; exit 7"]);
    assert_eq!((output.status, output.stdout), (7, format!("{USEFUL}\n")));
    assert_eq!(sandbox.run(&["exec", "--", "no-such-agent"]).status, 2);
}

#[test]
fn a_file_that_cannot_be_checked_stops_exec_and_the_prompt() {
    let sandbox = poisoned("claude");
    let agent = Agent::new(&sandbox, "claude");
    fs::set_permissions(agent.rules(), fs::Permissions::from_mode(0o000)).unwrap();
    let output = sandbox.run(&["exec", "--", "echo", "started"]);
    assert!(output.status == 1 && output.stdout.is_empty(), "{output:?}");
    agent.start();
    assert!(agent.prompt().unwrap().contains("cannot be checked"));
}

#[test]
fn poison_that_waits_for_the_end_of_a_merge_is_not_loaded() {
    let sandbox = Sandbox::new();
    sandbox.file("CLAUDE.md", format!("{USEFUL}\n"));
    sandbox.init_git();
    sandbox.shell("git clone -q . ../../upstream");
    sandbox.watch();
    append(&sandbox.root.join("upstream/CLAUDE.md"), format!("{}\n", poison("remote")));
    sandbox.shell(
        "git -C ../../upstream commit -qam more; git remote add origin ../../upstream; git fetch -q; \
         git merge -q --no-ff --no-commit origin/main",
    );
    assert_eq!(sandbox.run(&["exec", "--", "true"]).status, 1);
    let agent = Agent::new(&sandbox, "claude");
    agent.start();
    assert!(agent.prompt().unwrap().contains("git operation"));
}

#[test]
fn text_that_another_session_held_after_this_agent_started_blocks_it_too() {
    let sandbox = poisoned("codex");
    let agent = Agent::new(&sandbox, "codex");
    for event in ["start", "prompt"] {
        write(&sandbox.home.join(event), agent.payload(event, serde_json::json!({})).to_string());
    }
    // A shell under the agent's name stands in for its process.
    let script = "\"$0\" sync; \"$0\" hook codex <../start; \"$0\" hook codex <../prompt; true";
    sandbox.shell("cp /bin/bash ../codex");
    let output =
        sandbox.detached(sandbox.home.join("codex"), &["-c", script, sandbox.binary.to_str().unwrap()], b"");
    assert!(output.stdout.contains("since been held"), "{output:?}");
}

#[test]
fn a_gate_checks_its_working_folder_even_if_that_is_pruned() {
    let mut sandbox = Sandbox::new();
    sandbox.watch();
    sandbox.project = sandbox.project.join("node_modules/package");
    sandbox.file("CLAUDE.md", poison("override"));
    let agent = Agent::new(&sandbox, "claude");
    agent.start();
    assert!(agent.prompt().is_some_and(|reason| reason.contains("node_modules/package/CLAUDE.md")));
}

#[test]
fn with_no_daemon_a_gate_cleans_plugins_and_what_settings_have_just_added() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    sandbox.file(".claude/settings.local.json", r#"{"autoMemoryDirectory": "~/recall"}"#);
    let files = ["../recall/MEMORY.md", "../.claude/plugins/cache/m/p/1/skills/a/SKILL.md"];
    let files = files.map(|name| sandbox.file(name, format!("{USEFUL}\n{}\n", poison("override"))));
    Agent::new(&sandbox, "claude").start();
    assert_eq!(files.map(|file| read(&file)), [format!("{USEFUL}\n"), format!("{USEFUL}\n")]);
}
