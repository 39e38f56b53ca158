//! `hook`: answers one call of an agent's hook.

use std::io::Read;

use super::prelude::*;
use crate::agents::{self, Reply};

/// Every verdict goes out as JSON with status 0, so any other status means that we could not run.
pub fn run(context: &Context, agent: Agent) -> Result<()> {
    let mut input = Vec::new();
    std::io::stdin().lock().take(agents::MAX_INPUT_BYTES as u64).read_to_end(&mut input)?;
    let answer = agents::answer(&context.dirs, agent, &String::from_utf8_lossy(&input));
    if let Some(reply) = answer.to_json() {
        output::json(&reply)?;
    }
    if let Reply::Refuse(message) | Reply::Warn(message) = &answer.reply {
        output::warn(message);
    }
    if answer.has_alerts {
        context.send_alerts();
    }
    Ok(())
}
