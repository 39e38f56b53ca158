//! The commands that put gates inside the agents.

use anyhow::Result;
use serde_json::json;

use super::output::{self, say};
use super::{Context, Exit, person, watching};
use crate::agents::{Agent, Gate};
use crate::inert;
use crate::writer::{self, Kind};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put gates inside the agents, so that poison is stopped before it is written or loaded
    #[command(subcommand)]
    Hooks(Hooks),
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
