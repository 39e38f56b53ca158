//! Who runs this very command.

use super::lineage::{Lineage, OWN};
use super::program::Role;
use super::{Certainty, Kind, Writer};

/// An agent, if a marker variable or an ancestor shows one; otherwise a person.
pub fn caller() -> Writer {
    describe(&OWN)
}

/// Whether the only sign of an agent is one that the terminal in a person's editor shows too.
pub fn may_be_editor_terminal() -> bool {
    is_in_doubt(&OWN)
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
    writer.kind = match writer.agent {
        Some(_) => Kind::Agent,
        None => Kind::Person,
    };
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
