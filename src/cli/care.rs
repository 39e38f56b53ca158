//! The commands that set the service up and look after it.

use anyhow::Result;

use super::{Context, Exit};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub(super) fn run(self, _context: &Context) -> Result<Exit> {
        match self {}
    }
}
