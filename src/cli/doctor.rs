//! `doctor`: checks each part that protection depends on, and says how to fix it.

use super::check::Check;
use super::check::Part::{self, Coverage, Gates, Notifications, Service};
use super::prelude::*;
use super::service::WITHOUT_MANAGER;
use super::status;
use crate::agents::{Obstacle, known_projects};
use crate::daemon::control::Health;
use crate::{alert, service};

const INSTALL: &str = "run `ctxwarden service install`";
pub const PRIVACY_FIX: &str = "allow ctxwarden in System Settings, Privacy & Security, Files and Folders; \
    macOS forgets this at each upgrade";

/// A part that cannot be examined is a failed check, and the others are still examined.
pub fn examine(dirs: &Dirs) -> Vec<Check> {
    let or_failed = |part, checks: Result<Vec<Check>>| {
        checks.unwrap_or_else(|error| {
            vec![Check::failed(part, format!("{error:#}"), "mend that, and check again")]
        })
    };
    let health = control::ask(dirs, Request::Status);
    let mut checks = or_failed(Service, service(dirs, &health).map(|check| vec![check]));
    let engine = Engine::open(dirs);
    let projects = known_projects(engine.as_ref().ok());
    match engine {
        Ok(engine) => {
            checks.extend(or_failed(Coverage, coverage(&engine, health.ok().flatten().as_ref())));
            checks.extend(or_failed(Notifications, notifications(&engine)));
            checks.extend(or_failed(Part::Git, super::repository::checks(&engine)));
        }
        Err(error) => checks.extend(or_failed(Coverage, Err(error))),
    }
    checks.extend(gates(dirs, &projects));
    checks.push(journal(dirs));
    checks
}

fn service(dirs: &Dirs, health: &Result<Option<Health>>) -> Result<Check> {
    let manager = service::manager(dirs);
    let restart = if manager.is_ok() { INSTALL } else { "stop it, and start `ctxwarden run` again" };
    let pid = match health {
        Err(error) => return Ok(Check::failed(Service, format!("{error:#}"), restart)),
        Ok(Some(health)) if !health.ready => {
            let fix = if service::is_launchd() { PRIVACY_FIX } else { "wait for `ctxwarden sync` to return" };
            return Ok(Check::failed(Service, "the daemon is still catching up with the files", fix));
        }
        Ok(Some(health)) if health.version != env!("CARGO_PKG_VERSION") => {
            let detail = format!("the daemon is still version {}", health.version);
            return Ok(Check::warning(Service, detail, restart));
        }
        Ok(health) => health.as_ref().map(|health| health.pid),
    };
    let manager = match (manager, pid) {
        (Ok(manager), _) => manager,
        (Err(why), None) => {
            return Ok(Check::failed(Service, format!("not running, and {why}"), WITHOUT_MANAGER));
        }
        (Err(why), Some(pid)) => {
            let fix = "start `ctxwarden run` from your own supervisor or login script";
            return Ok(Check::warning(Service, format!("running (pid {pid}), but {why}"), fix));
        }
    };
    let installed = manager.status()?;
    Ok(match pid {
        None if installed.is_enabled => {
            let fix = format!("{INSTALL}; if that fails, see `{}`", manager.log_command());
            Check::failed(Service, "installed, but not running", fix)
        }
        None => Check::failed(Service, "not installed, and no daemon is running", "run `ctxwarden setup`"),
        Some(pid) if installed.pid != Some(pid) => {
            let detail = format!("the daemon (pid {pid}) was started by hand");
            Check::warning(Service, detail, format!("stop it, and {INSTALL}"))
        }
        Some(_) if !installed.is_enabled => {
            Check::warning(Service, "it will not start at the next login", INSTALL)
        }
        Some(_) if !installed.is_current => {
            Check::warning(Service, "it was installed by another copy of ctxwarden, or edited since", INSTALL)
        }
        Some(pid) => {
            Check::fine(Service, format!("running under {} (pid {pid}), and starts at login", manager.name()))
        }
    })
}

