//! `hooks install` and `hooks uninstall`: put gates inside the agents, and take them out.

use super::prelude::*;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add the gate to one agent, or to each that is installed
    Install { agent: Option<Agent> },
    /// Take the gate out of one agent, or out of all
    Uninstall { agent: Option<Agent> },
}

pub fn run(context: &Context, command: Command) -> Result<Exit> {
    match command {
        Command::Install { agent } => install(context, agent),
        Command::Uninstall { agent } => uninstall(context, agent),
    }
}

fn install(context: &Context, named: Option<Agent>) -> Result<Exit> {
    let agents = chosen(named, |agent| agent.is_present(&context.dirs));
    ensure!(!agents.is_empty(), "no agent was found; name one, as in `ctxwarden hooks install claude`");
    let mut engine = context.engine()?;
    // The gates compare the agents' own files with a baseline.
    enrol(&mut engine, &[])?;
    let exit = each(context, &agents, |agent| agent.install(&engine));
    context.reload_daemon().and(exit)
}

fn uninstall(context: &Context, named: Option<Agent>) -> Result<Exit> {
    let agents = chosen(named, |agent| !matches!(agent.gate(&context.dirs), Ok(Gate::Missing)));
    if agents.is_empty() {
        output::warn("No agent has a gate.");
    }
    let engine = person::require_for_uninstall(context, "hooks uninstall")?.ok();
    let exit = each(context, &agents, |agent| agent.uninstall(&context.dirs, engine.as_ref()));
    context.send_alerts();
    exit
}

fn chosen(named: Option<Agent>, is_wanted: impl Fn(&Agent) -> bool) -> Vec<Agent> {
    named.map_or_else(|| Agent::ALL.into_iter().filter(is_wanted).collect(), |agent| vec![agent])
}

/// One agent's broken settings do not stop the others.
fn each(context: &Context, agents: &[Agent], change: impl Fn(Agent) -> Result<Vec<String>>) -> Result<Exit> {
    let mut exit = Exit::Fine;
    for &agent in agents {
        match change(agent) {
            Ok(said) => context.answer(json!({"agent": agent.name(), "messages": said}), said.join("\n"))?,
            Err(error) => {
                output::warn(&format!("error: {}: {}", agent.name(), inert::line(&format!("{error:#}"))));
                exit = Exit::Failed;
            }
        }
    }
    Ok(exit)
}
