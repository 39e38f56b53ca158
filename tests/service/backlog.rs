//! `status` does not say "protected" while changes await their check.

use crate::common::{Sandbox, append, eventually, poison};

#[test]
fn status_shows_a_backlog_until_it_is_gone() {
    let mut sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
    sandbox.variables.push(("CTXWARDEN_FAULTS".into(), "pause-after-commit".into()));
    let _daemon = sandbox.start();
    append(&file, format!("{}\n", poison("override")));
    let paused = sandbox.project.join("paused");
    eventually("the check is under way", || paused.exists());

    let (status, shown) = (sandbox.status(), sandbox.run(&["status"]));
    assert!(status["backlog"].as_u64() >= Some(1) && status["protected"] == false, "{status}");
    assert!(
        shown.status == 1 && shown.stdout.contains("backlog") && !shown.stdout.contains("Protected"),
        "{shown:?}"
    );

    std::fs::remove_file(paused).unwrap();
    sandbox.sync();
    eventually("the backlog is gone", || sandbox.status()["protected"] == true);
}
