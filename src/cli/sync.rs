//! `sync`: returns once every change so far is handled.

use anyhow::{Result, bail};

use super::context::enrol;
use super::{Context, output};
use crate::daemon::control::{self, Request};
use crate::journal::Journal;

pub fn run(context: &Context) -> Result<()> {
    match control::ask(&context.dirs, Request::Sync)? {
        Some(health) => match health.failures.first() {
            Some(failure) => bail!("{}: {}", failure.path, failure.cause),
            None => Ok(()),
        },
        None if Journal::exists(&context.dirs.state) && !context.engine()?.journal().roots()?.is_empty() => {
            let mut engine = context.engine()?;
            enrol(&mut engine, &[])?;
            engine.sync()
        }
        None => {
            output::warn("Nothing is guarded yet. Name a folder with `ctxwarden run DIR`.");
            Ok(())
        }
    }
}
