//! The text in a settings file that a model may be given.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::entry::Found;
use super::format::Document;
use super::unknown::is_command_key;

const PROMPT_FIELDS: [&str; 3] = ["prompt", "description", "instructions"];

/// The unmasked prose of each entry that has any, by the entry's identity. Judge it, but never store or show it.
pub fn by_entry(path: &Path, bytes: &[u8]) -> HashMap<String, String> {
    let prose = |Found { entry, raw, .. }: Found| {
        let (is_command, mut found) = (entry.key.last().is_some_and(|name| is_command_key(name)), Vec::new());
        collect(&raw, entry.rule.prose && !is_command, &mut found);
        (!found.is_empty()).then(|| (entry.identity(), found.join("\n\n")))
    };
    Document::read(path, bytes).iter().flat_map(Document::entries).filter_map(prose).collect()
}

fn collect<'a>(value: &'a Value, is_prose: bool, found: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if is_prose => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect(item, is_prose, found)),
        Value::Object(members) => {
            for (name, member) in members {
                let is_inner_prose = is_prose && name != "args" && !is_command_key(name);
                collect(member, is_inner_prose || PROMPT_FIELDS.contains(&name.as_str()), found);
            }
        }
        _ => {}
    }
}
