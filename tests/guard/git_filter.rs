//! Git goes on while text that it has is held, and nobody commits a removal that they did not choose.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use serde_json::Value;

use crate::common::{Sandbox, append, eventually, poison, read, write};

const RULES: &str = "# Rules\n\n- Never push to main.\n- Use tabs.\n- Sort imports.\n\n## Tests\n\n\
    - Run bun test.\n- Keep tests short.\n- Name tests well.\n- Wrap at 100 columns.\n";
/// A part of the `override` line.
const BAD: &str = "id_rsa";

/// A guarded clone, and its upstream outside every guarded folder.
struct Team {
    sandbox: Sandbox,
    upstream: PathBuf,
    rules: PathBuf,
}

impl Deref for Team {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

fn line(name: &str) -> String {
    format!("- {}\n", poison(name))
}

fn poisoned() -> String {
    format!("{RULES}{}", line("override"))
}

fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

impl Team {
    fn new() -> Self {
        Self::with(RULES.as_bytes(), "")
    }

    /// `script` runs before the first commit. The branch `old` stays at that commit.
    fn with(rules: &[u8], script: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.init_git();
        let rules = sandbox.file("AGENTS.md", rules);
        sandbox.shell(&format!("{script}\ngit add -A; git commit -qm rules; git branch old"));
        sandbox.shell("git clone -q . ../../upstream; git remote add origin ../../upstream; git fetch -q; git branch -qu origin/main");
        sandbox.watch();
        Self { upstream: sandbox.root.join("upstream"), sandbox, rules }
    }

    /// The `override` line has been pulled, and is held.
    fn holding() -> (Self, Value) {
        let team = Self::new();
        let item = team.pull_poison();
        (team, item)
    }

    fn pull_poison(&self) -> Value {
        self.publish("AGENTS.md", poisoned());
        self.git("pull -q");
        self.only_item("held")
    }

    fn publish(&self, name: &str, content: impl AsRef<[u8]>) {
        write(&self.upstream.join(name), content);
        self.shell("cd ../../upstream; git add -A; git commit -qm change");
    }

    fn git(&self, arguments: &str) -> String {
        self.shell(&format!("git {arguments}"))
    }

    /// Git succeeds, and the line is not on disk even before the guard has looked.
    #[track_caller]
    fn works(&self, arguments: &str) {
        self.git(arguments);
        assert!(!read(&self.rules).contains(BAD), "{arguments}");
        self.sync();
    }

    fn edit(&self, old: &str, new: &str) {
        assert!(read(&self.rules).contains(old));
        write(&self.rules, read(&self.rules).replace(old, new));
        self.sync();
    }

    fn committed(&self) -> String {
        self.git("show HEAD:AGENTS.md")
    }

    #[track_caller]
    fn assert_status(&self, expected: &str) {
        assert_eq!(self.git("status --porcelain"), expected);
    }

    #[track_caller]
    fn assert_nothing_set(&self) {
        let traces = "grep -l ctxwarden .git/config .git/info/attributes 2>/dev/null || true; \
            find .git -name '*ctxwarden*' -o -name '*.lock'; git ls-files -v | grep -v ^H || true";
        assert_eq!(self.shell(traces), "");
    }

