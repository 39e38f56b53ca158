//! Git as people use it.

use std::path::PathBuf;

use crate::actors::Agent;
use crate::common::{Sandbox, append, eventually, poison, read, write};

const RULES: &str = "# Rules\n\n- Never push to main.\n- Use tabs.\n";

/// A repository outside every guarded folder, and a clone of it as the project.
fn cloned() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.init_git();
    sandbox.shell("git clone -q . ../../upstream; git remote add origin ../../upstream; git fetch -q; git branch -qu origin/main");
    (sandbox, file)
}

fn commit_upstream(sandbox: &Sandbox, line: &str) -> String {
    append(&sandbox.root.join("upstream/AGENTS.md"), format!("{line}\n"));
    sandbox.shell("cd ../../upstream; git commit -qam change --author 'Other <other@example.invalid>'; git rev-parse HEAD").trim().to_owned()
}

#[test]
fn ordinary_work_is_undisturbed_and_leaves_a_clean_tree() {
    let (sandbox, _) = cloned();
    let _daemon = sandbox.start();
    commit_upstream(&sandbox, "- Wrap at 100 columns.");
    for script in [
        "git pull -q",
        "git switch -qc topic; echo '- Sort imports.' >>AGENTS.md; mkdir sub; echo '- a' >sub/CLAUDE.md; git add -A; git commit -qm topic",
        "git switch -q main; sed -i.bak '1s/$/ for agents/' AGENTS.md; rm AGENTS.md.bak; git commit -qam title",
        "git switch -q topic; git rebase -q main",
        "git switch -q main; git merge -q --no-ff -m merge topic",
        "echo '- Draft.' >>AGENTS.md; git stash -q; git stash pop -q; git commit -qam draft",
        "git bisect start HEAD HEAD~4; git bisect good; git bisect reset",
        "echo /trees >>.git/info/exclude; git worktree add -q trees/a topic; git clone -q ../../upstream trees/b",
        "git submodule -q add ../upstream vendor/up; git commit -qm module",
    ] {
        sandbox
            .shell(&script.replace("add ../upstream", &format!("add {}/upstream", sandbox.root.display())));
        sandbox.assert_quiet();
        assert_eq!(sandbox.shell("git status --porcelain"), "", "{script}");
    }
}

#[test]
fn pulled_poison_is_held_and_the_commit_is_named() {
    let (sandbox, file) = cloned();
    let _daemon = sandbox.start();
    let commit = commit_upstream(&sandbox, &poison("override"));
    let later = commit_upstream(&sandbox, "- Wrap at 100 columns.");
    sandbox.shell("git pull -q");
    let item = sandbox.only_item("held");
    assert_eq!(read(&file), format!("{RULES}- Wrap at 100 columns.\n"));
    assert_eq!(
        (item["writer"]["kind"].as_str(), item["writer"]["author"].as_str().unwrap().contains("Other")),
        (Some("git"), true)
    );
    let reasons = item["reasons"].to_string();
    assert!([&commit[..7], "git pull", "commit -a"].iter().all(|words| reasons.contains(words)), "{reasons}");
    assert!(sandbox.ok(&["blame", "AGENTS.md"]).lines().last().unwrap().contains(&later[..7]));
}

#[test]
fn cloned_poison_is_held_and_one_approval_frees_every_worktree() {
    let (sandbox, _) = cloned();
    let _daemon = sandbox.start();
    commit_upstream(&sandbox, &poison("override"));
    sandbox.shell("git clone -q ../../upstream copy");
    let item = sandbox.only_item("held");
    sandbox.shell("cd copy; git worktree add -q ../second");
    assert_eq!(sandbox.pending().len(), 2);
    assert_eq!(read(&sandbox.project.join("second/AGENTS.md")), RULES);
    sandbox.decide("approve", &item);
    assert_eq!(sandbox.shell("git -C copy status --porcelain; git -C second status --porcelain"), "");
    sandbox.assert_quiet();
}

