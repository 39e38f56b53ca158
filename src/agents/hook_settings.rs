//! Our entries in an agent's JSON settings. Everything else keeps its bytes, comments included.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use jsonc_parser::json;
use serde_json::Value;

use super::Agent;
use crate::guard::gate::fittings::parse_hook;

/// Longer than our own deadline, since an agent lets through whatever times out.
const TIMEOUT_SECONDS: u32 = 30;
const BOM: &str = "\u{feff}";

/// One of our hooks, as found in the settings.
pub struct Found {
    pub event: String,
    /// Of its group, and within that.
    pub position: (usize, usize),
    pub matcher: Option<String>,
    pub command: String,
}

/// The events that we hook, each with the tools that it is limited to.
pub fn events(agent: Agent) -> Vec<(&'static str, Option<&'static str>)> {
    let usual = ["SessionStart", "UserPromptSubmit"];
    let (loads, writes, tools): (&[_], _, _) = match agent {
        Agent::Omp => return Vec::new(),
        Agent::Claude => (&usual, ["PreToolUse", "PostToolUse"], "Write|Edit|MultiEdit|Bash"),
        Agent::Codex => (&usual, ["PreToolUse", "PostToolUse"], "apply_patch|Bash"),
        Agent::Gemini => (
            &["SessionStart", "BeforeAgent"],
            ["BeforeTool", "AfterTool"],
            "write_file|replace|run_shell_command",
        ),
        Agent::Cursor => (&["beforeSubmitPrompt"], ["preToolUse", "postToolUse"], "Write|Delete|Shell"),
    };
    loads.iter().map(|&event| (event, None)).chain(writes.map(|event| (event, Some(tools)))).collect()
}

pub struct HookSettings {
    root: CstRootNode,
    bom: &'static str,
    pub value: Value,
}

impl HookSettings {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).context("it is not UTF-8")?;
        let (bom, text) = text.strip_prefix(BOM).map_or(("", text), |rest| (BOM, rest));
        let root = CstRootNode::parse(text, &ParseOptions::default())?;
        Ok(Self { root, bom, value: jsonc_parser::parse_to_serde_value(text, &ParseOptions::default())? })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        format!("{}{}", self.bom, self.root).into_bytes()
    }

    pub fn ours(&self) -> Vec<Found> {
        let mut found = Vec::new();
        for (event, groups) in self.value["hooks"].as_object().into_iter().flatten() {
            for (index, group) in groups.as_array().into_iter().flatten().enumerate() {
                // Cursor has no groups.
                let hooks = group["hooks"].as_array().map_or(std::slice::from_ref(group), Vec::as_slice);
                for (inner, hook) in hooks.iter().enumerate() {
                    let command = hook["command"].as_str().filter(|command| parse_hook(command).is_some());
                    found.extend(command.map(|command| Found {
                        event: event.clone(),
                        position: (index, inner),
                        matcher: group["matcher"].as_str().map(str::to_owned),
                        command: command.to_owned(),
                    }));
                }
            }
        }
        found
    }

    /// Whether every event has our hook, once, with this command.
    pub fn is_complete(&self, agent: Agent, command: &str) -> bool {
        let (found, events) = (self.ours(), events(agent));
        let has = |&(event, matcher): &(&str, Option<&str>)| {
            found.iter().any(|hook| {
                (&*hook.event, hook.matcher.as_deref(), &*hook.command) == (event, matcher, command)
            })
        };
        found.len() == events.len() && events.iter().all(has)
    }

    /// Takes out our hooks, and the lists that held nothing else.
    pub fn remove_ours(&self) -> Option<()> {
        let root = self.root.object_value()?;
        let table = root.object_value("hooks")?;
        for Found { event, position: (index, inner), .. } in self.ours().iter().rev() {
            let groups = table.array_value(event)?;
            let group = groups.elements().into_iter().nth(*index)?;
            match group.as_object()?.array_value("hooks").map(|hooks| hooks.elements()) {
                Some(hooks) if hooks.len() > 1 => hooks.into_iter().nth(*inner)?.remove(),
                _ => group.remove(),
            }
            if groups.elements().is_empty() {
                table.get(event)?.remove();
            }
            if table.properties().is_empty() {
                root.get("hooks")?.remove();
            }
        }
        Some(())
    }

    pub fn add_ours(&self, agent: Agent, command: &str) -> Result<()> {
        let root = self.root.object_value_or_create().context("it is not a JSON object")?;
        if agent == Agent::Cursor && root.get("version").is_none() {
            root.append("version", json!(1));
        }
        let table = root.object_value_or_create("hooks").context("its `hooks` is not an object")?;
        for (event, matcher) in events(agent) {
            list_for(&table, event)?.append(entry(agent, command, matcher));
        }
        Ok(())
    }
}

fn list_for(table: &CstObject, event: &str) -> Result<CstArray> {
    let list =
        table.array_value_or_create(event).with_context(|| format!("its `hooks.{event}` is not a list"))?;
    list.ensure_multiline();
    Ok(list)
}

fn entry(agent: Agent, command: &str, matcher: Option<&str>) -> CstInputValue {
    let timeout = if agent == Agent::Gemini { TIMEOUT_SECONDS * 1000 } else { TIMEOUT_SECONDS };
    let field = |name: &str, value: CstInputValue| (name.to_owned(), value);
    let mut hook = vec![field("command", command.into()), field("timeout", timeout.into())];
    if agent == Agent::Gemini {
        // Gemini shows a hook by its name, or else by its whole command.
        hook.insert(0, field("name", "ctxwarden".into()));
    }
    if agent != Agent::Cursor {
        hook.insert(0, field("type", "command".into()));
        hook = vec![field("hooks", CstInputValue::Array(vec![CstInputValue::Object(hook)]))];
    }
    CstInputValue::Object(
        matcher.map(|tools| field("matcher", tools.into())).into_iter().chain(hook).collect(),
    )
}
