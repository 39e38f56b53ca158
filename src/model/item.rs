//! Items: what awaits a person, and what they decided.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Entry, EntryId, Family, Finding, Origin};
use crate::text::Key;

super::id!(ItemId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Held,
    Flagged,
    Unreviewed,
    Approved,
    Rejected,
    /// It no longer awaits anyone, because its text has left.
    Gone,
}

impl State {
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Held | Self::Flagged | Self::Unreviewed)
    }

    /// Whether we keep the text out of its file.
    pub fn is_out(self) -> bool {
        matches!(self, Self::Held | Self::Rejected)
    }
}

/// What a person says of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Approve { everywhere: bool },
    Reject,
}

/// What an item stands for, and so how it is put back or taken out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Subject {
    /// The cuts of its entry that name this item.
    Passage,
    /// All that its entry's writer did.
    Write,
    /// What agents changed in the file from this entry on.
    AgentWrites { first_entry: EntryId },
    /// The same lines in several projects.
    Spread,
    /// A file that is too large to judge, kept under this name in the state folder.
    Oversize { name: String },
    /// A link, with its content as bytes.
    Link { destination: Vec<u8> },
    /// The removal of such a link.
    Unlink { destination: Vec<u8> },
    /// Entries of a settings file; once taken out, with what is needed to put them back.
    Settings { removed: Option<serde_json::Value> },
    /// Rows of an agent's memory database, as they were.
    Rows { saved: serde_json::Value },
    /// Our own configuration, whose text is the item's.
    Config,
    /// Text that is kept out of every guarded thing, for as long as the item is rejected.
    KeptOut,
    /// Something to know about, with nothing to take out.
    Notice,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub id: ItemId,
    pub path: PathBuf,
    pub project: PathBuf,
    /// Text that returns to the same file has the same key, and so the same item.
    pub key: Key,
    pub state: State,
    /// Flagged for now, and to be held when the git operation ends.
    pub due: bool,
    /// The latest entry that raised it.
    pub entry: EntryId,
    pub subject: Subject,
    /// Untrusted and unmasked.
    pub text: String,
    pub findings: Vec<Finding>,
}

impl Item {
    pub fn has(&self, family: Family) -> bool {
        self.findings.iter().any(|finding| finding.family == family)
    }

    /// Whether it is flagged or unreviewed, and is not about to be held.
    pub fn is_flag(&self) -> bool {
        matches!(self.state, State::Flagged | State::Unreviewed) && !self.due
    }

    /// Whether it was raised for who wrote it or for the mode, and not for anything in its text.
    pub fn is_for_writer(&self) -> bool {
        [Family::Installer, Family::UnattendedAgent, Family::Locked]
            .into_iter()
            .any(|family| self.has(family))
            && self.findings.iter().all(|finding| finding.span.is_none())
    }

    /// The findings to show, which say so while a hold is waiting for git.
    pub fn shown_findings(&self) -> Vec<Finding> {
        let waiting =
            self.due.then(|| Finding::new(Family::Git, "It will be held when the git operation ends."));
        self.findings.iter().cloned().chain(waiting).collect()
    }

    /// The reasons, and then each origin that they do not tell.
    pub fn explanation(&self, entry: &Entry) -> Vec<String> {
        let mut lines = self.reasons();
        for origin in entry.origins_of_item(self) {
            if !lines.iter().any(|line| origin.is_told_by(line)) {
                lines.push(format!("{}: It was {origin}.", Family::Origin));
            }
        }
        lines
    }

    /// The reasons, for where the origins are shown by themselves.
    pub fn reasons_besides(&self, origins: &[&Origin]) -> Vec<String> {
        let findings = self.findings.iter().filter_map(|finding| finding.besides(origins)).collect();
        Self { findings, ..self.clone() }.reasons()
    }

    /// Each distinct reason, after its family.
    pub fn reasons(&self) -> Vec<String> {
        let mut reasons: Vec<String> = Vec::new();
        for finding in self.shown_findings() {
            let reason = format!("{}: {}", finding.family, finding.reason);
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
        reasons
    }
}
