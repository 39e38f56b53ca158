//! Our answer to a hook, before it is put in the agent's own form.

use serde_json::Value;

use super::Agent;
use super::call::Event;
use crate::model::ItemId;

#[derive(Debug)]
pub enum Reply {
    Pass,
    /// With the reason, which quotes no guarded text.
    Refuse(String),
    /// Lines of the prompt to replace: the part, the line and its item.
    Withhold(Vec<(usize, usize, ItemId)>),
    /// We could not do our work, and nothing guarded is at stake or nothing can be stopped.
    Warn(String),
}

impl Reply {
    /// What goes to standard output.
    pub fn to_json(&self, agent: Agent, event: Event) -> Option<Value> {
        agent.0.reply(self, event)
    }
}
