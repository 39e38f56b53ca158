//! Our entries in an agent's JSON settings. Everything else keeps its bytes, comments included.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use super::Agent;
use super::call::Event;
use crate::hook_install::parse_hook;
use crate::settings::PLAIN_HOOK_FIELDS;

/// Longer than our own deadline, since an agent lets through whatever times out.
pub const TIMEOUT_SECONDS: u32 = 30;
const BOM: &str = "\u{feff}";

/// One of our hooks, as found in the settings.
pub struct Found {
    pub event: String,
    /// The index of its group, and its index within that group.
    pub position: (usize, usize),
    pub matcher: Option<String>,
    pub command: String,
    /// The whole entry.
    pub hook: Value,
}

impl Found {
    /// An agent does not wait for a hook that is marked `async`, skips one with an `if`, and so on.
    fn runs_as_installed(&self, format: &HookFormat) -> bool {
        let is_harmless = |(name, value): (&String, &Value)| match name.as_str() {
            "type" => value == "command",
            "timeout" => value.as_u64() >= Some(format.timeout.into()),
            "async" => value == false,
            name => PLAIN_HOOK_FIELDS.contains(&name),
        };
        self.hook.as_object().into_iter().flatten().all(is_harmless)
            && (!format.is_grouped || self.hook["type"].is_string())
    }
}

/// How one agent's settings spell a hook.
pub struct HookFormat {
    /// The matcher for the tools that can write a file.
    pub tools: &'static str,
    /// The same with those that can read a skill, for the hook that runs before a tool.
    pub tools_and_readers: &'static str,
    /// Events that we answer, but install no hook for.
    pub skipped_events: &'static [&'static str],
    /// In the agent's own unit.
    pub timeout: u32,
    pub is_named: bool,
    /// Whether hooks are nested in groups that share a matcher.
    pub is_grouped: bool,
    /// The `version` that the file must state.
    pub version: Option<u32>,
}

/// The events that we hook, each with the tools that it is limited to.
fn events(agent: Agent, format: &HookFormat) -> Vec<(&'static str, Option<&'static str>)> {
    let hooked = agent.profile().events.iter().filter(|(name, _)| !format.skipped_events.contains(name));
    let tools = |event| match event {
        Event::BeforeTool => Some(format.tools_and_readers),
        Event::AfterTool => Some(format.tools),
        _ => None,
    };
    hooked.map(|&(name, event)| (name, tools(event))).collect()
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
        crate::limits::check_json(text)?;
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
                // Without groups, each entry is itself a hook.
                let hooks = group["hooks"].as_array().map_or(std::slice::from_ref(group), Vec::as_slice);
                for (inner, hook) in hooks.iter().enumerate() {
                    let command = hook["command"].as_str().filter(|command| parse_hook(command).is_some());
                    found.extend(command.map(|command| Found {
                        event: event.clone(),
                        position: (index, inner),
                        matcher: group["matcher"].as_str().map(str::to_owned),
                        command: command.to_owned(),
                        hook: hook.clone(),
                    }));
                }
            }
        }
        found
    }

    /// Whether every event has our hook, once, with this command.
    pub fn is_complete(&self, agent: Agent, format: &HookFormat, command: &str) -> bool {
        let (found, events) = (self.ours(), events(agent, format));
        let has = |&(event, matcher): &(&str, Option<&str>)| {
            found.iter().any(|hook| {
                // A gate that sees only writes still works, since no skill is postponed under it.
                let is_matched =
                    [matcher, matcher.and(Some(format.tools))].contains(&hook.matcher.as_deref());
                (&*hook.event, &*hook.command) == (event, command) && is_matched
            })
        };
        found.len() == events.len()
            && events.iter().all(has)
            && found.iter().all(|hook| hook.runs_as_installed(format))
    }

    /// Whether any of our hooks is called for other tools than we would install it for.
    pub fn misses_reads(&self, agent: Agent, format: &HookFormat) -> bool {
        let events = events(agent, format);
        self.ours().iter().any(|hook| !events.contains(&(&hook.event, hook.matcher.as_deref())))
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

    pub fn add_ours(&self, agent: Agent, format: &HookFormat, command: &str) -> Result<()> {
        let root = self.root.object_value_or_create().context("it is not a JSON object")?;
        if let Some(version) = format.version
            && root.get("version").is_none()
        {
            root.append("version", version.into());
        }
        let table = root.object_value_or_create("hooks").context("its `hooks` is not an object")?;
        for (event, matcher) in events(agent, format) {
            let list = table.array_value_or_create(event);
            let list = list.with_context(|| format!("its `hooks.{event}` is not a list"))?;
            list.ensure_multiline();
            list.append(entry(format, command, matcher));
        }
        Ok(())
    }
}

fn entry(format: &HookFormat, command: &str, matcher: Option<&str>) -> CstInputValue {
    let field = |name: &str, value: CstInputValue| (name.to_owned(), value);
    let mut hook = vec![field("command", command.into()), field("timeout", format.timeout.into())];
    if format.is_named {
        hook.insert(0, field("name", "ctxwarden".into()));
    }
    if format.is_grouped {
        hook.insert(0, field("type", "command".into()));
        hook = vec![field("hooks", CstInputValue::Array(vec![CstInputValue::Object(hook)]))];
    }
    let matcher = matcher.map(|tools| field("matcher", tools.into()));
    CstInputValue::Object(matcher.into_iter().chain(hook).collect())
}
