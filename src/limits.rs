//! Limits on JSON, TOML and YAML that others write, checked before a parser builds anything.
//! `docs/reliability.md` lists them.

use std::sync::LazyLock;

use jsonc_parser::tokens::Token;
use regex::{Captures, Regex};
use serde_json::Value;
use toml_parser::lexer::TokenKind;
use toml_parser::parser::{RecursionGuard, parse_document};

/// Well below the 128 levels that serde_json reads, so whatever passes can be stored and read back.
pub const MAX_DEPTH: usize = 64;
/// Claude Code keeps its history in a JSON settings file, so that format gets more room.
const MAX_JSON_VALUES: usize = 250_000;
pub const MAX_VALUES: usize = 100_000;
pub const MAX_EXPANDED_BYTES: usize = 8 << 20;
pub const MAX_ENTRIES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exceeded {
    #[error("it is nested past the limit of {MAX_DEPTH} levels")]
    Depth,
    #[error("it is past the limit of {0} keys and values")]
    Values(usize),
    #[error("it expands past the limit of {} MiB", MAX_EXPANDED_BYTES >> 20)]
    Expansion,
    #[error("it is past the limit of {MAX_ENTRIES} guarded entries")]
    Entries,
}

/// A syntax error is left for the parser to report.
pub fn check_json(text: &str) -> Result<(), Exceeded> {
    let mut scanner = jsonc_parser::Scanner::new(text, &Default::default());
    let (mut depth, mut values) = (0_usize, 0);
    while let Ok(Some(token)) = scanner.scan() {
        match token {
            Token::OpenBrace | Token::OpenBracket => (depth, values) = (depth + 1, values + 1),
            Token::CloseBrace | Token::CloseBracket => depth = depth.saturating_sub(1),
            Token::Comma | Token::Colon => {}
            _ => values += 1,
        }
        check(depth, values, MAX_JSON_VALUES)?;
    }
    Ok(())
}

/// JavaScript writes half of a surrogate pair as it is, which Rust's strings cannot hold.
pub fn parse_javascript_json<T: serde::de::DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}")
            .expect("the pattern is valid")
    });
    serde_json::from_str(text).or_else(|error| {
        if !error.is_syntax() {
            return Err(error);
        }
        let whole = |found: &Captures| found.get(1).map_or("\u{fffd}", |kept| kept.as_str()).to_owned();
        serde_json::from_str(&ESCAPES.replace_all(text, whole))
    })
}

fn check(depth: usize, values: usize, max_values: usize) -> Result<(), Exceeded> {
    if depth > MAX_DEPTH {
        return Err(Exceeded::Depth);
    }
    if values > max_values { Err(Exceeded::Values(max_values)) } else { Ok(()) }
}

/// For depth that the text does not show: an alias inside an alias, or a key under a TOML header.
pub fn check_depth(value: &Value) -> Result<(), Exceeded> {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    if depth(value) > MAX_DEPTH { Err(Exceeded::Depth) } else { Ok(()) }
}

pub struct TomlError {
    pub line: usize,
    /// It may quote the text.
    pub message: String,
    pub exceeded: Option<Exceeded>,
}

/// The parser limits brackets and dotted keys each by themselves, but one inside the other multiplies the depth.
pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, TomlError> {
    let error = |at: usize, message: String, exceeded| {
        let line = 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
        TomlError { line, message, exceeded }
    };
    let (mut tokens, mut open, mut depth, mut values) = (Vec::new(), Vec::new(), 0, 0);
    for token in toml_parser::Source::new(text).lex() {
        match token.kind() {
            TokenKind::Dot => depth += 1,
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => {
                (depth, values) = (depth + 1, values + 1);
                open.push(depth);
            }
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => depth = open.pop().unwrap_or(0),
            TokenKind::Comma => depth = open.last().copied().unwrap_or(0),
            TokenKind::Newline if open.is_empty() => depth = 0,
            TokenKind::Newline | TokenKind::Whitespace | TokenKind::Comment | TokenKind::Equals => {}
            _ => values += 1,
        }
        // Punctuation costs memory too, and no valid file has this much of it for each value.
        check(depth, values.max(tokens.len() / 16), MAX_VALUES)
            .map_err(|limit| error(token.span().start(), limit.to_string(), Some(limit)))?;
        tokens.push(token);
    }
    // The parser goes on building after a syntax error, where the count above may not hold.
    let mut mistake: Option<toml_parser::ParseError> = None;
    parse_document(&tokens, &mut RecursionGuard::new(&mut (), MAX_DEPTH as u32), &mut mistake);
    if let Some(mistake) = mistake {
        let at = mistake.unexpected().or(mistake.context()).map_or(0, |span| span.start());
        return Err(error(at, mistake.description().to_owned(), None));
    }
    toml::from_str(text)
        .map_err(|cause| error(cause.span().map_or(0, |span| span.start), cause.message().to_owned(), None))
}
