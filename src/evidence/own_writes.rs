//! Tells what an agent's own program writes from what its model has a tool write.

use crate::catalog::BUILT_IN;
use crate::model::{Certainty, Kind, Writer};
use crate::store::Target;

const PLUGIN_COMMANDS: [&str; 6] = ["plugin", "plugins", "extension", "extensions", "marketplace", "install"];

/// Whether no tool call is known, and the process is the agent's, if it was seen at all.
pub fn is_agent_itself(writer: &Writer) -> bool {
    let agent = BUILT_IN.agents.iter().find(|agent| writer.agent.as_deref() == Some(agent.name));
    let is_its_program = agent.zip(writer.process.as_ref()).is_some_and(|(agent, process)| {
        process.script.iter().chain([&process.name]).any(|name| agent.programs.contains(&name.as_str()))
    });
    writer.kind == Kind::Agent
        && writer.tool.is_none()
        && writer.session.is_none()
        && (is_its_program || writer.certainty != Certainty::Exact)
}

/// Whether a plugin's file comes from the agent's own installer or updater. `is_new` says that it replaces nothing.
pub fn is_installing_plugin(target: &Target, writer: &Writer, is_new: bool) -> bool {
    let mut words = writer.process.iter().flat_map(|process| process.command.split_whitespace());
    // omp has a package manager unpack its plugins. An install script is known by its package.
    let is_unpacking = writer.kind == Kind::Installer
        && writer.package.is_none()
        && target.name.iter().any(|name| name == "node_modules");
    target.role.is_in_plugin()
        && (is_unpacking
            || (is_agent_itself(writer) && (is_new || words.any(|word| PLUGIN_COMMANDS.contains(&word)))))
}
