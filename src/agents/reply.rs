//! Our answer to a hook, in each agent's own convention. Nothing here ever says "allow":
//! that would skip the user's own permission prompt.

use serde_json::{Value, json};

use super::Agent;
use super::call::Event;

#[derive(Debug)]
pub enum Reply {
    Pass,
    /// With the reason, which quotes no guarded text.
    Refuse(String),
    /// Lines of omp's prompt to replace: the part, the line and its item.
    Withhold(Vec<(usize, usize, i64)>),
    /// We could not do our work, and nothing guarded is at stake or nothing can be stopped.
    Warn(String),
}

impl Reply {
    /// What goes to standard output. Some agents paste stray output into the prompt.
    pub fn to_json(&self, agent: Agent, event: Event) -> Option<Value> {
        let is_tool = event == Event::BeforeTool;
        Some(match (agent, self) {
            (Agent::Omp, Self::Refuse(reason)) => json!({"ctxwarden": 1, "block": true, "reason": reason}),
            (Agent::Omp, Self::Warn(cause)) => json!({"ctxwarden": 1, "failure": cause}),
            (Agent::Omp, Self::Pass) => json!({"ctxwarden": 1, "withheld": []}),
            (_, Self::Withhold(lines)) => {
                let line = |&(part, line, item): &(usize, usize, i64)| json!({"part": part, "line": line, "notice": format!("[withheld by ctxwarden: item {item}]")});
                json!({"ctxwarden": 1, "withheld": lines.iter().map(line).collect::<Vec<_>>()})
            }
            (Agent::Cursor, Self::Refuse(reason)) if is_tool => {
                json!({"permission": "deny", "user_message": reason, "agent_message": reason})
            }
            (Agent::Cursor, Self::Refuse(reason)) => json!({"continue": false, "user_message": reason}),
            (Agent::Cursor, _) if event == Event::Prompt => json!({"continue": true}),
            (Agent::Cursor, _) => json!({}),
            (Agent::Gemini, Self::Refuse(reason)) => json!({"decision": "deny", "reason": reason}),
            (_, Self::Refuse(reason)) if is_tool => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }}),
            (_, Self::Refuse(reason)) => json!({"decision": "block", "reason": reason}),
            (_, Self::Warn(message)) => json!({"systemMessage": message}),
            (_, Self::Pass) => return None,
        })
    }
}
