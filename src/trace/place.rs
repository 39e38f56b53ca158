//! What happened to a text in one file or store.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::history::{Effect, History, Lines};
use super::lifetimes::{Lifetime, between, unseen_since};
use super::outages::Outage;
use super::{Event, Needle, Role, prompt_key};
use crate::journal::{Journal, Read};
use crate::model::{Action, Certainty, Entry, Kind, Writer};
use crate::text::{Key, key, line_keys};

#[derive(Debug, Default)]
pub struct Place {
    pub path: PathBuf,
    /// The first matching line. It is untrusted.
    pub text: String,
    pub lifetime: Lifetime,
    /// The agent deleted the row itself, at a time that no entry gives.
    pub is_forgotten: bool,
    /// When it came, and when it went. Text that was taken out on sight did both at once.
    stays: Vec<(Timestamp, Option<Timestamp>)>,
    prompt_keys: HashSet<Key>,
    has_reads: bool,
}

impl Place {
    pub(super) fn replay(
        history: &History,
        path: &Path,
        needle: &Needle,
        outages: &[Outage],
    ) -> (Self, Vec<Event>) {
        let own =
            |lines: &Lines| -> Lines { lines.iter().filter(|line| needle.claims(line)).cloned().collect() };
        let (mut place, mut events) = (Self { path: path.to_owned(), ..Self::default() }, Vec::new());
        let (mut live, mut earlier) = (Lines::new(), None);
        for step in &history.files[path] {
            let entry = &step.entry;
            let (before, written, left) = match &step.effect {
                Effect::Versions { before, written, left } => (own(before), own(written), own(left)),
                Effect::Parts { came, went } => {
                    let written = &live | &own(came);
                    (Lines::new(), written.clone(), &written - went)
                }
                Effect::Stopped(lines) => {
                    events.extend(place.stopped(entry, &own(lines)));
                    continue;
                }
            };
            let came = &(&written | &left) - &live;
            if !came.is_empty() {
                // With no sign of its arrival, this entry's writer is not to blame.
                let is_older = came.is_subset(&before);
                place.lifetime.has_missing_versions |= is_older;
                place.lifetime.was_enrolled |= entry.action == Action::Enrolled;
                place.lifetime.unseen +=
                    between(unseen_since(entry, earlier, outages).unwrap_or(entry.time), entry.time);
                events.extend(match is_older {
                    true => {
                        vec![Event { actor: Writer::default(), ..event(Role::Write, entry, "already there") }]
                    }
                    false => writes(entry, &came, arrival(entry.action)),
                });
                place.arrive(entry.time, &came);
            }
            let is_taken_out = !written.is_subset(&left);
            if is_taken_out || (came.is_empty() && !live.is_subset(&left)) {
                events.push(removal(entry, is_taken_out));
            }
            if let Some((_, to @ None)) = place.stays.last_mut().filter(|_| left.is_empty()) {
                *to = Some(entry.time);
            }
            place.lifetime.set_live(!left.is_empty(), entry.time);
            earlier = Some(entry).filter(|entry| entry.before.or(entry.written).is_some()).or(earlier);
            live = left;
        }
        let is_forgotten =
            |row: &String| history.forgotten.iter().any(|(store, text)| store == path && text == row);
        if let Some((from, to)) =
            place.stays.last_mut().filter(|_| !live.is_empty() && live.iter().all(is_forgotten))
        {
            (*to, place.is_forgotten) = (Some(*from), true);
            place.lifetime.set_live(false, *from);
        }
        if history.secret.contains(&place.text) {
            "(a line with a credential)".clone_into(&mut place.text);
        }
        (place, events)
    }

    fn arrive(&mut self, time: Timestamp, lines: &Lines) {
        if self.stays.last().is_none_or(|(_, to)| to.is_some()) {
            self.stays.push((time, None));
        }
        self.note(lines);
    }

    fn note(&mut self, lines: &Lines) {
        if self.text.is_empty() {
            self.text = lines.first().cloned().unwrap_or_default();
        }
        self.prompt_keys.extend(lines.iter().flat_map(|text| text.lines().chain([&**text])).map(prompt_key));
    }

