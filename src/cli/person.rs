//! Keeps agents from deciding items or weakening the guard.

use std::io::{BufRead, IsTerminal};

use super::prelude::*;

/// The person who runs this command. From inside an agent it is refused, and the attempt journalled.
pub fn require(engine: &Engine, command: &str) -> Result<Writer> {
    let caller = writer::caller();
    if caller.kind != Kind::Agent {
        return Ok(caller);
    }
    if writer::may_be_editor_terminal() && is_confirmed(command)? {
        let evidence = Some("confirmed in an editor's terminal".to_owned());
        return Ok(Writer {
            kind: Kind::Person,
            agent: None,
            session: None,
            attended: None,
            evidence,
            ..caller
        });
    }
    let note = format!("an agent tried to run `ctxwarden {command}`");
    engine.journal().alert(None, Action::Refused, &caller, &note)?;
    let _ = control::ask(engine.dirs(), Request::Sync);
    bail!(
        "`ctxwarden {command}` is refused from inside an agent, and the attempt is journalled. \
         Pass your proposal to the user, who can run it in their own terminal"
    )
}

/// Like `require`, but a person may go on when the guard cannot be opened, which the inner error explains.
/// Otherwise a broken journal would leave them with gates and a service that they cannot remove.
pub fn require_for_uninstall(context: &Context, command: &str) -> Result<Result<Engine>> {
    match context.engine() {
        Ok(engine) => require(&engine, command).map(|_| Ok(engine)),
        Err(error) if writer::caller().kind == Kind::Agent => Err(error),
        Err(error) => Ok(Err(error)),
    }
}

fn is_confirmed(command: &str) -> Result<bool> {
    let input = std::io::stdin();
    if !input.is_terminal() || !std::io::stderr().is_terminal() {
        return Ok(false);
    }
    output::warn(&format!(
        "This terminal looks like an agent's. If you are a person and want `ctxwarden {command}`, type yes:"
    ));
    let mut answer = String::new();
    input.lock().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "yes" | "y"))
}
