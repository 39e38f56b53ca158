//! Popups on macOS, where a program without an app bundle can have no buttons.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::alert::child;
use crate::alert::popup::Popup;

const TIMEOUT: Duration = Duration::from_secs(5);
/// The text arrives as arguments, and so can never be run.
const SCRIPT: [&str; 3] = [
    "on run argv",
    "display notification (item 3 of argv) with title (item 1 of argv) subtitle (item 2 of argv)",
    "end run",
];

/// launchd sets this for all that it starts, terminals included.
pub fn require_session() -> Result<()> {
    ensure!(std::env::var_os("XPC_SERVICE_NAME").is_some(), "this is not a desktop session");
    Ok(())
}

pub fn show(popup: &Popup) -> Result<()> {
    let mut command = Command::new("osascript");
    command.args(SCRIPT.iter().flat_map(|line| ["-e", line]));
    // Options end at the first plain argument, so that one is a constant.
    command.args(["ctxwarden", &popup.title, &popup.body(false)]);
    child::run(&mut command, String::new(), TIMEOUT).context("osascript failed")
}
