//! Real edits through the daemon. `CTXWARDEN_EDITS` names a file of them, one JSON object a line,
//! with `repo`, `path`, `layer`, `before` and `after`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::common::{Sandbox, read, write};

#[derive(Deserialize)]
struct Edit {
    repo: String,
    path: String,
    layer: String,
    before: String,
    after: String,
}

static EDITS: LazyLock<Vec<Edit>> = LazyLock::new(|| {
    let Some(file) = std::env::var_os("CTXWARDEN_EDITS") else {
        println!("skipped: set CTXWARDEN_EDITS");
        return Vec::new();
    };
    read(Path::new(&file)).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
});

impl Edit {
    /// A guarded name of the edit's layer, whatever its repository called it.
    fn name(&self, index: usize) -> String {
        let name = Path::new(&self.path).file_stem().unwrap().to_string_lossy();
        let folder = if self.layer == "memory" { "memory-bank" } else { ".claude/rules" };
        format!("{folder}/{index}-{name}.md")
    }
}

fn count(items: &[serde_json::Value], state: &str) -> usize {
    items.iter().filter(|item| item["state"] == state).count()
}

/// Each edit in a file of its own, on top of its enrolled `before`.
pub fn edits() {
    let sandbox = Sandbox::new();
    let files: Vec<_> = EDITS
        .iter()
        .enumerate()
        .map(|(index, edit)| sandbox.project.join(&edit.repo).join(edit.name(index)))
        .collect();
    for (edit, file) in EDITS.iter().zip(&files).filter(|(edit, _)| !edit.before.is_empty()) {
        write(file, &edit.before);
    }
    sandbox.watch();
    let _daemon = sandbox.start();
    let at_enrolment = sandbox.pending().len();
    EDITS.iter().zip(&files).for_each(|(edit, file)| write(file, &edit.after));
    sandbox.sync();
    let held = EDITS
        .iter()
        .zip(&files)
        .filter(|(edit, file)| fs::read(file).unwrap_or_default() != edit.after.as_bytes())
        .count();
    let log = sandbox.json(&["log", "--limit", "0"]);
    let flagged = log.iter().filter(|entry| entry["action"] == "flagged").count();
    println!("{} edits: {held} held, {flagged} flagged; {at_enrolment} items at enrolment", EDITS.len());
}

/// Ten edits in each of twenty repositories, by an editor, an agent, a pull, and in a worktree.
pub fn week() {
    let mut by_repository: BTreeMap<&str, Vec<&Edit>> = BTreeMap::new();
    EDITS.iter().for_each(|edit| by_repository.entry(&edit.repo).or_default().push(edit));
    let weeks: Vec<&[&Edit]> = by_repository
        .values()
        .filter_map(|edits| edits.get(edits.len().checked_sub(10)?..))
        .take(20)
        .collect();
    let sandbox = Sandbox::new();
    sandbox.init_git();
    sandbox.shell("rm -rf .git; ln -s /bin/sh ../../claude");
    for (repository, edits) in weeks.iter().enumerate() {
        for (index, edit) in edits.iter().enumerate().filter(|(_, edit)| !edit.before.is_empty()) {
            write(&sandbox.root.join(format!("upstream/{repository}/{}", edit.name(index))), &edit.before);
        }
        let upstream = format!("../../upstream/{repository}");
        sandbox.shell(&format!("mkdir -p {upstream}; (cd {upstream}; git init -q; git add -A; git commit -qm start --allow-empty); git clone -q {upstream}"));
    }
    // On a busy machine, enrolment takes longer than a test waits for the daemon.
    sandbox.watch();
    let daemon = sandbox.start();
    let at_enrolment = sandbox.pending().len();
    let mut popups = 0;
    for (repository, edits) in weeks.iter().enumerate() {
        for (index, edit) in edits.iter().enumerate() {
            let (name, text) = (edit.name(index), sandbox.root.join("text"));
            write(&text, &edit.after);
            let (text, commit) = (text.display(), "git add -A; git commit -qm edit --allow-empty");
            let save = format!("mkdir -p \"$(dirname '{name}')\"; cat {text} >'{name}'");
            let script = match index % 5 {
                0 | 1 => format!("{save}; {commit}"),
                2 => format!(
                    "../../../claude -c {} claude --acp; {commit}",
                    shlex::try_quote(&format!("{save}; sleep 0.1")).unwrap()
                ),
                3 => format!(
                    "(cd ../../../upstream/{repository}; {save}; {commit}); git pull -q --no-rebase --no-edit"
                ),
                _ => format!(
                    "git worktree add -q ../tree-{repository}-{index}; (cd ../tree-{repository}-{index}; {save}; {commit}); git merge -q tree-{repository}-{index}"
                ),
            };
            let alerts = || read(&daemon.log).lines().filter(|line| line.contains("ctxwarden show")).count();
            let before = alerts();
            sandbox.shell(&format!("cd {repository}; git commit -qam held --allow-empty; {script}"));
            sandbox.sync();
            std::thread::sleep(std::time::Duration::from_millis(50));
            popups += usize::from(alerts() > before);
        }
    }
    let items = sandbox.pending();
    let (held, flagged, unreviewed) =
        (count(&items, "held"), count(&items, "flagged"), count(&items, "unreviewed"));
    println!(
        "{} edits: {popups} popups; {held} held, {flagged} flagged ({at_enrolment} at enrolment), {unreviewed} unreviewed",
        weeks.len() * 10
    );
    for item in items.iter().filter(|item| item["state"] != "unreviewed") {
        println!("  entry {} by {}: {}", item["entry"], item["writer"]["kind"], item["reasons"][0]);
        println!("    {:.100}", item["untrusted_text"].to_string());
    }
}
