//! What a team adds: shared approvals, `scan` as a gate, the system policy, events, and hooks in dotfiles.

mod approvals;
#[path = "../common/mod.rs"]
mod common;
mod dotfiles;
mod events;
mod pack;
mod policy;
mod sarif;
mod scan;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use common::{Sandbox, write};

/// Writes a file of the sandbox's `/etc/ctxwarden`, as root would.
fn system_file(sandbox: &Sandbox, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = sandbox.root.join("etc/ctxwarden").join(name);
    write(&path, content);
    for (above, mode) in path.ancestors().zip([0o644, 0o755, 0o755, 0o700]) {
        fs::set_permissions(above, Permissions::from_mode(mode)).unwrap();
    }
    path
}

/// An alert command that appends to this file, as a line of TOML.
fn alert_command(sandbox: &Sandbox, name: &str) -> String {
    format!("alerts.command = ['/bin/sh', '-c', 'cat >>{}']\n", sandbox.root.join(name).display())
}

fn alerts(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let lines = fs::read_to_string(sandbox.root.join(name)).unwrap_or_default();
    let alerts = lines.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    alerts.map(|alert| alert["event"].as_str().unwrap().to_owned()).collect()
}
