//! `log`, and the filters that it shares with `rollback` and `report`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::json;

use super::output::{self, BOLD, DIM, GREEN, RED, YELLOW, local_time, paint, say};
use super::{Context, Exit, real_path};
use crate::change::Change;
use crate::guard::Guard;
use crate::inert;
use crate::journal::{Action, Entry, Filter, Item, word};
use crate::writer::Kind;

const FOLLOW_EVERY: Duration = Duration::from_millis(200);
const DEFAULT_LIMIT: usize = 1000;

#[derive(clap::Args)]
pub struct Selection {
    /// Only this agent session, or those whose id starts so
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Only this writer: a kind (person, agent, installer, git, process, unknown), or the name of an agent, program, package or author
    #[arg(long, value_name = "NAME")]
    pub writer: Option<String>,
    /// From this time on: 2h, 2026-03-01, or "2026-03-01 14:30"
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub until: Option<Timestamp>,
}

impl Selection {
    pub fn filter(&self, path: Option<&Path>) -> Result<Filter> {
        let (session, writer) = (self.session.clone(), self.writer.clone());
        Ok(Filter {
            path: path.map(real_path).transpose()?,
            since: self.since,
            until: self.until,
            session,
            writer,
            above_id: None,
        })
    }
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

#[derive(clap::Args)]
pub struct Log {
    /// Only this file, or the files below this folder
    path: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Only entries that added or removed a line with this text, in any letter case
    #[arg(long, value_name = "TEXT", visible_alias = "grep")]
    text: Option<String>,
    /// The latest N entries; 0 for all [default: 1000]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Keep printing entries as they are made
    #[arg(short, long)]
    follow: bool,
}

impl Log {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let guard = context.guard()?;
        let mut filter = self.selection.filter(self.path.as_deref())?;
        let needle = self.text.as_deref().map(str::to_lowercase);
        let keep = |entry: &Entry| needle.as_ref().map_or(Ok(true), |needle| touches(&guard, entry, needle));
        let limit =
            Some(self.limit.unwrap_or(DEFAULT_LIMIT)).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        let mut entries = guard.journal.entries(&filter, limit.saturating_add(1), keep)?;
        if entries.len() > limit {
            entries.remove(0);
            if self.limit.is_none() {
                output::warn(&format!("Showing the latest {limit} entries; `--limit 0` shows all."));
            }
        } else if entries.is_empty() && !self.follow && !context.json {
            say("No entries.")?;
        }
        loop {
            for entry in &entries {
                print(context, &guard, entry)?;
                filter.above_id = Some(entry.id);
            }
            if !self.follow {
                return Ok(Exit::Fine);
            }
            std::thread::sleep(FOLLOW_EVERY);
            entries = guard.journal.entries(&filter, usize::MAX, keep)?;
        }
    }
}

fn touches(guard: &Guard, entry: &Entry, needle: &str) -> Result<bool> {
    let load = |version: Option<_>| {
        version.map_or(Ok(None), |version| guard.journal.kept_content(version)).map(Option::unwrap_or_default)
    };
    let (before, written) = (load(entry.before)?, load(entry.written)?);
    let change = Change::between(&before, &written);
    let lines = [change.after.join(change.added()), change.before.join(change.dropped())];
    Ok(lines
        .into_iter()
        .chain(items_of(guard, entry)?.into_iter().map(|item| item.text))
        .any(|text| text.to_lowercase().contains(needle)))
}

fn items_of(guard: &Guard, entry: &Entry) -> Result<Vec<Item>> {
    entry.detail.items.iter().filter_map(|&id| guard.journal.find_item(id).transpose()).collect()
}

pub(super) fn print(context: &Context, guard: &Guard, entry: &Entry) -> Result<()> {
    let items = items_of(guard, entry)?;
    if context.json {
        return output::json(&json!({
            "id": entry.id,
            "time": entry.time,
            "path": entry.path.to_string_lossy(),
            "action": entry.action,
            "writer": entry.writer,
            "note": entry.detail.note,
            "items": entry.detail.items,
            "reasons": items.iter().flat_map(Item::reasons).collect::<Vec<_>>(),
        }));
    }
    let style = match entry.action {
        Action::Held | Action::Refused | Action::Blocked | Action::Unguarded | Action::Damaged => RED,
        Action::Flagged | Action::Downtime | Action::Paused | Action::Expired => YELLOW,
        Action::Approved => GREEN,
        _ => anstyle::Style::new(),
    };
    let mut parts = vec![
        paint(BOLD, format!("{:>5}", entry.id)),
        paint(DIM, local_time(entry.time)),
        paint(style, format!("{:<11}", word(&entry.action))),
    ];
    parts.extend((entry.path != guard.dirs.state).then(|| inert::path(&entry.path)));
    parts.extend(
        (entry.writer.kind != Kind::Unknown)
            .then(|| format!("by {}", inert::line(&entry.writer.to_string()))),
    );
    parts.extend((!entry.detail.note.is_empty()).then(|| paint(DIM, inert::line(&entry.detail.note))));
    say(parts.join("  ").trim_end())?;
    for item in items {
        let family = item.findings.first().map_or("", |finding| &finding.family);
        let text = (!item.text.is_empty()).then(|| format!(" │ {}", inert::excerpt(&item.text, 80)));
        say(format!("         item {} ({family}){}", item.id, text.unwrap_or_default()))?;
    }
    Ok(())
}
