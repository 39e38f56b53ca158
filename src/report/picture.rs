//! Draws a trace: a lane for each file, with the time that the text was live, and a lane for each session.
//! Events stand in their order and not to scale, since seconds and weeks can both lie between them.

use std::collections::HashMap;

use jiff::Timestamp;
use unicode_width::UnicodeWidthChar;

use super::Incident;
use super::html::{Html, Length, shape, tag};
use crate::inert;
use crate::model::Kind;
use crate::trace::{Event, Role, Trace};
use crate::words::local_time;
use Length::{Percent, Pixels};

/// Where the events begin and end, in percent of the width. Names stand to the left, and words to the right.
const LEFT: f64 = 36.0;
const RIGHT: f64 = 81.0;
const LANE: f64 = 24.0;
const NAME_COLUMNS: usize = 53;
/// However many loads there are, they take no more room than this many other events.
const ROOM_FOR_LOADS: f64 = 8.0;

pub fn legend() -> Html {
    let size = || [("width", Pixels(18.0)), ("height", Pixels(18.0))];
    let key = |(role, name)| {
        tag("span", [shape("svg", size(), mark(role, Pixels(9.0), 9.0, "")), Html::from(name)])
    };
    let roles =
        [(Role::Origin, "read"), (Role::Write, "write"), (Role::Load, "load"), (Role::Removal, "removal")];
    let bar = shape("rect.stay", [("y", Pixels(6.0)), ("width", Pixels(18.0)), ("height", Pixels(6.0))], "");
    let live = tag("span", [shape("svg", size(), bar), "live".into()]);
    tag("p.legend", [roles.map(key).into(), live, tag("span.quiet", "Events are in order, not to scale.")])
}

pub fn draw(incident: &Incident<'_>, trace: &Trace) -> Html {
    let (positions, sessions) = (positions(&trace.events), sessions(&trace.events));
    let at = |time: Timestamp, role: Role, path| {
        let is_it = |event: &Event| event.time == time && event.role == role && event.path == path;
        trace.events.iter().position(is_it).map_or(RIGHT, |index| positions[index])
    };
    let marks = |y: f64, events: &[usize]| -> Html {
        let one = |&index: &usize| {
            let event = &trace.events[index];
            let title = format!("{}: {}", local_time(event.time), event.outcome);
            mark(event.role, Percent(positions[index]), y, &title)
        };
        events.iter().map(one).collect()
    };
    let height = LANE * (trace.places.len() + sessions.len()) as f64;
    let (mut bands, mut lanes) = (Vec::new(), Vec::new());
    for place in &trace.places {
        let y = LANE * (lanes.len() as f64 + 0.5);
        let mut bars = Vec::new();
        for (from, to) in place.stays(incident.now).filter(|_| !place.is_forgotten) {
            let (left, right) = (at(from, Role::Write, &*place.path), at(to, Role::Removal, &*place.path));
            let rectangle = |selector, y, height| {
                let (x, width) = (Percent(left), Percent((right - left).max(0.0)));
                shape(
                    selector,
                    [("x", x), ("y", Pixels(y)), ("width", width), ("height", Pixels(height))],
                    "",
                )
            };
            if from < to {
                bands.push(rectangle("rect.band", 0.0, height));
                bars.push(rectangle("rect.stay", y - 3.0, 6.0));
            }
        }
        let is_change =
            |event: &Event| event.path == place.path && matches!(event.role, Role::Write | Role::Removal);
        let changes: Vec<usize> =
            (0..trace.events.len()).filter(|&index| is_change(&trace.events[index])).collect();
        bars.push(marks(y, &changes));
        let words = match place.exception() {
            _ if place.is_forgotten => "deleted by the agent".to_owned(),
            words => words.map_or_else(|| place.lifetime.words(incident.now), str::to_owned),
        };
        let name = inert::short_path(&place.path, &incident.dirs.home);
        lanes.push(lane("g.file", y, &name, bars.into_iter().collect(), &words));
    }
    for (name, events) in &sessions {
        let y = LANE * (lanes.len() as f64 + 0.5);
        lanes.push(lane("g.session", y, name, marks(y, events), &local_time(trace.events[events[0]].time)));
    }
    shape(
        "svg",
        [("width", Percent(100.0)), ("height", Pixels(height))],
        bands.into_iter().chain(lanes).collect::<Html>(),
    )
}

