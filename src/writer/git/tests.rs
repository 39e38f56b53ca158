use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::Arrival::{BeforeEnrolment, Fetched, Local};
use super::*;

const FILE: &str = "docs/notes.md";
const BASE: &str = "one\ntwo\nthree\nfour\nfive\n";

struct Tree(PathBuf);

impl Tree {
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("git");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", &self.0).env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.0);
        command.arg("-c").arg(format!("user.name={}", self.0.file_name().unwrap().display()));
        command.args(["-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"]);
        command.args(["-c", "maintenance.auto=false"]).args(line.split(' '));
        command
    }

    fn git(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn conflict(&self, line: &str) {
        assert!(!self.command(line).output().unwrap().status.success(), "{line}");
    }

    fn file(&self) -> PathBuf {
        self.0.join(FILE)
    }

    fn commit(&self, content: &str) -> String {
        fs::write(self.file(), content).unwrap();
        self.git("add .");
        self.git("commit -m change");
        self.git("rev-parse HEAD")
    }

    fn repository(&self) -> Repository {
        Repository::containing(&self.file()).unwrap()
    }

    fn source(&self, tips: &[String]) -> Option<(String, Arrival)> {
        let content = fs::read(self.file()).unwrap();
        let source = self.repository().source_of(&self.file(), &content, tips)?;
        Some((source.commit, source.arrival))
    }

    fn arrivals(&self, lines: &[&str], tips: &[String]) -> Vec<Option<Arrival>> {
        let origins = self.repository().origins_of(&self.file(), lines, tips);
        origins.into_iter().map(|origin| Some(origin?.arrival)).collect()
    }

    fn script(&self, path: &str, body: &str) -> PathBuf {
        let path = self.0.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }
}

/// A repository with one commit, and a clone of it with its tips at enrolment.
fn cloned() -> (TempDir, Tree, Tree, Vec<String>) {
    let folder = TempDir::new().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let [upstream, clone] = ["upstream", "clone"].map(|name| Tree(root.join(name)));
    fs::create_dir_all(upstream.0.join("docs")).unwrap();
    upstream.git("init -b main");
    upstream.git("config receive.denyCurrentBranch updateInstead");
    upstream.commit(BASE);
    upstream.git("clone . ../clone");
    let tips = clone.repository().tips();
    (folder, upstream, clone, tips)
}

#[test]
fn a_clone_is_fetched_unless_it_was_there_at_enrolment() {
    let (_folder, _, clone, tips) = cloned();
    let head = clone.git("rev-parse HEAD");
    assert_eq!(clone.source(&tips), Some((head.clone(), BeforeEnrolment)));
    assert_eq!(clone.source(&[]), Some((head.clone(), Fetched)));
    fs::write(clone.file(), BASE.replace('\n', "\r\n")).unwrap();
    assert_eq!(clone.source(&[]), Some((head, Fetched)));
    fs::write(clone.file(), "uncommitted\n").unwrap();
    assert_eq!(clone.source(&tips), None);
}

#[test]
fn a_pull_names_the_commit_that_introduced_the_text_whatever_its_date() {
    let (_folder, upstream, clone, tips) = cloned();
    fs::write(upstream.file(), "new\n").unwrap();
    let mut backdated = upstream.command("commit -am old --date=2001-01-01T00:00:00Z");
    assert!(backdated.env("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z").output().unwrap().status.success());
    let introducer = upstream.git("rev-parse HEAD");
    upstream.git("commit --allow-empty -m later");
    clone.git("pull");
    assert_eq!(clone.source(&tips), Some((introducer.clone(), Fetched)));
    fs::remove_file(clone.0.join(".git/FETCH_HEAD")).unwrap();
    clone.git("gc");
    let source = clone.repository().source_of(&clone.file(), b"new\n", &tips).unwrap();
    assert_eq!(source.arrival, Fetched);
    assert_eq!(Writer::from(source).to_string(), format!("git commit {introducer:.7} by upstream"));
}

#[test]
fn a_commit_made_here_stays_local_when_pushed_and_fetched_back() {
    let (_folder, upstream, clone, tips) = cloned();
    let expected = Some((clone.commit("mine\n"), Local));
    assert_eq!(clone.source(&tips), expected);
    clone.git("update-ref refs/remotes/origin/forged HEAD");
    clone.git(&format!("replace {} HEAD", tips[0]));
    assert_eq!(clone.source(&tips), expected);
    clone.git(&format!("replace -d {}", tips[0]));
    clone.git("push");
    upstream.git("commit --allow-empty -m later");
    clone.git("pull");
    assert_eq!(clone.source(&tips), expected);
}

#[test]
fn old_branches_history_and_stashes_are_from_before_enrolment() {
    let (_folder, _, clone, _) = cloned();
    clone.git("switch -c side");
    let older = clone.commit("older\n");
    let side = clone.commit("side\n");
    clone.git("switch main");
    fs::write(clone.file(), "stashed\n").unwrap();
    clone.git("stash");
    let tips = clone.repository().tips();

    let not_yet_checked_out = clone.repository().source_of(&clone.file(), b"side\n", &tips);
    assert_eq!(not_yet_checked_out.unwrap().commit, side);
    clone.git("worktree add ../linked side");
    let linked = Tree(clone.0.with_file_name("linked"));
    assert_eq!(linked.repository().common_dir(), clone.repository().common_dir());
    assert_eq!(linked.repository().worktree(), linked.0);
    assert_eq!(linked.source(&tips), Some((side, BeforeEnrolment)));
    linked.git("checkout HEAD~ -- docs");
    assert_eq!(linked.source(&tips), Some((older, BeforeEnrolment)));
    clone.git("stash pop");
    assert_eq!(clone.source(&tips).unwrap().1, BeforeEnrolment);
}

