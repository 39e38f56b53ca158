//! One self-contained HTML page about an incident.

mod html;
mod lifetimes;
mod outages;
mod sections;
mod timeline;

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;

use crate::dirs::Dirs;
use crate::journal::{Filter, Journal};
use crate::model::{Entry, Item, ItemId};
use lifetimes::Lifetimes;
use outages::Outage;

/// More entries than this make the page too large for a browser.
const MAX_ENTRIES: usize = 2000;

pub struct Page {
    pub html: String,
    pub entries: usize,
    /// Whether earlier entries passed the filter too.
    pub is_cut: bool,
}

/// All that the page is made from.
struct Incident<'a> {
    dirs: &'a Dirs,
    journal: &'a Journal,
    filter: &'a Filter,
    now: Timestamp,
    entries: Vec<Entry>,
    is_cut: bool,
    items: BTreeMap<ItemId, Item>,
    outages: Vec<Outage>,
    lifetimes: Lifetimes,
    /// How many entries the whole chain has, and its faults.
    chain: (usize, Vec<String>),
}

pub fn page(dirs: &Dirs, journal: &Journal, filter: &Filter, is_daemon_running: bool) -> Result<Page> {
    let now = Timestamp::now();
    let mut entries = journal.entries(filter, MAX_ENTRIES + 1, |_| Ok(true))?;
    let is_cut = entries.len() > MAX_ENTRIES;
    entries.drain(..usize::from(is_cut));
    let mut items = BTreeMap::new();
    for &id in entries.iter().flat_map(|entry| &entry.detail.items) {
        items.extend(journal.find_item(id)?.map(|item| (id, item)));
    }
    let mut outages = outages::all(dirs, journal, is_daemon_running)?;
    let lifetimes = Lifetimes::trace(journal, &entries, &outages)?;
    let from = filter.since.or(entries.first().map(|entry| entry.time)).unwrap_or(Timestamp::MIN);
    let from = lifetimes.earliest_unseen.map_or(from, |unseen| unseen.min(from));
    outages.retain(|outage| outage.to.unwrap_or(now) >= from && outage.from <= filter.until.unwrap_or(now));
    let chain = journal.verify()?;
    let incident = Incident { dirs, journal, filter, now, entries, is_cut, items, outages, lifetimes, chain };
    let html = html::document("ctxwarden incident report", sections::body(&incident));
    Ok(Page { html, entries: incident.entries.len(), is_cut })
}
