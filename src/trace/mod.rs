//! The life of a text: where it came from, who wrote it, where it stood, and which sessions loaded it.

mod history;
pub mod lifetimes;
mod needle;
pub mod outages;
mod place;
mod relevant;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::journal::Journal;
use crate::model::{Entry, EntryId, Origin, Writer};
use crate::text::Change;
use crate::words::local_time;
use history::History;
use lifetimes::between;
pub use needle::{Needle, prompt_key};
use outages::Outage;
pub use place::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Origin,
    Write,
    Load,
    Removal,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub role: Role,
    pub time: Timestamp,
    pub path: PathBuf,
    /// Who read, wrote, loaded or removed the text.
    pub actor: Writer,
    pub entry: Option<EntryId>,
    pub origin: Option<Origin>,
    /// What happened, in a word or two, such as `refused` or `rolled back`.
    pub outcome: &'static str,
}

#[derive(Debug, Default)]
pub struct Trace {
    /// Oldest first.
    pub events: Vec<Event>,
    pub places: Vec<Place>,
    /// Sentences on what the journal cannot tell.
    pub unknowns: Vec<String>,
}

/// What limits our view, besides the journal.
pub struct Blindness<'a> {
    pub outages: &'a [Outage],
    /// The agents on this machine that have no working hooks.
    pub agents_without_hooks: &'a [&'static str],
}

/// One trace for each needle.
pub fn follow(journal: &Journal, needles: &[Needle], blindness: &Blindness<'_>) -> Result<Vec<Trace>> {
    if needles.is_empty() {
        return Ok(Vec::new());
    }
    let (history, first_reads) = (History::read(journal, needles)?, journal.first_reads()?);
    let mut traces = Vec::new();
    for needle in needles {
        let mut trace = Trace::default();
        for path in history.files.keys() {
            let (mut place, events) = Place::replay(&history, path, needle, blindness.outages);
            if !events.is_empty() {
                trace.events.extend(events);
                trace.events.extend(place.loads(journal)?);
                trace.places.push(place);
            }
        }
        trace.events.sort_by_key(|event| (event.time, event.role));
        // One reading can be the origin of several writes.
        let mut seen = Vec::new();
        trace.events.retain(|event| {
            let Some(origin) = &event.origin else { return true };
            let reading = (origin.source.clone(), origin.time, event.actor.session.clone());
            !seen.contains(&reading) && {
                seen.push(reading);
                true
            }
        });
        trace.unknowns.extend(trace.unknown_loads(&first_reads, blindness.agents_without_hooks));
        let dropped = "`ctxwarden gc` has dropped old versions, so the text may also have been in those.";
        trace.unknowns.extend(history.has_dropped_versions.then(|| dropped.to_owned()));
        traces.push(trace);
    }
    Ok(traces)
}

/// The lines that an entry added, or else those of its items or its row. Empty if `gc` has dropped them.
pub fn text_of(journal: &Journal, entry: &Entry) -> Result<String> {
    let (before, written) =
        journal.kept_pair(entry.before, entry.written).unwrap_or_default().unwrap_or_default();
    let change = Change::between(&before, &written);
    let mut parts = vec![change.after.join(change.added())];
    if parts[0].trim().is_empty() {
        for &id in &entry.detail.items {
            parts.extend(journal.find_item(id)?.map(|item| item.text));
        }
    }
    if entry.detail.items.is_empty() {
        parts.extend(journal.row_of(entry)?);
    }
    Ok(parts.join("\n").trim().to_owned())
}

impl Trace {
    pub fn sessions_that_loaded(&self) -> usize {
        let loads = self.events.iter().filter(|event| event.role == Role::Load);
        loads
            .map(|event| (&event.actor.agent, &event.actor.session))
            .collect::<std::collections::HashSet<_>>()
            .len()
    }

    /// For how long the text was in at least one place.
    pub fn time_live(&self, now: Timestamp) -> Duration {
        let mut stays: Vec<_> = self.places.iter().flat_map(|place| place.stays(now)).collect();
        stays.sort();
        let (mut total, mut counted_to) = (Duration::ZERO, Timestamp::UNIX_EPOCH);
        for (from, to) in stays {
            total += between(from.max(counted_to), to);
            counted_to = counted_to.max(to);
        }
        total
    }

    fn unknown_loads(&self, first_reads: &[(String, Timestamp)], without_hooks: &[&str]) -> Vec<String> {
        let stays = self.places.iter().flat_map(|place| place.stays(Timestamp::MAX));
        let Some(start) = stays.map(|(from, _)| from).min() else { return Vec::new() };
        let without = (!without_hooks.is_empty()).then(|| {
            let names = without_hooks.join(", ");
            format!("Loads by {names} may be missing, since no hooks are installed; see `ctxwarden hooks install`.")
        });
        let mut sentences = Vec::new();
        if first_reads.is_empty() {
            sentences.push("Loads are unknown: only agents' hooks report them, and none has.".to_owned());
        } else if self.places.iter().any(Place::is_unreported) {
            let sentence = "Some loads may be missing: the text was in a file whose loading no hook has reported. \
                            Agents read some files, such as those in subfolders, without calling a hook.";
            sentences.push(sentence.to_owned());
        }
        for (agent, first) in first_reads.iter().filter(|(_, first)| *first > start) {
            sentences.push(format!("Loads by {agent} are known only from {}.", local_time(*first)));
        }
        sentences.into_iter().chain(without).collect()
    }
}
