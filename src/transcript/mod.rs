//! Reads what an agent saw before it wrote. A transcript is untrusted, and is never copied.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::dirs::Dirs;
use crate::model::{OriginKind, Writer};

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
pub fn steps_before(_saving: &Saving<'_>, _dirs: &Dirs) -> Result<Vec<Step>, Unavailable> {
    Err(Unavailable::Missing)
}
