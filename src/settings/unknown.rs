//! Judges keys that no rule names by what they hold, since a list of keys always trails the agents.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::rules::{Rule, Shape, TABLE};
use super::secrets::is_secret_name;
use crate::detect::built_in;
use crate::model::Family;

pub const SCRIPT_EXTENSIONS: &str = "sh|bash|zsh|fish|js|mjs|cjs|ts|mts|cts|py|rb|pl|php|lua|ps1";
/// Programs that run the file that they are given.
pub const RUNNERS: &str = r"(ba|z|da)?sh|fish|source|node|bun|bunx|deno|npx|tsx|ts-node|python[0-9.]*|uv|uvx|ruby|perl|php|lua|pwsh|osascript";
const PROGRAMS: &str = "curl|wget|docker|npm|pnpm|yarn|pip|pipx|poetry|make|just|git|cargo|go|java|rm|cp|mv|chmod|sudo|env|nc|ssh|scp";

/// Fewer words than this are a name or a label.
const MIN_WORDS: usize = 4;
const MIN_UNSPACED_LETTERS: usize = 8;

// The first four match a key's name as `words_of` spells it.
static COMMAND_KEY: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        r"\b((command|cmd|script|hook)s?|exec|executable|program|binary|bin|shell|bash|powershell|interpreter|helper|run",
        "|preload|entry ?point|launcher|wrapper|process|install|start|pager",
        "|(bin|exe|executable|binary|shell|[a-z]?sh|script|interpreter|python|node) path)$|^setup",
    ))
});
static ADDRESS_KEY: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"\b(url|uri|endpoint|host|hostname|proxy|server|api base)$"));
/// The path in such a key leads to data.
static DATA_KEY: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        r"^(source|cwd|skills|commands|agents|workflows|prompts|rules|apps|output styles|hooks|(mcp|lsp) servers)$",
        r"|\b(dirs?|tmpdir|root|home|directory|directories|folders?|paths|file|log|icon|logo)$",
    ))
});
/// These only describe a thing, or forbid one.
static HARMLESS_KEY: LazyLock<Regex> = LazyLock::new(|| {
    built_in(concat!(
        "^(schema|id|homepage|repository|bugs|author|owner|license|interface|keywords)$",
        r"|^(deny|denied|disabled?|excluded?|ignored?|blocked|no)\b",
    ))
});
static SWITCH: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        "(?i)^(|true|false|yes|no|on|off|none|auto|default|allow|ask|deny|[0-9]+|(ba|z)?sh|powershell|/dev/null)$",
    )
});
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let host_and_port = r"([a-z0-9.-]*[a-z.][a-z0-9-]*|\[[0-9a-f:]+\]):[0-9]{2,5}(/\S*)?";
    let bare = r"[0-9]{1,3}(\.[0-9]{1,3}){3}|([a-z0-9-]+\.)+[a-z]{2,}/\S*|([a-z0-9-]+\.)+(com|net|org|io)";
    built_in(&format!(r"(?i)^([a-z][a-z0-9+.-]*:(//|\\)\S+|git@\S+:\S+|{host_and_port}|{bare})$"))
});
static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    built_in(&format!(
        r#"^"?([^\s*]*/[^\s*]*|[^\sA-Z*][^\s*]*)\.({SCRIPT_EXTENSIONS}|exe|bat|cmd|jar|so|dylib)"?(\s.*)?$"#
    ))
});
/// A path whose last name has no extension.
static PROGRAM_PATH: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r#"^"?(\.\.?|~|\$[^\s/]+|bin|tools|scripts|hooks|node_modules)?(/[^\s/*]+)*/[^\s/.*]+[0-9.]*(\s.*)?$"#,
    )
});
static SHELL_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let starts =
        format!(r"![\w./~$]|({RUNNERS}|{PROGRAMS})\s+[^A-Z](.*[^.])?$|[a-z][\w.-]*(\s+[\w./-]+)?\s+--?[a-z]");
    built_in(&format!(r"(?s)^({starts}|[a-z].*\s(&&|\|\|?)\s|.*(\|\s*(ba|z)?sh\b|\$\())"))
});

/// `statusLine`, `status_line` and `STATUS-LINE` all give `status line`.
fn words_of(name: &str) -> String {
    let (mut words, mut previous) = (String::new(), ' ');
    for letter in name.chars().map(|letter| if letter.is_alphanumeric() { letter } else { ' ' }) {
        words.extend((letter.is_uppercase() && previous.is_lowercase()).then_some(' '));
        words.extend(letter.to_lowercase());
        previous = letter;
    }
    words.trim().to_owned()
}

