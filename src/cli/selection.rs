//! How commands name journal entries: by filters, or by an id.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use super::prelude::*;
use crate::agents::project_memory;
use crate::journal::Filter;

#[derive(clap::Args)]
pub struct Selection {
    /// Only this file, or the files below this folder and the memory that agents keep for it
    path: Option<PathBuf>,
    /// Only the agent session with this id, or the sessions whose ids start with it
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this writer: a kind (person, agent, installer, git, process, unknown), or the name of an agent, program, package or author
    #[arg(long, value_name = "NAME")]
    writer: Option<String>,
    /// From this time on: 2h, 2026-03-01, or "2026-03-01 14:30"
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
}

impl Selection {
    /// For commands that only read. They show every session that matches, and say so.
    pub fn filter(self, engine: &Engine) -> Result<Filter> {
        let (filter, ambiguity) = self.resolve(engine)?;
        if let Some(ambiguity) = ambiguity {
            output::warn(&format!("All are shown, as {ambiguity}."));
        }
        Ok(filter)
    }

    /// For commands that change files, which must not guess at a session.
    pub fn unambiguous_filter(self, engine: &Engine) -> Result<Filter> {
        match self.resolve(engine)? {
            (_, Some(ambiguity)) => bail!("{ambiguity}; name one of them"),
            (filter, None) => Ok(filter),
        }
    }

    /// The filter, and which sessions it matches if there are several.
    fn resolve(self, engine: &Engine) -> Result<(Filter, Option<String>)> {
        let Self { path, session, writer, since, until } = self;
        if path.is_some() || session.is_some() || writer.is_some() {
            update_index(engine, Index::Terms);
        }
        let at = filter_at(engine, path.as_deref())?;
        let matches = session.as_deref().map(|start| engine.journal().sessions_starting_with(start));
        let matches = matches.transpose()?.unwrap_or_default();
        let is_whole_session = session.as_ref().is_some_and(|id| matches.contains(id));
        let ambiguity = (matches.len() > 1 && !is_whole_session).then(|| {
            let ids: Vec<String> = matches.iter().map(|id| inert::line(id)).collect();
            format!("{} sessions start with that id: {}", ids.len(), ids.join(", "))
        });
        Ok((Filter { since, until, session, is_whole_session, writer, ..at }, ambiguity))
    }
}

/// A path as a filter. A project's folder brings in its memory.
pub fn filter_at(engine: &Engine, path: Option<&Path>) -> Result<Filter> {
    let Some(path) = path.map(real_path).transpose()? else { return Ok(Filter::default()) };
    Ok(Filter { memory: project_memory(engine, &path)?, ..Filter::at(&path) })
}

fn parse_time(text: &str) -> Result<Timestamp, String> {
    let ago =
        || Timestamp::now().checked_sub(humantime::parse_duration(text.trim_end_matches(" ago")).ok()?).ok();
    let local =
        || Some(text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok()?.timestamp());
    text.parse()
        .ok()
        .or_else(local)
        .or_else(ago)
        .ok_or_else(|| "write a time such as 2h, 2026-03-01 or \"2026-03-01 14:30\"".to_owned())
}

/// An entry by its own id, or by that of an item that it raised.
pub fn entry_for(engine: &Engine, id: i64) -> Result<Entry> {
    let entry = engine.journal().find_item(ItemId(id))?.map_or(EntryId(id), |item| item.entry);
    engine.journal().find_entry(entry)?.with_context(|| {
        format!("there is no item or entry {id}; `ctxwarden pending` and `ctxwarden log` list them")
    })
}
