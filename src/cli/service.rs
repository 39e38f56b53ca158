//! `service install`, `uninstall` and `print`.

use std::time::Instant;

use super::prelude::*;
use crate::service::{self, Manager, lifecycle};

const START_WAIT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(50);
pub const WITHOUT_MANAGER: &str =
    "keep `ctxwarden run` going in a terminal, or start it from your own supervisor or login script";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start the daemon now and at every login
    Install,
    /// Undo `setup`: stop and remove the service, and remove the gates and git filters. The journal stays
    Uninstall,
    /// Print the systemd unit or launchd property list that `install` would write
    Print,
    /// Announce that the daemon has ended; the systemd unit runs this
    #[command(hide = true)]
    Stopped,
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Install => install(context),
        Command::Uninstall => uninstall(context),
        Command::Print => {
            let text = service::definition(&context.dirs)?;
            context.answer(json!({"text": text}), text.trim_end())
        }
        Command::Stopped => {
            lifecycle::start_logging();
            service::announce_stop(&context.dirs);
            Ok(())
        }
    }
}

fn install(context: &Context) -> Result<()> {
    let manager =
        service::manager(&context.dirs).map_err(|error| anyhow!("{error:#}. Instead, {WITHOUT_MANAGER}"))?;
    // Here the agents' folders are found by the shell's variables, which the service will not have.
    enrol(&mut context.engine()?, &[])?;
    start(&context.dirs, manager.as_ref())?;
    let file = manager.file();
    let line =
        format!("The service is running, from {}. Undo: ctxwarden service uninstall", inert::path(file));
    context.answer(json!({"installed": true, "path": file.to_string_lossy()}), line)
}

/// Installs the service, and returns once its daemon has caught up.
pub fn start(dirs: &Dirs, manager: &dyn Manager) -> Result<()> {
    let running = control::ask(dirs, Request::Status).ok().flatten().map(|health| health.pid);
    if let Some(pid) = running
        && manager.status()?.pid != running
    {
        bail!("a daemon that was started by hand is running (pid {pid}); stop it, then try again");
    }
    let see_log = || format!("see why with `{}`", manager.log_command());
    manager.install().map_err(|error| anyhow!("the service did not start ({error:#}); {}", see_log()))?;
    let deadline = Instant::now() + START_WAIT;
    while Instant::now() < deadline {
        let health = control::ask(dirs, Request::Status).ok().flatten();
        if health.is_some_and(|health| health.ready && Some(health.pid) != running) {
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
    bail!("the service is installed, but its daemon is not ready; {}", see_log())
}

fn uninstall(context: &Context) -> Result<()> {
    let (dirs, engine) = (&context.dirs, person::require_for_uninstall(context, "service uninstall")?);
    let was_installed = match service::manager(dirs) {
        Ok(manager) => manager.uninstall()?,
        Err(_) => service::remove_files(dirs)?,
    };
    let mut lines =
        vec![if was_installed { "Removed the service." } else { "No service was installed." }.to_owned()];
    for agent in Agent::ALL {
        let removed = match (agent.gate(dirs), &engine) {
            (Ok(Gate::Missing), _) => continue,
            (_, Ok(engine)) => agent.uninstall(dirs, Some(engine)),
            (_, Err(error)) => Err(anyhow!("{error:#}")),
        };
        match removed {
            Ok(messages) => lines.extend(messages.iter().map(|line| inert::line(line))),
            Err(error) => {
                output::warn(&inert::line(&format!("warning: any gate in {} stays: {error:#}", agent.name())))
            }
        }
    }
    if let Ok(engine) = &engine
        && Agent::ALL.iter().all(|agent| matches!(agent.gate(dirs), Ok(Gate::Missing)))
    {
        engine.unlink_gates()?;
    }
    context.send_alerts();
    lines.extend(super::repository::uninstall(dirs, engine.as_ref().ok())?);
    let state = inert::path(&dirs.state);
    lines.push(format!("The journal and all held text stay in {state}. Undo: ctxwarden setup"));
    context.answer(json!({"installed": false, "path": dirs.state.to_string_lossy()}), lines.join("\n"))
}
