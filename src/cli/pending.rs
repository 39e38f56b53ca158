//! `pending`: lists what awaits a person.

use std::collections::BTreeSet;

use super::approve::items_under;
use super::prelude::*;
use super::selection::filter_at;
use crate::journal::Filter;
use crate::pending::{self, Group, Listed};

const EXCERPT_COLUMNS: usize = 110;
/// `show` lists the rest.
const MAX_OTHER_PATHS: usize = 3;

pub fn run(context: &Context, path: Option<&Path>, stale: Option<Duration>) -> Result<()> {
    let engine = context.engine()?;
    let filter = filter_at(&engine, path)?;
    if let Some(age) = stale {
        return list_stale(context, &engine, &filter, age);
    }
    let groups = pending::groups(engine.journal(), &filter)?;
    if context.json {
        return print_json(&groups);
    }
    for group in &groups {
        match &group.0[..] {
            [only] => {
                print_item(&engine, only, "", &[])?;
                let (time, writer) = (local_time(only.entry.time), print::writer_of(&only.entry));
                say(paint(DIM, format!("    {time}, written by {writer}")))?;
            }
            _ => print_group(&engine, group)?,
        }
        say("")?;
    }
    say(match groups.is_empty() {
        true => "Nothing is pending.",
        false => "Look closer with `ctxwarden show ID`; decide with `approve ID` or `reject ID`.",
    })
}

/// In order of id, each with the lowest id of its group.
fn print_json(groups: &[Group]) -> Result<()> {
    let mut rows = Vec::new();
    for Group(members) in groups {
        let group = members.iter().map(|listed| listed.item.id).min();
        rows.extend(members.iter().map(|listed| (listed, group)));
    }
    rows.sort_by_key(|(listed, _)| listed.item.id);
    rows.into_iter().try_for_each(|(listed, group)| {
        let mut row = print::item_json(listed);
        row["group"] = json!(group);
        output::json(&row)
    })
}

fn reasons(listed: &Listed) -> Vec<String> {
    listed.with_all_findings().explanation(&listed.entry)
}

fn print_item(engine: &Engine, listed: &Listed, indent: &str, told: &[String]) -> Result<()> {
    say(format!("{indent}{}", print::item_headline(&listed.item)))?;
    let mut lines = Vec::new();
    if listed.is_plugin() {
        let contents = pending::plugins::contents(listed.with_copies());
        lines.extend(contents.iter().map(|line| format!("│ {}", inert::excerpt(line, EXCERPT_COLUMNS))));
    } else if !listed.item.text.is_empty() {
        lines.push(format!("│ {}", listed.excerpt(engine.journal(), EXCERPT_COLUMNS)));
    }
    lines.extend(
        reasons(listed).iter().filter(|reason| !told.contains(reason)).map(|reason| inert::line(reason)),
    );
    let shown = listed.paths.iter().skip(1).take(MAX_OTHER_PATHS);
    lines.extend(shown.clone().map(|path| format!("also in {}", inert::path(path))));
    // A filter leaves out the paths of some copies, which a decision still covers.
    let rest = listed.copies.len().max(listed.paths.len() - 1) - shown.len();
    if rest > 0 {
        lines.push(format!("also in {}: ctxwarden show {}", count(rest, "more file"), listed.item.id));
    }
    lines.iter().try_for_each(|line| say(format!("{indent}    {line}")))
}

/// The reasons that all its items have are given once, under the heading.
fn print_group(engine: &Engine, group: &Group) -> Result<()> {
    say(paint(BOLD, group.summary(&engine.dirs().home)))?;
    let mut shared = reasons(&group.0[0]);
    for own in group.0.iter().map(reasons) {
        shared.retain(|reason| own.contains(reason));
    }
    shared.iter().try_for_each(|reason| say(format!("  {}", inert::line(reason))))?;
    for listed in &group.0 {
        print_item(engine, listed, "  ", &shared)?;
        let writer = print::writer_of(&listed.entry);
        if listed.entry.writer.kind != Kind::Unknown
            && writer != inert::line(&group.source().writer.to_string())
        {
            say(paint(DIM, format!("      written by {writer}")))?;
        }
    }
    // Settings, and text that is held for what it says, are to be read first, so they are left out.
    let is_held_for_writer = |listed: &&Listed| {
        listed.item.state == State::Held
            && listed.with_copies().all(Item::is_for_writer)
            && !matches!(listed.item.subject, Subject::Settings { .. })
    };
    let ids: Vec<String> =
        group.0.iter().filter(is_held_for_writer).map(|listed| listed.item.id.to_string()).collect();
    if ids.len() > 1 {
        say(format!(
            "  If you trust the writer, put {} back: ctxwarden approve {}",
            ids.len(),
            ids.join(" ")
        ))?;
    }
    match group.flags().count() {
        0 | 1 => Ok(()),
        number => {
            say(format!("  Accept these {number} flags: ctxwarden approve {}", accepting(engine, group)?))
        }
    }
}

/// The arguments that accept the group's flags, and no others.
fn accepting(engine: &Engine, group: &Group) -> Result<String> {
    let flags: Vec<&Item> = group.flags().flat_map(Listed::with_copies).collect();
    let has_all = |folder: &&Path| flags.iter().all(|item| item.path.starts_with(folder));
    if let Some(folder) = flags[0].path.ancestors().skip(1).find(has_all).filter(|folder| folder.exists()) {
        let (there, _) = items_under(engine, &filter_at(engine, Some(folder))?)?;
        let is_same = BTreeSet::from_iter(there.iter().map(|item| item.id))
            == flags.iter().map(|item| item.id).collect();
        let shown = inert::path(folder);
        if is_same && Path::new(&shown) == folder {
            return Ok(format!("--under {}", print::quoted(&shown)));
        }
    }
    Ok(group.flags().map(|listed| listed.item.id.to_string()).collect::<Vec<_>>().join(" "))
}

fn list_stale(context: &Context, engine: &Engine, filter: &Filter, age: Duration) -> Result<()> {
    let mut is_any = false;
    for path in engine.memory_files()? {
        for (at, line) in engine.stale_lines(&path, age)? {
            let Some(entry) = line.entry.filter(|entry| filter.covers(&path, &entry.writer)) else {
                continue;
            };
            is_any = true;
            if context.json {
                output::json(&json!({
                    "id": entry.id,
                    "path": path.to_string_lossy(),
                    "state": "stale",
                    "reasons": ["stale: No person has reviewed this memory."],
                    "untrusted_text": mask_credentials(&line.text),
                    "origins": inert::origins_json(&entry.detail.origins),
                    "line": at + 1,
                    "time": entry.time,
                    "writer": inert::masked_writer(&entry.writer),
                }))?;
            } else {
                let when = paint(DIM, format!("{}, {}", local_time(entry.time), print::writer_of(&entry)));
                say(format!("{} {}:{} {when}", paint(BOLD, entry.id), inert::path(&path), at + 1))?;
                say(format!("    │ {}", inert::excerpt(&line.text, EXCERPT_COLUMNS)))?;
                for origin in &entry.detail.origins {
                    say(format!("    {}", inert::line(&origin.to_string())))?;
                }
            }
        }
    }
    context.tell(match is_any {
        true => "\nMark what an entry added as reviewed with `ctxwarden approve ID`, or change it with `ctxwarden edit FILE`.",
        false => "No memory awaits review.",
    })
}
