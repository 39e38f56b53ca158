//! YAML.
//!
//! No maintained parser keeps comments, so edits are guessed from indentation, smallest first,
//! until the real parser confirms one.

use std::ops::Range;

use serde_json::{Value, json};

use super::{Edit, Error, Step};

pub fn parse(text: &str) -> Result<Value, Error> {
    let error = |line, cause: &str| Error::Syntax { format: "YAML", line, cause: cause.to_owned() };
    let read = || {
        let mut value: serde_yaml_ng::Value = serde_yaml_ng::from_str(text)?;
        value.apply_merge().map(|()| value)
    };
    let value = read().map_err(|cause| {
        // The parser's message is not used, because it may quote a credential.
        let line = cause.location().map_or(1, |place| place.line());
        error(line, "wrong indentation or quoting, or a repeated key")
    })?;
    serde_json::to_value(untagged(value)).map_err(|_| error(1, "a key is not text"))
}

/// A tag would otherwise turn into a table around its value.
fn untagged(value: serde_yaml_ng::Value) -> serde_yaml_ng::Value {
    use serde_yaml_ng::Value::{Mapping, Sequence, Tagged};
    match value {
        Tagged(tagged) => untagged(tagged.value),
        Sequence(items) => items.into_iter().map(untagged).collect(),
        Mapping(members) => {
            let members = members.into_iter();
            Mapping(members.map(|(name, value)| (untagged(name), untagged(value))).collect())
        }
        plain => plain,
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
            for line in serde_yaml_ng::to_string(&value).ok()?.lines() {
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
