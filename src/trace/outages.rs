//! The times when nothing was watching, or nothing was being held.

use anyhow::Result;
use jiff::Timestamp;

use crate::dirs::Dirs;
use crate::journal::{Filter, Journal};
use crate::model::{Action, Entry};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NotStarted,
    Stopped,
    /// It left no entry, so the start of this outage is when it was last known to be running.
    Crashed,
    Paused,
}

impl Cause {
    pub fn words(self) -> &'static str {
        match self {
            Self::NotStarted => "The daemon had never been started.",
            Self::Stopped => "The daemon was stopped.",
            Self::Crashed => "The daemon crashed or was killed, at the start of this time or later.",
            Self::Paused => "Paused: changes were journalled, but nothing was held.",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub from: Timestamp,
    /// `None` if the outage has not ended.
    pub to: Option<Timestamp>,
    pub cause: Cause,
}

pub fn all(dirs: &Dirs, journal: &Journal, is_daemon_running: bool) -> Result<Vec<Outage>> {
    let filter = Filter::at(&dirs.state);
    let entries = journal.entries(&filter, usize::MAX, |_| Ok(true))?;
    let mut outages = Vec::new();
    let mut down = journal.first_time()?.map(|from| (from, Cause::NotStarted));
    let mut last_running = Timestamp::UNIX_EPOCH;
    for (at, entry) in entries.iter().enumerate() {
        match entry.action {
            Action::Stopped => down = Some((entry.time, Cause::Stopped)),
            Action::Downtime => down = down.or(entry.detail.since.map(|since| (since, Cause::Crashed))),
            Action::Started => {
                outages.extend(down.take().map(|(from, cause)| Outage { from, to: Some(entry.time), cause }));
                last_running = entry.time;
            }
            Action::Paused => outages.push(pause(entry, &entries[at + 1..])),
            _ => {}
        }
    }
    let down = down.or((!is_daemon_running).then_some((last_running, Cause::Crashed)));
    outages.extend(down.map(|(from, cause)| Outage { from, to: None, cause }));
    // A first `run` enrols its folders just before it starts, which is not an outage.
    outages.retain(|outage| {
        outage.cause != Cause::NotStarted
            || outage.to.is_none_or(|to| to.as_second() - outage.from.as_second() > 1)
    });
    outages.sort_by_key(|outage| outage.from);
    Ok(outages)
}

fn pause(entry: &Entry, later: &[Entry]) -> Outage {
    let ended = later.iter().find(|entry| matches!(entry.action, Action::Paused | Action::Resumed));
    let to = entry.detail.until.into_iter().chain(ended.map(|entry| entry.time)).min();
    Outage { from: entry.time, to: to.filter(|&to| to <= Timestamp::now()), cause: Cause::Paused }
}
