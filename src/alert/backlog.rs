//! One channel's place among the journal's alerts.

use anyhow::Result;

use super::news::{Event, News};
use crate::guard::Guard;
use crate::journal::Journal;

pub struct Backlog {
    channel: &'static str,
    /// Also kept here, so that a full disk does not make the channel repeat itself.
    told: i64,
}

pub struct Batch {
    /// Each with the id of its alert.
    pub news: Vec<(i64, News)>,
    pub last: i64,
}

impl Backlog {
    pub fn of(channel: &'static str, journal: &Journal) -> Result<Self> {
        Ok(Self { channel, told: journal.last_told(channel)? })
    }

    pub fn is_empty(&self, journal: &Journal) -> Result<bool> {
        Ok(journal.alerts_after(self.told)?.is_empty())
    }

    /// What the channel has yet to deliver. Unreviewed changes are folded into one digest.
    pub fn take(&self, guard: &Guard) -> Result<Option<Batch>> {
        let alerts = guard.journal.alerts_after(self.told)?;
        let Some(last) = alerts.last().map(|alert| alert.id) else { return Ok(None) };
        let (mut news, mut unreviewed) = (Vec::new(), Vec::new());
        for alert in alerts {
            let Some(entry) = guard.journal.find_entry(alert.entry)? else { continue };
            if entry.path.parent().is_some_and(|folder| super::is_canary(&guard.dirs, folder)) {
                continue;
            }
            let item = alert.item.map(|id| guard.journal.find_item(id)).transpose()?.flatten();
            match News::of(entry, item) {
                one if one.event == Event::Digest => unreviewed.push(one),
                one => news.push((alert.id, one)),
            }
        }
        unreviewed.retain(News::is_current);
        news.extend(News::digest(&guard.dirs, &unreviewed).map(|digest| (last, digest)));
        Ok(Some(Batch { news, last }))
    }

    pub fn pass(&mut self, journal: &Journal, id: i64) {
        if id > self.told {
            self.told = id;
            super::survive(journal.set_last_told(self.channel, id));
        }
    }
}
