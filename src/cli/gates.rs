//! The commands that put gates inside the agents.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::output::{self, say};
use super::{Context, Exit, person, real_path, watching};
use crate::agents::{self, Agent, Gate, Reply};
use crate::daemon::control::{self, Request};
use crate::guard::Guard;
use crate::inert;
use crate::writer::{self, Kind};

/// Past this a payload is taken to be cut short. A guarded file has at most 8 MiB.
const MOST_INPUT_BYTES: u64 = 64 << 20;
const ALERT_WAIT: Duration = Duration::from_secs(7);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put gates inside the agents, so that poison is stopped before it is written or loaded
    #[command(subcommand)]
    Hooks(Hooks),
    /// Answer an agent's hook, given as JSON on standard input
    Hook { agent: Agent },
    /// Clean what agents load here, then start one; it is not started if that fails
    Exec {
        #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
}

#[derive(clap::Subcommand)]
pub enum Hooks {
    /// Add the gate to one agent, or to each that is installed
    Install { agent: Option<Agent> },
    /// Take the gate out of one agent, or out of all
    Uninstall { agent: Option<Agent> },
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Hooks(Hooks::Install { agent }) => install(context, agent),
            Self::Hooks(Hooks::Uninstall { agent }) => uninstall(context, agent),
            Self::Hook { agent } => hook(context, agent),
            Self::Exec { command } => exec(context, &command),
        }
    }
}

fn install(context: &Context, named: Option<Agent>) -> Result<Exit> {
    let agents = chosen(named, |agent| agent.is_present(&context.dirs));
    anyhow::ensure!(
        !agents.is_empty(),
        "no agent was found; name one, as in `ctxwarden hooks install claude`"
    );
    let mut guard = context.guard()?;
    // The gates compare the agents' own files with a baseline.
    watching::enrol(&mut guard, &[])?;
    let exit = each(context, &agents, |agent| agent.install(&guard));
    context.reload_daemon().and(exit)
}

fn uninstall(context: &Context, named: Option<Agent>) -> Result<Exit> {
    let agents = chosen(named, |agent| !matches!(agent.gate(&context.dirs), Ok(Gate::Missing)));
    if agents.is_empty() {
        output::warn("No agent has a gate.");
    }
    match context.guard() {
        Ok(guard) => {
            person::require(&guard, "hooks uninstall")?;
            each(context, &agents, |agent| agent.uninstall(&guard))
        }
        Err(error) if writer::caller().kind == Kind::Agent => Err(error),
        Err(_) => each(context, &agents, |agent| agent.uninstall_unrecorded(&context.dirs)),
    }
}

fn chosen(named: Option<Agent>, is_wanted: impl Fn(&Agent) -> bool) -> Vec<Agent> {
    named.map_or_else(|| Agent::ALL.into_iter().filter(is_wanted).collect(), |agent| vec![agent])
}

/// One agent's broken settings do not stop the others.
fn each(context: &Context, agents: &[Agent], change: impl Fn(Agent) -> Result<Vec<String>>) -> Result<Exit> {
    let mut exit = Exit::Fine;
    for &agent in agents {
        match change(agent) {
            Ok(said) if context.json => output::json(&json!({"agent": agent.name(), "messages": said}))?,
            Ok(said) => said.iter().try_for_each(say)?,
            Err(error) => {
                output::warn(&format!("error: {}: {}", agent.name(), inert::line(&format!("{error:#}"))));
                exit = Exit::Status(2);
            }
        }
    }
    Ok(exit)
}

/// Every verdict goes out as JSON with status 0, so any other status means that we could not run.
fn hook(context: &Context, agent: Agent) -> Result<Exit> {
    let mut input = Vec::new();
    std::io::stdin().lock().take(MOST_INPUT_BYTES).read_to_end(&mut input)?;
    let answer = agents::answer(&context.dirs, agent, &String::from_utf8_lossy(&input));
    if let Some(reply) = answer.reply.to_json(answer.agent, answer.event) {
        output::json(&reply)?;
    }
    if let Reply::Refuse(message) | Reply::Warn(message) = &answer.reply {
        output::warn(message);
    }
    if answer.has_alerts {
        send_alerts(context);
    }
    Ok(Exit::Fine)
}

fn exec(context: &Context, command: &[OsString]) -> Result<Exit> {
    let program = Path::new(&command[0]);
    let clean = || {
        if control::ask(&context.dirs, Request::Sync)?.is_none() {
            context.guard()?.catch_up()?;
        }
        agents::clear_for_start(&context.dirs, &real_path(Path::new("."))?)
    };
    let objection = clean().with_context(|| format!("{} was not started", program.display()))?;
    send_alerts(context);
    if let Some(objection) = objection {
        output::warn(&format!("{} was not started. {}", inert::path(program), objection.message()));
        return Ok(Exit::Findings);
    }
    let error = std::process::Command::new(program).args(&command[1..]).exec();
    Err(error).with_context(|| format!("cannot start {}; check its name and PATH", program.display()))
}

/// Never waits long: an agent drops the answer of a hook that times out.
fn send_alerts(context: &Context) {
    let (dirs, (sender, done)) = (context.dirs.clone(), mpsc::channel());
    let _ = std::thread::Builder::new().spawn(move || {
        if let Ok(None) = control::ask(&dirs, Request::Sync) {
            let _ = Guard::open(&dirs).map(|guard| crate::alert::deliver_waiting(&guard));
        }
        sender.send(())
    });
    let _ = done.recv_timeout(ALERT_WAIT);
}
