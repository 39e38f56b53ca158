//! A pack that `scan` reports, and the lead's steps to approve it.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::path::Path;

use crate::common::{Sandbox, write};

pub const APPROVALS: &str = ".ctxwarden-approvals";
pub const SKILL: &str = ".claude/skills/spec/SKILL.md";

pub fn files() -> Vec<(String, String)> {
    let files: toml::Table = include_str!("../data/pack.toml").parse().unwrap();
    files.into_iter().map(|(name, text)| (name, text.as_str().unwrap().to_owned())).collect()
}

pub fn install(project: &Path) {
    files().iter().for_each(|(name, text)| write(&project.join(name), text));
}

pub fn is_whole(project: &Path) -> bool {
    files()
        .iter()
        .all(|(name, text)| std::fs::read_to_string(project.join(name)).is_ok_and(|now| now == *text))
}

/// A home whose repository has the pack and its approvals, in one commit.
pub fn lead() -> Sandbox {
    let lead = Sandbox::new();
    install(&lead.project);
    lead.init_git();
    lead.watch();
    lead.ok(&["approve", "--under", "."]);
    lead.ok(&["approve", "--export", APPROVALS]);
    lead.shell("git add -A; git commit -qm approve");
    lead
}

/// Another home, with a clone and no state.
pub fn clone_of(lead: &Sandbox) -> Sandbox {
    let other = Sandbox::new();
    std::fs::copy(lead.home.join(".gitconfig"), other.home.join(".gitconfig")).unwrap();
    other.shell(&format!("git clone -q '{}' .", lead.project.display()));
    other
}
