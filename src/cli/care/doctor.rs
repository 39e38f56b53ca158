//! `doctor`: each part that protection rests on, and how to mend it.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::service::WITHOUT_MANAGER;
use crate::agents::{Agent, Gate};
use crate::cli::output::{self, DIM, GREEN, RED, YELLOW, count, local_time, paint, say};
use crate::cli::{Context, Exit, status};
use crate::daemon::control::{self, Health, Request};
use crate::dirs::Dirs;
use crate::guard::Guard;
use crate::journal::{Journal, word};
use crate::policy::Mode;
use crate::{alert, inert, service};

const INSTALL: &str = "run `ctxwarden service install`";
pub const PRIVACY_FIX: &str = "allow ctxwarden in System Settings, Privacy & Security, Files and Folders; \
    macOS forgets this at each upgrade";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Files are guarded, but something could be better.
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Check {
    check: &'static str,
    status: Status,
    detail: String,
    fix: Option<String>,
}

impl Check {
    pub fn fine(check: &'static str, detail: impl Into<String>) -> Self {
        Self { check, status: Status::Ok, detail: detail.into(), fix: None }
    }

    pub fn warning(check: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { check, status: Status::Warning, detail: detail.into(), fix: Some(fix.into()) }
    }

    pub fn failed(check: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: Status::Failed, ..Self::warning(check, detail, fix) }
    }

    /// Files are guarded without a gate, and Codex's waits for a step that only the user can take.
    pub fn excusing_gates(self) -> Self {
        let is_excused = self.check == "gates" && self.has_failed();
        Self { status: if is_excused { Status::Warning } else { self.status }, ..self }
    }

    fn has_failed(&self) -> bool {
        self.status == Status::Failed
    }
}

pub fn report(context: &Context, checks: &[Check]) -> Result<Exit> {
    for check in checks {
        if context.json {
            output::json(&serde_json::to_value(check)?)?;
            continue;
        }
        let style = match check.status {
            Status::Ok => GREEN,
            Status::Warning => YELLOW,
            Status::Failed => RED,
        };
        let status = paint(style, format!("{:<7}", word(&check.status)));
        say(format!("{status}  {:<13}  {}", check.check, inert::line(&check.detail)))?;
        if let Some(fix) = &check.fix {
            say(format!("{:24}{} {}", "", paint(DIM, "fix:"), inert::line(fix)))?;
        }
    }
    Ok(Exit::findings_if(checks.iter().any(Check::has_failed)))
}

/// A part that cannot be examined is a failed check, and the others are still examined.
pub fn examine(dirs: &Dirs) -> Vec<Check> {
    let or_failed = |name, checks: Result<Vec<Check>>| {
        checks.unwrap_or_else(|error| {
            vec![Check::failed(name, format!("{error:#}"), "mend that, and check again")]
        })
    };
    let health = control::ask(dirs, Request::Status);
    let mut checks = or_failed("service", service(dirs, &health).map(|check| vec![check]));
    match Guard::open(dirs) {
        Ok(guard) => {
            checks.extend(or_failed("coverage", coverage(&guard, health.ok().flatten().as_ref())));
            checks.extend(or_failed("notifications", notifications(&guard)));
        }
        Err(error) => checks.extend(or_failed("coverage", Err(error))),
    }
    checks.extend(gates(dirs));
    checks.push(journal(dirs));
    checks
}

fn service(dirs: &Dirs, health: &Result<Option<Health>>) -> Result<Check> {
    const NAME: &str = "service";
    let manager = service::manager(dirs);
    let restart = if manager.is_ok() { INSTALL } else { "stop it, and start `ctxwarden run` again" };
    let health = match health {
        Ok(health) => health,
        Err(error) => return Ok(Check::failed(NAME, format!("{error:#}"), restart)),
    };
    match health {
        Some(health) if !health.ready => {
            let fix = if service::is_launchd() { PRIVACY_FIX } else { "wait for `ctxwarden sync` to return" };
            return Ok(Check::failed(NAME, "the daemon is still catching up with the files", fix));
        }
        Some(health) if health.version != env!("CARGO_PKG_VERSION") => {
            return Ok(Check::warning(
                NAME,
                format!("the daemon is still version {}", health.version),
                restart,
            ));
        }
        _ => {}
    }
    let (manager, pid) = match (manager, health.as_ref().map(|health| health.pid)) {
        (Ok(manager), pid) => (manager, pid),
        (Err(why), None) => {
            return Ok(Check::failed(NAME, format!("not running, and {why}"), WITHOUT_MANAGER));
        }
        (Err(why), Some(pid)) => {
            let fix = "start `ctxwarden run` from your own supervisor or login script";
            return Ok(Check::warning(NAME, format!("running (pid {pid}), but {why}"), fix));
        }
    };
    let standing = manager.standing()?;
    Ok(match pid {
        None if standing.is_enabled => {
            let fix = format!("{INSTALL}; if that fails, see `{}`", manager.log_command());
            Check::failed(NAME, "installed, but not running", fix)
        }
        None => Check::failed(NAME, "not installed, and no daemon is running", "run `ctxwarden setup`"),
        Some(pid) if standing.pid != Some(pid) => Check::warning(
            NAME,
            format!("the daemon (pid {pid}) was started by hand"),
            format!("stop it, and {INSTALL}"),
        ),
        Some(_) if !standing.is_enabled => {
            Check::warning(NAME, "it will not start at the next login", INSTALL)
        }
        Some(_) if !standing.is_current => {
            Check::warning(NAME, "it was installed by another copy of ctxwarden, or edited since", INSTALL)
        }
        Some(pid) => {
            Check::fine(NAME, format!("running under {} (pid {pid}), and starts at login", manager.name()))
        }
    })
}

