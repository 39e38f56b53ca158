//! Keeps a prompt from waiting for many new skills, and keeps the agent from using one before it is judged.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use super::adapter::Loading;
use super::call::{Call, Event, text};
use super::postponed::{Postponed, Skill};
use crate::disk;
use crate::engine::gate::{Gatekeeper, Loaded, Objection, Part, Unjudged};
use crate::settings::front_matter;
use crate::text::Text;

/// Up to this many bytes of new skills are judged at once, which takes about a quarter of a second.
const MAX_JUDGED_AT_ONCE: usize = 64 << 10;
/// A tool call waits this long for the skills that it does not name. It is well within the hook's deadline.
const TOOL_WAIT: Duration = Duration::from_secs(6);
const TEXT_FIELDS: [&str; 7] =
    ["content", "contents", "old_string", "new_string", "edits", "args", "description"];
/// What comes before a skill's name where a prompt calls it.
const CALLING_MARKS: [char; 3] = ['/', '$', '@'];

/// Takes out of `paths` the skills whose bodies can wait, and records them for the session.
pub fn postpone(keeper: &Gatekeeper, call: &Call, paths: &mut Vec<PathBuf>) -> Result<()> {
    let mut skills: Vec<Unjudged> = Vec::new();
    for path in paths.iter() {
        skills.extend(keeper.unjudged_skill(path)?);
    }
    let dirs = keeper.engine.dirs();
    if skills.iter().map(|skill| skill.content.len()).sum::<usize>() <= MAX_JUDGED_AT_ONCE
        || !call.gates_reads(dirs)
    {
        return Ok(());
    }
    // omp has no session yet at its start. It needs no record then, since it reads a body only to use it.
    let postponed = Postponed::of(dirs, call);
    if postponed.is_none()
        && !(call.event == Event::Start && matches!(call.agent.profile().loading, Loading::Filtered(_)))
    {
        return Ok(());
    }
    let known: HashSet<_> =
        postponed.iter().flat_map(|all| &all.skills).map(|skill| (&skill.path, skill.version)).collect();
    let (prompt, preloaded, mut waiting) = (prompt_of(call), preloaded_by(paths), HashSet::new());
    for unjudged in &skills {
        let skill = Skill {
            path: unjudged.path.clone(),
            real: unjudged.target.path.clone(),
            version: unjudged.version,
            listed_lines: unjudged.listed_lines(),
            names: unjudged.names(),
            cwd: call.cwd.clone(),
        };
        if is_called(&skill, &prompt) || is_mentioned(&skill, &preloaded) {
            continue;
        }
        let is_recorded = || postponed.as_ref().is_none_or(|all| all.add(&skill, &unjudged.content).is_ok());
        if known.contains(&(&skill.path, skill.version)) || (keeper.can_postpone(unjudged)? && is_recorded())
        {
            waiting.insert(&unjudged.path);
        }
    }
    paths.retain(|path| !waiting.contains(path));
    Ok(())
}

/// Settles the postponed skills among `files`, which were just checked. Those that the session must not use leave
/// `files`, since it has not loaded their bodies. Returns what stands against this prompt.
pub fn before_prompt(keeper: &Gatekeeper, call: &Call, files: &mut Vec<Loaded>) -> Result<Option<Objection>> {
    let Some(postponed) = Postponed::of(keeper.engine.dirs(), call) else { return Ok(None) };
    let (prompt, mut first, mut usable) = (prompt_of(call), None, Vec::new());
    for skill in &postponed.skills {
        let objection = |part| objection_to(keeper, &postponed, skill, part);
        let Some(file) = files.iter().find(|file| file.path == skill.path).cloned() else {
            // A skill that is called no longer waits, so its file is gone. The agent may still have its body.
            if is_called(skill, &prompt) {
                keeper.sync(std::slice::from_ref(&skill.path))?;
                first = first.or(objection(Part::Whole)?);
            }
            continue;
        };
        match objection(Part::Whole)? {
            None => usable.push((skill, vec![file])),
            whole => {
                files.retain(|file| file.path != skill.path && file.path != skill.real);
                first = first.or(if is_called(skill, &prompt) {
                    whole
                } else {
                    objection(Part::Listed(skill.listed_lines))?
                });
            }
        }
    }
    settle(keeper, call, &postponed, &usable)?;
    Ok(first.filter(|_| call.event == Event::Prompt))
}

/// Judges the postponed skills before a tool can read them. Returns the reason if the call is refused.
pub fn before_tool(keeper: &Gatekeeper, call: &Call, postponed: &Postponed) -> Result<Option<String>> {
    let (subject, started) = (subject_of(call), Instant::now());
    let (named, mut others): (Vec<&Skill>, Vec<&Skill>) =
        postponed.skills.iter().partition(|skill| is_mentioned(skill, &subject));
    // Any other tool may reach a skill without naming it, as a search does.
    others.retain(|_| !pastes_skill(call));
    let (named_count, mut skills, mut usable) =
        (named.len(), named.into_iter().chain(others).enumerate(), Vec::new());
    let is_reachable = |at: usize| at < named_count || may_search_skills(call);
    while started.elapsed() < TOOL_WAIT
        && let Some((at, skill)) = skills.next()
    {
        let files = keeper.sync(std::slice::from_ref(&skill.path))?;
        let (in_file, as_read) =
            (keeper.standing_objection(&files, true)?, objection_to(keeper, postponed, skill, Part::Whole)?);
        if in_file.is_none() && as_read.is_none() {
            usable.push((skill, files));
        // Other tools read the file as it is now, but a skill tool pastes what the agent read at its start.
        } else if let Some(objection) =
            in_file.filter(|_| is_reachable(at)).or(as_read.filter(|_| pastes_skill(call)))
        {
            return keeper.block_call(&objection, &call.writer()).map(Some);
        }
    }
    settle(keeper, call, postponed, &usable)?;
    let left = skills.filter(|(at, _)| is_reachable(*at)).count();
    Ok((left > 0).then(|| {
        format!("ctxwarden has yet to judge {left} new skills that this call may read. Make the call again to go on.")
    }))
}

