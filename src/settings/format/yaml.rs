//! YAML.
//!
//! No maintained parser keeps comments, so edits are guessed from indentation, smallest first,
//! until the real parser confirms one.

use std::ops::Range;

use serde_json::{Value, json};

use super::{Edit, Error, Step};
use crate::limits::{Exceeded, MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_VALUES};

pub fn parse(text: &str) -> Result<Value, Error> {
    // The budget counts what an alias brings each time that it is used.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            max_recorded_anchor_bytes: MAX_EXPANDED_BYTES,
            max_recorded_anchor_events: 2 * MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        },
        emit_comments: false,
        with_snippet: false,
        // Agents read YAML 1.2, where `no` and `1_000` are text.
        strict_booleans: true,
        allow_numeric_underscores: false,
        leading_zero_numbers_as_strings: true,
        ignore_binary_tag_for_string: true,
        reject_tagged_field_names: false,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| match exceeded(&error) {
        Some(limit) => limit.into(),
        // The parser's message is not used, because it may quote a credential.
        None => Error::Syntax {
            format: "YAML",
            line: error.location().map_or(1, |place| place.line() as usize),
            cause: "wrong indentation or quoting, or a repeated key".to_owned(),
        },
    })
}

fn exceeded(error: &serde_saphyr::Error) -> Option<Exceeded> {
    use serde_saphyr::Error::{AliasError, Budget};
    use serde_saphyr::budget::BudgetBreach as Breach;
    match error {
        Budget { breach: Breach::Depth { .. }, .. } => Some(Exceeded::Depth),
        Budget { breach: Breach::ScalarBytes { .. } | Breach::RecordedAnchorBytes { .. }, .. } => {
            Some(Exceeded::Expansion)
        }
        Budget { .. } => Some(Exceeded::Values(MAX_VALUES)),
        AliasError { error, .. } => exceeded(error),
        // The scanner looks ahead through brackets, and meets a limit of its own before the budget does.
        _ => error.to_string().contains("recursion limit").then_some(Exceeded::Depth),
    }
}

struct Lines<'a> {
    lines: Vec<&'a str>,
    line_end: &'a str,
}

impl Lines<'_> {
    fn content(&self, index: usize) -> &str {
        self.lines[index].trim()
    }

    fn indent(&self, index: usize) -> usize {
        self.lines[index].len() - self.lines[index].trim_start_matches(' ').len()
    }

    fn is_content(&self, index: usize) -> bool {
        !matches!(self.content(index), "" | "---") && !self.content(index).starts_with('#')
    }

    fn is_item(&self, index: usize) -> bool {
        self.content(index).split(' ').next() == Some("-")
    }

    /// The blocks at the outermost level of a range. Comments between them belong to none.
    fn blocks(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let mut blocks: Vec<Range<usize>> = Vec::new();
        for index in range.filter(|index| self.is_content(*index)) {
            let is_inside = |start: usize| {
                // A key's list may stand at the key's own indentation.
                self.indent(index) > self.indent(start) || self.is_item(index) && !self.is_item(start)
            };
            match blocks.last_mut() {
                Some(block) if is_inside(block.start) => block.end = index + 1,
                _ => blocks.push(index..index + 1),
            }
        }
        blocks
    }

    fn children(&self, block: Option<&Range<usize>>) -> Vec<Range<usize>> {
        self.blocks(block.map_or(0..self.lines.len(), |block| block.start + 1..block.end))
    }

    /// The block of each step, for as far as the document is written in blocks.
    fn trail(&self, pointer: &[Step]) -> Vec<Range<usize>> {
        let mut trail = Vec::new();
        for step in pointer {
            let mut children = self.children(trail.last()).into_iter();
            let child = match step {
                Step::Index(index) => children.nth(*index),
                Step::Key(name) => children.find(|block| {
                    let written = self.content(block.start).split(':').next();
                    written.is_some_and(|written| written.trim_matches(['"', '\'', ' ']) == name)
                }),
            };
            let Some(child) = child else { break };
            trail.push(child);
        }
        trail
    }

    /// The text with a range replaced by a value. Lines that are only a comment stay.
    fn replace(&self, range: Range<usize>, indent: usize, value: Option<Value>) -> Option<String> {
        let mut text = self.lines[..range.start].concat();
        if let Some(value) = value {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push_str(self.line_end);
            }
            for line in serde_saphyr::to_string(&value).ok()?.lines() {
                text.extend([&" ".repeat(indent), line, self.line_end]);
            }
        }
        let comments = range.clone().filter(|index| self.content(*index).starts_with('#'));
        text.extend(comments.chain(range.end..self.lines.len()).map(|index| self.lines[index]));
        Some(text)
    }

    fn append(&self, block: Option<&Range<usize>>, value: Value) -> Option<String> {
        let last = self.children(block).pop()?;
        self.replace(last.end..last.end, self.indent(last.start), Some(value))
    }
}

pub fn edit(text: &str, edit: &Edit, wanted: &Value, is_right: &dyn Fn(&str) -> bool) -> Option<String> {
    let lines = Lines {
        lines: text.split_inclusive('\n').collect(),
        line_end: if text.contains("\r\n") { "\r\n" } else { "\n" },
    };
    let pointer = edit.pointer();
    let trail = lines.trail(pointer);
    let smallest = match (edit, pointer.last()?) {
        (Edit::Remove(_), _) => trail.last().and_then(|block| lines.replace(block.clone(), 0, None)),
        (Edit::Append(_, value), _) => lines.append(trail.last(), json!([value])),
        (Edit::Set(_, value), Step::Key(name)) => lines.append(trail.last(), json!({ name: value })),
        (Edit::Set(..), Step::Index(_)) => None,
    };
    let rewritten = trail.iter().enumerate().rev().filter_map(|(depth, block)| {
        let Step::Key(name) = &pointer[depth] else { return None };
        let value = Step::follow(wanted, &pointer[..=depth])?;
        lines.replace(block.clone(), lines.indent(block.start), Some(json!({ name: value })))
    });
    let whole = std::iter::once_with(|| lines.replace(0..lines.lines.len(), 0, Some(wanted.clone())));
    let mut guesses = smallest.into_iter().chain(rewritten).chain(whole.flatten());
    guesses.find(|guess| is_right(guess))
}
