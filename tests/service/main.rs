//! Alerts, `setup`, `service` and `doctor`, with no service manager and no desktop.
//! `tests/desktop` has the real ones.

#[path = "../common/mod.rs"]
mod common;

mod alerts;
mod backlog;
mod care;
#[cfg(target_os = "linux")]
mod macos;
#[cfg(target_os = "linux")]
mod popups;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use common::{Sandbox, eventually, write};

/// Has only stand-ins on its `PATH`, so that no agent or service manager of this machine is found.
fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    set(&mut sandbox, "PATH", "bin");
    sandbox
}

/// Sets a variable to a path below the sandbox's root.
fn set(sandbox: &mut Sandbox, name: &str, path: &str) -> PathBuf {
    let path = sandbox.root.join(path);
    sandbox.variables.push((name.to_owned(), path.to_str().unwrap().to_owned()));
    path
}

fn stand_in(sandbox: &Sandbox, name: &str, script: &str) -> PathBuf {
    let path = sandbox.root.join("bin").join(name);
    write(&path, format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

/// Waits until the file has this many whole lines, and returns all that it has.
#[track_caller]
fn lines_of(file: &Path, at_least: usize) -> Vec<String> {
    let read = || std::fs::read_to_string(file).unwrap_or_default();
    eventually("the lines are written", || {
        read().matches('\n').count() >= at_least && read().ends_with('\n')
    });
    read().lines().map(str::to_owned).collect()
}