/// Whether a tool call could bring the text of a postponed skill to the model.
pub fn is_at_stake(call: &Call, postponed: &Postponed) -> bool {
    let subject = subject_of(call);
    may_search_skills(call) || postponed.skills.iter().any(|skill| is_mentioned(skill, &subject))
}

fn objection_to(
    keeper: &Gatekeeper,
    postponed: &Postponed,
    skill: &Skill,
    part: Part,
) -> Result<Option<Objection>> {
    keeper.skill_objection(&skill.real, skill.version, part, &|| postponed.content_of(skill))
}

fn pastes_skill(call: &Call) -> bool {
    call.tool().is_some_and(|tool| call.agent.profile().skill_tools.contains(&tool))
}

/// What a tool call is about, without the text that it writes or passes on.
fn subject_of(call: &Call) -> String {
    let fields = call.input().as_object().into_iter().flatten();
    let fields = fields.filter(|(name, _)| !TEXT_FIELDS.contains(&name.as_str()));
    fields.map(|(_, value)| strings_of(value)).collect()
}

fn may_search_skills(call: &Call) -> bool {
    let words = call.tool().unwrap_or_default().to_lowercase() + &subject_of(call);
    !pastes_skill(call)
        && ["skill", "commands", "grep", "search", "rg ", "*"].iter().any(|sign| words.contains(sign))
}

/// From now on these count as loaded, like any file that the session started with.
fn settle(
    keeper: &Gatekeeper,
    call: &Call,
    postponed: &Postponed,
    usable: &[(&Skill, Vec<Loaded>)],
) -> Result<()> {
    if usable.is_empty() {
        return Ok(());
    }
    let files: Vec<Loaded> = usable.iter().flat_map(|(_, files)| files.clone()).collect();
    keeper.engine.journal().transaction(|| {
        keeper.note_read(&call.writer(), &files, None)?;
        keeper.note_load(&call.session_name().unwrap_or_default(), &files, None)
    })?;
    usable.iter().for_each(|(skill, _)| postponed.remove(skill));
    Ok(())
}

fn prompt_of(call: &Call) -> String {
    text(&call.payload, &["prompt"]).unwrap_or_default().to_lowercase()
        + &strings_of(&call.payload["attachments"])
}

/// The names of the skills that subagents have pasted in as they start.
fn preloaded_by(paths: &[PathBuf]) -> String {
    let subagents = paths.iter().filter(|path| path.iter().any(|name| name == "agents"));
    let contents = subagents.filter_map(|path| disk::read_content(&disk::links::resolve(path).ok()?).ok()?);
    let fields = contents.flat_map(|content| front_matter::fields(&Text::new(&content)));
    let names_skills = |value: &Value| {
        value.as_object().into_iter().flatten().any(|(name, _)| name.to_lowercase().contains("skills"))
    };
    fields.filter(|field| names_skills(&field.value)).map(|field| strings_of(&field.value)).collect()
}

/// Every string in the value, in lower case, one to a line.
fn strings_of(value: &Value) -> String {
    match value {
        Value::String(text) => format!("\n{}", text.to_lowercase()),
        Value::Array(items) => items.iter().map(strings_of).collect(),
        Value::Object(fields) => fields.values().map(strings_of).collect(),
        _ => String::new(),
    }
}

/// The text ahead of each place where one of the skill's names stands as a whole word.
fn mentions<'a>(skill: &'a Skill, text: &'a str) -> impl Iterator<Item = &'a str> {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    let places = skill.names.iter().flat_map(|name| text.match_indices(name.as_str()));
    let sides = places.map(|(at, name)| (&text[..at], &text[at + name.len()..]));
    sides
        .filter(move |(before, after)| !before.ends_with(is_in_name) && !after.starts_with(is_in_name))
        .map(|(before, _)| before)
}

fn is_mentioned(skill: &Skill, text: &str) -> bool {
    mentions(skill, text).next().is_some()
}

/// Whether the prompt has `/name`, `$name` or `/plugin:name`, or the path of the skill.
fn is_called(skill: &Skill, prompt: &str) -> bool {
    mentions(skill, prompt).any(|before| {
        let word =
            before.rsplit(|letter: char| !letter.is_ascii_graphic() || "([\"'`".contains(letter)).next();
        let word = word.unwrap_or_default();
        let is_prefix = |rest: &str| rest.is_empty() || (rest.ends_with(':') && !rest.contains('/'));
        word.strip_prefix(CALLING_MARKS).is_some_and(is_prefix)
            || word.contains("skills/")
            || word.contains("commands/")
    })
}
