//! `sync`: returns once every change so far is handled.

use super::prelude::*;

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
