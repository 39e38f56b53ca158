//! Each entry of the report, with its writer, its items and its diff.

use super::Incident;
use super::html::{Html, entry_article, entry_link, revealed, tag, untrusted};
use super::sections::{lifetime, path, state, time};
use crate::inert::{self, Mark};
use crate::model::{Action, Entry, Item, Kind, Origin, Version, word};
use crate::text::Text;

/// The limits for one diff, so that a flood of text cannot make the page too large to open.
const MAX_ROWS: usize = 400;
const MAX_BYTES: usize = 64 << 10;

pub fn entries(incident: &Incident<'_>) -> Html {
    if incident.entries.is_empty() {
        return tag("p.quiet", "No entry passes the filter.");
    }
    incident.entries.iter().map(|entry| entry_article(entry.id, article(incident, entry))).collect()
}

/// Whether the entry's writer changed a file. Enrolment and `gc` only take note of one.
pub fn is_write(entry: &Entry) -> bool {
    let is_change = entry.before != entry.written || entry.written != entry.after;
    let is_raised = matches!(entry.action, Action::Held | Action::Flagged);
    (is_change || is_raised) && !matches!(entry.action, Action::Enrolled | Action::Collected)
}

/// Whether we took out or flagged text that was already accepted, so that nobody wrote anything.
pub fn is_our_own(entry: &Entry) -> bool {
    is_write(entry)
        && entry.writer.kind == Kind::Unknown
        && entry.before.is_some()
        && entry.before == entry.written
}

fn article(incident: &Incident<'_>, entry: &Entry) -> Html {
    let badge = match entry.action {
        Action::Held | Action::Refused | Action::Blocked | Action::Unguarded => "span.badge.bad",
        Action::Flagged | Action::Downtime | Action::Paused | Action::Expired => "span.badge.warn",
        Action::Approved => "span.badge.good",
        _ => "span.badge",
    };
    let file = (entry.path != incident.dirs.state).then(|| path(incident, &entry.path));
    let note = (!entry.detail.note.is_empty()).then(|| tag("span.quiet", untrusted(&entry.detail.note)));
    let heading = [
        time(entry.time),
        tag(badge, word(&entry.action)),
        tag("span.subject", [file.unwrap_or_default(), " ".into(), note.unwrap_or_default()]),
        entry_link(entry.id),
    ];
    let mut parts = vec![tag("h3", heading)];
    if is_our_own(entry) {
        parts.push(tag("p", "by ctxwarden"));
    } else if entry.writer.kind != Kind::Unknown || is_write(entry) {
        parts.push(writer(entry));
    }
    parts.extend(entry.detail.origins.iter().map(origin));
    parts.extend(
        entry.detail.items.iter().filter_map(|id| incident.items.get(id)).map(|raised| item(entry, raised)),
    );
    if is_write(entry) && entry.before != entry.written {
        parts.push(diff(incident, entry, entry.before, entry.written));
    } else if is_write(entry) && entry.written != entry.after {
        parts.push(diff(incident, entry, entry.written, entry.after));
    }
    parts.into_iter().collect()
}

fn writer(entry: &Entry) -> Html {
    let mut facts = inert::writer_facts(&entry.writer).into_iter();
    let name = [Html::from("by "), facts.next().map(|(_, name)| revealed(&name)).unwrap_or_default()];
    if facts.len() == 0 {
        return tag("p", name);
    }
    let facts: Html = facts.flat_map(|(name, fact)| [tag("dt", name), tag("dd", revealed(&fact))]).collect();
    tag("details", [tag("summary", name), tag("dl", facts)])
}

pub fn origin(origin: &Origin) -> Html {
    let excerpt = (!origin.excerpt.is_empty()).then(|| tag("div.quote.quiet", untrusted(&origin.excerpt)));
    tag("div.source", [untrusted(&origin.to_string()), excerpt.unwrap_or_default()])
}

fn item(entry: &Entry, item: &Item) -> Html {
    let by =
        (entry.detail.commits.len() > 1).then(|| untrusted(&format!(", by {}", entry.writer_of(item.id))));
    let reasons = tag("span.quiet", untrusted(&item.reasons_besides(&entry.origins_of_item(item)).join(" ")));
    tag(
        "p",
        [
            format!("item {}, now ", item.id).into(),
            state(item.state),
            by.unwrap_or_default(),
            " ".into(),
            reasons,
        ],
    )
}

fn diff(incident: &Incident<'_>, entry: &Entry, old: Option<Version>, new: Option<Version>) -> Html {
    let (old, new) = match incident.journal.kept_pair(old, new) {
        Ok(Some(pair)) => pair,
        Ok(None) => return tag("p.quiet", "The text is no longer stored: ctxwarden gc dropped it."),
        Err(error) => return tag("p.alarm", untrusted(&format!("{error:#}"))),
    };
    let (rows, written) = (inert::unified(&old, &new), Text::new(&new));
    if rows.is_empty() {
        return tag("p.quiet", "No line differs.");
    }
    let (mut shown, mut budget, mut is_cut) = (Vec::new(), MAX_BYTES, rows.len() > MAX_ROWS);
    for row in rows.iter().take(MAX_ROWS) {
        // Context has a small share, so that a long line of it cannot crowd the change out.
        let max_bytes = if row.mark == Mark::Same { budget.min(MAX_BYTES / 64) } else { budget };
        let text = &row.text[..row.text.floor_char_boundary(max_bytes)];
        budget -= text.len();
        let ellipsis = if text.len() < row.text.len() { "…" } else { "" };
        let added = row.line.filter(|_| row.mark == Mark::Added);
        let life = added.and_then(|line| incident.lifetimes.of(&entry.path, &written.readable(line)));
        let cells = [
            tag("td.number", row.line.map(|line| (line + 1).to_string()).unwrap_or_default()),
            tag("td.sign", row.mark.sign()),
            tag("td.text", [revealed(text), ellipsis.into()]),
            tag("td.life", life.map(|life| lifetime(life, incident.now)).unwrap_or_default()),
        ];
        let selector = match row.mark {
            Mark::Range => "tr.range",
            Mark::Same => "tr",
            Mark::Removed => "tr.removed",
            Mark::Added => "tr.added",
        };
        shown.push(tag(selector, cells));
        if row.mark != Mark::Same && !ellipsis.is_empty() {
            is_cut = true;
            break;
        }
    }
    let rest = format!("The rest is too long for this page: ctxwarden diff {}", entry.id);
    let table = tag("table.diff", shown.into_iter().collect::<Html>());
    [table].into_iter().chain(is_cut.then(|| tag("p.alarm", rest))).collect()
}
