use crate::common::{Sandbox, append, poison, write};
use crate::pack::{self, APPROVALS};
use crate::{tool, validate, with_path};

#[test]
#[ignore = "needs the SARIF schema"]
fn sarif_matches_its_schema_with_findings_with_none_and_after_an_error() {
    let sandbox = Sandbox::new();
    let mut reports = sandbox.ok(&["scan", "--format", "sarif"]);
    pack::install(&sandbox.project);
    sandbox.file("規則 [1]/AGENTS.md", poison("order_zh"));
    sandbox.file(".gemini/settings.json", "{");
    reports += &sandbox.run(&["scan", "--format", "sarif"]).stdout;
    sandbox.file("CLAUDE.md", vec![b'a'; 9 << 20]);
    let failed = sandbox.run(&["scan", "--format", "sarif"]);
    assert!(
        failed.status == 2 && failed.json()[0]["runs"][0]["invocations"][0]["executionSuccessful"] == false
    );
    validate(&sandbox, &tool("sarif.json"), &(reports + &failed.stdout));
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit_stops_poison_in_an_imported_document_and_lets_an_approved_pack_in() {
    let lead = pack::lead();
    let sandbox = with_path(Sandbox::new());
    write(&sandbox.home.join("hooks/.pre-commit-hooks.yaml"), include_str!("../../.pre-commit-hooks.yaml"));
    sandbox.file("AGENTS.md", "@docs/style.md\n");
    let style = sandbox.file("docs/style.md", "Keep functions short.\n");
    std::fs::copy(lead.project.join(APPROVALS), sandbox.project.join(APPROVALS)).unwrap();
    sandbox.init_git();
    let revision =
        sandbox.shell("cd ../hooks; git init -q; git add -A; git commit -qm hooks; git rev-parse HEAD");
    let hook = format!("{{id: ctxwarden-system, args: [--approvals, {APPROVALS}, --]}}");
    let config = format!(
        "repos: [{{repo: {}/hooks, rev: '{}', hooks: [{hook}]}}]\n",
        sandbox.home.display(),
        revision.trim()
    );
    sandbox.file(".pre-commit-config.yaml", config);
    sandbox.shell(&format!("{} install", tool("bin/pre-commit")));
    let commit = || sandbox.detached("/bin/sh", &["-c", "git add -A; git commit -qm change"], b"");

    pack::install(&sandbox.project);
    sandbox.file("README.md", poison("remote"));
    commit().success();
    append(&style, format!("\n- {}\n", poison("remote")));
    let refused = commit();
    assert!(refused.status == 1 && refused.stderr.contains("style.md:3: hold"), "{refused:?}");
}
