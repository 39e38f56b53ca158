//! `run`: starts the daemon in the foreground.

use super::prelude::*;
use crate::daemon::{self, Claim};

pub fn run(context: &Context, mode: Option<Mode>, folders: &[PathBuf]) -> Result<()> {
    let folders = existing_folders(folders)?;
    let mut engine = context.engine()?;
    let claim = Claim::take(&context.dirs)?;
    // Until something is guarded there is nothing to weaken.
    if let Some(lower) = mode.filter(|&mode| mode < engine.setup().config.mode)
        && !engine.journal().roots()?.is_empty()
    {
        person::require(&engine, &format!("run --mode {}", word(&lower)))?;
    }
    let floor = engine.setup().policy.floor.mode();
    if mode.is_some_and(|mode| mode < floor) {
        output::warn(&format!("warning: the system policy keeps the mode at {} or above", word(&floor)));
    }
    crate::service::lifecycle::start_logging();
    engine.set_run_mode(mode, &writer::caller())?;
    enrol(&mut engine, &folders)?;
    engine.resume_git_filters()?;
    daemon::run(engine, claim)
}
