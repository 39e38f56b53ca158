//! `completions`: prints a shell completion script.

use clap_complete::Shell;

pub fn run(shell: Shell, mut command: clap::Command) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "ctxwarden", &mut script);
    super::output::say(String::from_utf8_lossy(&script).trim_end())
}
