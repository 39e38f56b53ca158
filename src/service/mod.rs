//! Running under a service manager: systemd on Linux, launchd on macOS.

mod alerts;
mod launchd;
pub mod lifecycle;
mod systemd;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::dirs::Dirs;
use crate::save;

pub use launchd::is_privacy_protected;
pub use systemd::announce_stop;

/// The user's service manager, and our service in it.
pub trait Manager {
    fn name(&self) -> &'static str;
    /// Where `install` writes the service's definition.
    fn file(&self) -> &Path;
    /// Makes the service start at login, and starts it afresh now.
    fn install(&self) -> Result<()>;
    /// Stops the service and removes its definition. False if there was none.
    fn uninstall(&self) -> Result<bool>;
    fn status(&self) -> Result<Status>;
    /// The command that shows the daemon's log.
    fn log_command(&self) -> String;
}

#[derive(Debug, Default)]
pub struct Status {
    pub is_enabled: bool,
    /// Whether the definition is the one that this binary would install.
    pub is_current: bool,
    pub pid: Option<u32>,
}

/// Tests on Linux take the macOS path too.
pub fn is_launchd() -> bool {
    cfg!(target_os = "macos") || crate::faults::is_set("macos-session")
}

/// The error says why there is none. A manager that serves another home is never touched.
pub fn manager(dirs: &Dirs) -> Result<Box<dyn Manager>> {
    Ok(if is_launchd() {
        Box::new(launchd::Launchd::find(dirs)?)
    } else {
        Box::new(systemd::Systemd::find(dirs)?)
    })
}

/// The unit or property list that `install` would write.
pub fn definition(dirs: &Dirs) -> Result<String> {
    if is_launchd() { launchd::definition(dirs) } else { systemd::definition() }
}

/// Removes what `install` wrote, when no manager is there to ask. False if there was nothing.
pub fn remove_files(dirs: &Dirs) -> Result<bool> {
    let files = if is_launchd() { vec![launchd::file(dirs)] } else { systemd::files(dirs) };
    files.iter().try_fold(false, |any, file| Ok(remove(file)? || any))
}

fn binary() -> Result<String> {
    let path = crate::hook_install::own_binary()?;
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.map(str::to_owned)
        .with_context(|| format!("a service cannot name {}; move it to a plainer path", path.display()))
}

fn require_same_home(dirs: &Dirs, manager: &str, home: &Path) -> Result<()> {
    ensure!(
        fs::canonicalize(home).is_ok_and(|home| home == dirs.home),
        "{manager} serves the home {}, not {}",
        home.display(),
        dirs.home.display()
    );
    Ok(())
}

/// Returns the program's output. If it fails, the error has what it wrote to standard error.
fn run(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("{program} cannot be run"))?;
    let stderr = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(output.status.success(), "`{program} {}` failed: {stderr}", arguments.join(" "));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn save(file: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))
        .and_then(|()| save::save(file, text, save::USUAL_MODE))
        .with_context(|| format!("cannot write {}", file.display()))
}

fn remove(file: &Path) -> Result<bool> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true).with_context(|| format!("cannot remove {}", file.display())),
    }
}

fn has_content(file: &Path, text: &str) -> bool {
    fs::read_to_string(file).is_ok_and(|saved| saved == text)
}
