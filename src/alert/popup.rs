//! The words of a popup. Whatever came from a file or a writer is one short inert line.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::content::{Alert, Event, Gravity};
use crate::dirs::Dirs;
use crate::inert;
use crate::journal::Journal;
use crate::model::{Choice, Item, ItemId, Kind, Origin, State, Subject};
use crate::pending::{self, arrival, plugins};
use crate::words::count;

const EXCERPT_COLUMNS: usize = 90;
const NAME_COLUMNS: usize = 30;
const LINE_COLUMNS: usize = 160;
const MAX_LISTED: usize = 4;
const LATE_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Popup {
    pub title: String,
    pub lines: Vec<Line>,
    pub buttons: Vec<Button>,
    /// It stays until it is dismissed.
    #[cfg_attr(target_os = "macos", expect(dead_code, reason = "macOS popups have no urgency"))]
    pub is_urgent: bool,
}

#[derive(Debug)]
pub enum Line {
    Quote(String),
    Fact(&'static str, String),
    Plain(String),
}

#[derive(Clone, Debug)]
pub struct Button {
    /// Names the item, so that a press cannot apply to what has since replaced the popup.
    pub key: String,
    pub label: &'static str,
    pub item: ItemId,
    /// The item's state when the button was offered.
    pub state: State,
    pub choice: Choice,
}

impl Popup {
    pub fn of(dirs: &Dirs, journal: &Journal, all: &[Alert]) -> Self {
        let first = all.first().and_then(|alert| alert.item.as_ref());
        let copies = first.and_then(|item| pending::copies_of(journal, item).ok()).unwrap_or_default();
        let is_copy = |alert: &Alert| {
            alert.item.as_ref().is_some_and(|item| copies.iter().any(|copy| copy.id == item.id))
        };
        let (headline, lines, buttons) = match all {
            [alert @ Alert { item: Some(item), .. }, rest @ ..]
                if plugins::is_part(item) && !copies.is_empty() && rest.iter().all(is_copy) =>
            {
                // More of it may still be arriving, so the decision is left to `show`.
                ("flagged a plugin".to_owned(), plugin_lines(dirs, alert, item, &copies), Vec::new())
            }
            [alert @ Alert { item: Some(item), .. }, rest @ ..] if rest.iter().all(is_copy) => {
                (headline(dirs, alert), item_lines(dirs, alert, item, &copies), buttons(item))
            }
            [alert] => return Self::of_note(dirs, alert),
            _ => (burst_headline(all), burst_lines(dirs, all), Vec::new()),
        };
        let is_urgent = all.iter().any(|alert| alert.gravity() > Gravity::Ordinary);
        Self { title: format!("ctxwarden {headline}"), lines, buttons, is_urgent }
    }

    /// For an alert that has no item.
    pub fn of_note(dirs: &Dirs, alert: &Alert) -> Self {
        let (title, is_urgent) =
            (format!("ctxwarden {}", headline(dirs, alert)), alert.gravity() > Gravity::Ordinary);
        Self { title, lines: note_lines(dirs, alert), buttons: Vec::new(), is_urgent }
    }

    pub fn body(&self, has_markup: bool) -> String {
        let escaped = |text: &str| html_escape::encode_text(text).into_owned();
        let lines = self.lines.iter().map(|line| match (line, has_markup) {
            (Line::Quote(text), true) => format!("<i>“{}”</i>", escaped(text)),
            (Line::Quote(text), false) => format!("“{text}”"),
            (Line::Fact(name, text), true) => format!("<b>{name}:</b> {}", escaped(text)),
            (Line::Fact(name, text), false) => format!("{name}: {text}"),
            (Line::Plain(text), true) => escaped(text),
            (Line::Plain(text), false) => text.clone(),
        });
        unlinked(&lines.collect::<Vec<_>>().join("\n"))
    }
}

/// Desktops turn addresses into links, even in plain text.
fn unlinked(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let follows = |word: &str| text.as_bytes()[..at].to_ascii_lowercase().ends_with(word.as_bytes());
        match character {
            ':' if text[at..].starts_with("://") || follows("mailto") => shown.push_str("[:]"),
            '.' if follows("www") => shown.push_str("[.]"),
            _ => shown.push(character),
        }
    }
    shown
}

/// Cut at the start, since the end of a path says the most.
fn tail(path: &Path, max_chars: usize) -> String {
    let shown = inert::path(path);
    let cut = shown.char_indices().nth_back(max_chars).map(|(at, last)| at + last.len_utf8());
    cut.map(|start| format!("…{}", &shown[start..])).unwrap_or(shown)
}

