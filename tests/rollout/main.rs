//! A team's rollout with the real tools: rsyslog, pre-commit, the schemas, and `/etc/ctxwarden`.
//! `.ci/rollout` runs these.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
mod guide;
#[path = "../team/pack.rs"]
mod pack;
mod tools;

use common::Sandbox;

/// A program or file that `.ci/rollout` has installed.
fn tool(name: &str) -> String {
    format!("{}/{name}", std::env::var("ROLLOUT_TOOLS").expect("run this through .ci/rollout"))
}

/// Checks each line against `ocsf`, or the schema in a file.
#[track_caller]
fn validate(sandbox: &Sandbox, schema: &str, lines: &str) {
    let arguments = ["-c", include_str!("../tools/validate.py"), schema];
    let checked = sandbox.detached(tool("bin/python"), &arguments, lines.as_bytes()).success().stdout;
    assert!(!lines.is_empty() && checked.trim() == lines.lines().count().to_string());
}

/// Puts the binary on the sandbox's `PATH`.
fn with_path(mut sandbox: Sandbox) -> Sandbox {
    let path = format!(
        "{}:{}:/usr/sbin",
        sandbox.binary.parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    sandbox.variables.push(("PATH".into(), path));
    sandbox
}
