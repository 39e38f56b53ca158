//! `trace`: follows a text from its origin to each file that had it and each session that loaded it.

use jiff::Timestamp;

use super::prelude::*;
use super::selection;
use crate::trace::{self, Blindness, Event, Needle, Role, Trace, outages};
use crate::words::time_span;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Args {
    /// The text of this item, or what this entry added
    id: Option<i64>,
    /// Each line that has this text, in any letter case or spacing
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let engine = context.engine()?;
    let journal = engine.journal();
    let needle = match args.id {
        Some(id) => needle_for(&engine, id)?,
        None => needle(&args.text.unwrap_or_default())?,
    };
    update_index(&engine, Index::Text);
    let is_running = control::ask(&context.dirs, Request::Status)?.is_some();
    let outages = outages::all(&context.dirs, journal, is_running)?;
    let blindness =
        Blindness { outages: &outages, agents_without_hooks: &agents_without_hooks(&context.dirs) };
    let (trace, now) = (trace::follow(journal, &[needle], &blindness)?.remove(0), Timestamp::now());
    if context.json {
        trace.unknowns.iter().for_each(|sentence| output::warn(sentence));
        return trace.events.iter().try_for_each(|event| output::json(&row(&trace, event, now)));
    }
    if trace.events.is_empty() {
        say("The journal has no such text.")?;
    } else {
        trace.events.iter().try_for_each(|event| print_event(context, event))?;
        print_places(context, &trace, now)?;
    }
    trace.unknowns.iter().try_for_each(|sentence| say(paint(YELLOW, sentence)))
}

pub fn needle(text: &str) -> Result<Needle> {
    Some(Needle::text(text))
        .filter(|needle| !needle.is_empty())
        .context("--text needs some words to look for")
}

fn needle_for(engine: &Engine, id: i64) -> Result<Needle> {
    let text = match engine.journal().find_item(ItemId(id))? {
        Some(item) => item.text,
        None => trace::text_of(engine.journal(), &selection::entry_for(engine, id)?)?,
    };
    let needle = Needle::passage(&text);
    ensure!(!needle.is_empty(), "{id} added no text, or `ctxwarden gc` has dropped it; try `trace --text`");
    Ok(needle)
}

pub fn agents_without_hooks(dirs: &Dirs) -> Vec<&'static str> {
    let is_unseen =
        |agent: &Agent| agent.is_present(dirs) && !matches!(agent.gate(dirs), Ok(Gate::Installed));
    Agent::ALL.into_iter().filter(is_unseen).map(Agent::name).collect()
}

fn row(trace: &Trace, event: &Event, now: Timestamp) -> Value {
    let place = trace.places.iter().find(|place| place.path == event.path);
    json!({
        "role": event.role,
        "time": event.time,
        "path": event.path.to_string_lossy(),
        "session": event.actor.session,
        "source": event.origin.as_ref().map(|origin| mask_credentials(&origin.source)),
        "agent": event.actor.agent,
        "outcome": event.outcome,
        "entry": event.entry,
        "writer": matches!(event.role, Role::Write | Role::Removal).then(|| inert::masked_writer(&event.actor)),
        "origins": inert::origins_json(&event.origin),
        "live": place.is_some_and(|place| place.lifetime.live_since.is_some()),
        "live_seconds": place.and_then(|place| place.time_live(now)).map(|time| time.as_secs_f64()),
    })
}

fn print_event(context: &Context, event: &Event) -> Result<()> {
    let style = match event.role {
        Role::Origin => CYAN,
        Role::Write => RED,
        Role::Load => YELLOW,
        Role::Removal => GREEN,
    };
    let mut parts = vec![paint(DIM, local_time(event.time)), paint(style, format!("{:<11}", event.outcome))];
    parts.push(match &event.origin {
        Some(origin) => inert::line(origin.name()),
        None => inert::short_path(&event.path, &context.dirs.home),
    });
    parts.extend(
        (event.actor.kind != Kind::Unknown).then(|| format!("by {}", inert::line(&event.actor.to_string()))),
    );
    parts.extend(event.entry.filter(|_| event.origin.is_none()).map(|id| paint(DIM, format!("entry {id}"))));
    say(parts.join("  "))?;
    let excerpt = event.origin.as_ref().map(|origin| &origin.excerpt).filter(|excerpt| !excerpt.is_empty());
    excerpt.map_or(Ok(()), |excerpt| say(format!("{:21}│ {}", "", inert::excerpt(excerpt, 110))))
}

fn print_places(context: &Context, trace: &Trace, now: Timestamp) -> Result<()> {
    say("")?;
    for place in &trace.places {
        let life = &place.lifetime;
        let words = place
            .exception()
            .map_or_else(|| [vec![life.words(now)], life.caveats()].concat().join(", "), str::to_owned);
        say(format!("{}: {words}", paint(BOLD, inert::short_path(&place.path, &context.dirs.home))))?;
        say(format!("    │ {}", inert::excerpt(&place.text, 110)))?;
    }
    let still = trace.places.iter().filter(|place| place.lifetime.live_since.is_some()).count();
    let (live, sessions) =
        (time_span(trace.time_live(now)), count(trace.sessions_that_loaded(), "known session"));
    let still = if still == 0 {
        "It is in no file now".to_owned()
    } else {
        format!("It is still in {}", count(still, "file"))
    };
    say(format!("\nLive for {live} in all, and loaded by {sessions}. {still}."))
}