/// A title takes no markup by the specification, but not every desktop agrees.
fn name(path: &Path) -> String {
    tail(path.file_name().unwrap_or_default().as_ref(), NAME_COLUMNS).replace('<', "‹").replace('>', "›")
}

fn short_path(dirs: &Dirs, path: &Path) -> String {
    let from_home = path.strip_prefix(&dirs.home).map(|rest| Path::new("~").join(rest));
    tail(from_home.as_deref().unwrap_or(path), EXCERPT_COLUMNS)
}

/// What follows our name in a title. Some desktops show the sender nowhere else.
fn headline(dirs: &Dirs, alert: &Alert) -> String {
    let file = name(&alert.path);
    let file = match &alert.item {
        Some(item) if item.subject == Subject::Config => return "held a weaker configuration".to_owned(),
        Some(item) if item.project != dirs.home && item.project != item.path => {
            format!("{file} ({})", name(&item.project))
        }
        _ => file,
    };
    match alert.event {
        Event::Held => format!("held text from {file}"),
        Event::Flagged => format!("flagged text in {file}"),
        Event::Digest => "has rule changes to review".to_owned(),
        Event::Refused => "refused an agent's command".to_owned(),
        Event::Blocked => format!("blocked an agent at {file}"),
        Event::Unguarded => format!("cannot fully guard {file}"),
        Event::Downtime => "is back after a crash".to_owned(),
        Event::Stopped => "has stopped".to_owned(),
        Event::Paused => "is paused".to_owned(),
        Event::Unwatched => format!("no longer watches {file}"),
        Event::Uninstalled => "lost a gate".to_owned(),
        Event::Failure => "cannot handle a change".to_owned(),
    }
}

/// The origin has a line of its own, so that neither another reason nor a long address pushes it out.
fn reason_lines(alert: &Alert) -> Vec<Line> {
    let origins = Vec::from_iter(&alert.origins);
    let reason = alert.item.iter().flat_map(|item| &item.findings).find_map(|found| found.besides(&origins));
    let reason = reason.map(|found| Line::Fact("Why", inert::excerpt(&found.reason, LINE_COLUMNS)));
    let origin = origins.first().map(|&origin| {
        let short = Origin { source: inert::excerpt(&origin.source, EXCERPT_COLUMNS), ..origin.clone() };
        Line::Fact("Origin", short.to_string())
    });
    origin.into_iter().chain(reason).collect()
}

/// The time is shown only for an alert that is delivered late.
fn time_line(label: &'static str, alert: &Alert) -> Option<Line> {
    let local = alert.time.to_zoned_datetime(TimeZone::system());
    (alert.time + LATE_AFTER < Timestamp::now())
        .then(|| Line::Fact(label, local.strftime("%Y-%m-%d %H:%M").to_string()))
}

fn item_lines(dirs: &Dirs, alert: &Alert, item: &Item, copies: &[Item]) -> Vec<Line> {
    let mut lines = Vec::from_iter(alert.excerpt(EXCERPT_COLUMNS).map(Line::Quote));
    lines.extend(reason_lines(alert));
    lines.extend(writer_line(alert));
    lines.push(Line::Fact("File", short_path(dirs, &alert.path)));
    if !copies.is_empty() {
        let projects: BTreeSet<&Path> = copies.iter().chain([item]).map(|copy| &*copy.project).collect();
        let (files, projects) = (count(copies.len(), "more file"), count(projects.len(), "project"));
        lines.push(Line::Fact("Also in", format!("{files}, {projects} in all")));
    }
    lines.extend(time_line("When", alert));
    lines.extend(exposure_warning(alert).map(|words| Line::Plain(words.to_owned())));
    lines.push(Line::Fact("More", format!("ctxwarden show {}", item.id)));
    lines
}

fn plugin_lines(dirs: &Dirs, alert: &Alert, item: &Item, others: &[Item]) -> Vec<Line> {
    let contents = plugins::contents([item].into_iter().chain(others));
    let mut lines = listed(contents.iter().map(|line| inert::excerpt(line, EXCERPT_COLUMNS)));
    lines.extend(writer_line(alert));
    lines.push(Line::Fact("File", short_path(dirs, &alert.path)));
    lines.extend(time_line("When", alert));
    lines.push(Line::Fact("More", format!("ctxwarden show {}", item.id)));
    lines
}

fn writer_line(alert: &Alert) -> Option<Line> {
    Some(Line::Fact("Writer", inert::excerpt(&alert.writer.as_ref()?.to_string(), EXCERPT_COLUMNS)))
}