#[test]
fn each_line_of_a_merge_or_rebase_keeps_its_own_origin() {
    for how in ["pull --no-rebase --no-edit", "pull --rebase"] {
        let (_folder, upstream, clone, tips) = cloned();
        upstream.commit(&format!("theirs\n{BASE}"));
        clone.commit(&format!("{BASE}mine\n"));
        clone.git(how);
        assert_eq!(clone.source(&tips).unwrap().1, Local);
        let arrivals = clone.arrivals(&["theirs", "two\r\n", "mine", "nobody's"], &tips);
        assert_eq!(arrivals, [Some(Fetched), Some(BeforeEnrolment), Some(Local), None]);
    }
}

#[test]
fn stopped_operations_are_paused_until_they_end() {
    let (_folder, upstream, clone, tips) = cloned();
    upstream.commit("theirs\n");
    clone.commit("mine\n");
    clone.git("fetch");
    for (name, start) in [
        ("merge", "merge origin/main"),
        ("rebase", "rebase origin/main"),
        ("rebase", "rebase --apply origin/main"),
        ("cherry-pick", "cherry-pick origin/main"),
        ("revert", "revert --no-edit origin/main"),
    ] {
        clone.conflict(start);
        assert_eq!(clone.repository().operation(), Some(Operation::Paused(name)), "{start}");
        assert_eq!(clone.arrivals(&["=======", "theirs", "mine"], &tips), [None, Some(Fetched), Some(Local)]);
        clone.git(&format!("{name} --abort"));
        assert_eq!(clone.repository().operation(), None);
    }
    clone.commit("later\n");
    clone.git("bisect start HEAD HEAD~2");
    assert_eq!(clone.repository().operation(), Some(Operation::Paused("bisect")));
}

#[test]
fn forged_state_is_no_operation() {
    let (_folder, _, clone, tips) = cloned();
    let git_dir = clone.0.join(".git");
    fs::create_dir(git_dir.join("rebase-merge")).unwrap();
    for name in ["index.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD", "BISECT_START"] {
        fs::write(git_dir.join(name), &tips[0]).unwrap();
    }
    for name in ["head-name", "onto", "orig-head", "done"] {
        fs::write(git_dir.join("rebase-merge").join(name), &tips[0]).unwrap();
    }
    let mut idle = clone.command("cat-file --batch").stdin(Stdio::piped()).spawn().unwrap();
    assert_eq!(clone.repository().operation(), None);
    idle.wait().unwrap();
}

#[test]
fn git_is_running_only_in_the_tree_that_it_updates() {
    let (_folder, upstream, clone, _) = cloned();
    let root = clone.0.parent().unwrap();
    // git waits in this hook until the test lets go of the pipe.
    let gate = root.join("gate");
    assert!(Command::new("mkfifo").arg(&gate).status().unwrap().success());
    let body = format!("echo waiting; cat '{}'", gate.display());
    let hooks = upstream.script("../hooks/post-checkout", &body).with_file_name("");
    for (line, place) in [("switch -qc x", "clone"), ("worktree add -q ../w", "w"), ("clone -q . ../c", "c")]
    {
        let mut command = clone.command(&format!("-c core.hooksPath={} {line}", hooks.display()));
        let mut git = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut said = String::new();
        BufReader::new(git.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
        assert_eq!(said, "waiting\n");
        let updated = Tree(root.join(place));
        let during = [&updated, &upstream].map(|tree| tree.repository().operation());
        fs::write(&gate, "").unwrap();
        git.wait().unwrap();
        assert_eq!(during, [Some(Operation::Running), None], "{line}");
        assert_eq!(updated.repository().operation(), None);
    }
}

#[test]
fn a_submodule_is_a_repository_of_its_own() {
    let (_folder, _, clone, _) = cloned();
    clone.git("submodule add ./ inner");
    let inner = Tree(clone.0.join("inner"));
    assert_eq!(inner.repository().worktree(), inner.0);
    assert_eq!(inner.source(&[]).unwrap().1, Fetched);
    assert!(Repository::containing(Path::new("/no/such/file")).is_none());
}

#[test]
fn reads_old_versions_and_runs_nothing_configured() {
    let (_folder, _, clone, tips) = cloned();
    symlink(FILE, clone.0.join("link.md")).unwrap();
    fs::write(clone.0.join(".gitattributes"), "* filter=x diff=x\n").unwrap();
    clone.commit("new\n");
    let ran = clone.0.join("ran");
    let script = clone.script("../trap", &format!("touch '{}'", ran.display()));
    for key in ["core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv"] {
        clone.git(&format!("config {key} {}", script.display()));
    }
    let (repository, link) = (clone.repository(), clone.0.join("link.md"));
    assert_eq!(repository.version_at("HEAD~", &clone.file()).unwrap().unwrap(), BASE.as_bytes());
    assert_eq!(repository.version_at("main", &link).unwrap().unwrap(), b"new\n");
    assert_eq!(repository.version_at("origin/main", &link).unwrap(), None);
    assert!(matches!(repository.version_at("nowhere", &link), Err(Error::UnknownRevision(_))));
    assert_eq!(clone.source(&tips).unwrap().1, Local);
    assert!(!ran.exists());
}
