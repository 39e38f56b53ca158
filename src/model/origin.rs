//! Where an agent got the text that it saved.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::text::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OriginKind {
    /// What the person typed.
    User,
    /// The project's own files, and the output of its own commands.
    Project,
    /// Pages, searches, MCP results, fetched issues, dependencies, downloads and pasted text.
    Outside,
}

/// Every string is untrusted, and has its credentials masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The saved lines that came from here.
    pub lines: Vec<Key>,
    pub kind: OriginKind,
    /// The address, path, command or tool name.
    pub source: String,
    /// When the agent read it, if the transcript says.
    pub time: Option<Timestamp>,
    /// The session that read it, which for a summary or a copied memory is not the one that wrote.
    pub session: Option<String>,
    /// The start of the part that matches.
    pub excerpt: String,
}

impl Origin {
    /// The time is left out of the comparison, since a reason was worded in the time zone of its day.
    pub fn is_told_by(&self, reason: &str) -> bool {
        reason.contains(&format!("aken from {}", self.name()))
    }

    /// What was read, in a few words.
    pub fn name(&self) -> &str {
        if self.kind == OriginKind::User { "what the user typed" } else { &self.source }
    }
}

/// It leaves out the excerpt, so it is safe to show to an agent.
impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = self.time.map(crate::words::time_of_day);
        match (self.kind, time) {
            (OriginKind::User, None) => write!(formatter, "taken from what the user typed"),
            (OriginKind::User, Some(time)) => write!(formatter, "taken from what the user typed at {time}"),
            (_, None) => write!(formatter, "taken from {}, which the agent read", self.source),
            (_, Some(time)) => {
                write!(formatter, "taken from {}, which the agent read at {time}", self.source)
            }
        }
    }
}
