//! Identifies who runs the current command.

use std::time::Duration;

use super::lineage::{Lineage, OWN};
use super::os;
use super::program::Role;
use crate::model::{Certainty, Kind, Writer};

/// An agent, if a marker variable or an ancestor shows one; otherwise a person.
pub fn caller() -> Writer {
    describe(&OWN)
}

/// Whether the only sign of an agent is one that the terminal in a person's editor shows too.
pub fn may_be_editor_terminal() -> bool {
    is_in_doubt(&OWN)
}

/// A name for the process of this agent that runs us, and how long ago it started.
pub fn agent_start(name: &str) -> Option<(String, Duration)> {
    let driver = OWN.driver(&Lineage::default()).filter(|driver| driver.agent.name == name)?;
    let id = driver.processes.first()?.status.id;
    Some((format!("{} {}", id.pid, id.born), Duration::from_millis(os::clock().saturating_sub(id.born))))
}

pub(super) fn describe(lineage: &Lineage) -> Writer {
    let nobody = Lineage::default();
    let mut writer = lineage.describe(&nobody);
    let mut editors = lineage.members.iter();
    let evidence = if let Some(driver) = lineage.driver(&nobody) {
        lineage.name_agent(&driver, &nobody, &mut writer);
        if driver.processes.is_empty() {
            "an agent's marker variable is set"
        } else {
            "an agent is among the command's ancestors"
        }
    } else if let Some(editor) = editors.find(|member| member.role() == Role::AgentEditor) {
        let name = editor.program.name.to_lowercase();
        writer.agent = name.split([' ', '-']).next().map(str::to_owned);
        writer.attended = Some(true);
        "an editor with an agent is among the command's ancestors"
    } else {
        "ran the command, with no sign of an agent"
    };
    writer.kind = if writer.agent.is_some() { Kind::Agent } else { Kind::Person };
    if !is_in_doubt(lineage) {
        writer.certainty = Certainty::Exact;
    }
    writer.evidence = Some(evidence.into());
    writer
}

pub(super) fn is_in_doubt(lineage: &Lineage) -> bool {
    let nobody = Lineage::default();
    match lineage.driver(&nobody) {
        Some(_) => lineage.is_weakly_marked(&nobody),
        None => lineage.has_role(Role::AgentEditor),
    }
}
