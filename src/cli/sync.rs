//! `sync`: returns once every change so far is handled.

use super::prelude::*;
use crate::engine::UNSETTLED;

pub fn run(context: &Context) -> Result<()> {
    match context.wait_for_daemon(Request::Sync)? {
        Some(health) => match health.failures.first() {
            Some(failure) => bail!("{}: {}", failure.path, failure.cause),
            None => require_settled(&Journal::open(&context.dirs.state)?),
        },
        None if Journal::exists(&context.dirs.state) && !context.engine()?.journal().roots()?.is_empty() => {
            let mut engine = context.engine()?;
            enrol(&mut engine, &[])?;
            output::with_progress(|progress| engine.sync(progress))?;
            pack_old_versions(&engine);
            require_settled(engine.journal())
        }
        None => {
            output::warn("Nothing is guarded yet. Name a folder with `ctxwarden run DIR`.");
            Ok(())
        }
    }
}

fn require_settled(journal: &Journal) -> Result<()> {
    match journal.gaps()?.iter().find(|gap| gap.cause == UNSETTLED) {
        Some(gap) => bail!("{}: {}", gap.path, gap.cause),
        None => Ok(()),
    }
}
