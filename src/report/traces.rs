//! The texts whose reach the page shows, each with its origin, its picture and its events.

use std::collections::HashSet;

use anyhow::Result;

use super::html::{Html, entry_link, revealed, table, tag, untrusted};
use super::sections::{path, time};
use super::{Incident, picture, timeline};
use crate::inert;
use crate::journal::Journal;
use crate::model::{Entry, Item, Kind, OriginKind, State, Subject};
use crate::text::{Key, key};
use crate::trace::lifetimes::Lifetimes;
use crate::trace::{self, Event, Needle, Trace};
use crate::words::{count, time_span};

/// More pictures than this would bury the rest of the page.
pub const MAX_TRACES: usize = 12;
const EXCERPT_COLUMNS: usize = 240;

/// The lines that one entry added, that agents could load, and that no person has reviewed.
pub struct Unreviewed<'a> {
    entry: &'a Entry,
    pub lines: Vec<String>,
}

pub fn unreviewed<'a>(
    journal: &Journal,
    entries: &'a [Entry],
    lifetimes: &Lifetimes,
) -> Result<Vec<Unreviewed<'a>>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for entry in entries.iter().filter(|entry| entry.writer.kind != Kind::Person) {
        let mut lines = Vec::from_iter(journal.row_of(entry)?);
        if let Some(file) = journal.file(&entry.path)?.filter(|_| timeline::is_write(entry)) {
            for line in trace::text_of(journal, entry)?.lines() {
                let was_live = lifetimes.of(&entry.path, line).is_some_and(|life| life.has_stayed);
                if was_live
                    && !journal.line(key(line), &file.project, &entry.path)?.is_some_and(|line| line.reviewed)
                {
                    lines.push(line.to_owned());
                }
            }
        }
        lines.retain(|line| seen.insert((&entry.path, key(line))));
        found.extend((!lines.is_empty()).then_some(Unreviewed { entry, lines }));
    }
    Ok(found)
}

/// What is worth tracing, in this order: items, text from outside, text by agents, and the rest. Latest first in each.
pub fn choose<'a>(
    items: impl DoubleEndedIterator<Item = &'a Item>,
    unreviewed: &[Unreviewed<'_>],
) -> Vec<Needle> {
    let is_suspect = |item: &&Item| {
        item.state != State::Approved
            && !matches!(item.subject, Subject::Config | Subject::KeptOut | Subject::AgentWrites { .. })
    };
    let mut writes: Vec<_> = unreviewed.iter().rev().collect();
    writes.sort_by_key(|Unreviewed { entry, .. }| {
        let is_outside = entry.detail.origins.iter().any(|origin| origin.kind == OriginKind::Outside);
        (!is_outside, entry.writer.kind != Kind::Agent)
    });
    let texts = items.rev().filter(is_suspect).map(|item| item.text.clone());
    let mut seen: HashSet<Key> = HashSet::new();
    let needles = texts.chain(writes.iter().map(|write| write.lines.join("\n"))).map(|text| {
        let new: Vec<&str> = text.lines().filter(|line| seen.insert(trace::prompt_key(line))).collect();
        Needle::passage(&new.join("\n"))
    });
    needles.filter(|needle| !needle.is_empty()).collect()
}

pub fn section(incident: &Incident<'_>) -> Html {
    let traces = || incident.traces.iter().filter(|trace| !trace.events.is_empty());
    if traces().next().is_none() {
        return tag("p.quiet", "There is no text to follow.");
    }
    let mut seen = HashSet::new();
    let unknowns = traces().flat_map(|trace| &trace.unknowns).filter(|sentence| seen.insert(*sentence));
    let unknowns: Html =
        unknowns.map(|sentence| tag("p.unknown", untrusted(&sentence.replace('`', "")))).collect();
    let rest = format!(
        "{} more can be followed with report --text, or with ctxwarden trace.",
        count(incident.untraced, "text")
    );
    let rest = (incident.untraced > 0).then(|| tag("p.quiet", rest));
    [
        picture::legend(),
        unknowns,
        traces().map(|trace| article(incident, trace)).collect(),
        rest.unwrap_or_default(),
    ]
    .into()
}

fn article(incident: &Incident<'_>, trace: &Trace) -> Html {
    let first = trace.places.iter().find(|place| place.path == trace.events[0].path);
    let text = first.map(|place| inert::excerpt(&place.text, EXCERPT_COLUMNS)).unwrap_or_default();
    let origins = trace.events.iter().filter_map(|event| event.origin.as_ref()).map(timeline::origin);
    let reach = format!(
        "Live for {} in all, and loaded by {}.",
        time_span(trace.time_live(incident.now)),
        count(trace.sessions_that_loaded(), "known session")
    );
    let row = |event: &Event| {
        let subject = event
            .origin
            .as_ref()
            .map_or_else(|| path(incident, &event.path), |origin| untrusted(origin.name()));
        let is_shown = |id: &_| incident.entries.binary_search_by_key(id, |entry| entry.id).is_ok();
        let entry = event.entry.map(|id| if is_shown(&id) { entry_link(id) } else { id.to_string().into() });
        let actor = (event.actor.kind != Kind::Unknown).then(|| untrusted(&event.actor.to_string()));
        [
            time(event.time),
            tag("span.whole", event.outcome),
            subject,
            actor.unwrap_or_default(),
            entry.unwrap_or_default(),
        ]
    };
    let events = table(["Time", "What", "Where", "By", "Entry"], trace.events.iter().map(row));
    let parts = [
        tag("div.quote", revealed(&text)),
        origins.collect(),
        tag("p", reach),
        tag("div.picture", picture::draw(incident, trace)),
        tag("details", [tag("summary", count(trace.events.len(), "event")), events]),
    ];
    tag("article", parts)
}
