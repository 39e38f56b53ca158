//! One self-contained HTML page about an incident.

mod html;
mod picture;
mod sections;
mod timeline;
mod traces;

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use jiff::Timestamp;

use crate::dirs::Dirs;
use crate::journal::{Filter, Journal};
use crate::model::{Entry, Item, ItemId};
use crate::trace::lifetimes::Lifetimes;
use crate::trace::outages::Outage;
use crate::trace::{self, Blindness, Needle, Trace};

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
    text: Option<&'a str>,
    now: Timestamp,
    entries: Vec<Entry>,
    is_cut: bool,
    items: BTreeMap<ItemId, Item>,
    outages: Vec<Outage>,
    lifetimes: Lifetimes,
    traces: Vec<Trace>,
    /// How many more texts could have been traced.
    untraced: usize,
    unreviewed_lines: usize,
    /// How many entries the whole chain has, and its faults.
    chain: (usize, Vec<String>),
}

/// With `text`, the page is about that text alone.
pub fn page(
    dirs: &Dirs,
    journal: &Journal,
    filter: &Filter,
    text: Option<&str>,
    blindness: &Blindness<'_>,
) -> Result<Page> {
    let now = Timestamp::now();
    let mut traces = trace::follow(journal, &Vec::from_iter(text.map(Needle::text)), blindness)?;
    let traced: HashSet<_> =
        traces.iter().flat_map(|trace| &trace.events).filter_map(|event| event.entry).collect();
    let mut entries =
        journal.entries(filter, MAX_ENTRIES + 1, |entry| Ok(text.is_none() || traced.contains(&entry.id)))?;
    let is_cut = entries.len() > MAX_ENTRIES;
    entries.drain(..usize::from(is_cut));
    let mut items = BTreeMap::new();
    for &id in entries.iter().flat_map(|entry| &entry.detail.items) {
        items.extend(journal.find_item(id)?.map(|item| (id, item)));
    }
    let mut outages = blindness.outages.to_vec();
    let lifetimes = Lifetimes::trace(journal, &entries, &outages)?;
    let from = filter.since.or(entries.first().map(|entry| entry.time)).unwrap_or(Timestamp::MIN);
    let from = lifetimes.earliest_unseen.map_or(from, |unseen| unseen.min(from));
    outages.retain(|outage| outage.to.unwrap_or(now) >= from && outage.from <= filter.until.unwrap_or(now));
    let unreviewed = traces::unreviewed(journal, &entries, &lifetimes)?;
    let unreviewed_lines = unreviewed.iter().map(|write| write.lines.len()).sum();
    let mut untraced = 0;
    if text.is_none() {
        let mut needles = traces::choose(items.values(), &unreviewed);
        untraced = needles.split_off(needles.len().min(traces::MAX_TRACES)).len();
        traces = trace::follow(journal, &needles, blindness)?;
    }
    let chain = journal.verify()?;
    let incident = Incident {
        dirs,
        journal,
        filter,
        text,
        now,
        entries,
        is_cut,
        items,
        outages,
        lifetimes,
        traces,
        untraced,
        unreviewed_lines,
        chain,
    };
    let html = html::document("ctxwarden incident report", sections::body(&incident));
    Ok(Page { html, entries: incident.entries.len(), is_cut })
}
