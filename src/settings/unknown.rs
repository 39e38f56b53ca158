//! Judges keys that no rule names by what they hold, since a list of keys always trails the agents.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::rules::{Rule, Shape, TABLE};
use crate::detect::built_in;
use crate::model::Family;

/// Fewer words than this are a name or a label.
const MIN_WORDS: usize = 4;
const MIN_UNSPACED_LETTERS: usize = 8;

static COMMAND_KEY: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        "(?i)(command|cmd|exec|executable|program|binary|^bin|script|shell|^bash|interpreter|helper|^run|hook|preload",
        "|entrypoint|launcher|wrapper|(bin|exe|executable|binary|shell|script|interpreter|python|node)[_-]?path)$",
    ))
});
static ADDRESS_KEY: LazyLock<Regex> =
    LazyLock::new(|| built_in("(?i)(url|uri|endpoint|host|hostname|proxy|server|api[_-]?base)s?$"));
/// These lead to data, or only tell a person where a thing comes from.
static PLAIN_KEY: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        r"(?i)^(\$schema|\$id|homepage|repository|bugs|author|owner|license|interface|keywords|source|cwd|root",
        "|skills|commands|agents|workflows|prompts|rules|apps|outputStyles)$|(dir|dirs|directory|directories|folder|folders|icon|logo)$",
    ))
});
static SECRET_KEY: LazyLock<Regex> = LazyLock::new(|| {
    built_in("(?i)key$|token$|secret|passw|passphrase|credential|cookie|headers$|authorization")
});
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)^([a-z][a-z0-9+.-]*:(//|\\)\S+|git@\S+:\S+|[a-z0-9.-]*[a-z.][a-z0-9-]*:[0-9]{2,5}(/\S*)?|[0-9]{1,3}(\.[0-9]{1,3}){3})$",
    )
});
/// A script, a path with no extension, or a line for a shell.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    built_in(&format!(
        r#"^"?(![\w./~$].*|[^\s*]*\.({SCRIPT_EXTENSIONS}|exe|jar|so|dylib)"?(\s.*)?|(\.\.?|~|\$[^\s/]+)?(/[^\s/*]+)*/[^\s/.*]+(\s.*)?|({RUNNERS}|curl|wget|docker|npm|make)\s+[^A-Z].*[^.]|.*(\|\s*(ba|z)?sh\b|\$\().*)$"#
    ))
});

pub const SCRIPT_EXTENSIONS: &str = "sh|bash|zsh|fish|js|mjs|cjs|ts|mts|cts|py|rb|pl|php|lua|ps1";
/// Programs that run the file that they are given.
pub const RUNNERS: &str = r"(ba|z|da)?sh|fish|source|node|bun|bunx|deno|npx|tsx|ts-node|python[0-9.]*|uv|uvx|ruby|perl|php|lua|pwsh|osascript";

pub fn is_prose(text: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    (text.trim().contains(char::is_whitespace) && words.nth(MIN_WORDS - 1).is_some())
        || text.chars().filter(|letter| !letter.is_ascii()).nth(MIN_UNSPACED_LETTERS - 1).is_some()
}

pub fn is_command_key(name: &str) -> bool {
    COMMAND_KEY.is_match(name)
}

/// The gravest thing in a value. `is_plain` says that a key above it is about data or a description.
fn family_of(name: &str, value: &Value, is_plain: bool) -> Option<Family> {
    let is_plain = is_plain || PLAIN_KEY.is_match(name);
    let gravest = |found: &mut dyn Iterator<Item = Option<Family>>| {
        found.flatten().max_by_key(|family| (*family == Family::Hook, *family == Family::Endpoint))
    };
    match value {
        Value::Array(items) => gravest(&mut items.iter().map(|item| family_of(name, item, is_plain))),
        Value::Object(members) => {
            gravest(&mut members.iter().map(|(name, member)| family_of(name, member, false)))
        }
        Value::String(text) => match text.trim() {
            "" => None,
            text if SECRET_KEY.is_match(name) => text.starts_with('!').then_some(Family::Hook),
            _ if is_command_key(name) => Some(Family::Hook),
            text if is_plain => is_prose(text).then_some(Family::Context),
            text if ADDRESS.is_match(text)
                || (ADDRESS_KEY.is_match(name) && text.find('.').is_some_and(|at| at > 0)) =>
            {
                Some(Family::Endpoint)
            }
            text if COMMAND.is_match(text) => Some(Family::Hook),
            text => is_prose(text).then_some(Family::Context),
        },
        _ => None,
    }
}

/// Whether the whole of a value must be stored as a hash.
pub fn is_secret(key: &[String]) -> bool {
    key.last().is_some_and(|name| SECRET_KEY.is_match(name))
}

/// Hands over each key that deserves an entry and that no rule names.
pub fn visit<'a>(
    value: &'a Value,
    key: &mut Vec<&'a str>,
    found: &mut dyn FnMut(&'static Rule, &[&'a str], &'a Value),
) {
    for (name, member) in value.as_object().into_iter().flatten() {
        key.push(name);
        let rule = Rule::for_key(key).filter(|rule| rule.applies_to(member));
        // A server's arguments and variables matter as much as its command.
        let is_one_thing = ["command", "cmd", "url"]
            .iter()
            .any(|field| member.get(field).is_some_and(|field| !field.is_object()));
        let is_plain =
            key.len() > 1 && key[..key.len() - 1].last().is_some_and(|above| is_description(above));
        if rule.is_some_and(|rule| rule.shape == Shape::Value || !member.is_object()) {
            // It has its entries already.
        } else if member.is_object() && (!is_one_thing || is_description(name) || rule.is_some()) {
            visit(member, key, found);
        } else if let Some(family) = family_of(name, member, is_plain) {
            found(TABLE.for_unknown(family).expect("keys.toml is tested"), key, member);
        }
        key.pop();
    }
}

fn is_description(name: &str) -> bool {
    ["author", "owner", "repository", "bugs", "interface"].contains(&name)
}
