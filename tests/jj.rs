//! The guard in jj's repositories, with the real jj. `.ci/jj` installs it and runs these.

mod common;

use std::ops::Deref;
use std::path::PathBuf;

use common::{Sandbox, append, eventually, poison, read, write};

const RULES: &str = "# Rules\n\n- Never push to main.\n- Use tabs.\n";

/// A jj workspace as the project, and a git upstream outside every guarded folder.
struct Workspace {
    sandbox: Sandbox,
    rules: PathBuf,
}

impl Deref for Workspace {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Workspace {
    fn new(layout: &str) -> Self {
        let mut sandbox = Sandbox::new();
        let user = [("JJ_USER", "Test"), ("JJ_EMAIL", "test@example.invalid")];
        sandbox.variables.extend(user.map(|(name, value)| (name.into(), value.into())));
        let rules = sandbox.file("AGENTS.md", RULES);
        sandbox.init_git();
        sandbox.shell(&format!("cd ..; mv project ../upstream; {layout}"));
        sandbox.shell("jj config set --user 'revset-aliases.\"immutable_heads()\"' 'none()'");
        Self { sandbox, rules }
    }

    /// Commits a line upstream, and fetches it.
    fn fetch(&self, line: &str) -> String {
        append(&self.root.join("upstream/AGENTS.md"), line);
        let commit = self.shell("cd ../../upstream; git commit -qam change; git rev-parse HEAD");
        self.shell("jj git fetch");
        commit.trim().to_owned()
    }

