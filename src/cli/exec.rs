//! `exec`: starts an agent once the files that it will load are clean.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use super::prelude::*;
use crate::agents;

pub fn run(context: &Context, command: &[OsString]) -> Result<Exit> {
    let program = Path::new(&command[0]);
    let clean = || {
        context.sync(&context.engine()?)?;
        agents::clear_for_start(&context.dirs, &real_path(Path::new("."))?)
    };
    let objection = clean().with_context(|| format!("{} was not started", program.display()))?;
    context.send_alerts();
    if let Some(objection) = objection {
        output::warn(&format!("{} was not started. {}", inert::path(program), objection.message()));
        return Ok(Exit::Findings);
    }
    let error = std::process::Command::new(program).args(&command[1..]).exec();
    Err(error).with_context(|| format!("cannot start {}; check its name and PATH", program.display()))
}