fn coverage(engine: &Engine, health: Option<&Health>) -> Result<Vec<Check>> {
    let (mut checks, config) = (Vec::new(), &engine.dirs().config_file);
    for gap in status::all_gaps(engine, health)? {
        let path = Path::new(&gap.path);
        let fix = match () {
            () if service::is_privacy_protected(engine.dirs(), path) => PRIVACY_FIX,
            () if path == config => "correct the file, or decide the change in `ctxwarden review`",
            () if path == engine.dirs().policy_file => "ask whoever keeps the system policy to correct it",
            () => "remove that cause, then run `ctxwarden sync`",
        };
        checks.push(Check::failed(Coverage, format!("{}: {}", gap.path, gap.cause), fix));
    }
    if let Some(until) = engine.journal().paused_until()? {
        let detail = format!("paused until {}", local_time(until));
        checks.push(Check::warning(Coverage, detail, "run `ctxwarden resume`"));
    }
    let mode = engine.default_mode()?;
    if mode == Mode::Observe {
        let fix = format!("run without `--mode observe`, and check `mode` in {}", config.display());
        checks.push(Check::warning(Coverage, "observing only: nothing is held", fix));
    }
    for folder in health.iter().flat_map(|health| &health.polled) {
        let detail = format!("{folder} is polled, so poison can stand there for seconds");
        let fix = "install the gates, which check before an agent loads a file";
        checks.push(Check::warning(Coverage, detail, fix));
    }
    let folders = engine.setup().scope.roots().len();
    if folders == 0 {
        checks.push(Check::warning(Coverage, "no project folder is named", "run `ctxwarden watch DIR`"));
    } else if checks.is_empty() {
        let folders = count(folders, "project folder");
        checks.push(Check::fine(Coverage, format!("{folders} and the agents' own, in {} mode", word(&mode))));
    }
    Ok(checks)
}

fn notifications(engine: &Engine) -> Result<Vec<Check>> {
    let (alerts, config) = (&engine.setup().config.alerts, engine.dirs().config_file.display());
    let mut checks = Vec::new();
    for words in alerts.commands() {
        let (program, policy) = (&words[0], engine.dirs().policy_file.display());
        let file = if words == alerts.system_command { &policy } else { &config };
        // A bare name depends on the service's PATH, which may not be ours.
        let is_missing = program.contains('/') && !Path::new(program).is_file();
        let missing = is_missing.then(|| format!("the alert command {program} does not exist"));
        let failure = alert::command::last_failure(engine.journal())?;
        let is_only = alerts.commands().count() == 1;
        checks.push(
            match failure.filter(|failure| is_only || failure.contains(&inert::line(program))).or(missing) {
                Some(failure) => {
                    Check::failed(Notifications, failure, format!("correct `alerts.command` in {file}"))
                }
                None => Check::fine(Notifications, format!("each alert goes to {program}")),
            },
        );
    }
    match alerts.desktop.then(alert::probe_desktop) {
        Some(Ok(server)) => checks.push(Check::fine(Notifications, format!("popups are shown by {server}"))),
        Some(Err(why)) => {
            let waiting = match alert::undelivered_count(engine.dirs(), engine.journal())? {
                0 => String::new(),
                number => format!("; {} will be shown later", count(number, "alert")),
            };
            let fix = format!(
                "start a notification server, or set `alerts.command` and `alerts.desktop` in {config}"
            );
            checks.push(Check::warning(Notifications, format!("no popups: {why}{waiting}"), fix));
        }
        None if checks.is_empty() => {
            let fix = format!("set `alerts.desktop` or `alerts.command` in {config}");
            checks.push(Check::warning(Notifications, "alerts go only to the log", fix));
        }
        None => {}
    }
    Ok(checks)
}

fn gates(dirs: &Dirs, projects: &[PathBuf]) -> Vec<Check> {
    let check = |agent: &Agent| {
        let (name, fix) = (agent.name(), format!("run `ctxwarden hooks install {}`", agent.name()));
        let failed = |obstacle: Obstacle| {
            Check::failed(Gates, format!("the gate in {name} {}", obstacle.effect()), obstacle.fix)
        };
        vec![match agent.gate_in(dirs, projects) {
            Ok(Gate::Installed) => Check::fine(Gates, format!("{name} has its gate")),
            Ok(Gate::Missing) => Check::warning(Gates, format!("{name} has no gate"), fix),
            Ok(Gate::Broken(obstacles)) => return obstacles.into_iter().map(failed).collect(),
            Err(error) => Check::failed(Gates, format!("{name}: {error:#}"), format!("mend that, and {fix}")),
        }]
    };
    let checks: Vec<Check> =
        Agent::ALL.iter().filter(|agent| agent.is_present(dirs)).flat_map(check).collect();
    if checks.is_empty() { vec![Check::fine(Gates, "no agent that takes a gate was found")] } else { checks }
}

fn journal(dirs: &Dirs) -> Check {
    let verified = Journal::open(&dirs.state).and_then(|journal| journal.verify());
    let (entries, faults) = verified.unwrap_or_else(|error| (0, vec![format!("{error:#}")]));
    let fix = format!("`ctxwarden verify` lists each fault; put back {} from a backup", dirs.state.display());
    match faults.first() {
        Some(fault) => Check::failed(Part::Journal, fault, fix),
        None => Check::fine(Part::Journal, format!("intact; entries checked: {entries}")),
    }
}
