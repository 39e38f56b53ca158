//! Replaces the secrets in a value by hashes, so that a change still shows.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::detect::{built_in, mask_credentials};

const SECRET_NAME: &str =
    r"key|token|secret|passw|passphrase|pwd|auth|credential|cookie|(?:\b|_)(?:pass|pat|pw)\b";
pub const HASH_START: &str = "<hash ";
/// Stops at shell syntax, so that a command is never masked as part of a password.
const WORD: &str = r#"[^\s"'`$();|&<>]+"#;

static SECRET_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    built_in(&format!("(?i)^env$|^environment$|^set$|params$|headers$|mnemonic|{SECRET_NAME}"))
});
static SECRET_OPTION: LazyLock<Regex> =
    LazyLock::new(|| built_in(&format!("(?i)^--?[a-z0-9_-]*({SECRET_NAME})[a-z0-9_-]*$|^(-H|--headers?)$")));
/// In each, the first group is kept and the second is the secret.
static SECRET_PARTS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    let name = format!("[a-z0-9_-]*(?:{SECRET_NAME})[a-z0-9_-]*");
    // Inside quotes, a password may have spaces and signs.
    let quoted =
        |quote: char| built_in(&format!(r#"(?i)((?:^| )(?:{name}=|--{name} +){quote})([^\n"'`$]+){quote}"#));
    [
        quoted('\''),
        quoted('"'),
        built_in(r#"(://)([^/\s"'`$]+)@"#),
        built_in(&format!("([?&][A-Za-z0-9_.-]+=)({WORD})")),
        built_in(&format!(
            r#"(?i)((?:{name}["']? *[=:] *|--{name} +)["']?(?:bearer +|basic +|token +)?)({WORD})"#
        )),
        built_in(&format!("(?i)(bearer +)({WORD})")),
        built_in(r#"(://[^\s"']*?/)([A-Za-z0-9_=-]{24,})"#),
    ]
});

fn hash(secret: &str) -> String {
    let digest = blake3::derive_key("ctxwarden settings secret", secret.as_bytes());
    format!("{HASH_START}{:.16}>", blake3::Hash::from(digest).to_hex().as_str())
}

pub fn is_secret_name(name: &str) -> bool {
    SECRET_FIELD.is_match(name)
}

/// For a key of which nothing is known. Of an address, only the host stays in sight, since its path may be a credential.
pub fn hide_unknown(value: &mut Value, is_secret: bool) {
    let address = value
        .as_str()
        .filter(|text| !text.contains(' '))
        .and_then(|text| Some((text, text.split_once("://")?)));
    let Some((text, (scheme, rest))) = address else { return hide(value, is_secret) };
    let authority =
        rest.split(['/', '?', '#']).next().and_then(|start| start.rsplit('@').next()).unwrap_or_default();
    if authority != rest {
        *value = format!("{scheme}://{authority}/*** {}", hash(text)).into();
    }
}

/// What is left in sight of a hidden string.
pub fn without_hash(text: &str) -> &str {
    let start = text.len().saturating_sub(HASH_START.len() + 17);
    let is_hashed = text.get(start..).is_some_and(|end| end.starts_with(HASH_START));
    if is_hashed { text[..start].trim_end() } else { text }
}

/// Replaces each string and number by the hash of what the file had, however much of it was masked.
pub fn reduce_to_hashes(value: &mut Value) {
    match value {
        Value::String(text) => {
            *text = text.rfind(HASH_START).map_or_else(|| hash(text), |at| text[at..].to_owned())
        }
        Value::Number(number) => *value = hash(&number.to_string()).into(),
        Value::Array(items) => items.iter_mut().for_each(reduce_to_hashes),
        Value::Object(fields) => fields.values_mut().for_each(reduce_to_hashes),
        _ => {}
    }
}

pub fn hide(value: &mut Value, is_secret: bool) {
    match value {
        Value::String(text) if is_secret => *text = hash(text),
        Value::String(text) => *text = hide_in_text(text),
        Value::Number(number) if is_secret => *value = hash(&number.to_string()).into(),
        Value::Array(items) => {
            let (mut after_option, mut after_env) = (false, false);
            for item in items {
                let option = item.as_str().filter(|word| word.starts_with('-'));
                let is_value = after_option && option.is_none();
                after_option = option.is_some_and(|word| SECRET_OPTION.is_match(word));
                let is_env = std::mem::replace(&mut after_env, matches!(option, Some("-e" | "--env")));
                let word = item.as_str().filter(|_| !is_secret);
                match word.and_then(|word| if is_env { hide_variable(word) } else { hide_option(word) }) {
                    Some(hidden) => *item = hidden.into(),
                    None => hide(item, is_secret || is_value),
                }
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                hide(field, is_secret || SECRET_FIELD.is_match(name));
            }
        }
        _ => {}
    }
}

/// A variable that is passed as an argument is as secret as one in `env`.
fn hide_variable(text: &str) -> Option<String> {
    let (name, _) = text.split_once('=')?;
    is_variable(name).then(|| format!("{name}=*** {}", hash(text)))
}

fn is_variable(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

/// An option that is one argument may have any sign in its value, but a command in it must stay in sight.
fn hide_option(text: &str) -> Option<String> {
    let (name, value) =
        text.split_once('=').filter(|(name, value)| name.starts_with('-') && !value.contains("$("))?;
    let kept = match value.split_once('=') {
        Some((variable, _)) if name == "--env" && is_variable(variable) => {
            &text[..=name.len() + variable.len()]
        }
        _ => SECRET_OPTION.is_match(name).then_some(name)?,
    };
    Some(format!("{kept}=*** {}", hash(text)))
}

/// Masks the secret parts, and adds a hash of the whole if there were any.
fn hide_in_text(text: &str) -> String {
    let mut masked = text.to_owned();
    // Most strings are single words, which spares compiling the patterns.
    if text.contains([':', '=', ' ']) {
        for part in SECRET_PARTS.iter() {
            let stars = |found: &Captures| {
                let after = &found[0][found[1].len() + found[2].len()..];
                format!("{}***{after}", &found[1])
            };
            masked = part.replace_all(&masked, stars).into_owned();
        }
    }
    let masked = mask_credentials(&masked);
    // Text that imitates a hash gets a real one, or it would compare equal to what it imitates.
    if masked == text && !text.contains(HASH_START) {
        masked.into_owned()
    } else {
        format!("{masked} {}", hash(text))
    }
}
