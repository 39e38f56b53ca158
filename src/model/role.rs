//! The part that a guarded file plays for an agent.

use jiff::Timestamp;

/// What sets a file apart from an ordinary one of its layer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Role {
    /// An agent reads it on demand, as it does a skill's references.
    pub is_document: bool,
    /// It is a document with a licence, whose legal wording the models take for orders.
    pub is_licence: bool,
    /// How many of the first names of its path are its plugin's folder, if it is part of one.
    pub plugin_depth: Option<usize>,
    /// It is in an agent's own folder, and not part of a plugin.
    pub is_users_own: bool,
    /// The agent saves the user's answers to its prompts here.
    pub keeps_answers: bool,
    /// Since when a setting has named it, if the catalog does not.
    pub added: Option<Timestamp>,
}

impl Role {
    pub fn is_in_plugin(&self) -> bool {
        self.plugin_depth.is_some()
    }
}