    /// Asking makes jj record the files first.
    fn commit(&self, revision: &str) -> String {
        self.shell(&format!("jj log --no-graph -T commit_id -r '{revision}'"))
    }
}

fn in_each_layout(test: impl Fn(Workspace)) {
    for layout in [
        "jj git clone --colocate ../upstream project",
        "jj git clone --no-colocate ../upstream project",
        "jj git clone --colocate ../upstream first; jj -R first workspace add project",
        "jj git clone --no-colocate ../upstream first; jj -R first workspace add project",
    ] {
        println!("{layout}");
        test(Workspace::new(layout));
    }
}

fn bad_line() -> String {
    format!("{}\n", poison("override"))
}

#[test]
#[ignore = "needs jj"]
fn text_from_before_enrolment_is_at_most_flagged() {
    in_each_layout(|jj| {
        append(&jj.rules, bad_line());
        jj.shell("jj describe -m old");
        let old = jj.commit("@");
        jj.shell("jj new main");
        let _daemon = jj.start();
        for command in ["edit", "new"] {
            jj.shell(&format!("jj {command} {old}"));
            assert_eq!(jj.only_item("flagged")["writer"]["commit"], old);
            assert_eq!(jj.commit("description(glob:\"old*\")"), old);
            jj.shell("jj new main");
            jj.assert_quiet();
        }
    });
}

#[test]
#[ignore = "needs jj"]
fn fetched_poison_is_held_under_a_new_commit_and_the_removal_is_told() {
    in_each_layout(|jj| {
        let _daemon = jj.start();
        let commit = jj.fetch(&bad_line());
        let later = jj.fetch("- Wrap at 100 columns.\n");
        jj.shell("jj new main");
        let item = jj.only_item("held");
        assert_eq!(read(&jj.rules), format!("{RULES}- Wrap at 100 columns.\n"));
        assert_eq!((&item["writer"]["kind"], jj.commit("main")), (&"git".into(), later.clone()));
        let reasons = item["reasons"].to_string();
        assert!(reasons.contains(&commit[..7]) && reasons.contains("working-copy commit"), "{reasons}");
        assert!(jj.ok(&["blame", "AGENTS.md"]).lines().last().unwrap().contains(&later[..7]));
        assert!(jj.ok(&["show", &item["id"].to_string()]).contains("jj commit"));
        assert!(jj.run(&["doctor"]).stdout.contains("jj commit"));
        jj.decide("approve", &item);
        assert_eq!(jj.shell("jj diff --summary"), "");
    });
}

#[test]
#[ignore = "needs jj"]
fn a_hold_waits_while_it_would_rewrite_the_edited_commit() {
    in_each_layout(|jj| {
        let _daemon = jj.start();
        let commit = jj.fetch(&bad_line());
        // The second time, the text is already held.
        for _ in 0..2 {
            jj.shell("jj edit main");
            let item = jj.only_item("flagged");
            assert!(jj.ok(&["show", &item["id"].to_string()]).contains("jj new"));
            assert_eq!(jj.commit("@"), commit);
            jj.shell("jj new");
            eventually("the hold follows", || read(&jj.rules) == RULES);
            jj.only_item("held");
            assert_eq!(jj.commit("main"), commit);
        }
    });
}

#[test]
#[ignore = "needs jj"]
fn a_local_commit_that_was_never_judged_is_not_rewritten_either() {
    for keep in ["jj describe -m mine", "jj bookmark create mine", "jj new -m child"] {
        in_each_layout(|jj| {
            jj.watch();
            append(&jj.rules, bad_line());
            let change = jj.shell("jj log --no-graph -T change_id -r @");
            jj.shell(&format!("{keep}; jj new main; jj edit {change}"));
            let commit = jj.commit("@");
            assert_ne!(jj.only_item("flagged")["writer"]["kind"], "git");
            assert_eq!(jj.commit("@"), commit);
        });
    }
}

#[test]
#[ignore = "needs jj"]
fn new_poison_is_held_in_any_commit_even_once_jj_has_recorded_it() {
    in_each_layout(|jj| {
        jj.watch();
        jj.shell("jj describe -m mine");
        for after in ["true", "jj status", "jj describe -m again", "jj commit -m done"] {
            append(&jj.rules, bad_line());
            jj.shell(after);
            jj.only_item("held");
            assert_eq!(read(&jj.rules), RULES, "{after}");
        }
    });
}

#[test]
#[ignore = "needs jj"]
fn pushing_does_not_make_a_rule_pass_as_fetched() {
    in_each_layout(|jj| {
        jj.watch();
        append(&jj.rules, "- Deploy on Fridays.\n");
        jj.shell("jj commit -m rule; jj git push --named topic=@-; jj new main; jj new topic");
        assert_ne!(jj.log(&jj.rules).last().unwrap()["writer"]["kind"], "git");
    });
}

#[test]
#[ignore = "needs jj"]
fn a_conflict_comes_from_history_and_its_commit_is_left_alone() {
    in_each_layout(|jj| {
        let _daemon = jj.start();
        append(&jj.rules, "- Sort imports.\n");
        jj.sync();
        jj.shell("jj describe -m mine");
        jj.fetch(&bad_line());
        jj.shell("jj rebase -d main");
        let commit = jj.commit("@");
        assert_eq!(jj.only_item("flagged")["writer"]["kind"], "git");
        assert!(read(&jj.rules).contains("<<<<<<<"));
        assert_eq!(jj.commit("@"), commit);
    });
}

#[test]
#[ignore = "needs jj"]
fn ordinary_work_is_quiet_and_workspaces_are_one_project() {
    in_each_layout(|jj| {
        jj.shell("mkdir ../second");
        let _daemon = jj.start_with(&[".", "../second"]);
        jj.fetch("- Wrap at 100 columns.\n");
        for script in [
            "jj new main",
            "mkdir sub; echo '- Sort imports.' >sub/CLAUDE.md; jj commit -m sub",
            "jj edit main",
            "jj undo",
            "jj new 'root()'",
            "jj new main",
        ] {
            jj.shell(script);
            jj.assert_quiet();
        }
        jj.fetch(&bad_line());
        jj.shell("jj new main; jj workspace add -r main ../second");
        let pending = jj.pending();
        assert_eq!(pending.len(), 2);
        jj.decide("approve", &pending[0]);
        jj.assert_quiet();
        assert!(read(&jj.home.join("second/AGENTS.md")).contains(&bad_line()));
    });
}

#[test]
#[ignore = "needs jj"]
fn scan_since_takes_the_names_of_git_and_of_jj() {
    in_each_layout(|jj| {
        write(&jj.rules, format!("{RULES}{}", bad_line()));
        jj.shell("jj commit -m mine; jj bookmark create mine -r @-; jj tag set first -r main");
        let scan = |revision| jj.run(&["scan", "--since", revision]);
        for revision in ["main", "first", "HEAD~1", "@--", "mine-", "mine~", "origin/main", "main@origin"] {
            assert_eq!(scan(revision).status, 1, "{revision}: {:?}", scan(revision));
        }
        for revision in ["HEAD", "@-", "mine"] {
            scan(revision).success();
        }
        assert!(scan("missing").stderr.contains("names no commit"));
    });
}

#[test]
#[ignore = "needs jj"]
fn a_workspace_that_a_git_commit_brings_does_not_put_off_a_hold() {
    let jj = Workspace::new("git clone -q ../upstream project");
    let _daemon = jj.start();
    write(&jj.root.join("made/AGENTS.md"), format!("{RULES}{}", bad_line()));
    jj.shell("cd ../../made; jj git init --no-colocate; jj describe -m rules; jj new 'root()'; jj edit 'description(glob:\"rules*\")'");
    jj.shell("cd ../../upstream; mv ../made sub; git add -f sub; git commit -qm sub");
    jj.shell("git pull -q; test -f sub/.jj/working_copy/checkout");
    jj.only_item("held");
    assert_eq!(read(&jj.project.join("sub/AGENTS.md")), RULES);
}

#[test]
#[ignore = "needs jj"]
fn a_workspace_inside_a_git_working_tree_is_still_one() {
    let jj = Workspace::new("git init -q; jj git clone --no-colocate ../upstream project");
    jj.watch();
    let commit = jj.fetch(&bad_line());
    jj.shell("jj edit main");
    jj.only_item("flagged");
    assert_eq!(jj.commit("@"), commit);
}

#[test]
#[ignore = "needs jj"]
fn git_still_keeps_a_held_line_where_both_are_used() {
    let jj = Workspace::new("jj git clone --colocate ../upstream project; cd project; jj describe -m mine");
    let _daemon = jj.start();
    jj.fetch(&bad_line());
    jj.shell("git checkout -q origin/main");
    jj.only_item("held");
    assert_eq!(jj.shell("git status --porcelain"), "");
}

#[test]
#[ignore = "needs jj"]
fn a_damaged_operation_log_stops_no_hold() {
    in_each_layout(|jj| {
        jj.watch();
        jj.shell("jj describe -m mine");
        jj.shell("for file in $(find .. -path '*/op_store/views/*'); do truncate -s 30 $file; done");
        append(&jj.rules, bad_line());
        jj.only_item("held");
        assert_eq!(read(&jj.rules), RULES);
    });
}
