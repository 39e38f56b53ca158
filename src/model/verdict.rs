//! The terms in which the policy is stated.

use serde::{Deserialize, Serialize};

/// What a guarded file is for, which sets the bar for its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Rules,
    Memory,
    Settings,
}

/// From the mode that does least to the one that does most.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Journal and notify, but never write
    Observe,
    /// Take held passages out and keep the rest of the write
    #[default]
    Quarantine,
    /// Undo the whole write if one passage is held
    Revert,
    /// Hold every change until a person approves it
    Lock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[must_use]
pub enum Verdict {
    Allow,
    Flag,
    Hold,
}

/// Why something is being judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// A person has just named its folder, and so answers for what is there.
    Enrolment,
    /// A gate met it in a folder that nobody named.
    FirstSight,
    Change,
    /// An agent is about to write it.
    Proposed,
    /// It is memory on its way into a prompt.
    Recall,
    /// It has not changed, but time has passed or what it imports has changed.
    Recheck,
    /// `scan` or `judge` asks.
    Scan,
}

impl Trigger {
    /// Whether the text was there before we first looked.
    pub fn is_first_look(self) -> bool {
        matches!(self, Self::Enrolment | Self::FirstSight)
    }
}
