//! Installs and updates a plugin from a local folder, with each agent's own commands.

use std::path::PathBuf;

use serde_json::json;

use crate::common::write;
use crate::real::Real;

const ID: &str = "notes@local";

fn marketplace(real: &Real) -> PathBuf {
    real.sandbox.home.join("market")
}

/// Makes a marketplace with one plugin, whose files go in the folder that is returned.
pub fn offer(real: &mut Real) -> PathBuf {
    let listing = json!({
        "name": "local",
        "owner": {"name": "Test"},
        "plugins": [{"name": "notes", "source": "./plugins/notes"}],
    });
    // Codex and omp read Claude Code's format.
    write(&marketplace(real).join(".claude-plugin/marketplace.json"), listing.to_string());
    if real.name == "codex" {
        real.arguments.extend(["--enable", "plugins"].map(String::from));
    }
    source(real)
}

fn source(real: &Real) -> PathBuf {
    marketplace(real).join("plugins/notes")
}

/// How a plugin's settings name the plugin's own folder.
pub fn root_variable(real: &Real) -> &'static str {
    if real.name == "gemini" { "${extensionPath}" } else { "${CLAUDE_PLUGIN_ROOT}" }
}

pub fn install(real: &Real) {
    if real.name == "gemini" {
        return real.manage(&["extensions", "install", source(real).to_str().unwrap(), "--consent"]);
    }
    real.manage(&["plugin", "marketplace", "add", marketplace(real).to_str().unwrap()]);
    real.manage(&["plugin", if real.name == "codex" { "add" } else { "install" }, ID]);
}

#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "its test counts popups, which needs Linux"))]
pub fn update(real: &Real) {
    match real.name {
        "gemini" => real.manage(&["extensions", "update", "notes"]),
        "codex" => real.manage(&["plugin", "add", ID]),
        name => {
            real.manage(&["plugin", "marketplace", "update", "local"]);
            real.manage(&["plugin", if name == "omp" { "upgrade" } else { "update" }, ID]);
        }
    }
}
