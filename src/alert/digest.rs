//! Rule changes by attended agents raise no alert of their own; a digest lists them once a day.

use std::time::Duration;

use jiff::Timestamp;

use crate::journal::{Journal, Result};
use crate::model::EntryId;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub const CHECK_EVERY: Duration = Duration::from_secs(60);
const DUE: &str = "digest due";
const LAST_ENTRY: &str = "digest up to entry";

/// A digest is due a day after the first change that no earlier one covered.
pub fn raise_if_due(journal: &Journal) -> Result<()> {
    let last_covered = journal.setting(LAST_ENTRY)?.and_then(|id| id.parse().ok()).unwrap_or(0);
    let changed = journal.unreviewed_since(EntryId(last_covered))?;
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
