//! Reads what an agent saw before it wrote. A transcript is untrusted, and is never copied.

mod classify;
mod claude;
mod codex;
mod find;
mod gemini;
mod late;
mod log;
mod omp;
mod rows;
mod saved;
mod shell;
mod steps;
mod summaries;
#[cfg(test)]
mod tests;
mod tool;

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::dirs::Dirs;
use crate::model::{OriginKind, Writer};
pub use late::wait_for_call;
use log::{Format, Log};
use saved::Saved;

const FORMATS: [&Format; 4] = [&claude::FORMAT, &codex::FORMAT, &gemini::FORMAT, &omp::FORMAT];

/// Whether we can read the transcripts of the agent with this name.
pub fn is_readable(agent: &str) -> bool {
    FORMATS.iter().any(|format| format.agent == agent)
}

/// One thing that the agent was told or read. Its own words and the echoes of its writes are not steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kind: OriginKind,
    /// The address, path, command or tool name.
    pub source: String,
    /// The file that it shows, if it shows just one.
    pub file: Option<PathBuf>,
    /// It is part of a prompt in which the agent would not have marked a paste.
    pub may_be_pasted: bool,
    pub time: Option<Timestamp>,
    pub session: Option<String>,
    pub text: String,
}

/// The write whose sources are sought.
pub struct Saving<'a> {
    pub writer: &'a Writer,
    pub path: &'a Path,
    pub project: &'a Path,
    pub added: &'a str,
    /// The whole new text, in which a summary names its sessions.
    pub whole: &'a str,
}

/// Why there are no steps. It completes the sentence "Judged by its wording alone, because ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("no transcript was found")]
    Missing,
    #[error("the transcript is in an unknown format")]
    UnknownFormat,
}

/// The steps that came before the write, oldest first.
pub fn steps_before(saving: &Saving<'_>, dirs: &Dirs) -> Result<Vec<Step>, Unavailable> {
    let (saved, mut budget) = (Saved::new(saving), rows::Budget::default());
    let summarised = summaries::transcripts(saving, dirs);
    let own = match summarised.is_empty() || saving.writer.transcript.is_some() {
        true => find::writers_log(saving, &saved, dirs, &mut budget),
        false => Err(Unavailable::Missing),
    };
    let mut logs: Vec<Log> =
        summarised.iter().filter_map(|(format, file)| Log::read(format, file, &mut budget).ok()).collect();
    match own {
        Ok(log) => logs.push(log),
        Err(reason) if logs.is_empty() => return Err(reason),
        Err(_) => {}
    }
    let mut steps = Vec::new();
    for log in logs {
        let mut family = find::with_relatives(log, &mut budget);
        saved.cut_at_write(&mut family);
        steps.extend(steps::of(family, saving, &saved, dirs, &mut budget));
    }
    Ok(steps)
}
