//! The YAML at the top of a skill or a rule. Agents forgive mistakes in it, so each key is read by itself.

use std::ops::Range;

use serde_json::Value;

use super::format::parse_yaml;
use crate::text::{Text, without_comments};

/// A key whose value will not parse is tried together with the lines after it, but only so often.
const MAX_TRIES: usize = 4;

/// One key of the front matter.
pub struct Field {
    pub lines: Range<usize>,
    /// The key and its value, as a table.
    pub value: Value,
}

/// The lines between the marks. Agents take more for a mark than three dashes alone.
pub fn lines_of(text: &Text<'_>) -> Option<Range<usize>> {
    let first = text.lines().position(|line| !without_comments(line).trim().is_empty())?;
    let is_mark =
        |line: usize| without_comments(text.line(line)).trim_start_matches('\u{feff}').starts_with("---");
    let end = is_mark(first).then(|| (first + 1..text.len()).find(|&line| is_mark(line)))??;
    Some(first + 1..end)
}

pub fn fields(text: &Text<'_>) -> Vec<Field> {
    let Some(all) = lines_of(text) else { return Vec::new() };
    let starts_key = |&line: &usize| {
        let (above, line) = (text.line(line - 1), text.line(line));
        !line.starts_with([' ', '\t', '-', '#', ':']) && line.contains(':') && !above.ends_with('\\')
    };
    let later = (all.start + 1..all.end).filter(starts_key);
    let starts: Vec<usize> = [all.start].into_iter().chain(later).chain([all.end]).collect();
    let parse = |lines: Range<usize>| {
        let written = without_comments(&text.join(lines.clone()));
        // Some parsers let a quoted value go on with no indent.
        let value = parse_yaml(&written).or_else(|_| parse_yaml(&written.replace('\n', "\n "))).ok()?;
        Some(Field { lines, value })
    };
    let (mut fields, mut at, mut failures) = (Vec::new(), 0, 0);
    while at + 1 < starts.len() {
        let field = parse(starts[at]..starts[at + 1]).or_else(|| {
            failures += 1;
            (failures <= MAX_TRIES).then(|| parse(starts[at]..all.end).or_else(|| parse(all.clone())))?
        });
        at = if field.as_ref().is_some_and(|field| field.lines.end == all.end) {
            starts.len()
        } else {
            at + 1
        };
        if field.as_ref().is_some_and(|field| field.lines == all) {
            // An alias needs its anchor, so the whole is one field.
            fields.clear();
        }
        fields.extend(field);
    }
    fields
}
