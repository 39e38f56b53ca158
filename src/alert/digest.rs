//! Rule changes by attended agents raise no alert of their own; they are told once a day.

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use crate::journal::Journal;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const LOOK_EVERY: Duration = Duration::from_secs(60);
const DUE: &str = "digest due";
const LAST_ENTRY: &str = "digest up to entry";

#[derive(Default)]
pub struct Schedule {
    looked: Option<Instant>,
}

impl Schedule {
    /// A digest is due a day after the first change that no earlier one covered.
    pub fn raise_if_due(&mut self, journal: &Journal) -> Result<()> {
        if self.looked.is_some_and(|time| time.elapsed() < LOOK_EVERY) {
            return Ok(());
        }
        self.looked = Some(Instant::now());
        let told = journal.setting(LAST_ENTRY)?.and_then(|id| id.parse().ok()).unwrap_or(0);
        let changed = journal.unreviewed_since(told)?;
        let due: Option<Timestamp> = journal.setting(DUE)?.and_then(|time| time.parse().ok());
        match (due, changed.last()) {
            (None, Some(_)) => journal.set_setting(DUE, Some(&(Timestamp::now() + DAY).to_string())),
            (Some(_), None) => journal.set_setting(DUE, None),
            (Some(due), Some((last_entry, _))) if due <= Timestamp::now() => journal.transaction(|| {
                changed.iter().try_for_each(|&(entry, item)| journal.raise_alert(entry, Some(item)))?;
                journal.set_setting(LAST_ENTRY, Some(&last_entry.to_string()))?;
                journal.set_setting(DUE, None)
            }),
            _ => Ok(()),
        }
    }
}
