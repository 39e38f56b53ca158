//! For how long each line that some entries added was in its file, where agents could load it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::outages::{Cause, Outage};
use crate::journal::{Filter, Journal};
use crate::model::{Action, Entry, EntryId, Version};
use crate::text::{Key, Text, key};
use crate::words::time_span;

/// A file's first change this soon after a start may be one that the daemon was catching up with.
const CATCH_UP: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct Lifetime {
    /// The time that it was known to be in the file, up to `live_since`.
    ended: Duration,
    pub live_since: Option<Timestamp>,
    /// Whether it ever outlasted the check of the write that brought it.
    pub has_stayed: bool,
    /// How much earlier than we noticed it may have been written, since nothing was watching.
    pub unseen: Duration,
    pub was_enrolled: bool,
    /// Whether a version from that time was dropped, so that the line may have come and gone unseen.
    pub has_missing_versions: bool,
}

impl Lifetime {
    pub fn total(&self, now: Timestamp) -> Duration {
        self.ended + self.live_since.map_or(Duration::ZERO, |since| between(since, now))
    }

    pub fn words(&self, now: Timestamp) -> String {
        let total = time_span(self.total(now));
        match self.live_since {
            Some(_) => format!("live for {total} so far"),
            None if self.has_stayed => format!("live for {total}"),
            None => "taken out on sight".to_owned(),
        }
    }

    /// Why it may have been live for longer.
    pub fn caveats(&self) -> Vec<String> {
        let caveats = [
            self.was_enrolled.then(|| "and before enrolment".to_owned()),
            (!self.unseen.is_zero()).then(|| format!("and up to {} unwatched", time_span(self.unseen))),
            self.has_missing_versions.then(|| "roughly: versions were dropped".to_owned()),
        ];
        caveats.into_iter().flatten().collect()
    }

    pub(super) fn set_live(&mut self, is_live: bool, time: Timestamp) {
        if is_live {
            (self.live_since, self.has_stayed) = (self.live_since.or(Some(time)), true);
        } else {
            (self.ended, self.live_since) = (self.total(time), None);
        }
    }
}

pub fn between(from: Timestamp, to: Timestamp) -> Duration {
    Duration::from_micros(u64::try_from(to.as_microsecond() - from.as_microsecond()).unwrap_or(0))
}

#[derive(Default)]
pub struct Lifetimes {
    files: HashMap<PathBuf, HashMap<Key, Lifetime>>,
    pub earliest_unseen: Option<Timestamp>,
}

impl Lifetimes {
    /// Follows the lines through every later entry, whether or not it is shown.
    pub fn trace(journal: &Journal, shown: &[Entry], outages: &[Outage]) -> Result<Self> {
        let mut ids: BTreeMap<&Path, HashSet<EntryId>> = BTreeMap::new();
        for entry in shown.iter().filter(|entry| entry.written.is_some()) {
            ids.entry(&entry.path).or_default().insert(entry.id);
        }
        let mut lifetimes = Self::default();
        for (path, ids) in ids {
            let filter = Filter::at(path);
            let history =
                journal.entries(&filter, usize::MAX, |entry| Ok(entry.action != Action::Collected))?;
            let lines = lifetimes.replay(journal, &history, &ids, outages);
            lifetimes.files.insert(path.to_owned(), lines);
        }
        Ok(lifetimes)
    }

    pub fn of(&self, path: &Path, line: &str) -> Option<&Lifetime> {
        self.files.get(path)?.get(&key(line))
    }

    fn replay(
        &mut self,
        journal: &Journal,
        history: &[Entry],
        shown: &HashSet<EntryId>,
        outages: &[Outage],
    ) -> HashMap<Key, Lifetime> {
        let mut lines: HashMap<Key, Lifetime> = HashMap::new();
        let entries = history.iter().zip(versions_left(journal, history)).enumerate();
        for (at, (entry, left)) in entries.skip_while(|(_, (entry, _))| !shown.contains(&entry.id)) {
            let Some(left) = left else { continue };
            let before = keys(journal, entry.before);
            if let (Some(before), Some(written)) = (before, keys(journal, entry.written)) {
                let earlier = history[..at].iter().rfind(|entry| entry.before.or(entry.written).is_some());
                let unseen_since = unseen_since(entry, earlier, outages);
                for &line in written.difference(&before) {
                    if shown.contains(&entry.id) || lines.contains_key(&line) {
                        let lifetime = lines.entry(line).or_default();
                        lifetime.was_enrolled |= entry.action == Action::Enrolled;
                        lifetime.unseen += between(unseen_since.unwrap_or(entry.time), entry.time);
                        self.earliest_unseen = self.earliest_unseen.into_iter().chain(unseen_since).min();
                    }
                }
            }
            match keys(journal, left) {
                Some(present) => lines
                    .iter_mut()
                    .for_each(|(line, life)| life.set_live(present.contains(line), entry.time)),
                None => lines.values_mut().for_each(|lifetime| lifetime.has_missing_versions = true),
            }
        }
        lines
    }
}

/// For each entry of one file, the version that agents could then load. `None` where it changed nothing.
pub(super) fn versions_left(journal: &Journal, history: &[Entry]) -> Vec<Option<Option<Version>>> {
    // What the file should hold once a hold that failed is carried out.
    let mut intended = None;
    let left = |(at, entry): (usize, &Entry)| {
        if entry.before.or(entry.written).or(entry.after).is_none() {
            return intended.take_if(|_| entry.action == Action::Recovered);
        }
        let is_late =
            history.get(at + 1).map_or_else(|| has_unfinished_hold(journal, entry), shows_late_hold);
        intended = is_late.then_some(entry.after);
        Some(if is_late { entry.written } else { entry.after })
    };
    history.iter().enumerate().map(left).collect()
}

fn keys(journal: &Journal, version: Option<Version>) -> Option<HashSet<Key>> {
    let keys = |content: Vec<u8>| {
        let text = Text::new(&content);
        let lines = (0..text.len()).map(|line| text.readable(line));
        lines.filter(|line| !line.trim().is_empty()).map(|line| key(&line)).collect()
    };
    // The page reports a damaged version with the chain; here it only counts as missing.
    journal.kept(version).unwrap_or_default().map(keys)
}

fn has_unfinished_hold(journal: &Journal, entry: &Entry) -> bool {
    journal.intent(&entry.path).is_ok_and(|intent| intent.is_some())
}

/// Whether this entry says that the hold before it failed, or was cut short by a kill.
fn shows_late_hold(entry: &Entry) -> bool {
    match entry.action {
        Action::Unguarded => entry.detail.is_uncleaned,
        Action::Recovered => entry.detail.items.is_empty(),
        _ => false,
    }
}

/// An entry is timed when the change was noticed. With no daemon, the write may be much older.
pub(super) fn unseen_since(entry: &Entry, earlier: Option<&Entry>, outages: &[Outage]) -> Option<Timestamp> {
    use Action::{Changed, Created, Flagged, Held, Moved};
    if !matches!(entry.action, Created | Changed | Moved | Held | Flagged) {
        return None;
    }
    let last_seen = earlier.map_or(Timestamp::MIN, |earlier| earlier.time);
    let covers = |outage: &&Outage| {
        let is_recent = outage.to.is_none_or(|to| last_seen < to && between(to, entry.time) <= CATCH_UP);
        outage.cause != Cause::Paused && outage.from <= entry.time && is_recent
    };
    outages.iter().rfind(covers).map(|outage| outage.from.max(last_seen))
}
