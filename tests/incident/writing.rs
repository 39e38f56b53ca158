//! Writes by an agent and by a person.

use crate::actors::{Agent, append_in_view};
use crate::common::Sandbox;

impl Sandbox {
    pub fn agent_appends(&self, session: &str, file: &str, line: &str) {
        self.as_agent(Agent::Attended, session, &append_in_view(file, line)).success();
    }

    /// Through `ctxwarden edit`, so that no agent that has just run is suspected of it.
    pub fn person_edits(&self, file: &str, sed_script: &str) {
        self.shell(&format!(
            "EDITOR=\"sed -i.old '{sed_script}'\" {} edit {file}; rm {}/*.old",
            self.binary.display(),
            shlex::try_quote(self.state.to_str().unwrap()).unwrap()
        ));
    }
}
