//! `verify`: checks the journal's chain.

use super::prelude::*;

pub fn run(context: &Context) -> Result<Exit> {
    let checked = match Journal::exists(&context.dirs.state) {
        true => {
            output::with_spinner("verifying the journal", || Journal::open(&context.dirs.state)?.verify())
        }
        false => Ok((0, Vec::new())),
    };
    let (entries, faults) = checked.unwrap_or_else(|error| (0, vec![format!("{error:#}")]));
    if context.json {
        output::json(&json!({"ok": faults.is_empty(), "entries": entries, "faults": faults}))?;
    } else if faults.is_empty() {
        say(format!("The journal is intact. Entries checked: {entries}."))?;
    } else {
        say(paint(RED, "The journal has been changed or damaged:"))?;
        faults.iter().try_for_each(|fault| say(format!("  {}", inert::line(fault))))?;
    }
    Ok(Exit::findings_if(!faults.is_empty()))
}
