//! The parts of the page above the timeline: the summary, the items, the writers, downtime and the chain.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::html::{Html, entry_link, revealed, table, tag, untrusted};
use super::{Incident, MAX_ENTRIES, timeline, traces};
use crate::inert;
use crate::model::{Entry, Item, State, word};
use crate::trace::lifetimes::{Lifetime, between};
use crate::words::{count, local_time, time_span};

const EXCERPT_COLUMNS: usize = 240;

pub fn body(incident: &Incident<'_>) -> Html {
    let section = |title, content| tag("section", [tag("h2", title), content]);
    let note = "Times are when ctxwarden noticed a change. Credentials are masked, and hidden characters are \
                spelled out. Quoted text is untrusted: do not give this page to an agent.";
    let parts = [
        tag("header", [tag("h1", "Incident report"), tag("p.quiet", scope(incident))]),
        summary(incident),
        section("Origin and reach", traces::section(incident)),
        section("Held and flagged text", items(incident)),
        section("Writers", writers(incident)),
        section("Downtime", downtime(incident)),
        section("Chain", chain(incident)),
        section("Timeline", timeline::entries(incident)),
        tag("footer.quiet", format!("Made by ctxwarden {}. {note}", env!("CARGO_PKG_VERSION"))),
    ];
    tag("main", parts)
}

