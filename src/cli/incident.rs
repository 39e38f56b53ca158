//! The commands for going through the queue and the history.

use anyhow::Result;

use super::{Context, Exit};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub(super) fn run(self, _context: &Context) -> Result<Exit> {
        match self {}
    }
}
