//! The help of every command.

use crate::common::Sandbox;
use crate::{assert_snapshot, sandbox};

/// Every command line that has a help page, starting with the empty one. The completion script is
/// the source because it also names the hidden commands.
pub fn commands(sandbox: &Sandbox) -> Vec<String> {
    let script = sandbox.ok(&["completions", "elvish"]);
    let paths =
        script.lines().filter_map(|line| line.trim().strip_prefix("&'ctxwarden")?.strip_suffix("'= {"));
    paths
        .filter(|path| !path.contains(";help"))
        .map(|path| path.replace(';', " ").trim().to_owned())
        .collect()
}

#[test]
fn help_is_as_recorded() {
    let sandbox = sandbox();
    let mut pages = String::new();
    for command in commands(&sandbox) {
        let arguments: Vec<&str> = command.split_whitespace().chain(["--help"]).collect();
        pages += &format!("$ ctxwarden {}\n", arguments.join(" "));
        pages.extend(sandbox.ok(&arguments).lines().chain([""]).flat_map(|line| [line.trim_end(), "\n"]));
    }
    assert_snapshot("help.txt", &pages);
}
