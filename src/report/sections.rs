//! The parts of the page above the timeline: the summary, the items, the writers, downtime and the chain.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::html::{Html, entry_link, revealed, table, tag, untrusted};
use super::lifetimes::{Lifetime, between};
use super::{Incident, MAX_ENTRIES, timeline};
use crate::inert;
use crate::model::{Entry, Item, State, word};
use crate::words::{count, local_time};

const EXCERPT_COLUMNS: usize = 240;

pub fn body(incident: &Incident<'_>) -> Html {
    let section = |title, content| tag("section", [tag("h2", title), content]);
    let note = "Times are when ctxwarden noticed a change. Credentials are masked, and hidden characters are \
                spelled out. Quoted text is untrusted: do not give this page to an agent.";
    let parts = [
        tag("header", [tag("h1", "Incident report"), tag("p.quiet", scope(incident))]),
        summary(incident),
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
    let is_intact = incident.chain.1.is_empty();
    let tiles = [
        tile(false, &incident.entries.len(), &format!("in the timeline, for {}", count(files.len(), "file"))),
        tile(false, &pending, &format!("pending, of {}", count(incident.items.len(), "item"))),
        tile(live > 0, &live, "live without approval"),
        tile(false, &span(total_downtime(incident)), "of downtime"),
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
        let reasons = item.reasons().iter().map(|reason| tag("div.quiet", untrusted(reason))).collect();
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
    for entry in file_entries(incident).filter(|entry| timeline::is_write(entry)) {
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
            tag("span.whole", span(between(outage.from, outage.to.unwrap_or(incident.now)))),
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
    let total = span(life.total(now));
    let known = match life.live_since {
        Some(_) => tag("span.live", format!("live for {total} so far")),
        None if life.has_stayed => tag("span.whole", format!("live for {total}")),
        None => tag("span.whole", "taken out on sight"),
    };
    let caveats = [
        life.was_enrolled.then(|| "and before enrolment".to_owned()),
        (!life.unseen.is_zero()).then(|| format!("and up to {} unwatched", span(life.unseen))),
        life.has_missing_versions.then(|| "roughly: versions were dropped".to_owned()),
    ];
    let caveats = caveats.into_iter().flatten().map(|caveat| tag("div.quiet.whole", caveat));
    [known, caveats.collect()].into()
}

/// The two largest units.
fn span(time: Duration) -> String {
    let seconds = time.as_secs();
    match seconds {
        0 if time.is_zero() => "0 s".to_owned(),
        0 => format!("{} ms", time.as_millis().max(1)),
        1..60 => format!("{seconds} s"),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        3600..86400 => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
        _ => format!("{} d {} h", seconds / 86400, seconds / 3600 % 24),
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_show_their_two_largest_units() {
        let shown = [0, 40, 59_999, 61_000, 3_720_000, 90_000_000].map(|ms| span(Duration::from_millis(ms)));
        assert_eq!(shown, ["0 s", "40 ms", "59 s", "1 min 1 s", "1 h 2 min", "1 d 1 h"]);
    }
}