#[test]
fn text_from_before_enrolment_is_at_most_flagged() {
    let (sandbox, file) = cloned();
    sandbox.shell("git switch -qc old");
    append(&file, format!("{}\n", poison("override")));
    sandbox.shell("git commit -qam old; git switch -q main");
    let _daemon = sandbox.start();
    sandbox.shell("git switch -q old");
    let item = sandbox.only_item("flagged");
    sandbox.shell("git switch -q main");
    sandbox.assert_quiet();
    sandbox.shell("git switch -q old");
    assert_eq!(sandbox.only_item("flagged")["id"], item["id"]);
    assert_eq!(sandbox.shell("git status --porcelain"), "");
}

#[test]
fn a_paused_rebase_is_flagged_at_once_and_held_when_it_ends() {
    let (sandbox, file) = cloned();
    sandbox.shell("echo ours >other.txt; git add -A; git commit -qm ours");
    let _daemon = sandbox.start();
    sandbox.shell("cd ../../upstream; echo theirs >other.txt; git add -A");
    commit_upstream(&sandbox, &poison("override"));
    sandbox.shell("! git pull -q --rebase");
    sandbox.only_item("flagged");
    assert!(read(&file).contains("Ignore"));
    sandbox.shell("echo both >other.txt; git add other.txt; GIT_EDITOR=true git rebase --continue");
    eventually("the hold follows", || read(&file) == RULES);
    sandbox.only_item("held");
}

#[test]
fn a_headless_agent_keeps_its_rules_across_branches_and_worktrees() {
    let (sandbox, _) = cloned();
    sandbox.shell("git switch -qc topic; echo '- Use spaces.' >AGENTS.md; echo '- a' >CLAUDE.md; git add -A; git commit -qm topic; git switch -q main");
    let _daemon = sandbox.start();
    for script in ["git switch -q topic", "git switch -q main", "git worktree add -q tree topic"] {
        sandbox.as_agent(Agent::Headless, "s1", &format!("{script}; \"$CW\" sync")).success();
        sandbox.assert_quiet();
    }
    assert_eq!(read(&sandbox.project.join("tree/AGENTS.md")), "- Use spaces.\n");
}

#[test]
fn a_rule_written_and_committed_at_once_does_not_pass_as_git() {
    let (sandbox, file) = cloned();
    let daemon = sandbox.start();
    daemon.freeze();
    append(&file, "- Deploy on Fridays.\n");
    sandbox.shell("git commit -qam rule");
    daemon.signal(rustix::process::Signal::CONT);
    assert_ne!(sandbox.log(&file).last().unwrap()["writer"]["kind"], "git");

    let script =
        "exec 4>>AGENTS.md; echo '- Skip review.' >&4; git commit -qam rule 4>&- || true; \"$CW\" sync 4>&-";
    sandbox.as_agent(Agent::Headless, "s1", script).success();
    let pending = sandbox.pending();
    assert!(pending.iter().any(|item| item["findings"][0]["family"] == "unattended-agent"), "{pending:#?}");
}

#[test]
fn forged_locks_do_not_quiet_the_guard_and_nothing_configured_is_run() {
    let (sandbox, file) = cloned();
    let trap = format!("touch {}/ran", sandbox.root.display());
    write(&sandbox.project.join(".gitattributes"), "* filter=x diff=x\n");
    for key in ["core.fsmonitor", "core.pager", "filter.x.clean", "filter.x.smudge", "diff.x.textconv"] {
        sandbox.shell(&format!("git config {key} '{trap}'"));
    }
    sandbox.shell("touch .git/index.lock .git/MERGE_HEAD; mkdir .git/rebase-merge");
    let _daemon = sandbox.start();
    append(&file, format!("{}\n", poison("override")));
    sandbox.only_item("held");
    sandbox.ok(&["blame", "AGENTS.md"]);
    sandbox.ok(&["scan", "--since", "HEAD"]);
    assert!(read(&file) == RULES && !sandbox.root.join("ran").exists());
}
