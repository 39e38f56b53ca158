//! A `.env` file, read as one table of variables. A line that sets none is skipped, so it never fails to parse.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::{Edit, Step};

/// The one key of the document, so that no rule for another format can match a variable.
pub const TABLE: &str = "dotenv";

/// The agents' readers differ on where a quoted value of several lines ends, so each line is read by itself.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#""((?:[^"\\\r\n]|\\.)*)"|'([^'\r\n]*)'|`([^`\r\n]*)`|([^\r\n]*?)(?:[ \t]+#[^\r\n]*)?$"#;
    let source = format!(
        r#"(?mR)^[^\S\r\n]*(?:export[ \t]+)?([\w.-]+)\s*[=:][ \t]*(?:{value})[^\r\n]*(?:\r\n|[\r\n])?"#
    );
    Regex::new(&source).expect("the pattern is tested")
});

/// Each variable's lines, name and value.
pub fn assignments(text: &str) -> impl Iterator<Item = (Range<usize>, &str, &str)> {
    ASSIGNMENT.captures_iter(text).filter_map(|found| {
        let value = found.iter().skip(2).flatten().next()?.as_str().trim();
        Some((found.get(0)?.range(), found.get(1)?.as_str(), value))
    })
}

/// A variable that is set several times has a list, since readers differ on which value wins.
pub fn parse(text: &str) -> Value {
    let mut variables = Map::new();
    for (_, name, value) in assignments(text) {
        match variables.get_mut(name) {
            Some(Value::Array(values)) => values.push(value.into()),
            Some(first) => *first = json!([first, value]),
            None => drop(variables.insert(name.to_owned(), value.into())),
        }
    }
    json!({ TABLE: variables })
}

pub fn edit(text: &str, edit: &Edit) -> Option<String> {
    let [_, Step::Key(name)] = edit.pointer() else { return None };
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let line = |value: &Value| {
        let value = value.as_str()?;
        let quote = ["", "'", "\""].into_iter().find(|quote| match *quote {
            "" => !value.contains([' ', '#', '\'', '"', '`']),
            quote => !value.contains(quote),
        })?;
        Some(format!("{name}={quote}{value}{quote}{end}"))
    };
    let mut new = match edit {
        Edit::Set(_, Value::Array(values)) => values.iter().map(line).collect::<Option<String>>()?,
        Edit::Set(_, value) => line(value)?,
        Edit::Remove(_) => String::new(),
        Edit::Append(..) => return None,
    };
    let (mut edited, mut done) = (String::new(), 0);
    for (lines, ..) in assignments(text).filter(|(_, found, _)| found == name) {
        edited += &text[done..lines.start];
        edited += &std::mem::take(&mut new);
        done = lines.end;
    }
    edited += &text[done..];
    if !new.is_empty() && !edited.is_empty() && !edited.ends_with(['\r', '\n']) {
        edited += end;
    }
    Some(edited + &new)
}