fn exposure_warning(alert: &Alert) -> Option<&'static str> {
    let item = alert.item.as_ref()?;
    let is_by_agent = alert.writer.as_ref().is_some_and(|writer| writer.agent.is_some());
    match (&item.subject, alert.event) {
        (Subject::Config | Subject::Notice, _) => None,
        (_, Event::Flagged) => Some("It is still in the file, and an open conversation may already hold it."),
        _ if alert.was_live || is_by_agent => {
            Some("An open conversation may already hold it: start a new one.")
        }
        _ => None,
    }
}

fn buttons(item: &Item) -> Vec<Button> {
    let (approve, reject) = (Choice::Approve { everywhere: false }, Choice::Reject);
    let offers = match (&item.subject, item.state) {
        // A popup cannot show enough of these to decide on.
        (Subject::Config | Subject::Notice | Subject::Spread | Subject::Oversize { .. }, _) => Vec::new(),
        (_, State::Held) => vec![("Keep held", reject), ("Restore", approve)],
        _ => vec![("Take out", reject), ("Accept", approve)],
    };
    let button = |(label, choice)| {
        let verb = if choice == reject { "reject" } else { "approve" };
        Button { key: format!("{verb}-{}", item.id), label, item: item.id, state: item.state, choice }
    };
    offers.into_iter().map(button).collect()
}

fn sentence(note: &str) -> String {
    let note = inert::excerpt(note, 2 * LINE_COLUMNS);
    let mut characters = note.chars();
    let capital: String = characters.next().into_iter().flat_map(char::to_uppercase).collect();
    format!("{capital}{}{}", characters.as_str(), if note.ends_with(['.', '…']) { "" } else { "." })
}

fn note_lines(dirs: &Dirs, alert: &Alert) -> Vec<Line> {
    let mut lines = vec![Line::Plain(sentence(&alert.note))];
    lines.extend(listed(alert.files.iter().map(|file| short_path(dirs, file))));
    let is_by_someone = matches!(
        alert.event,
        Event::Refused | Event::Blocked | Event::Paused | Event::Unwatched | Event::Uninstalled
    );
    lines.extend(writer_line(alert).filter(|_| is_by_someone));
    lines.extend((alert.path != dirs.state).then(|| Line::Fact("File", short_path(dirs, &alert.path))));
    lines.extend(time_line("When", alert));
    let command = match alert.event {
        Event::Digest => "review",
        Event::Unguarded | Event::Stopped | Event::Failure => "doctor",
        _ => "log",
    };
    lines.push(Line::Fact("More", format!("ctxwarden {command}")));
    lines
}

fn listed(all: impl ExactSizeIterator<Item = String>) -> Vec<Line> {
    let rest = all.len().saturating_sub(MAX_LISTED);
    let first = all.take(MAX_LISTED).map(|text| format!("• {text}"));
    first.chain((rest > 0).then(|| format!("and {rest} more"))).map(Line::Plain).collect()
}

/// Such as "held 1 change and flagged 12 changes".
fn counts<'a>(all: impl Iterator<Item = &'a Alert> + Clone) -> String {
    let counted = |(event, verb)| {
        let number = all.clone().filter(|alert| alert.event == event).count();
        (number > 0).then(|| format!("{verb} {}", count(number, "change")))
    };
    let counts = [(Event::Held, "held"), (Event::Flagged, "flagged")].into_iter().filter_map(counted);
    counts.collect::<Vec<_>>().join(" and ")
}

fn burst_headline(all: &[Alert]) -> String {
    let projects: BTreeSet<&Path> =
        all.iter().flat_map(|alert| &alert.item).map(|item| &*item.project).collect();
    match projects.first() {
        None => format!("has {} alerts", all.len()),
        Some(only) if projects.len() == 1 => format!("{} in {}", counts(all.iter()), name(only)),
        Some(_) => format!("{} in {} projects", counts(all.iter()), projects.len()),
    }
}

/// The distinct texts in their order, each with how often it came.
fn occurrences(texts: impl Iterator<Item = String>) -> Vec<(String, usize)> {
    let mut occurrences: Vec<(String, usize)> = Vec::new();
    for text in texts {
        match occurrences.iter_mut().find(|(known, _)| *known == text) {
            Some((_, times)) => *times += 1,
            None => occurrences.push((text, 1)),
        }
    }
    occurrences
}