/// Each session or other actor by name, with the indices of its events, in order of appearance.
fn sessions(events: &[Event]) -> Vec<(String, Vec<usize>)> {
    let (mut lanes, mut known): (Vec<(String, Vec<usize>)>, _) = (Vec::new(), HashMap::new());
    for (index, event) in events.iter().enumerate() {
        let (actor, name) = (&event.actor, inert::line(&event.actor.to_string()));
        if actor.kind == Kind::Unknown && actor.session.is_none() {
            continue;
        }
        let lane = *known.entry(actor.session.clone().unwrap_or_else(|| name.clone())).or_insert(lanes.len());
        if lane == lanes.len() {
            lanes.push((name, Vec::new()));
        }
        lanes[lane].1.push(index);
    }
    lanes
}

fn positions(events: &[Event]) -> Vec<f64> {
    let loads = events.iter().filter(|event| event.role == Role::Load).count() as f64;
    let (mut steps, mut total) = (Vec::new(), 0.0);
    for (index, event) in events.iter().enumerate() {
        steps.push(total);
        let is_between_loads =
            event.role == Role::Load && events.get(index + 1).is_some_and(|next| next.role == Role::Load);
        total += if is_between_loads { (ROOM_FOR_LOADS / loads).min(1.0) } else { 1.0 };
    }
    steps.into_iter().map(|step| LEFT + (RIGHT - LEFT) * step / total).collect()
}

fn lane(selector: &'static str, y: f64, name: &str, marks: Html, words: &str) -> Html {
    let rule = [("x1", Percent(LEFT - 1.0)), ("x2", Percent(RIGHT)), ("y1", Pixels(y)), ("y2", Pixels(y))];
    let text = |selector, x, content| shape(selector, [("x", Percent(x)), ("y", Pixels(y + 4.0))], content);
    let name = Html::from([tag("title", name), tail(name).into()]);
    tag(
        selector,
        [
            shape("line", rule, ""),
            text("text.name", 0.0, name),
            marks,
            text("text.words", RIGHT + 1.5, words.into()),
        ],
    )
}

/// The end of a name, which says the most.
fn tail(name: &str) -> String {
    let mut columns = 0;
    let cut = name.char_indices().rfind(|(_, character)| {
        columns += character.width().unwrap_or(0).max(1);
        columns > NAME_COLUMNS
    });
    cut.map_or_else(|| name.to_owned(), |(at, last)| format!("…{}", &name[at + last.len_utf8()..]))
}

/// Each role has its own shape, so that none depends on colour.
fn mark(role: Role, x: Length, y: f64, title: &str) -> Html {
    let square = |selector| {
        shape(
            selector,
            [("x", Pixels(-5.0)), ("y", Pixels(-5.0)), ("width", Pixels(10.0)), ("height", Pixels(10.0))],
            "",
        )
    };
    let stroke = |rise: f64| {
        shape(
            "line.removal",
            [("x1", Pixels(-5.0)), ("y1", Pixels(-rise)), ("x2", Pixels(5.0)), ("y2", Pixels(rise))],
            "",
        )
    };
    let figure = match role {
        Role::Origin => square("rect.origin"),
        Role::Write => square("rect.write"),
        Role::Load => shape("circle.load", [("r", Pixels(5.0))], ""),
        Role::Removal => [stroke(5.0), stroke(-5.0)].into(),
    };
    shape("svg.mark", [("x", x), ("y", Pixels(y))], [tag("title", title), figure])
}
