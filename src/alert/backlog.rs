//! The alerts in the journal that one channel has not delivered yet.

use anyhow::Result;

use super::content::{Alert, Event};
use crate::dirs::Dirs;
use crate::journal::Journal;

pub struct Backlog {
    channel: &'static str,
    /// The id of the last alert delivered. It is kept in memory too, so that a full disk causes no repeats.
    delivered: i64,
}

#[derive(Default)]
pub struct Batch {
    /// Each alert with its id in the journal.
    pub alerts: Vec<(i64, Alert)>,
    /// Zero if nothing was waiting.
    pub last: i64,
}

impl Batch {
    pub fn undecided(&self) -> Vec<Alert> {
        self.alerts.iter().map(|(_, alert)| alert).filter(|alert| alert.is_undecided()).cloned().collect()
    }
}

impl Backlog {
    pub fn of(channel: &'static str, journal: &Journal) -> Result<Self> {
        Ok(Self { channel, delivered: journal.last_told(channel)? })
    }

    pub fn is_empty(&self, journal: &Journal) -> Result<bool> {
        Ok(journal.alerts_after(self.delivered)?.is_empty())
    }

    /// Unreviewed changes are combined into one digest. Canary files raise no alert, since they are a test.
    pub fn read(&self, dirs: &Dirs, journal: &Journal) -> Result<Batch> {
        let queued = journal.alerts_after(self.delivered)?;
        let Some(last) = queued.last().map(|row| row.id) else { return Ok(Batch::default()) };
        let (mut alerts, mut unreviewed) = (Vec::new(), Vec::new());
        // One entry can raise hundreds of alerts, and is then large too.
        for rows in queued.chunk_by(|a, b| a.entry == b.entry) {
            let Some(entry) = journal.find_entry(rows[0].entry)? else { continue };
            if entry.path.ancestors().take(2).any(|folder| super::is_canary(dirs, folder)) {
                continue;
            }
            for row in rows {
                let item = row.item.map(|id| journal.find_item(id)).transpose()?.flatten();
                match Alert::of(journal, entry.clone(), item) {
                    alert if alert.event == Event::Digest => unreviewed.push(alert),
                    alert => alerts.push((row.id, alert)),
                }
            }
        }
        unreviewed.retain(Alert::is_undecided);
        alerts.extend(Alert::digest(dirs, &unreviewed).map(|digest| (last, digest)));
        Ok(Batch { alerts, last })
    }

    pub fn mark_delivered(&mut self, journal: &Journal, id: i64) {
        if id > self.delivered {
            self.delivered = id;
            super::log_if_failed(journal.set_last_told(self.channel, id));
        }
    }
}
