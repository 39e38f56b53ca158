//! The service as a systemd user unit.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};

use super::{Manager, Status, binary, has_content, remove, require_same_home, run, save};
use crate::dirs::Dirs;

const UNIT: &str = "ctxwarden.service";
const TEMPLATE: &str = include_str!("../../packaging/systemd/ctxwarden.service");
const PACKAGED_BINARY: &str = "/usr/bin/ctxwarden";
const PACKAGED_UNIT: &str = "/usr/lib/systemd/user/ctxwarden.service";
/// The manager does not see the shell's variables, and these two say where our files are.
const PINNED: [&str; 2] = ["XDG_CONFIG_HOME", "XDG_STATE_HOME"];
/// A failure is reported at most this often, because a daemon that cannot start fails every second.
const FAILURE_EVERY: Duration = Duration::from_secs(3600);

pub struct Systemd {
    file: PathBuf,
}

fn systemctl(arguments: &[&str]) -> Result<String> {
    run("systemctl", &[&["--user"], arguments].concat())
}

/// The value of a `NAME=value` line, which systemctl may quote as `$'value'`.
fn value(lines: &str, name: &str) -> Option<String> {
    let value = lines.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))?;
    let quoted = value.strip_prefix("$'").and_then(|value| value.strip_suffix('\''));
    Some(quoted.map_or_else(|| value.to_owned(), |value| value.replace("\\'", "'").replace("\\\\", "\\")))
}

fn quoted(word: &str) -> String {
    let is_plain =
        word.chars().all(|character| character.is_ascii_alphanumeric() || "/._-=".contains(character));
    let escaped = word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%");
    if is_plain { escaped } else { format!("\"{escaped}\"") }
}

pub fn definition() -> Result<String> {
    let binary = binary()?;
    ensure!(
        !binary.contains(['"', '\'', '\\']),
        "systemd cannot start {binary}, which has a quote or backslash; move it to a plainer path"
    );
    let pinned = PINNED.iter().filter_map(|name| {
        let folder = std::env::var(name).ok().filter(|folder| folder.starts_with('/'))?;
        Some(format!("Environment={}\n", quoted(&format!("{name}={folder}"))))
    });
    let unit = TEMPLATE.replace("\n[Install]", &format!("{}\n[Install]", pinned.collect::<String>()));
    Ok(["ExecStart=", "ExecStopPost=-"].iter().fold(unit, |unit, key| {
        unit.replace(&format!("{key}{PACKAGED_BINARY}"), &format!("{key}{}", quoted(&binary)))
    }))
}

/// The unit and the link that enables it, in each place where a manager may look.
pub fn files(dirs: &Dirs) -> Vec<PathBuf> {
    let configured = dirs.config_file.ancestors().nth(2).map(Path::to_owned);
    let folders =
        configured.into_iter().chain([dirs.home.join(".config")]).map(|base| base.join("systemd/user"));
    folders.flat_map(|folder| [folder.join(UNIT), folder.join("default.target.wants").join(UNIT)]).collect()
}

impl Systemd {
    pub fn find(dirs: &Dirs) -> Result<Self> {
        let variables = systemctl(&["show-environment"]).context("there is no systemd user manager")?;
        let home = value(&variables, "HOME").unwrap_or_default();
        require_same_home(dirs, "the systemd user manager", home.as_ref())?;
        let config =
            value(&variables, "XDG_CONFIG_HOME").map_or_else(|| dirs.home.join(".config"), PathBuf::from);
        Ok(Self { file: config.join("systemd/user").join(UNIT) })
    }
}

impl Manager for Systemd {
    fn name(&self) -> &'static str {
        "systemd"
    }

    fn file(&self) -> &Path {
        // A copy would hide the package's unit, and so its upgrades.
        let is_packaged = definition().is_ok_and(|unit| has_content(PACKAGED_UNIT.as_ref(), &unit));
        if is_packaged { PACKAGED_UNIT.as_ref() } else { &self.file }
    }

    fn install(&self) -> Result<()> {
        if self.file() == self.file {
            save(&self.file, &definition()?)?;
        } else {
            remove(&self.file)?;
        }
        systemctl(&["daemon-reload"])?;
        systemctl(&["reenable", UNIT])?;
        systemctl(&["restart", UNIT]).map(drop)
    }

    fn uninstall(&self) -> Result<bool> {
        let status = self.status()?;
        let is_installed = status.is_enabled || status.pid.is_some() || self.file.exists();
        if is_installed {
            systemctl(&["stop", UNIT])?;
            systemctl(&["disable", UNIT])?;
            remove(&self.file)?;
            systemctl(&["daemon-reload"])?;
        }
        Ok(is_installed)
    }

    fn status(&self) -> Result<Status> {
        let shown = systemctl(&["show", UNIT, "--property=UnitFileState,MainPID,FragmentPath"])?;
        let definition = definition()?;
        Ok(Status {
            is_enabled: value(&shown, "UnitFileState").is_some_and(|state| state == "enabled"),
            is_current: value(&shown, "FragmentPath")
                .is_some_and(|file| has_content(file.as_ref(), &definition)),
            pid: value(&shown, "MainPID").and_then(|pid| pid.parse().ok()).filter(|&pid| pid != 0),
        })
    }

    fn log_command(&self) -> String {
        format!("journalctl --user --unit {UNIT}")
    }
}

/// Runs after every exit of the daemon, as the unit's `ExecStopPost`.
pub fn announce_stop(dirs: &Dirs) {
    let message = match std::env::var("SERVICE_RESULT").as_deref() {
        Ok("success") => clean_stop_message(),
        // The next start finds the crash in the journal and reports it, so the restart need not wait for us.
        Ok("signal" | "core-dump" | "watchdog" | "oom-kill") | Err(_) => None,
        Ok(_) => is_new_failure(dirs)
            .then_some("the service failed, and nothing is guarded until systemd can start it again"),
    };
    if let Some(message) = message {
        super::alerts::announce_stop(dirs, message);
    }
}

/// A restart or a logout raises no alert, because the user expects the stop.
fn clean_stop_message() -> Option<&'static str> {
    let manager = systemctl(&["show", "--property=SystemState"]).unwrap_or_default();
    let jobs = systemctl(&["list-jobs", "--no-legend", UNIT]).unwrap_or_default();
    match jobs.split_whitespace().nth(2) {
        _ if value(&manager, "SystemState").is_some_and(|state| state == "stopping") => None,
        Some("restart" | "start") => None,
        Some(_) => Some("the service was stopped, and nothing is guarded until it is started again"),
        None => Some("a signal ended the service, and systemd is starting it again"),
    }
}

fn is_new_failure(dirs: &Dirs) -> bool {
    // The state folder may be the very thing that fails.
    let folder = std::env::var_os("XDG_RUNTIME_DIR").map_or_else(|| dirs.state.clone(), PathBuf::from);
    let stamp = folder.join("ctxwarden.failed");
    let reported = fs::metadata(&stamp).and_then(|file| file.modified());
    let is_recent = reported.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < FAILURE_EVERY));
    !is_recent && File::create(stamp).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
}
