//! `run`: starts the daemon in the foreground.

use std::path::PathBuf;

use anyhow::Result;

use super::context::{enrol, existing_folders};
use super::{Context, person};
use crate::daemon::{self, Claim};
use crate::journal::word;
use crate::policy::Mode;

pub fn run(context: &Context, mode: Option<Mode>, folders: &[PathBuf]) -> Result<()> {
    let folders = existing_folders(folders)?;
    let mut guard = context.guard()?;
    let claim = Claim::take(&context.dirs)?;
    // Until something is guarded there is nothing to weaken.
    if let Some(lower) = mode.filter(|&mode| mode < guard.setup.config.mode)
        && !guard.journal.roots()?.is_empty()
    {
        person::require(&guard, &format!("run --mode {}", word(&lower)))?;
    }
    crate::service::lifecycle::start_logging();
    guard.set_run_mode(mode)?;
    enrol(&mut guard, &folders)?;
    daemon::run(guard, claim)
}
