//! The content of one alert, which is the same for every channel.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::dirs::Dirs;
use crate::inert;
use crate::journal::Journal;
use crate::model::{Action, Entry, EntryId, Item, Origin, State, Subject, Writer, word};
use crate::pending::arrival::Write;
use crate::pending::gravest_sentence;

const MAX_REASONS: usize = 20;
const JSON_EXCERPT: usize = 500;

static CAUGHT_UP: OnceLock<Timestamp> = OnceLock::new();

/// Text that was held before this moment may have been in its file while nothing was watching.
pub fn note_caught_up() {
    CAUGHT_UP.get_or_init(Timestamp::now);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Held,
    Flagged,
    Digest,
    Refused,
    Blocked,
    Unguarded,
    Downtime,
    Stopped,
    Paused,
    Unwatched,
    Uninstalled,
    #[default]
    Failure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    Ordinary,
    /// A hold only for who wrote the text, which is the same for every file of an install.
    HeldForWriter,
    /// Any other hold, or a guard that does not work.
    Urgent,
}

#[derive(Clone, Debug, Default)]
pub struct Alert {
    pub event: Event,
    pub time: Timestamp,
    pub path: PathBuf,
    pub entry: Option<EntryId>,
    pub item: Option<Item>,
    /// The bytes of the item's text that weighed most.
    pub sentence: Range<usize>,
    /// What raised the item.
    pub write: Option<Write>,
    pub writer: Option<Writer>,
    /// Where the agent got the item's text, outside sources first.
    pub origins: Vec<Origin>,
    /// What happened, when there is no item to say it.
    pub note: String,
    /// The files of a digest.
    pub files: Vec<PathBuf>,
    /// Whether the text stood in its file long enough for an agent to load it.
    pub was_live: bool,
}

impl Alert {
    pub fn plain(event: Event, path: &Path, note: &str) -> Self {
        Self {
            event,
            time: Timestamp::now(),
            path: path.to_owned(),
            note: note.to_owned(),
            ..Self::default()
        }
    }

    pub fn of(journal: &Journal, entry: Entry, item: Option<Item>) -> Self {
        let event = match (item.as_ref().map(|item| (&item.subject, item.state)), entry.action) {
            (Some((_, State::Held)), _) => Event::Held,
            (Some((_, State::Flagged)), _) => Event::Flagged,
            (Some((Subject::AgentWrites { .. }, _)), _) => Event::Digest,
            (_, Action::Held | Action::Expired) => Event::Held,
            (Some(_), _) | (_, Action::Flagged) => Event::Flagged,
            (None, Action::Refused) => Event::Refused,
            (None, Action::Blocked) => Event::Blocked,
            (None, Action::Downtime) => Event::Downtime,
            (None, Action::Paused) => Event::Paused,
            (None, Action::Unwatched) => Event::Unwatched,
            (None, _) if entry.detail.is_gate_removed => Event::Uninstalled,
            (None, _) => Event::Unguarded,
        };
        let was_held_late = entry.action != Action::Held || CAUGHT_UP.get().is_none_or(|&at| entry.time < at);
        let mut origins: Vec<Origin> =
            item.iter().flat_map(|item| entry.origins_of_item(item)).cloned().collect();
        origins.sort_by_key(|origin| std::cmp::Reverse(origin.kind));
        let note = match event {
            Event::Paused => format!("the guard is paused: {}", entry.detail.note),
            Event::Unwatched => "this folder is no longer watched".to_owned(),
            _ => entry.detail.note.clone(),
        };
        Self {
            origins,
            sentence: item.as_ref().map_or(0..0, |item| gravest_sentence(journal, item, &entry)),
            write: item.as_ref().map(|item| Write::of(item, &entry)),
            time: entry.time,
            entry: Some(entry.id),
            was_live: event == Event::Flagged || was_held_late,
            writer: Some(item.as_ref().map_or_else(|| entry.writer.clone(), |item| entry.writer_of(item.id))),
            item,
            ..Self::plain(event, &entry.path, &note)
        }
    }

    pub fn digest(dirs: &Dirs, changes: &[Self]) -> Option<Self> {
        let note = match changes.len() {
            0 => return None,
            1 => "agents changed 1 rule file that nobody has reviewed".to_owned(),
            number => format!("agents changed {number} rule files that nobody has reviewed"),
        };
        let files = changes.iter().map(|change| change.path.clone()).collect();
        Some(Self { files, ..Self::plain(Event::Digest, &dirs.state, &note) })
    }

    /// True for an alert that has no item.
    pub fn is_undecided(&self) -> bool {
        self.item.as_ref().is_none_or(|item| item.state.is_pending())
    }

    pub fn gravity(&self) -> Gravity {
        match self.event {
            Event::Held if self.item.as_ref().is_some_and(Item::is_for_writer) => Gravity::HeldForWriter,
            Event::Held | Event::Stopped | Event::Failure => Gravity::Urgent,
            _ => Gravity::Ordinary,
        }
    }

    fn reasons(&self) -> Vec<String> {
        let reasons = self.item.iter().flat_map(Item::reasons);
        reasons.take(MAX_REASONS).map(|reason| inert::line(&reason)).collect()
    }

    /// One inert line that quotes no guarded text.
    pub fn message(&self) -> String {
        let (path, note) = (inert::path(&self.path), inert::line(&self.note));
        match (&self.item, self.event) {
            (Some(item), _) => {
                let (event, mut reasons) = (word(&self.event), self.reasons().join(" "));
                if let Some(origin) = self.origins.first().filter(|origin| !origin.is_told_by(&reasons)) {
                    reasons += &inert::line(&format!(" It was {origin}."));
                }
                format!("{event} {path}: {reasons} See `ctxwarden show {}`", item.id)
            }
            (None, Event::Digest) => format!("{note}; see `ctxwarden review`"),
            (None, Event::Downtime | Event::Stopped | Event::Paused) => note,
            (None, _) => format!("{path}: {note}"),
        }
    }

    pub fn json(&self) -> Value {
        let item = self.item.as_ref();
        json!({
            "event": self.event,
            "time": self.time,
            "message": self.message(),
            "path": self.path.to_string_lossy(),
            "entry": self.entry,
            "writer": self.writer.as_ref().map(inert::masked_writer),
            "id": item.map(|item| item.id),
            "project": item.map(|item| item.project.to_string_lossy()),
            "reasons": self.reasons(),
            "origins": inert::origins_json(&self.origins),
            "untrusted_text": self.quotable_text().map(|text| inert::excerpt(text, JSON_EXCERPT)),
        })
    }

    /// Our own configuration is not quoted, since its alert command may carry a secret address.
    fn quotable_text(&self) -> Option<&str> {
        let item = self.item.as_ref().filter(|item| item.subject != Subject::Config)?;
        Some(item.text.as_str()).filter(|text| !text.trim().is_empty())
    }

    pub fn excerpt(&self, columns: usize) -> Option<String> {
        Some(inert::excerpt_at(self.quotable_text()?, self.sentence.clone(), columns))
    }
}
