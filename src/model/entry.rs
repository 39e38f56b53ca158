//! Entries: one for each thing that happened.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Commit, Family, Item, ItemId, Origin, State, Writer};
use crate::text::{Cut, Key, key, line_keys};

/// Starts the note of a move, and the old path follows.
pub const MOVED_FROM: &str = "moved from ";

super::id!(EntryId);

/// Names a file's content by its hash.
pub type Version = [u8; 32];

pub fn version_of(content: &[u8]) -> Version {
    blake3::hash(content).into()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Enrolled,
    Created,
    Changed,
    Deleted,
    Moved,
    Held,
    Flagged,
    Approved,
    Rejected,
    Reopened,
    Edited,
    Restored,
    RolledBack,
    Expired,
    Recovered,
    Unguarded,
    Refused,
    Blocked,
    Watched,
    Unwatched,
    Paused,
    Resumed,
    Configured,
    Collected,
    Started,
    Stopped,
    Downtime,
    /// Never written: it stands for an entry that can no longer be read.
    Damaged,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// What happened, in words that quote no guarded text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// The items that this entry raised or decided.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<ItemId>,
    /// What the items were raised for. An item's own findings are replaced when it is raised again.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub families: BTreeSet<Family>,
    /// Where the passage items stand in the written version, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<ItemCut>,
    /// Format 2 did not end a line at a lone carriage return, so its cuts number the lines differently.
    #[serde(skip)]
    pub counts_line_feeds_only: bool,
    /// The commits that added the lines which git brought.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<ItemsCommit>,
    /// Where the agent got the lines that it added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<Origin>,
    /// The item that stands for all those which the same decision covered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_with: Option<ItemId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Accepted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<Imported>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_gate_removed: bool,
    /// When a downtime began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// When a pause is to end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The gap that this entry reports left held text in its file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_uncleaned: bool,
}

/// How things stood for a flag that was accepted with many others, so that this can be undone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accepted {
    /// The entry that stands for them all.
    pub with: EntryId,
    pub state: State,
    /// Which of the item's lines were already approved, not counting blank ones.
    pub approved_before: Vec<usize>,
}

/// The approvals that an import added, so that it can be undone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Imported {
    /// The bytes of the project's path. `None` is everywhere.
    pub project: Option<Vec<u8>>,
    /// The lines' keys, one after another, in hex.
    pub lines: String,
}

impl Imported {
    pub fn project(&self) -> Option<&Path> {
        self.project.as_deref().map(|bytes| Path::new(OsStr::from_bytes(bytes)))
    }

    pub fn lines(&self) -> Vec<Key> {
        hex::decode(&self.lines).unwrap_or_default().as_chunks().0.to_vec()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemCut {
    pub item: ItemId,
    #[serde(flatten)]
    pub cut: Cut,
}

/// A commit, and those of the entry's items that it added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemsCommit {
    pub items: Vec<ItemId>,
    #[serde(flatten)]
    pub commit: Commit,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: EntryId,
    pub time: Timestamp,
    /// The state folder, for what concerns no file.
    pub path: PathBuf,
    pub action: Action,
    pub writer: Writer,
    /// The file as it was, as the writer left it, and as we left it. `None` is no file.
    pub before: Option<Version>,
    pub written: Option<Version>,
    pub after: Option<Version>,
    pub detail: Detail,
}

impl Entry {
    /// Where the agent got any of these lines.
    pub fn origins_of(&self, lines: impl IntoIterator<Item = Key>) -> Vec<&Origin> {
        let lines: std::collections::HashSet<Key> = lines.into_iter().collect();
        self.detail
            .origins
            .iter()
            .filter(|origin| origin.lines.iter().any(|line| lines.contains(line)))
            .collect()
    }

    pub fn origins_of_item(&self, item: &Item) -> Vec<&Origin> {
        self.origins_of(line_keys(&item.text).chain([key(&item.text)]))
    }

    /// Who wrote one of the entry's items. One pull can bring lines from many commits.
    pub fn writer_of(&self, item: ItemId) -> Writer {
        let own = self.detail.commits.iter().find(|commit| commit.items.contains(&item));
        own.map_or_else(|| self.writer.clone(), |own| self.writer.clone().with_commit(own.commit.clone()))
    }
}
