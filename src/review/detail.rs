//! One item in full: who wrote it, why it is pending, and the change in its context.

use anyhow::Result;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::queue::Queue;
use super::wrap::{revealed, wrap};
use crate::inert::{self, Mark, Row};
use crate::model::{Entry, Item, ItemId, State, Subject};
use crate::pending::Listed;
use crate::words::{count, local_time};

/// Past this much of a change, the screen says where to see the rest.
const MAX_BYTES: usize = 256 << 10;
/// A long line of context must not push the change off the screen.
const MAX_CONTEXT_ROWS: usize = 2;
const MAX_OTHER_PATHS: usize = 2;
const LABEL_COLUMNS: usize = 11;

pub fn lines(
    queue: &Queue<'_>,
    listed: &Listed,
    columns: usize,
    shows_writer: bool,
) -> Result<Vec<Line<'static>>> {
    let (item, entry) = (&listed.with_all_findings(), &listed.entry);
    let fact = |name: &str, shown: &str| {
        let label = Span::from(format!("{name:<LABEL_COLUMNS$}")).dim();
        wrap(label.into(), " ".repeat(LABEL_COLUMNS).into(), &revealed(shown, Style::new()), columns)
    };
    let mut facts = inert::writer_facts(&entry.writer).into_iter();
    let writer = facts.next().map(|(_, writer)| writer).unwrap_or_default();
    let mut lines = fact("file", &inert::short_path(&item.path, &queue.dirs.home));
    let others = listed.paths.iter().skip(1).map(|path| inert::short_path(path, &queue.dirs.home));
    let rest = others.len().saturating_sub(MAX_OTHER_PATHS);
    let rest = (rest > 0).then(|| format!("{}: ctxwarden show {}", count(rest, "more file"), item.id));
    lines.extend(others.take(MAX_OTHER_PATHS).chain(rest).flat_map(|path| fact("also in", &path)));
    lines.extend(fact("writer", &format!("{writer}, {}", local_time(entry.time))));
    lines.extend(facts.filter(|_| shows_writer).flat_map(|(name, shown)| fact(name, &shown)));
    let origins = entry.origins_of_item(item);
    for origin in &origins {
        lines.extend(fact("origin", &inert::line(&origin.to_string())));
        lines.extend(
            fact("it read", &inert::line(&origin.excerpt)).into_iter().filter(|_| !origin.excerpt.is_empty()),
        );
    }
    for reason in item.reasons_besides(&origins) {
        lines.extend(fact("reason", &inert::line(&reason)));
    }
    lines.push(Line::default());
    let sides = sides(queue, item, entry).unwrap_or_else(|error| {
        lines.extend(fact("no context", &inert::line(&format!("{error:#}"))));
        None
    });
    let rows = sides.map_or_else(Vec::new, |(old, new)| inert::unified(&old, &new));
    lines.extend(diff_lines(&if rows.is_empty() { bare_text(item) } else { rows }, item.id, columns));
    Ok(lines)
}

/// Where the item's text is now, in a few words.
pub fn text_location(item: &Item) -> &'static str {
    match (item.state, &item.subject) {
        (_, Subject::Config) => "not in force",
        (_, Subject::Notice) => "for your information",
        (State::Held, _) => "kept out of the file",
        _ => "agents can load it now",
    }
}

/// The file without the item, and with it.
fn sides(queue: &Queue<'_>, item: &Item, entry: &Entry) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
    let (old, new) = match item.subject {
        Subject::Passage | Subject::Write => return queue.host.sides(item).map(Some),
        Subject::AgentWrites { first_entry } => (queue.journal.entry(first_entry)?.before, entry.after),
        Subject::Config => (entry.before, entry.written),
        _ => return Ok(None),
    };
    Ok(Some((queue.journal.content(old)?, queue.journal.content(new)?)))
}

fn bare_text(item: &Item) -> Vec<Row> {
    let mark = if item.subject == Subject::Notice { Mark::Removed } else { Mark::Added };
    let lines = inert::lines(&item.text).into_iter().filter(|_| !item.text.is_empty());
    lines.map(|text| Row { mark, line: None, text }).collect()
}

fn diff_lines(rows: &[Row], id: ItemId, columns: usize) -> Vec<Line<'static>> {
    let digits = rows.iter().filter_map(|row| row.line).max().map_or(0, |line| (line + 1).to_string().len());
    let (mut lines, mut budget) = (Vec::new(), MAX_BYTES);
    for row in rows {
        let style = match row.mark {
            Mark::Range => {
                lines.extend((!lines.is_empty()).then(|| Line::from(format!("{:>digits$}", "⋮").dim())));
                continue;
            }
            Mark::Same => Style::new(),
            Mark::Removed => Style::new().red(),
            Mark::Added => Style::new().green(),
        };
        let number = row.line.map(|line| (line + 1).to_string()).unwrap_or_default();
        let margin = |number: &str| {
            let sign = Span::styled(format!("{} ", row.mark.sign()), style.bold());
            Line::from(vec![format!("{number:>digits$} ").dim(), sign])
        };
        let is_context = row.mark == Mark::Same;
        let max_bytes = if is_context { 8 * columns * MAX_CONTEXT_ROWS } else { budget };
        let text = &row.text[..row.text.floor_char_boundary(max_bytes)];
        let mut wrapped = wrap(margin(&number), margin(""), &revealed(text, style), columns);
        if is_context && wrapped.len() > MAX_CONTEXT_ROWS {
            wrapped.truncate(MAX_CONTEXT_ROWS - 1);
            wrapped.push(margin("") + "…".dim());
        }
        lines.extend(wrapped);
        if !is_context && row.text.len() >= budget {
            lines.push(format!("The rest is too long for this screen: ctxwarden show {id}").yellow().into());
            break;
        }
        budget = budget.saturating_sub(text.len() + 1);
    }
    lines
}
