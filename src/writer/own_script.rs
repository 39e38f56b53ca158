//! Tells a project's own install script, such as its `prepare`, from a dependency's.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::lineage::{Lineage, Member, script_of};
use super::program::Role;
use super::small_file;

impl Lineage {
    /// Whether every install script among these processes belongs to the package in which the install was
    /// started, and `file` lies in that package and the same project.
    pub fn is_own_script(&self, observer: &Lineage, file: &Path, project: &Path) -> bool {
        let is_script = |member: &Member| script_of(member, observer).is_some();
        let is_manager = |member: &Member| matches!(member.role(), Role::Installer(_));
        let Some(depth) = self.members.iter().rposition(is_script) else { return false };
        let (inside, above) = self.members.split_at(depth + 1);
        let Some(folder) = own_folder(&inside[depth]) else { return false };
        let home = self.variable("HOME").and_then(|home| Path::new(home).canonicalize().ok());
        file.starts_with(&folder)
            && folder.starts_with(project)
            && home.is_none_or(|home| !home.starts_with(&folder))
            // What the script installs in turn is a dependency, though it may inherit the script's variables.
            && !inside.iter().any(is_manager)
            && inside.iter().filter(|member| is_script(member)).all(|member| own_folder(member).as_ref() == Some(&folder))
            && (!above.iter().any(is_manager) || runs_declared_script(&inside[depth], &folder))
    }
}

/// The folder of the package whose script this is, if the install was started there.
fn own_folder(member: &Member) -> Option<PathBuf> {
    let variable = |name| member.program.variable(name);
    let folder = match variable("npm_package_json") {
        Some(manifest) => Path::new(manifest).parent()?.canonicalize().ok()?,
        None => member.cwd.clone()?,
    };
    let is_named = match manifest(&folder)?["name"].as_str() {
        Some(name) => variable("npm_package_name") == Some(name),
        None => variable("npm_package_json").is_some(),
    };
    let is_own = is_named
        && Path::new(variable("INIT_CWD")?).canonicalize().ok()?.starts_with(&folder)
        && !folder.iter().any(|name| name == "node_modules")
        && !member.program.name.starts_with("build-script-");
    is_own.then_some(folder)
}

/// A dependency can claim the project's variables, so the command must also be the one that the project declares.
fn runs_declared_script(member: &Member, folder: &Path) -> bool {
    let last_word = || {
        let manifest = manifest(folder)?;
        let script = manifest["scripts"][member.program.variable("npm_lifecycle_event")?].as_str()?;
        // A shell hands its process to the last command, and takes that command's quotes off.
        Some(script.split_whitespace().next_back()?.trim_matches(['"', '\'']).to_owned())
    };
    last_word().is_some_and(|word| member.program.arguments.iter().any(|argument| argument.contains(&word)))
}

fn manifest(folder: &Path) -> Option<Value> {
    let text = small_file::read(&folder.join("package.json"))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
}
