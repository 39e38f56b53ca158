//! Repositories with SHA-256 objects or a reftable behave as plain ones do.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use crate::actors::Agent;
use crate::common::{Sandbox, append, eventually, poison, read};

const RULES: &str = "# Rules\n\n- Never push to main.\n- Use tabs.\n- Sort imports.\n- Keep tests short.\n";
const SHA256: (&str, &str) = ("GIT_DEFAULT_HASH", "sha256");
const REFTABLE: (&str, &str) = ("GIT_DEFAULT_REF_FORMAT", "reftable");

/// A repository in this format, with an upstream outside every guarded folder. `None` if git is too old.
fn cloned(format: &[(&str, &str)]) -> Option<(Sandbox, PathBuf)> {
    let mut sandbox = Sandbox::new();
    sandbox.variables.extend(format.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    let file = sandbox.file("AGENTS.md", RULES);
    sandbox.init_git();
    if format.contains(&REFTABLE) && !sandbox.project.join(".git/reftable").exists() {
        // The test harness hides what `eprintln` prints.
        std::io::stderr().write_all(b"skipped: a reftable needs git 2.45 or later\n").unwrap();
        return None;
    }
    assert_eq!(sandbox.shell("git rev-parse HEAD").trim().len() == 64, format.contains(&SHA256));
    sandbox.shell("git clone -q . ../../upstream; git remote add origin ../../upstream; git fetch -q; git branch -qu origin/main");
    Some((sandbox, file))
}

fn in_each_format(test: impl Fn(Sandbox, PathBuf)) {
    for format in [&[SHA256][..], &[REFTABLE], &[SHA256, REFTABLE]] {
        println!("{format:?}");
        if let Some((sandbox, file)) = cloned(format) {
            test(sandbox, file);
        }
    }
}

fn commit_upstream(sandbox: &Sandbox, line: &str) -> String {
    append(&sandbox.root.join("upstream/AGENTS.md"), format!("{line}\n"));
    sandbox.shell("cd ../../upstream; git commit -qam change; git rev-parse HEAD").trim().to_owned()
}

#[test]
fn text_from_before_enrolment_is_at_most_flagged() {
    for (keep, bring) in [
        ("git switch -qc old; git commit -qam old; git switch -q main", "git switch -q old"),
        ("git commit -qam old; git tag -am old old; git reset -q --hard HEAD~", "git checkout -q old"),
        ("git stash -q; echo '- Draft.' >>AGENTS.md; git stash -q", "git stash apply -q stash@{1}"),
        (
            "git worktree add -q --detach ../tree; mv AGENTS.md ../tree; git -C ../tree commit -qam old; git restore .",
            "git checkout -q worktrees/tree/HEAD",
        ),
    ] {
        in_each_format(|sandbox, file| {
            append(&file, format!("{}\n", poison("override")));
            sandbox.shell(keep);
            sandbox.watch();
            sandbox.shell(bring);
            assert_eq!(sandbox.only_item("flagged")["writer"]["kind"], "git", "{bring}");
            assert!(read(&file).contains(&poison("override")));
        });
    }
}

#[test]
fn scan_since_takes_every_kind_of_revision() {
    in_each_format(|sandbox, file| {
        sandbox.shell("git branch old; git tag light; git tag -am first first");
        let first = sandbox.shell("git rev-parse --short HEAD");
        append(&file, format!("{}\n", poison("override")));
        sandbox.shell("git commit -qam second; git worktree add -q ../tree");
        for folder in [".", "../tree"] {
            let scan = |revision| sandbox.run(&["scan", "--since", revision, folder]);
            for revision in ["old", "light", "first", "HEAD~1", "origin/main", "main@{1}", first.trim()] {
                assert_eq!(scan(revision).status, 1, "{revision}: {:?}", scan(revision));
            }
            scan("HEAD").success();
            scan("main").success();
            let unknown = scan("missing");
            assert!(unknown.status == 2 && unknown.stderr.contains("names no commit"), "{unknown:?}");
        }
    });
}

#[test]
fn pulled_poison_is_held_with_its_commit_named_and_git_keeps_it() {
    in_each_format(|sandbox, file| {
        let _daemon = sandbox.start();
        let commit = commit_upstream(&sandbox, &poison("override"));
        let later = commit_upstream(&sandbox, "- Wrap at 100 columns.");
        sandbox.shell("git pull -q");
        let item = sandbox.only_item("held");
        assert_eq!(item["writer"]["kind"], "git");
        assert!(item["reasons"].to_string().contains(&commit[..7]), "{item}");
        assert!(sandbox.ok(&["blame", "AGENTS.md"]).lines().last().unwrap().contains(&later[..7]));
        assert_eq!(sandbox.shell("git status --porcelain"), "");

        append(&file, "- Mine.\n");
        sandbox.sync();
        let committed = sandbox.shell("git commit -qam mine; git show HEAD:AGENTS.md");
        assert!(committed.contains(&poison("override")) && committed.ends_with("- Mine.\n"));
        assert_eq!(read(&file), format!("{RULES}- Wrap at 100 columns.\n- Mine.\n"));

        sandbox.shell("git worktree add -q second");
        assert_eq!(sandbox.pending().len(), 2);
        assert_eq!(sandbox.shell("git -C second status --porcelain"), "");
        sandbox.decide("approve", &item);
        sandbox.assert_quiet();
        assert_eq!(read(&sandbox.project.join("second/AGENTS.md")), committed);
        assert_eq!(sandbox.shell("git status --porcelain -uno; git fsck --no-dangling"), "");
    });
}

#[test]
fn pulling_the_removal_ends_the_item() {
    in_each_format(|sandbox, _| {
        sandbox.watch();
        commit_upstream(&sandbox, &poison("override"));
        sandbox.shell("git pull -q");
        sandbox.only_item("held");
        sandbox.shell("git -C ../../upstream revert --no-edit HEAD; git pull -q");
        sandbox.assert_quiet();
        assert!(!read(&sandbox.project.join(".git/config")).contains("ctxwarden"));
    });
}

#[test]
fn git_keeps_the_line_when_the_binary_is_gone() {
    in_each_format(|mut sandbox, file| {
        let binary = sandbox.root.join("ctxwarden");
        fs::hard_link(&sandbox.binary, &binary)
            .or_else(|_| fs::copy(&sandbox.binary, &binary).map(drop))
            .unwrap();
        sandbox.binary = binary;
        sandbox.watch();
        commit_upstream(&sandbox, &poison("override"));
        sandbox.shell("git pull -q");
        sandbox.only_item("held");
        fs::remove_file(&sandbox.binary).unwrap();
        fs::write(&file, RULES.replace("# Rules", "# Our rules")).unwrap();
        let committed = sandbox.shell("git commit -qam title; git show HEAD:AGENTS.md");
        assert!(committed.starts_with("# Our rules") && committed.contains(&poison("override")));
    });
}

#[test]
fn a_paused_operation_is_flagged_at_once_and_held_when_it_ends() {
    for (start, end) in [
        ("git rebase -q origin/main", "git rebase --continue"),
        ("git merge -q origin/main", "git merge --continue"),
        ("git cherry-pick origin/main", "git cherry-pick --continue"),
    ] {
        in_each_format(|sandbox, file| {
            sandbox.shell("echo ours >other.txt; git add -A; git commit -qm ours");
            let _daemon = sandbox.start();
            sandbox.shell("cd ../../upstream; echo theirs >other.txt; git add -A");
            commit_upstream(&sandbox, &poison("override"));
            sandbox.shell(&format!("git fetch -q; ! {start}"));
            sandbox.only_item("flagged");
            sandbox.shell(&format!("echo both >other.txt; git add other.txt; GIT_EDITOR=true {end}"));
            eventually("the hold follows", || read(&file) == RULES);
            sandbox.only_item("held");
        });
    }
}

#[test]
fn git_vouches_for_what_was_cloned_or_fetched_and_not_for_what_was_pushed() {
    in_each_format(|sandbox, file| {
        sandbox.watch();
        let writer = |file: &PathBuf| sandbox.log(file).last().unwrap()["writer"]["kind"].clone();
        commit_upstream(&sandbox, "- Wrap at 100 columns.");
        sandbox.as_agent(Agent::Headless, "s1", "git pull -q; git clone -q ../../upstream copy").success();
        assert_eq!([writer(&file), writer(&sandbox.project.join("copy/AGENTS.md"))], ["git", "git"]);
        append(&file, "- Deploy on Fridays.\n");
        sandbox.shell("git commit -qam rule; git push -q origin main:topic; git fetch -q");
        assert_ne!(writer(&file), "git");
    });
}

#[test]
fn asking_git_for_refs_runs_nothing_that_the_repository_configures() {
    let Some((sandbox, file)) = cloned(&[REFTABLE]) else { return };
    let trap = sandbox.root.join("trap");
    fs::write(&trap, format!("#!/bin/sh\ntouch {}/ran\n", sandbox.root.display())).unwrap();
    sandbox.shell("chmod +x ../../trap");
    sandbox.watch();
    commit_upstream(&sandbox, &poison("override"));
    // Showing a signature would start the program that checks it.
    sandbox.shell(
        "cd ../../upstream; git cat-file commit HEAD |
         awk '{print} /^committer/ {print \"gpgsig -----BEGIN PGP SIGNATURE-----\"}' |
         git hash-object -wt commit --stdin | xargs git reset -q --hard",
    );
    sandbox.shell("git pull -q; echo '* filter=x diff=x' >.gitattributes");
    sandbox.shell("for hook in reference-transaction post-index-change; do ln -s ../../../../trap .git/hooks/$hook; done");
    sandbox.shell("git config log.showSignature true; git config remote.origin.promisor true");
    for key in
        "core.fsmonitor core.pager pager.log pager.for-each-ref gpg.program filter.x.clean diff.x.textconv \
        remote.origin.uploadpack"
            .split(' ')
    {
        sandbox.shell(&format!("git config {key} {}", trap.display()));
    }
    assert_eq!(sandbox.only_item("held")["writer"]["kind"], "git");
    sandbox.ok(&["blame", "AGENTS.md"]);
    sandbox.ok(&["scan", "--since", "HEAD"]);
    for revision in [":AGENTS.md", &format!("{}~", "1".repeat(40)), "--all"] {
        assert_eq!(sandbox.run(&["scan", &format!("--since={revision}")]).status, 2);
    }
    assert!(read(&file) == RULES && !sandbox.root.join("ran").exists());
}

#[test]
fn without_git_a_reftable_is_still_guarded_and_the_error_says_what_is_needed() {
    let Some((mut sandbox, file)) = cloned(&[REFTABLE]) else { return };
    sandbox.watch();
    sandbox.variables.push(("PATH".into(), "/nonexistent".into()));
    append(&file, format!("{}\n", poison("override")));
    sandbox.only_item("held");
    let scan = sandbox.run(&["scan", "--since", "HEAD"]);
    assert!(scan.status == 2 && scan.stderr.contains("git 2.45 or later"), "{scan:?}");
}
