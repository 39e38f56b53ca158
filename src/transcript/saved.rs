//! Recognises the call that makes a write.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::Saving;
use super::log::{Event, Log};
use super::rows::strings;
use super::tool::Tool;

/// Agents add to what they save: front matter, a date, a heading.
const CLOSE_PERCENT: usize = 70;
/// omp puts this word before the context of a lesson.
const ADDED_BY_AGENT: &str = "context";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    None,
    Close,
    /// The call has every word that was saved.
    Whole,
}

pub struct Saved<'a> {
    pub path: &'a Path,
    words: HashSet<&'a str>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}

impl<'a> Saved<'a> {
    pub fn new(saving: &Saving<'a>) -> Self {
        Self {
            path: saving.path,
            words: words(saving.added).filter(|word| *word != ADDED_BY_AGENT).collect(),
        }
    }

    pub fn likeness(&self, tool: &Tool, input: &Value) -> Likeness {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let is_aimed_here = match tool {
            Tool::WriteMemory => true,
            Tool::WriteFile | Tool::Shell { .. } => strings(input).iter().any(|text| text.contains(&*name)),
            _ => false,
        };
        if !is_aimed_here || self.words.is_empty() {
            return Likeness::None;
        }
        let text = strings(input).join("\n");
        let unescaped = text.replace("\\n", " ");
        let found: HashSet<&str> =
            words(&text).chain(words(&unescaped)).filter(|word| self.words.contains(word)).collect();
        match found.len() * 100 / self.words.len() {
            100 => Likeness::Whole,
            CLOSE_PERCENT.. => Likeness::Close,
            _ => Likeness::None,
        }
    }

    /// The place of the last call that is like the write, unless it failed.
    pub fn last_call(&self, log: &Log) -> Option<(usize, Likeness)> {
        let mut failed = HashSet::new();
        log.events.iter().enumerate().rev().find_map(|(at, (_, event))| match event {
            Event::Result { id, is_error: true, .. } | Event::Refusal { id, .. } => {
                failed.insert(id);
                None
            }
            Event::Call { id, name, input } if !failed.contains(id) => {
                Some((at, self.likeness(&Tool::of(name, input), input)))
                    .filter(|(_, like)| *like != Likeness::None)
            }
            _ => None,
        })
    }

    /// Drops what came after the write. A call that is only close may be an earlier draft, so it cuts nothing.
    pub fn cut_at_write(&self, family: &mut [Log]) {
        let calls = family.iter().enumerate().filter_map(|(member, log)| {
            let (at, likeness) = self.last_call(log)?;
            Some((log.events[at].0, member, at, likeness))
        });
        let Some((written, member, at, Likeness::Whole)) = calls.max_by_key(|call| call.0) else { return };
        family[member].events.truncate(at);
        for (_, log) in family.iter_mut().enumerate().filter(|(other, _)| *other != member) {
            log.events.retain(|(time, _)| written.is_none() || *time <= written);
        }
    }
}