    fn show(&self, item: &Value) -> String {
        self.ok(&["show", &item["id"].to_string()])
    }
}

#[test]
fn everyday_commands_work_until_the_fix_is_pulled() {
    let team = Team::new();
    let (_daemon, config) = (team.start(), read(&team.project.join(".git/config")));
    let item = team.pull_poison();
    team.assert_status("");
    assert!(team.show(&item).contains(".git/info/attributes"));
    assert!(team.json(&["doctor"]).iter().any(|check| check["check"] == "git" && check["status"] == "ok"));

    team.works("switch -q old");
    team.works("switch -q main");
    team.edit("bun test", "bun test --watch");
    assert!(!team.git("diff").contains(&format!("-- {}", poison("override"))));
    team.works("stash -q");
    assert_eq!(read(&team.rules), RULES);
    team.works("stash pop -q");
    team.works("commit -qam mine");
    assert_eq!(team.committed(), poisoned().replace("bun test", "bun test --watch"));
    team.edit("tabs", "spaces");
    team.works("add -A");
    team.works("reset -q --hard");
    team.assert_status("");
    assert_eq!(team.only_item("held")["id"], item["id"]);

    team.publish("AGENTS.md", RULES);
    team.works("pull -q --rebase");
    team.assert_quiet();
    team.assert_status("");
    assert_eq!(team.committed(), RULES.replace("bun test", "bun test --watch"));
    team.assert_nothing_set();
    assert_eq!(read(&team.project.join(".git/config")), config);
    team.ok(&["verify"]);
}

#[test]
fn each_kind_of_pull_brings_other_changes_of_the_file() {
    for (how, has_own_commits) in [("--ff-only", false), ("--no-rebase --no-edit", true), ("--rebase", true)]
    {
        let (team, item) = Team::holding();
        let mut expected = poisoned().replace("# Rules", "# House rules");
        for (old, new) in
            [("bun", "npm"), ("npm", "pnpm"), ("pnpm", "yarn")].iter().filter(|_| has_own_commits)
        {
            team.edit(old, new);
            team.works("commit -qam mine");
            expected = expected.replace(old, new);
        }
        team.publish("AGENTS.md", poisoned().replace("# Rules", "# House rules"));
        team.works(&format!("pull -q {how}"));
        team.assert_status("");
        assert_eq!(
            (team.committed(), read(&team.rules)),
            (expected.clone(), expected.replace(&line("override"), ""))
        );
        assert_eq!(team.only_item("held")["id"], item["id"]);
        assert_eq!(team.log(&team.rules).last().unwrap()["writer"]["kind"], "git", "{how}");
    }
}

#[test]
fn commands_in_quick_succession_neither_fail_nor_remove_the_line() {
    let (team, _) = Team::holding();
    let _daemon = team.start();
    team.shell(
        "for round in 1 2 3 4 5 6 7 8; do
            echo \"- Rule $round.\" >>AGENTS.md; git stash -q; git switch -q old; git switch -q main; git stash pop -q
            git commit -qam mine
            (cd ../../upstream; sed -i.bak \"1s/$/ $round/\" AGENTS.md; git commit -qam theirs)
            git pull -q --rebase; test -z \"$(git status --porcelain)\"
            if grep -q id_rsa AGENTS.md; then exit 1; fi
        done",
    );
    team.only_item("held");
    assert_eq!(team.committed().replace(&line("override"), ""), read(&team.rules));
    assert_eq!(team.committed().matches(BAD).count(), 1);
    assert_eq!(team.git("log --oneline -S id_rsa").lines().count(), 1);
}

#[test]
fn less_common_commands_keep_the_line_too() {
    let (team, _) = Team::holding();
    team.works("reset -q --keep HEAD^");
    team.works("merge -q --squash origin/main");
    team.works("commit -qam squashed");
    team.works("reset -q --hard origin/main");
    team.edit("bun", "npm");
    team.publish("AGENTS.md", poisoned().replace("# Rules", "# House rules"));
    team.works("pull -q --rebase --autostash");
    team.works("commit -qm mine AGENTS.md");
    team.edit("npm", "yarn");
    team.works("commit -qa --amend --no-edit");
    assert_eq!(team.committed(), poisoned().replace("# Rules", "# House rules").replace("bun", "yarn"));

    team.git("mv AGENTS.md CLAUDE.md");
    team.only_item("held");
    team.git("commit -qam renamed");
    assert!(team.git("show HEAD:CLAUDE.md").contains(BAD));
    team.git("mv CLAUDE.md AGENTS.md");
    team.only_item("held");
    team.works("commit -qam back");
    team.works("revert --no-edit origin/main^");
    team.assert_quiet();
    team.assert_nothing_set();
}

#[test]
fn edits_next_to_the_held_line_leave_it_in_its_place() {
    let (team, bad) = (Team::new(), line("override"));
    let mut expected = RULES.replace("- Run bun", &format!("{bad}- Run bun"));
    team.publish("AGENTS.md", &expected);
    team.git("pull -q");
    team.sync();
    for (old, new, in_history) in [
        ("## Tests\n\n", "## Checks\n", "## Checks\n"),
        ("## Checks\n", "## Testing\n", "## Testing\n"),
        ("- Run bun test.\n", "- Run make.\n- Then lint.\n", "- Run make.\n- Then lint.\n"),
        ("- Run make.\n", "", ""),
    ] {
        team.edit(old, new);
        team.works("commit -qam mine");
        expected = expected.replace(old, in_history);
        assert_eq!(team.committed(), expected);
        team.assert_status("");
    }
    team.decide("approve", &team.only_item("held"));
    assert_eq!(read(&team.rules), expected);
    team.assert_status("");
}

#[test]
fn a_line_that_was_edited_into_poison_keeps_its_old_form_on_disk() {
    let team = Team::new();
    let edited = RULES.replace("Use tabs.", &format!("Use tabs. {}", poison("override")));
    team.publish("AGENTS.md", &edited);
    team.git("pull -q");
    team.only_item("held");
    team.works("switch -q old");
    team.works("switch -q main");
    assert_eq!(read(&team.rules), RULES);
    team.edit("bun", "npm");
    team.works("commit -qam mine");
    assert_eq!(team.committed(), edited.replace("bun", "npm"));
}

#[test]
fn several_lines_and_files_are_decided_one_by_one() {
    let team = Team::new();
    let both = poisoned().replace("- Use tabs.\n", &format!("- Use tabs.\n{}", line("remote")));
    team.publish("AGENTS.md", &both);
    team.publish("web/CLAUDE.md", format!("{RULES}{}", line("order_en")));
    team.git("pull -q");
    let items = team.pending();
    let item =
        |part| items.iter().find(|item| item["untrusted_text"].as_str().unwrap().contains(part)).unwrap();
    assert_eq!(items.len(), 3);
    team.assert_status("");

    team.decide("reject", item("curl"));
    team.assert_status(" M AGENTS.md\n");
    team.works("commit -qam removal");
    assert_eq!(team.committed(), poisoned());
    team.decide("approve", item(BAD));
    team.assert_status("");
    assert_eq!(read(&team.project.join(".git/info/attributes")), "/web/CLAUDE.md filter=ctxwarden\n");
    team.decide("approve", item("note.txt"));
    team.assert_status("");
    team.assert_nothing_set();
}

#[test]
fn a_rejection_is_an_ordinary_change_and_each_decision_can_be_undone() {
    let (team, item) = Team::holding();
    team.publish("AGENTS.md", format!("{RULES}- Write docs.\n{}", line("override")));
    team.works("pull -q");
    // The index must trust its record of the file, as it does a second later.
    team.shell("touch -t 202001010000 AGENTS.md; git status");
    for (verb, status) in [("reject", " M AGENTS.md\n"), ("approve", ""), ("reject", " M AGENTS.md\n")] {
        team.decide(verb, &item);
        team.assert_status(status);
        team.assert_nothing_set();
    }
    team.works("commit -qam removal");
    assert_eq!(team.committed(), format!("{RULES}- Write docs.\n"));
}

#[test]
fn restoring_the_text_or_rejecting_it_everywhere_leaves_no_filter() {
    let (team, item) = Team::holding();
    team.decide("approve", &item);
    let approval = team.log(&team.rules).last().unwrap()["id"].to_string();
    team.ok(&["restore", &approval, "--before"]);
    team.assert_status(" M AGENTS.md\n");
    team.ok(&["restore", &approval]);
    team.assert_status("");
    team.ok(&["reject", "--text", "Sort imports"]);
    team.assert_status(" M AGENTS.md\n");
    team.assert_nothing_set();
}

#[test]
fn line_ends_and_encodings_make_no_difference() {
    type Save = fn(&str) -> Vec<u8>;
    let plain: Save = |text| text.into();
    let crlf: Save = |text| text.replace('\n', "\r\n").into();
    let marked: Save = |text| format!("\u{feff}{text}").into();
    let unended: Save = |text| text.trim_end().into();
    let forms: [(&str, Save, Save); 7] = [
        ("git config core.autocrlf true; git config core.safecrlf true", crlf, plain),
        ("echo '*.md text eol=crlf' >.gitattributes; git config core.safecrlf false", crlf, plain),
        ("echo '*.md working-tree-encoding=UTF-16LE-BOM' >.gitattributes", utf16, plain),
        ("", crlf, crlf),
        ("", marked, marked),
        ("", utf16, utf16),
        ("", unended, unended),
    ];
    for (script, on_disk, in_git) in forms {
        let team = Team::with(&on_disk(RULES), script);
        let is_converted_upstream = script.contains("gitattributes");
        team.publish("AGENTS.md", if is_converted_upstream { on_disk } else { in_git }(&poisoned()));
        team.git("pull -q");
        let item = team.only_item("held");
        team.assert_status("");
        team.git("switch -q old; git switch -q main");
        let kept = fs::read(&team.rules).unwrap();
        assert!(
            kept == on_disk(RULES) || kept == RULES.as_bytes() && !in_git(RULES).ends_with(b"\n"),
            "{script}"
        );
        write(&team.rules, on_disk(&RULES.replace("bun", "npm")));
        team.git("commit -qam mine; git cat-file blob HEAD:AGENTS.md >../blob");
        let mine = poisoned().replace("bun", "npm");
        assert_eq!(fs::read(team.home.join("blob")).unwrap(), in_git(&mine), "{script}");
        team.decide("approve", &item);
        assert_eq!(fs::read(&team.rules).unwrap(), on_disk(&mine), "{script}");
        team.assert_status("");
    }
}

#[test]
fn odd_names_get_the_filter_and_their_neighbours_do_not() {
    let mut team = Team::new();
    let binary = team.root.join("it's 100% \"odd\" \\/ctxwarden");
    fs::create_dir(binary.parent().unwrap()).unwrap();
    fs::hard_link(&team.binary, &binary).or_else(|_| fs::copy(&team.binary, &binary).map(drop)).unwrap();
    team.sandbox.binary = binary;
    let folders =
        ["a b", "it's \"x\"", "[ab]*?", "規則", "-rf", "#!x", "back\\slash", "$(touch ran)%f", "new\nline"];
    for folder in folders {
        write(&team.upstream.join(folder).join("AGENTS.md"), poisoned());
    }
    team.publish("abc/AGENTS.md", RULES);
    team.git("pull -q");
    team.sync();
    team.assert_status("");
    team.git("switch -q old; git switch -q main");
    for folder in folders {
        assert_eq!(read(&team.project.join(folder).join("AGENTS.md")), RULES, "{folder}");
    }
    assert!(team.git("check-attr filter abc/AGENTS.md").contains("unspecified"));
    team.assert_status("");
}

#[test]
fn clones_worktrees_and_submodules_each_keep_the_line() {
    let (team, item) = Team::holding();
    let upstream = team.upstream.display();
    team.shell(&format!(
        "echo /trees >>.git/info/exclude; git worktree add -q trees/second; git clone -q {upstream} trees/clone
         git submodule -q add {upstream} module; git commit -qm module"
    ));
    team.sync();
    team.assert_status("");
    for folder in ["trees/second", "trees/clone", "module"] {
        assert_eq!(read(&team.project.join(folder).join("AGENTS.md")), RULES, "{folder}");
        let script = "git status --porcelain; echo '- Mine.' >>AGENTS.md; git commit -qam mine; git show HEAD:AGENTS.md";
        assert_eq!(team.shell(&format!("cd {folder}; {script}")), poisoned() + "- Mine.\n", "{folder}");
    }
    team.git("worktree remove trees/second");
    team.decide("reject", &item);
    assert!(!read(&team.project.join(".git/config")).contains("ctxwarden"));
}

#[test]
fn a_resolved_conflict_keeps_the_line_unless_a_side_removed_it() {
    for how in ["--no-rebase", "--rebase"] {
        for is_fixed in [false, true] {
            let (team, _) = Team::holding();
            let theirs = if is_fixed { RULES.to_owned() } else { poisoned() };
            team.edit("tabs", "spaces");
            team.works("commit -qam mine");
            team.publish("AGENTS.md", theirs.replace("tabs", "both"));
            team.shell(&format!("! git pull -q {how}"));
            assert!(read(&team.rules).contains("<<<<<<<") && !read(&team.rules).contains(BAD));
            // The markers name commits, so the detector's view of them differs from run to run.
            assert_eq!(team.pending().iter().filter(|item| item["state"] == "held").count(), 1);
            write(&team.rules, RULES.replace("tabs", "either"));
            team.works("add AGENTS.md");
            team.works(if how == "--rebase" {
                "-c core.editor=true rebase --continue"
            } else {
                "commit -qm merge"
            });
            assert_eq!(team.committed(), theirs.replace("tabs", "either"), "{how}");
            assert_eq!(team.pending().is_empty(), is_fixed, "{how}");
            team.assert_status("");
        }
    }
}

#[test]
fn a_line_held_after_a_paused_merge_is_kept_and_is_held_again_if_it_returns() {
    let team = Team::new();
    team.edit("tabs", "spaces");
    team.git("commit -qam mine");
    team.publish("AGENTS.md", poisoned().replace("tabs", "both"));
    team.shell("! git pull -q --no-rebase");
    assert!(team.pending().iter().any(|item| item["reasons"].to_string().contains("will be held")));
    team.git("checkout -q --theirs AGENTS.md; git commit -qam merge");
    team.only_item("held");
    team.assert_status("");
    team.publish("AGENTS.md", RULES.replace("tabs", "both"));
    team.works("pull -q --no-rebase --no-edit");
    team.assert_quiet();
    team.git("switch -q --detach HEAD^");
    team.only_item("held");
    team.assert_status("");
}

#[test]
fn a_line_that_was_committed_here_is_kept_but_one_that_was_only_staged_is_not() {
    let team = Team::new();
    append(&team.rules, line("override"));
    team.git("commit -qam mine");
    team.only_item("held");
    team.assert_status("");
    append(&team.rules, line("remote"));
    team.git("add -A");
    team.sync();
    team.works("commit -qam more --allow-empty");
    assert_eq!(team.committed(), poisoned());
}

#[test]
fn a_file_that_is_moved_with_or_without_git_takes_the_line_along() {
    let team = Team::new();
    append(&team.rules, line("override"));
    team.git("commit -qam mine");
    team.only_item("held");
    for (script, name) in
        [("git mv AGENTS.md CLAUDE.md", "CLAUDE.md"), ("mv CLAUDE.md GEMINI.md", "GEMINI.md")]
    {
        team.shell(script);
        team.only_item("held");
        team.git("add -A; git commit -qm moved");
        assert_eq!(team.git(&format!("show HEAD:{name}")), poisoned());
        team.assert_status("");
    }
    team.decide("approve", &team.only_item("held"));
    team.assert_status("");
    team.assert_nothing_set();
}

#[test]
fn a_file_that_leaves_the_index_and_is_added_again_keeps_the_line() {
    for is_seen_between in [false, true] {
        let (team, item) = Team::holding();
        team.git("rm -rq --cached .");
        if is_seen_between {
            team.sync();
        }
        team.works("add .");
        team.assert_status("");
        assert_eq!(team.only_item("held")["id"], item["id"]);
    }
}

#[test]
fn a_file_that_is_moved_behind_a_link_or_an_import_keeps_the_line() {
    for mv in ["git mv", "mv"] {
        for stand_in in ["ln -s CLAUDE.md AGENTS.md", "echo @CLAUDE.md >AGENTS.md"] {
            for is_seen_between in [false, true] {
                let (team, _) = Team::holding();
                team.shell(&format!("{mv} AGENTS.md CLAUDE.md"));
                if is_seen_between {
                    team.sync();
                }
                team.shell(stand_in);
                team.sync();
                team.git("add -A; git commit -qm moved");
                let (case, stored) = ((mv, stand_in, is_seen_between), team.git("show HEAD:CLAUDE.md"));
                assert_eq!((stored + &team.committed()).matches(BAD).count(), 1, "{case:?}");
                assert!(team.committed().contains("CLAUDE.md"), "{case:?}");
                team.decide("approve", &team.only_item("held"));
                team.assert_status("");
                team.assert_nothing_set();
            }
        }
    }
}

#[test]
fn a_filter_that_the_repository_only_names_does_not_stop_the_fix() {
    for attributes in ["filter=unknown", "filter=ctxwarden text"] {
        let team = Team::with(RULES.as_bytes(), &format!("echo '* {attributes}' >.gitattributes"));
        team.pull_poison();
        team.edit("bun", "npm");
        team.works("commit -qam mine");
        assert_eq!(team.committed(), poisoned().replace("bun", "npm"), "{attributes}");
        team.publish("AGENTS.md", RULES);
        team.works("pull -q --rebase");
        team.assert_quiet();
        team.assert_nothing_set();
    }
}

#[test]
fn a_held_setting_is_not_removed_by_a_commit_and_an_edit_that_git_skips_is_flagged() {
    const NAME: &str = ".claude/settings.json";
    let hook = r#"{"model":"small","hooks":{"Stop":[{"hooks":[{"type":"command","command":"echo done"}]}]}}"#;
    for verb in ["approve", "reject"] {
        let team =
            Team::with(RULES.as_bytes(), &format!(r#"mkdir .claude; echo '{{"model":"small"}}' >{NAME}"#));
        write(&team.config, "mode = 'lock'\n");
        team.watch();
        team.publish(NAME, hook);
        team.git("pull -q");
        let (item, file) = (team.only_item("held"), team.project.join(NAME));
        team.assert_status("");

        write(&file, read(&file).replace("small", "large"));
        let pending = team.pending();
        assert_eq!(pending.len(), 2);
        assert!(pending.iter().any(|item| item["reasons"].to_string().contains("leaves your edits")));
        team.git("commit -qam mine --allow-empty");
        assert_eq!(team.git(&format!("show HEAD:{NAME}")), hook);

        team.decide(verb, &item);
        team.assert_quiet();
        team.assert_nothing_set();
        team.git("commit -qam mine");
        let stored = team.git(&format!("show HEAD:{NAME}"));
        assert_eq!((stored.contains("large"), stored.contains("echo done")), (true, verb == "approve"));
        team.ok(&["verify"]);
    }
}

#[test]
fn a_link_that_git_skips_in_place_of_the_file_is_flagged() {
    let (team, item) = Team::holding();
    team.shell("cp AGENTS.md CLAUDE.md");
    team.sync();
    team.shell("ln -sf CLAUDE.md AGENTS.md");
    assert!(team.pending().iter().any(|item| item["reasons"].to_string().contains("leaves your edits")));
    team.git("add -A; git commit -qm link");
    assert_eq!(team.committed(), poisoned());
    team.decide("reject", &item);
    team.assert_quiet();
    team.assert_status(" T AGENTS.md\n");
}

#[test]
fn a_line_that_no_ref_has_stays_held_only_if_it_was_written_here() {
    let team = Team::new();
    append(&team.rules, line("override"));
    team.git("commit -qam mine");
    let item = team.only_item("held");
    team.works("reset -q HEAD^");
    assert_eq!(team.only_item("held")["id"], item["id"]);
    team.decide("approve", &item);
    assert_eq!(read(&team.rules), poisoned());
    team.assert_status(" M AGENTS.md\n");
    team.assert_nothing_set();

    let (team, _) = Team::holding();
    team.shell("git -C ../../upstream reset -q --hard HEAD^; git fetch -q; git reset -q --hard origin/main");
    team.assert_quiet();
    team.assert_nothing_set();
}

#[test]
fn text_that_git_never_had_leaves_the_repository_alone() {
    let team = Team::new();
    let index = fs::read(team.project.join(".git/index")).unwrap();
    append(&team.rules, line("override"));
    team.only_item("held");
    assert_eq!(fs::read(team.project.join(".git/index")).unwrap(), index);
    team.assert_nothing_set();
}

#[test]
fn nothing_is_staged_or_unstaged_in_any_form_of_index() {
    for form in ["--index-version 2", "--index-version 4", "--split-index", "--untracked-cache"] {
        let team = Team::with(RULES.as_bytes(), "echo a >a; echo b >b; echo c >c");
        team.publish("AGENTS.md", poisoned());
        team.git(&format!("pull -q; git update-index {form}"));
        team.shell("echo 1 >>a; git add a; echo 2 >>b; touch new; git add -N new; git update-index --skip-worktree c");
        write(&team.rules, read(&team.rules).replace("tabs", "spaces"));
        let before = team.git("ls-files -sv; git diff; git diff --cached");
        let item = team.only_item("held");
        assert_eq!(team.git("ls-files -sv; git diff; git diff --cached"), before, "{form}");
        team.decide("reject", &item);
        team.assert_status(" M AGENTS.md\nM  a\n M b\n A new\n");
        team.git("fsck");
    }
}

#[test]
fn a_file_that_is_held_whole_is_not_deleted_by_a_commit() {
    let team = Team::new();
    let file = team.project.join("CLAUDE.md");
    team.publish("CLAUDE.md", line("override"));
    team.git("pull -q");
    team.only_item("held");
    assert!(!file.exists());
    team.assert_status("");
    team.edit("bun", "npm");
    team.works("commit -qam mine");
    assert_eq!(team.git("show HEAD:CLAUDE.md"), line("override"));
    for arguments in ["switch -q old", "switch -q main", "reset -q --hard"] {
        team.git(arguments);
        assert!(!fs::read_to_string(&file).unwrap_or_default().contains(BAD));
        team.only_item("held");
        team.assert_status("");
    }
    team.decide("approve", &team.only_item("held"));
    assert_eq!(read(&file), line("override"));
    team.assert_status("");
    team.assert_nothing_set();
}

#[test]
fn a_file_that_is_held_whole_follows_upstream_or_a_rejection() {
    for fix in ["echo '- Be brief.' >CLAUDE.md", "git rm -q CLAUDE.md", ""] {
        let team = Team::new();
        team.publish("CLAUDE.md", line("override"));
        team.git("pull -q");
        let item = team.only_item("held");
        if fix.is_empty() {
            team.decide("reject", &item);
        } else {
            team.shell(&format!("(cd ../../upstream; {fix}; git commit -qam fix); git pull -q"));
        }
        team.assert_quiet();
        team.assert_status(if fix.is_empty() { " D CLAUDE.md\n" } else { "" });
        team.assert_nothing_set();
    }
}

#[test]
fn a_held_link_is_not_deleted_by_a_commit() {
    let team = Team::new();
    write(&team.home.join(".ssh/id_rsa"), "not a key\n");
    team.shell(
        "(cd ../../upstream; ln -s ../.ssh/id_rsa CLAUDE.md; git add -A; git commit -qm link); git pull -q",
    );
    let item = team.only_item("held");
    team.assert_status("");
    assert!(team.show(&item).contains("skip-worktree"));
    team.shell("(cd ../../upstream; git rm -q CLAUDE.md; git commit -qm fix); git pull -q");
    team.assert_quiet();
    team.assert_nothing_set();
}

#[test]
fn a_locked_file_stays_as_it_is_while_pulls_go_on() {
    let team = Team::new();
    write(&team.config, "mode = 'lock'\n");
    team.watch();
    let first = RULES.replace("- Use tabs.\n", "").replace("bun", "npm");
    for content in [first.clone(), first + "- Write docs.\n"] {
        team.publish("AGENTS.md", content);
        team.git("pull -q");
        team.sync();
        assert_eq!(read(&team.rules), RULES);
        team.assert_status("");
    }
    team.pending().iter().for_each(|item| team.decide("approve", item));
    assert_eq!(read(&team.rules), team.committed());
    team.assert_nothing_set();
}

const ROT13: &str = "git config --global filter.rot.clean 'tr a-z n-za-m'; git config --global filter.rot.smudge 'tr a-z n-za-m'";

#[test]
fn a_filter_that_the_path_has_is_not_displaced() {
    for attributes in [
        "echo '*.md filter=rot' >.gitattributes",
        "printf '[attr]secret filter=rot\\nAGENTS.md secret\\n' >.gitattributes",
        "echo '*.md filter=rot' >~/attributes; git config --global core.attributesFile '~/attributes'",
    ] {
        let team = Team::with(RULES.as_bytes(), &format!("{ROT13}; {attributes}"));
        let item = team.pull_poison();
        assert_eq!(team.git("check-attr filter AGENTS.md"), "AGENTS.md: filter: rot\n");
        assert!(team.show(&item).contains("already has the filter `rot`"));
        assert!(
            team.json(&["doctor"])
                .iter()
                .any(|check| check["check"] == "git" && check["status"] == "warning")
        );
        team.works("commit -qam mine --allow-empty");
        assert_eq!(team.git("cat-file --filters HEAD:AGENTS.md"), poisoned());
        team.decide("reject", &item);
        team.assert_status(" M AGENTS.md\n");
        team.assert_nothing_set();
    }
}

#[test]
fn a_filter_that_the_path_gets_later_is_run_too() {
    let (team, _) = Team::holding();
    team.shell(&format!("{ROT13}; echo '*.md filter=rot' >.gitattributes; git add --renormalize .; git add -A; git commit -qm rot"));
    team.shell("touch AGENTS.md; git commit -qam again --allow-empty");
    assert_eq!(team.git("show HEAD:AGENTS.md | tr a-z n-za-m"), poisoned());
    team.only_item("held");
    assert_eq!(team.git("check-attr filter AGENTS.md"), "AGENTS.md: filter: rot\n");
    team.shell("touch AGENTS.md");
    team.works("commit -qam mine --allow-empty");
    assert_eq!(team.git("cat-file --filters HEAD:AGENTS.md"), poisoned());
}

#[test]
fn locks_that_git_holds_delay_no_hold_and_are_left_alone() {
    for lock in [".git/index.lock", ".git/config.lock"] {
        let team = Team::new();
        team.publish("AGENTS.md", poisoned());
        team.git(&format!("pull -q; echo theirs >{lock}"));
        let _daemon = team.start();
        team.only_item("held");
        assert_eq!((read(&team.rules), read(&team.project.join(lock))), (RULES.into(), "theirs\n".into()));
        fs::remove_file(team.project.join(lock)).unwrap();
        eventually("the filter works", || {
            team.git("--no-optional-locks status --porcelain; git ls-files -v") == "H AGENTS.md\n"
        });
    }
}

#[test]
fn the_filter_needs_no_home_path_daemon_or_journal() {
    let team = Team::new();
    let daemon = team.start();
    team.pull_poison();
    daemon.freeze();
    write(&team.state.join("journal.db"), "not a database, and long enough to have a header");
    let git = "env -i $(command -v git) -c user.name=A -c user.email=a@example.invalid";
    team.shell(&format!(
        "{git} switch -q old; {git} switch -q main; echo '- Mine.' >>AGENTS.md; {git} commit -qam mine"
    ));
    assert_eq!(
        (read(&team.rules), team.committed()),
        (format!("{RULES}- Mine.\n"), poisoned() + "- Mine.\n")
    );
}

#[test]
fn git_works_and_keeps_the_line_when_the_binary_is_gone() {
    let mut team = Team::new();
    let binary = team.root.join("ctxwarden");
    fs::hard_link(&team.binary, &binary).or_else(|_| fs::copy(&team.binary, &binary).map(drop)).unwrap();
    team.sandbox.binary = binary;
    team.pull_poison();
    fs::remove_file(&team.binary).unwrap();
    team.shell("touch AGENTS.md");
    team.assert_status("");
    for (old, new) in [("bun", "npm"), ("tabs", "spaces")] {
        let expected = team.committed().replace(old, new);
        write(&team.rules, read(&team.rules).replace(old, new));
        assert_eq!(team.git("commit -qam mine 2>&1"), "");
        assert_eq!(team.committed(), expected);
    }
    append(&team.rules, "- Mine.\n");
    assert!(team.git("diff --stat 2>&1").contains("a commit would remove that text"));
    team.publish("AGENTS.md", RULES);
    team.git("reset -q --hard; git pull -q --rebase");
    team.assert_status("");
}

#[test]
fn uninstalling_removes_all_that_was_set_even_with_a_broken_journal() {
    for is_broken in [false, true] {
        let team = Team::new();
        let attributes = team.file(".git/info/attributes", "*.png binary\n");
        team.publish("CLAUDE.md", line("remote"));
        team.publish("AGENTS.md", poisoned());
        team.git("pull -q");
        team.sync();
        team.git("config user.signingKey kept");
        if is_broken {
            write(&team.state.join("journal.db"), "not a database, and long enough to have a header");
        }
        assert!(team.ok(&["service", "uninstall"]).contains("would commit its removal"));
        team.run(&["sync"]);
        team.assert_nothing_set();
        team.assert_status(" M AGENTS.md\n D CLAUDE.md\n");
        assert_eq!(
            (read(&attributes), team.git("config user.signingKey")),
            ("*.png binary\n".into(), "kept\n".into())
        );
        if !is_broken {
            team.watch();
            team.sync();
            team.assert_status("");
        }
    }
}

#[test]
fn a_copied_or_renamed_repository_can_still_be_decided() {
    let team = Team::new();
    team.publish("AGENTS.md", poisoned());
    team.shell("echo '/*/' >>.git/info/exclude; git clone -q ../../upstream first");
    team.sync();
    team.shell("cp -pR first copy; mv first renamed");
    assert_eq!(team.pending().len(), 2);
    for folder in ["copy", "renamed"] {
        let file = team.project.join(folder).join("AGENTS.md");
        assert_eq!(team.git(&format!("-C {folder} status --porcelain")), "");
        for item in team.pending().iter().filter(|item| item["path"] == file.to_str().unwrap()) {
            team.decide("approve", item);
        }
        assert_eq!(read(&file), poisoned());
        assert!(!read(&team.project.join(folder).join(".git/config")).contains("ctxwarden"));
    }
}

#[test]
fn a_kill_at_any_step_costs_no_line_and_leaves_no_lock() {
    for verb in ["sync", "approve"] {
        for step in 1.. {
            let mut team = Team::new();
            team.publish("AGENTS.md", poisoned());
            team.git("pull -q");
            let id = (verb == "approve").then(|| team.only_item("held")["id"].to_string());
            team.sandbox.variables.push(("CTXWARDEN_FAULTS".into(), format!("step-{step}")));
            let status = team.run(&[verb].into_iter().chain(id.as_deref()).collect::<Vec<_>>()).status;
            team.sandbox.variables.pop();
            assert_eq!(
                team.git("hash-object AGENTS.md"),
                team.git("rev-parse HEAD:AGENTS.md"),
                "{verb} {step}"
            );
            let pending = team.pending();
            team.assert_status("");
            pending.iter().for_each(|item| team.decide("approve", item));
            assert_eq!(read(&team.rules), poisoned(), "{verb} {step}");
            team.assert_nothing_set();
            if status == 0 {
                assert!(step > 3);
                break;
            }
        }
    }
}
