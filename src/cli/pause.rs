//! `pause` and `resume`. To resume is to pause for no duration.

use jiff::Timestamp;

use super::prelude::*;

pub fn run(context: &Context, duration: Option<Duration>) -> Result<()> {
    let engine = context.engine()?;
    let caller = if duration.is_some() { person::require(&engine, "pause")? } else { writer::caller() };
    // Changes made before this moment belong to the mode that was in force then.
    context.sync(&engine)?;
    let until = duration.map(|duration| Timestamp::now().checked_add(duration));
    let until = until.transpose().context("that pause is too long")?;
    let was_paused = engine.journal().paused_until()?.is_some();
    if until.is_some() || was_paused {
        engine.pause(until, &caller)?;
    }
    if until.is_some() {
        context.send_alerts();
    }
    let effect = match engine.setup().policy.floor.holds_anywhere() {
        true => "your own modes are off, but the system policy's still apply",
        false => "changes are journalled, but nothing is held",
    };
    match until {
        _ if context.json => output::json(&json!({"paused_until": until})),
        Some(time) => say(format!("Paused until {}: {effect}. Undo: ctxwarden resume", local_time(time))),
        None if was_paused => say(
            "Resumed. What was flagged meanwhile is in `ctxwarden pending`. Undo: ctxwarden pause DURATION",
        ),
        None => say("The guard was not paused."),
    }
}