fn coverage(guard: &Guard, health: Option<&Health>) -> Result<Vec<Check>> {
    const NAME: &str = "coverage";
    let mut checks = Vec::new();
    for gap in status::all_gaps(guard, health)? {
        let path = Path::new(&gap.path);
        let fix = match () {
            () if service::is_privacy_protected(&guard.dirs, path) => PRIVACY_FIX,
            () if path == guard.dirs.config_file => {
                "correct the file, or decide the change in `ctxwarden review`"
            }
            () => "remove that cause, then run `ctxwarden sync`",
        };
        checks.push(Check::failed(NAME, format!("{}: {}", gap.path, gap.cause), fix));
    }
    if let Some(until) = guard.paused_until()? {
        checks.push(Check::warning(
            NAME,
            format!("paused until {}", local_time(until)),
            "run `ctxwarden resume`",
        ));
    }
    let mode = guard.default_mode()?;
    if mode == Mode::Observe {
        let fix =
            format!("run without `--mode observe`, and check `mode` in {}", guard.dirs.config_file.display());
        checks.push(Check::warning(NAME, "observing only: nothing is held", fix));
    }
    for folder in health.iter().flat_map(|health| &health.polled) {
        let detail = format!("{folder} is polled, so poison can stand there for seconds");
        checks.push(Check::warning(
            NAME,
            detail,
            "install the gates, which check before an agent loads a file",
        ));
    }
    let folders = guard.setup.scope.roots().len();
    if folders == 0 {
        checks.push(Check::warning(NAME, "no project folder is named", "run `ctxwarden watch DIR`"));
    } else if checks.is_empty() {
        let folders = count(folders, "project folder");
        checks.push(Check::fine(NAME, format!("{folders} and the agents' own, in {} mode", word(&mode))));
    }
    Ok(checks)
}

fn notifications(guard: &Guard) -> Result<Vec<Check>> {
    const NAME: &str = "notifications";
    let (alerts, config) = (&guard.setup.config.alerts, guard.dirs.config_file.display());
    let mut checks = Vec::new();
    if let Some(program) = alerts.command.first() {
        // A bare name depends on the service's PATH, which may not be ours.
        let is_missing = program.contains('/') && !Path::new(program).is_file();
        let missing = is_missing.then(|| format!("the alert command {program} does not exist"));
        checks.push(match alert::command::last_failure(&guard.journal)?.or(missing) {
            Some(failure) => Check::failed(NAME, failure, format!("correct `alerts.command` in {config}")),
            None => Check::fine(NAME, format!("each alert goes to {program}")),
        });
    }
    match alerts.desktop.then(alert::probe_desktop) {
        Some(Ok(server)) => checks.push(Check::fine(NAME, format!("popups are shown by {server}"))),
        Some(Err(why)) => {
            let waiting = match alert::untold_count(guard)? {
                0 => String::new(),
                number => format!("; {} will be shown later", count(number, "alert")),
            };
            let fix = format!(
                "start a notification server, or set `alerts.command` and `alerts.desktop` in {config}"
            );
            checks.push(Check::warning(NAME, format!("no popups: {why}{waiting}"), fix));
        }
        None if checks.is_empty() => {
            let fix = format!("set `alerts.desktop` or `alerts.command` in {config}");
            checks.push(Check::warning(NAME, "alerts go only to the log", fix));
        }
        None => {}
    }
    Ok(checks)
}

fn gates(dirs: &Dirs) -> Vec<Check> {
    const NAME: &str = "gates";
    let check = |agent: &Agent| {
        let (name, fix) = (agent.name(), format!("run `ctxwarden hooks install {}`", agent.name()));
        match agent.gate(dirs) {
            Ok(Gate::Installed) => Check::fine(NAME, format!("{name} has its gate")),
            Ok(Gate::Missing) => Check::warning(NAME, format!("{name} has no gate"), fix),
            Ok(Gate::Broken(why)) => match why.rsplit_once("; ") {
                Some((cause, fix)) => {
                    Check::failed(NAME, format!("the gate in {name} does not work: {cause}"), fix)
                }
                None => Check::failed(NAME, format!("the gate in {name} does not work yet"), why),
            },
            Err(error) => Check::failed(NAME, format!("{name}: {error:#}"), format!("mend that, and {fix}")),
        }
    };
    let checks: Vec<Check> = Agent::ALL.iter().filter(|agent| agent.is_present(dirs)).map(check).collect();
    if checks.is_empty() { vec![Check::fine(NAME, "no agent that takes a gate was found")] } else { checks }
}

fn journal(dirs: &Dirs) -> Check {
    const NAME: &str = "journal";
    let verified = Journal::open(&dirs.state).and_then(|journal| journal.verify());
    let (entries, faults) = verified.unwrap_or_else(|error| (0, vec![format!("{error:#}")]));
    match faults.into_iter().next() {
        Some(fault) => {
            let fix = format!(
                "`ctxwarden verify` lists each fault; put back {} from a backup",
                dirs.state.display()
            );
            Check::failed(NAME, fault, fix)
        }
        None => Check::fine(NAME, format!("intact; entries checked: {entries}")),
    }
}
