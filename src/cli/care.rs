//! The commands that set the service up and look after it.

mod canary;
mod doctor;
mod manual;
mod projects;
mod service;
mod setup;

use anyhow::Result;

use super::{Context, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find your agents and projects, start the service, and prove that it works
    Setup(setup::Setup),
    /// Manage the service that runs the daemon from login
    #[command(subcommand)]
    Service(service::Command),
    /// Check the service, coverage, notifications, gates and journal, and name each fix
    Doctor,
    /// Print the man page, for packagers
    #[command(hide = true)]
    Man,
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Setup(setup) => setup.run(context),
            Self::Service(command) => command.run(context).map(|()| Exit::Fine),
            Self::Doctor => doctor::report(context, &doctor::examine(&context.dirs)),
            Self::Man => manual::print().map(|()| Exit::Fine),
        }
    }
}