    fn stopped(&mut self, entry: &Entry, lines: &Lines) -> Vec<Event> {
        self.note(lines);
        match entry.writer.tool {
            _ if lines.is_empty() => Vec::new(),
            Some(_) => writes(entry, lines, "refused"),
            None => vec![event(Role::Removal, entry, "withheld")],
        }
    }

    /// The first load by each session that had the text.
    pub(super) fn loads(&mut self, journal: &Journal) -> Result<Vec<Event>> {
        let mut reads = journal.reads(&self.path)?;
        self.has_reads = !reads.is_empty();
        let had_text = |read: &Read| match &read.lines {
            Some(sent) => {
                !sent.is_disjoint(&self.prompt_keys)
                    && self.stays.first().is_some_and(|(from, _)| *from <= read.time)
            }
            None => self.stays(Timestamp::MAX).any(|(from, to)| from <= read.time && read.since <= to),
        };
        let mut seen = HashSet::new();
        reads.retain(|read| had_text(read) && seen.insert((read.agent.clone(), read.session.clone())));
        let load = |read: Read| {
            // The agent read the file before the hook that tells us of it.
            let ended = self.stays.iter().rfind(|(from, _)| *from <= read.time).and_then(|(_, to)| *to);
            let time = ended.filter(|&to| read.lines.is_none() && to < read.time).unwrap_or(read.time);
            let (agent, session) = (Some(read.agent), Some(read.session));
            let actor = Writer {
                kind: Kind::Agent,
                certainty: Certainty::Exact,
                agent,
                session,
                ..Writer::default()
            };
            Event {
                role: Role::Load,
                time,
                path: self.path.clone(),
                actor,
                entry: None,
                origin: None,
                outcome: "loaded",
            }
        };
        Ok(reads.into_iter().map(load).collect())
    }

    pub(super) fn is_unreported(&self) -> bool {
        self.lifetime.has_stayed && !self.has_reads
    }

    pub fn stays(&self, now: Timestamp) -> impl Iterator<Item = (Timestamp, Timestamp)> {
        self.stays.iter().map(move |&(from, to)| (from, to.unwrap_or(now)))
    }

    /// Words that take the place of a lifetime, where there is none to give.
    pub fn exception(&self) -> Option<&'static str> {
        match self.is_forgotten {
            true => Some("deleted by the agent, at an unknown time"),
            false => self.stays.is_empty().then_some("never got in"),
        }
    }

    pub fn time_live(&self, now: Timestamp) -> Option<Duration> {
        (!self.is_forgotten).then(|| self.lifetime.total(now))
    }
}

fn event(role: Role, entry: &Entry, outcome: &'static str) -> Event {
    let (path, actor) = (entry.path.clone(), entry.writer.clone());
    Event { role, time: entry.time, path, actor, entry: Some(entry.id), origin: None, outcome }
}

/// The write, after the readings that it came from.
fn writes(entry: &Entry, lines: &Lines, outcome: &'static str) -> Vec<Event> {
    let keys = lines.iter().flat_map(|text| line_keys(text).chain([key(text)]));
    let mut events = Vec::new();
    for origin in entry.origins_of(keys) {
        let mut read = Event { origin: Some(origin.clone()), ..event(Role::Origin, entry, "read") };
        read.time = origin.time.map_or(entry.time, |time| time.min(entry.time));
        read.actor.session = origin.session.clone().or(read.actor.session);
        events.push(read);
    }
    events.push(event(Role::Write, entry, outcome));
    events
}

fn arrival(action: Action) -> &'static str {
    match action {
        Action::Enrolled => "enrolled",
        Action::Moved => "moved here",
        Action::Approved | Action::Restored | Action::RolledBack | Action::Reopened => "put back",
        _ => "written",
    }
}

fn removal(entry: &Entry, is_taken_out: bool) -> Event {
    let outcome = match entry.action {
        Action::Rejected => "rejected",
        Action::RolledBack => "rolled back",
        Action::Expired => "expired",
        Action::Recovered => "held",
        Action::Held if is_taken_out => "held",
        _ => "removed",
    };
    let removal = event(Role::Removal, entry, outcome);
    // The writer of an entry that holds text is the one who added it.
    if outcome == "held" { Event { actor: Writer::default(), ..removal } } else { removal }
}