fn scope(incident: &Incident<'_>) -> Html {
    let filter = incident.filter;
    let sessions = if filter.is_whole_session { "session" } else { "each session that starts with" };
    let limits = [
        incident.text.map(|text| format!("The text “{}”", inert::line(text))),
        filter.path.as_ref().map(|path| inert::short_path(path, &incident.dirs.home)),
        filter.session.as_ref().map(|id| format!("{sessions} {}", inert::line(id))),
        filter.writer.as_ref().map(|name| format!("written by {}", inert::line(name))),
        filter.since.map(|time| format!("from {}", local_time(time))),
        filter.until.map(|time| format!("until {}", local_time(time))),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    let limits = if limits.is_empty() { "The whole journal".to_owned() } else { limits.join(", ") };
    let zone = incident.now.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%:z").to_string();
    revealed(&format!("{limits}. Made {}; all times are UTC{zone}.", local_time(incident.now)))
}

fn summary(incident: &Incident<'_>) -> Html {
    let tile = |is_alarming, figure: &dyn ToString, what: &str| {
        tag(if is_alarming { "li.alarm" } else { "li" }, [tag("strong", figure.to_string()), what.into()])
    };
    let files: BTreeSet<&Path> = file_entries(incident).map(|entry| entry.path.as_path()).collect();
    let pending = incident.items.values().filter(|item| item.state.is_pending()).count();
    let is_live = |item: &&Item| longest_lived(incident, item).is_some_and(|life| life.live_since.is_some());
    let live = incident.items.values().filter(|item| item.state != State::Approved).filter(is_live).count();
    let unreviewed = incident.unreviewed_lines;
    let is_intact = incident.chain.1.is_empty();
    let tiles = [
        tile(false, &incident.entries.len(), &format!("in the timeline, for {}", count(files.len(), "file"))),
        tile(false, &pending, &format!("pending, of {}", count(incident.items.len(), "item"))),
        tile(live > 0, &live, "live without approval"),
        tile(
            false,
            &unreviewed,
            if unreviewed == 1 { "unreviewed line was live" } else { "unreviewed lines were live" },
        ),
        tile(false, &time_span(total_downtime(incident)), "of downtime"),
        tile(!is_intact, &if is_intact { "Intact" } else { "Broken" }, "journal chain"),
    ];
    let cut =
        format!("Only the latest {MAX_ENTRIES} entries are shown. Narrow the report to see earlier ones.");
    [tag("ul.tiles", tiles)].into_iter().chain(incident.is_cut.then(|| tag("p.alarm", cut))).collect()
}

/// A pause and a stop can overlap, and count once.
fn total_downtime(incident: &Incident<'_>) -> Duration {
    let end = incident.filter.until.map_or(incident.now, |until| until.min(incident.now));
    let (mut total, mut counted_to) =
        (Duration::ZERO, incident.filter.since.unwrap_or(Timestamp::UNIX_EPOCH));
    for outage in &incident.outages {
        let to = outage.to.map_or(end, |to| to.min(end));
        total += between(outage.from.max(counted_to), to);
        counted_to = counted_to.max(to);
    }
    total
}

fn file_entries<'a>(incident: &'a Incident<'_>) -> impl Iterator<Item = &'a Entry> {
    let entries = incident.entries.iter().filter(|entry| entry.path != incident.dirs.state);
    entries.filter(|entry| entry.before.or(entry.written).is_some() || !entry.detail.items.is_empty())
}

fn longest_lived<'a>(incident: &'a Incident<'_>, item: &Item) -> Option<&'a Lifetime> {
    let lifetimes = item.text.lines().filter_map(|line| incident.lifetimes.of(&item.path, line));
    lifetimes.max_by_key(|life| (life.live_since.is_some(), life.total(incident.now) + life.unseen))
}

fn items(incident: &Incident<'_>) -> Html {
    if incident.items.is_empty() {
        return tag("p.quiet", "Nothing was held or flagged.");
    }
    let mut first_entries = BTreeMap::new();
    for entry in incident.entries.iter().rev() {
        first_entries.extend(entry.detail.items.iter().map(|&id| (id, entry.id)));
    }
    let row = |item: &Item| {
        let entry = incident.journal.entry_of(item).ok();
        let reasons = entry.map_or_else(|| item.reasons(), |entry| item.explanation(&entry));
        let reasons = reasons.iter().map(|reason| tag("div.quiet", untrusted(reason))).collect();
        let text = tag("div.quote", revealed(&inert::excerpt(&item.text, EXCERPT_COLUMNS)));
        [
            tag("span.whole", [item.id.to_string().into(), " ".into(), state(item.state)]),
            [path(incident, &item.path), text, reasons].into(),
            longest_lived(incident, item)
                .map_or_else(|| tag("span.quiet", "not known"), |life| lifetime(life, incident.now)),
            entry_link(first_entries[&item.id]),
        ]
    };
    table(["Item", "File, text and reasons", "Live in the file", "Entry"], incident.items.values().map(row))
}

fn writers(incident: &Incident<'_>) -> Html {
    let mut writers: BTreeMap<(String, Option<&str>), Vec<&Entry>> = BTreeMap::new();
    for entry in
        file_entries(incident).filter(|entry| timeline::is_write(entry) && !timeline::is_our_own(entry))
    {
        let commits =
            entry.detail.commits.iter().map(|own| entry.writer.clone().with_commit(own.commit.clone()));
        let only = entry.detail.commits.is_empty().then(|| entry.writer.clone());
        for writer in commits.chain(only) {
            writers.entry((writer.to_string(), entry.writer.session.as_deref())).or_default().push(entry);
        }
    }
    if writers.is_empty() {
        return tag("p.quiet", "No file was written.");
    }
    let mut writers: Vec<_> = writers.into_iter().collect();
    writers.sort_by_key(|(_, entries)| entries[0].id);
    let row = |((name, session), entries): ((String, Option<&str>), Vec<&Entry>)| {
        let files: BTreeSet<_> = entries.iter().map(|entry| &entry.path).collect();
        let session = session.map(|id| tag("div.quiet", untrusted(&format!("session {id}"))));
        let did = format!("{} in {}", count(entries.len(), "change"), count(files.len(), "file"));
        [
            [untrusted(&name), session.unwrap_or_default()].into(),
            tag("span.whole", did),
            time(entries[0].time),
            time(entries[entries.len() - 1].time),
        ]
    };
    table(["Writer", "Did", "First", "Last"], writers.into_iter().map(row))
}

fn downtime(incident: &Incident<'_>) -> Html {
    if incident.outages.is_empty() {
        return tag("p.quiet", "The daemon was running, and not paused, all this time.");
    }
    let rows = incident.outages.iter().map(|outage| {
        [
            time(outage.from),
            outage.to.map_or_else(|| tag("strong.bad", "ongoing"), time),
            tag("span.whole", time_span(between(outage.from, outage.to.unwrap_or(incident.now)))),
            outage.cause.words().into(),
        ]
    });
    table(["From", "To", "For", "Why"], rows)
}

fn chain(incident: &Incident<'_>) -> Html {
    let (entries, faults) = &incident.chain;
    if faults.is_empty() {
        return tag("p.quiet", format!("The journal is intact. Entries checked: {entries}."));
    }
    let faults: Html = faults.iter().map(|fault| tag("li", untrusted(fault))).collect();
    let warning = "The journal has been changed or damaged, so this page may be wrong or incomplete:";
    tag("div.alarm", [warning.into(), tag("ul", faults)])
}

pub fn lifetime(life: &Lifetime, now: Timestamp) -> Html {
    let known = tag(if life.live_since.is_some() { "span.live" } else { "span.whole" }, life.words(now));
    [known, life.caveats().into_iter().map(|caveat| tag("div.quiet.whole", caveat)).collect()].into()
}

pub fn time(time: Timestamp) -> Html {
    tag("time", local_time(time))
}

pub fn path(incident: &Incident<'_>, path: &Path) -> Html {
    tag("span.path", revealed(&inert::short_path(path, &incident.dirs.home)))
}

pub fn state(state: State) -> Html {
    let selector = match state {
        State::Held => "span.badge.bad",
        State::Flagged | State::Unreviewed => "span.badge.warn",
        State::Approved => "span.badge.good",
        State::Rejected | State::Gone => "span.badge",
    };
    tag(selector, word(&state))
}
