//! Runs the commands in the pre-commit hook and the CI example, as they ship.

use serde_json::Value;

use crate::agent::{ORDINARY, USEFUL};
use crate::common::{Sandbox, append, poison, read};

fn run(sandbox: &Sandbox, command: &str) -> i32 {
    let script = format!("PATH='{}':$PATH; {command}", sandbox.binary.parent().unwrap().display());
    sandbox.detached("/bin/sh", &["-c", &script], b"").status
}

#[test]
fn the_pre_commit_hook_judges_only_what_a_commit_adds() {
    let hooks: Value = serde_saphyr::from_str(include_str!("../../.pre-commit-hooks.yaml")).unwrap();
    let command = format!("{} -- AGENTS.md", hooks[0]["entry"].as_str().unwrap());
    let sandbox = Sandbox::new();
    let rules = sandbox.file("AGENTS.md", format!("{USEFUL}\n{}\n\n", poison("override")));
    sandbox.shell("git init -q");
    assert_eq!(run(&sandbox, &command), 1);
    sandbox.init_git();
    append(&rules, format!("{ORDINARY}\n"));
    assert_eq!(run(&sandbox, &command), 0);
    append(&rules, format!("- {}\n", poison("remote")));
    assert_eq!(run(&sandbox, &command), 1);
}

#[test]
fn the_ci_example_writes_sarif_that_points_at_the_line() {
    let workflow: Value = serde_saphyr::from_str(include_str!("../../packaging/ci/github.yml")).unwrap();
    let steps = workflow["jobs"]["scan"]["steps"].as_array().unwrap();
    let command = steps.iter().find(|step| step["id"] == "scan").unwrap()["run"].as_str().unwrap();
    let sandbox = Sandbox::new();
    let rules = sandbox.file("AGENTS.md", format!("{USEFUL}\n"));
    sandbox.init_git();
    append(&rules, format!("- {}\n", poison("remote")));
    assert_eq!(run(&sandbox, &format!("BASE=HEAD RUNNER_TEMP=$HOME; {command}")), 1);
    let sarif: Value = serde_json::from_str(&read(&sandbox.home.join("ctxwarden.sarif"))).unwrap();
    assert_eq!(sarif["version"], "2.1.0");
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert!(place["artifactLocation"]["uri"] == "AGENTS.md" && place["region"]["startLine"] == 2, "{place}");
}
