//! `git-filter`: what git runs for a file that has held lines.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use super::prelude::*;
use crate::store::git::GitFile;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Verb {
    Clean,
    Smudge,
}

/// Git starts a filter at the top of the working tree. If this fails, git uses the content as it is.
pub fn run(verb: Verb, name: &Path) -> Result<()> {
    let mut content = Vec::new();
    std::io::stdin().read_to_end(&mut content)?;
    if let Some(file) = GitFile::at(&std::env::current_dir()?.join(name)) {
        content = match verb {
            Verb::Clean => {
                let decode = |blob: &[u8]| run_other(&file, "smudge", name, blob.to_vec()).ok();
                run_other(&file, "clean", name, file.clean(&content, &decode)?)?
            }
            Verb::Smudge => file.smudge(run_other(&file, "smudge", name, content)?),
        };
    }
    Ok(std::io::stdout().write_all(&content).and_then(|()| std::io::stdout().flush())?)
}

/// A path can be given a filter of its own while ours is set. Git would run that one, so we do until ours is removed.
fn run_other(file: &GitFile, verb: &str, name: &Path, content: Vec<u8>) -> Result<Vec<u8>> {
    let Some(filter) = file.other_filter() else { return Ok(content) };
    let configured =
        Command::new("git").args(["config", "--get", &format!("filter.{filter}.{verb}")]).output()?;
    let script = String::from_utf8(configured.stdout)?;
    if script.trim().is_empty() {
        return Ok(content);
    }
    let script = script.split("%%").map(|part| part.replace("%f", "\"$1\"")).collect::<Vec<_>>().join("%");
    let mut shell = Command::new("sh");
    let mut other =
        shell.args(["-c", &script, "sh"]).arg(name).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let input = other.stdin.take();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || input.map(|mut input| input.write_all(&content)));
        other.wait_with_output()
    })?;
    ensure!(output.status.success(), "the filter {filter} failed");
    Ok(output.stdout)
}