fn is_prose(text: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    (text.trim().contains(char::is_whitespace) && words.nth(MIN_WORDS - 1).is_some())
        || text.chars().filter(|letter| !letter.is_ascii()).nth(MIN_UNSPACED_LETTERS - 1).is_some()
}

pub fn is_command_key(name: &str) -> bool {
    COMMAND_KEY.is_match(&words_of(name))
}

fn is_among_variables(key: &[impl AsRef<str>]) -> bool {
    key.iter().rev().skip(1).any(|name| ["env", "environment"].contains(&name.as_ref()))
}

/// Whether a value may be a credential, whatever it looks like.
pub fn is_secret(key: &[String]) -> bool {
    is_among_variables(key) || key.iter().rev().take(2).any(|name| is_secret_name(name))
}

fn family_of_text(name: &str, text: &str) -> Option<Family> {
    let (words, text) = (words_of(name), text.trim());
    let is_data_path =
        DATA_KEY.is_match(&words) && !text.contains(' ') && (text.contains('/') || text == ".");
    let is_command = || {
        SHELL_LINE.is_match(text)
            || SCRIPT.is_match(text)
            || (!is_data_path && (COMMAND_KEY.is_match(&words) || PROGRAM_PATH.is_match(text)))
    };
    if SWITCH.is_match(text) {
        None
    } else if ADDRESS.is_match(text)
        || (ADDRESS_KEY.is_match(&words) && text.find('.').is_some_and(|at| at > 0))
    {
        Some(Family::Endpoint)
    } else if is_command() {
        Some(Family::Hook)
    } else {
        is_prose(text).then_some(Family::Context)
    }
}

/// The gravest thing in a value. `is_harmless` says that only its prose counts.
fn family_of(name: &str, value: &Value, is_harmless: bool) -> Option<Family> {
    let is_harmless = is_harmless || HARMLESS_KEY.is_match(&words_of(name));
    let found: Vec<Option<Family>> = match value {
        Value::String(text) if is_harmless => vec![is_prose(text).then_some(Family::Context)],
        Value::String(text) => vec![family_of_text(name, text)],
        Value::Array(items) => {
            let words: Option<Vec<&str>> = items.iter().map(Value::as_str).collect();
            let is_command = !is_harmless && words.is_some_and(|words| SHELL_LINE.is_match(&words.join(" ")));
            let inner = items.iter().map(|item| family_of(name, item, is_harmless));
            inner.chain([is_command.then_some(Family::Hook)]).collect()
        }
        Value::Object(members) => {
            members.iter().map(|(name, member)| family_of(name, member, is_harmless)).collect()
        }
        _ => Vec::new(),
    };
    found.into_iter().flatten().max_by_key(|family| (*family == Family::Hook, *family == Family::Endpoint))
}

/// Hands over each key that deserves an entry and that no rule names.
pub fn visit<'a>(
    value: &'a Value,
    key: &mut Vec<&'a str>,
    found: &mut dyn FnMut(&'static Rule, &[&'a str], &'a Value),
) {
    let above = key.last().map(|name| words_of(name)).unwrap_or_default();
    let is_harmless = key.len() == 1 && HARMLESS_KEY.is_match(&above);
    for (name, member) in value.as_object().into_iter().flatten() {
        key.push(name);
        let rule = Rule::for_key(key).filter(|rule| rule.applies_to(member));
        // A server's arguments and variables matter as much as its command.
        let is_one_thing = ["command", "cmd", "url"]
            .iter()
            .filter_map(|field| member.get(field))
            .any(|field| !field.is_object());
        let is_table = member.is_object() && (!is_one_thing || rule.is_some());
        if rule.is_some_and(|rule| rule.shape == Shape::Value || !member.is_object()) {
            // It has its entries already.
        } else if is_table {
            visit(member, key, found);
        } else {
            let name = if above == "scripts" { "script" } else { name };
            // A password may read as prose or as a command, and must not be kept for that.
            let is_kept = |family: &Family| match family {
                Family::Context => !is_among_variables(key) && !is_password(name),
                Family::Hook => {
                    !is_password(name)
                        || member
                            .as_str()
                            .is_some_and(|text| text.starts_with('!') && !is_among_variables(key))
                }
                _ => true,
            };
            if let Some(family) = family_of(name, member, is_harmless).filter(is_kept) {
                found(TABLE.for_unknown(family).expect("keys.toml is tested"), key, member);
            }
        }
        key.pop();
    }
}

/// Whether the name ends in a word for a credential, as `apiKey` does and `credentialHelper` does not.
fn is_password(name: &str) -> bool {
    let words = words_of(name);
    words.rsplit(' ').next().is_some_and(is_secret_name)
        && !words.contains("prompt")
        && !words.starts_with("author")
}
