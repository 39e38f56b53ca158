//! What an agent's editing tools will make of a file.

use std::path::PathBuf;
use std::sync::Arc;

use crate::disk::MAX_BYTES;
use crate::engine::gate::Effect;

/// The bytes that may be compared or copied to work out one edit.
const MAX_WORK: usize = 256 << 20;

/// What one tool call does to one file. Paths are as the agent gave them.
#[derive(Clone, Debug, PartialEq)]
pub struct FileEdit {
    pub path: PathBuf,
    /// The file that it starts from, if the call moves one here.
    pub source: Option<PathBuf>,
    /// Shared, because one call may name many files.
    pub edit: Arc<Edit>,
    pub search: Search,
}

/// How an agent looks below its working folder for the file that was meant, if none is at the path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Search {
    Never,
    ByEnding,
    ByName,
    ForConflict,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Whole(String),
    Delete,
    Replace(Vec<Replacement>),
    /// Each hunk's old lines and new lines, context included.
    Hunks(Vec<(Vec<String>, Vec<String>)>),
    /// Lines that take the place of a range of the old ones, counted from 0.
    Splices(Vec<(std::ops::Range<usize>, Vec<String>)>),
    /// Text that goes in at a place that we cannot work out.
    Adds(String),
    /// Text for the agent's memory, whichever back end stores it.
    Lesson(String),
    Command(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Replacement {
    pub old: String,
    pub new: String,
    pub is_everywhere: bool,
}

impl FileEdit {
    pub fn new(path: impl Into<PathBuf>, edit: impl Into<Arc<Edit>>) -> Self {
        Self { path: path.into(), source: None, edit: edit.into(), search: Search::Never }
    }

    pub fn sought(self, search: Search) -> Self {
        Self { search, ..self }
    }

    /// A move writes the edited text to one file and deletes another.
    pub fn moved(self, to: Option<&str>) -> Vec<Self> {
        let Some(to) = to else { return vec![self] };
        let written = Self { source: Some(self.path.clone()), ..Self::new(to, self.edit) };
        vec![written, Self::new(self.path, Edit::Delete).sought(self.search)]
    }

    pub fn is_command(&self) -> bool {
        matches!(*self.edit, Edit::Command(_))
    }

    pub fn needs_search(&self) -> bool {
        self.search == Search::ForConflict || (self.search != Search::Never && !self.path.exists())
    }
}

impl Edit {
    /// Agents also match loosely, so an edit that does not fit the file is judged by the text that it brings.
    pub fn effect_on(&self, present: &str) -> Effect {
        let (result, brought): (_, Vec<&String>) = match self {
            Self::Whole(text) => return Effect::Becomes(Some(text.clone())),
            Self::Delete => return Effect::Becomes(None),
            Self::Adds(text) | Self::Lesson(text) => return Effect::Adds(text.clone()),
            Self::Command(command) => return Effect::Command(command.clone()),
            Self::Replace(steps) => (replaced(present, steps), steps.iter().map(|step| &step.new).collect()),
            Self::Hunks(hunks) => (patched(present, hunks), hunks.iter().flat_map(|(_, new)| new).collect()),
            Self::Splices(splices) => (
                spliced(present, splices).ok_or(Stop::Misfit),
                splices.iter().flat_map(|(_, new)| new).collect(),
            ),
        };
        match result {
            Ok(text) => Effect::Becomes(Some(text)),
            Err(Stop::PastLimit) => Effect::PastLimit,
            Err(Stop::Misfit) => {
                Effect::Adds(brought.into_iter().map(String::as_str).collect::<Vec<_>>().join("\n"))
            }
        }
    }
}

/// Why an edit's result is not known.
enum Stop {
    Misfit,
    PastLimit,
}

fn spend(work: &mut usize, bytes: usize) -> Result<(), Stop> {
    *work += bytes;
    if *work > MAX_WORK { Err(Stop::PastLimit) } else { Ok(()) }
}

fn replaced(present: &str, steps: &[Replacement]) -> Result<String, Stop> {
    let mut work = 0;
    steps.iter().try_fold(present.to_owned(), |text, step| {
        let old = step.old.replace("\r\n", "\n").replace('\r', "\n");
        let count = text.matches(&old).take(if step.is_everywhere { usize::MAX } else { 1 }).count();
        if count == 0 || old.is_empty() && !text.is_empty() {
            return Err(Stop::Misfit);
        }
        if text.len() - count * old.len() + count * step.new.len() > MAX_BYTES as usize {
            return Err(Stop::PastLimit);
        }
        spend(&mut work, text.len() + count * size_of::<&str>())?;
        Ok(text.replacen(&old, &step.new, count))
    })
}

fn patched(present: &str, hunks: &[(Vec<String>, Vec<String>)]) -> Result<String, Stop> {
    let mut lines: Vec<&str> = present.lines().collect();
    let (mut from, mut work) = (0, 0);
    for (old, new) in hunks {
        let mut at = if old.is_empty() { lines.len() } else { from };
        loop {
            let window = lines.get(at..at + old.len()).ok_or(Stop::Misfit)?;
            let mut compared = 0;
            let fits = window.iter().zip(old).all(|(line, old)| {
                compared += line.len() + old.len() + size_of::<&str>();
                line.trim() == old.trim()
            });
            spend(&mut work, compared)?;
            if fits {
                break;
            }
            at += 1;
        }
        spend(&mut work, lines.len() - at)?;
        lines.splice(at..at + old.len(), new.iter().map(String::as_str));
        if !old.is_empty() {
            from = at + new.len();
        }
    }
    Ok(joined(&lines))
}

fn spliced(present: &str, splices: &[(std::ops::Range<usize>, Vec<String>)]) -> Option<String> {
    let old: Vec<&str> = present.lines().collect();
    let mut splices: Vec<_> = splices.iter().collect();
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut lines, mut from) = (Vec::new(), 0);
    for (range, new) in splices {
        lines.extend(old.get(from..range.start.min(old.len()))?);
        lines.extend(new.iter().map(String::as_str));
        from = range.end.min(old.len());
    }
    lines.extend(&old[from..]);
    Some(joined(&lines))
}

fn joined(lines: &[&str]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}