/// The files of a single arrival. Of several, each gets one line, so that a large one hides no other.
fn places(dirs: &Dirs, alerts: &[&Alert]) -> Vec<String> {
    let writes = alerts.iter().filter_map(|&alert| Some((alert, alert.write.as_ref()?))).collect();
    let mut arrivals = arrival::group(writes, |&(_, write)| write.clone());
    if arrivals.len() == 1 {
        return alerts.iter().map(|alert| short_path(dirs, &alert.path)).collect();
    }
    arrivals.sort_by_key(|members| {
        (Reverse(members.iter().map(|(alert, _)| alert.gravity()).max()), members.len())
    });
    let line = |members: &Vec<(&Alert, &arrival::Write)>| {
        let (first, write) = members[0];
        let place = short_path(dirs, if members.len() == 1 { &first.path } else { &write.project });
        format!("{place}: {}", counts(members.iter().map(|&(alert, _)| alert)))
    };
    arrivals.iter().map(line).collect()
}

fn burst_lines(dirs: &Dirs, all: &[Alert]) -> Vec<Line> {
    let (mut items, notes): (Vec<&Alert>, Vec<&Alert>) = all.iter().partition(|alert| alert.item.is_some());
    items.sort_by_key(|alert| (Reverse(alert.gravity()), alert.origins.is_empty()));
    let mut lines = Vec::new();
    if let Some(first) = items.first() {
        lines.extend(first.excerpt(EXCERPT_COLUMNS).map(Line::Quote));
        lines.extend(reason_lines(first));
        // The writer of the quoted text comes first, even if it is not known.
        let others =
            items.iter().flat_map(|alert| &alert.writer).filter(|writer| writer.kind != Kind::Unknown);
        let writers = occurrences(first.writer.iter().chain(others).map(ToString::to_string));
        let writers: Vec<String> = writers.into_iter().map(|(writer, _)| writer).collect();
        lines.push(Line::Fact("Writer", inert::excerpt(&writers.join(", "), EXCERPT_COLUMNS)));
    }
    // Lost protection comes first: no queue lists it, so it must not hide behind "and 20 more".
    let notes = notes.iter().map(|alert| format!("ctxwarden {}", headline(dirs, alert)));
    let entries = occurrences(notes.chain(places(dirs, &items)));
    let counted = |(text, times)| if times == 1 { text } else { format!("{text} ×{times}") };
    lines.extend(listed(entries.into_iter().map(counted)));
    lines.extend(all.first().and_then(|alert| time_line("Since", alert)));
    if all.iter().any(|alert| exposure_warning(alert).is_some()) {
        lines.push(Line::Plain("An open conversation may already hold some of this text.".to_owned()));
    }
    lines.push(Line::Fact("More", format!("ctxwarden {}", if items.is_empty() { "log" } else { "review" })));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_origin_outlasts_other_reasons_and_a_long_address() {
        use crate::model::{EntryId, Family, Finding, OriginKind};
        let source = format!("https://a.example/{}", "x. ".repeat(100).trim());
        let (lines, excerpt) = (Vec::new(), String::new());
        let origin = Origin { lines, kind: OriginKind::Outside, source, time: None, session: None, excerpt };
        let told = Finding::new(Family::Origin, format!("It was {origin}. It waives a safeguard."));
        let other = Finding::new(Family::Directive, "It gives an order.");
        for (findings, why) in
            [(vec![told.clone()], "It waives a safeguard."), (vec![other, told], "It gives an order.")]
        {
            let (path, project, key, text) = Default::default();
            let (id, entry, state, subject) = (ItemId(2), EntryId(1), State::Held, Subject::Passage);
            let item = Item { id, path, project, key, state, due: false, entry, subject, text, findings };
            let alert = Alert { item: Some(item), origins: vec![origin.clone()], ..Alert::default() };
            let popup = Popup {
                title: String::new(),
                lines: reason_lines(&alert),
                buttons: Vec::new(),
                is_urgent: false,
            };
            let body = popup.body(false);
            assert!(body.starts_with("Origin: taken from https[:]//a.example/x."), "{body}");
            assert!(body.ends_with(&format!("…, which the agent read\nWhy: {why}")), "{body}");
        }
    }

    #[test]
    fn markup_and_addresses_stay_text() {
        let quote = "<a href='https://a.example'>é</a> &amp; WWW.b.example mailto:c@d.example";
        let lines = vec![Line::Quote(quote.to_owned())];
        let popup = Popup { title: String::new(), lines, buttons: Vec::new(), is_urgent: false };
        assert_eq!(
            popup.body(true),
            "<i>“&lt;a href='https[:]//a.example'&gt;é&lt;/a&gt; &amp;amp; WWW[.]b.example mailto[:]c@d.example”</i>"
        );
        assert_eq!(
            popup.body(false),
            "“<a href='https[:]//a.example'>é</a> &amp; WWW[.]b.example mailto[:]c@d.example”"
        );
    }
}
