//! The commands that put gates inside the agents.

use anyhow::Result;

use super::{Context, Exit};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub(super) fn run(self, _context: &Context) -> Result<Exit> {
        match self {}
    }
}
