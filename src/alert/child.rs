//! Runs a program that might never end.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};

const POLL: Duration = Duration::from_millis(10);

/// At the limit, the program is killed with all that it started.
pub fn run(command: &mut Command, input: String, limit: Duration) -> Result<()> {
    command.stdin(Stdio::piped()).stdout(Stdio::null()).env_remove("NOTIFY_SOCKET").process_group(0);
    let mut child = command.spawn().context("it cannot be started")?;
    let stdin = child.stdin.take();
    // A program that reads nothing would block the write.
    std::thread::Builder::new().spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())))?;
    let deadline = Instant::now() + limit;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "it ended with {status}");
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
    let _ = (kill_process_group(Pid::from_child(&child), Signal::KILL), child.kill());
    child.wait()?;
    bail!("it was killed after {}", humantime::format_duration(limit))
}
