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
use crate::engine::gate::{Gatekeeper, Loaded, Objection, Unjudged};
use crate::settings::front_matter;
use crate::text::Text;

/// Up to this many bytes of new skills are judged at once, which takes about a quarter of a second.
const MAX_JUDGED_AT_ONCE: usize = 64 << 10;
/// A tool call waits this long for the skills that it does not name. It is well within the hook's deadline.
const TOOL_WAIT: Duration = Duration::from_secs(6);
/// What comes before a skill's name where a prompt calls it.
const CALLING_MARKS: [char; 4] = ['/', '$', ':', '@'];

/// Takes out of `paths` the skills whose bodies can wait, and records them for the session.
pub fn postpone(keeper: &Gatekeeper, call: &Call, paths: &mut Vec<PathBuf>) -> Result<()> {
    let mut skills: Vec<Unjudged> = Vec::new();
    for path in paths.iter() {
        skills.extend(keeper.unjudged_skill(path)?);
    }
    let dirs = keeper.engine.dirs();
    if skills.iter().map(|skill| skill.content.len()).sum::<usize>() <= MAX_JUDGED_AT_ONCE
        || !call.reports_reads(dirs)
    {
        return Ok(());
    }
    // An agent that shows us each prompt has no session yet at its start, and reads a body only to use it.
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
        let is_recorded = || postponed.as_ref().is_none_or(|all| all.add(&skill).is_ok());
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
        let Some(file) = files.iter().find(|file| file.path == skill.path).cloned() else { continue };
        match keeper.skill_objection(&skill.real, skill.version, usize::MAX)? {
            None => usable.push((skill, vec![file])),
            Some(objection) => {
                files.retain(|file| file.path != skill.path && file.path != skill.real);
                let is_listed = || keeper.skill_objection(&skill.real, skill.version, skill.listed_lines);
                first = first.or(if is_called(skill, &prompt) { Some(objection) } else { is_listed()? });
            }
        }
    }
    settle(keeper, call, &postponed, &usable)?;
    Ok(first.filter(|_| call.event == Event::Prompt))
}

/// Judges the postponed skills before a tool can read them. Returns the reason if the call is refused.
pub fn before_tool(keeper: &Gatekeeper, call: &Call, postponed: &Postponed) -> Result<Option<String>> {
    let (input, started) = (strings_of(call.input()), Instant::now());
    let pastes_skill = call.tool().is_some_and(|tool| call.agent.profile().skill_tools.contains(&tool));
    let (named, others): (Vec<&Skill>, Vec<&Skill>) =
        postponed.skills.iter().partition(|skill| is_mentioned(skill, &input));
    let mut usable = Vec::new();
    for skill in &named {
        let files = keeper.sync(std::slice::from_ref(&skill.path))?;
        let held = keeper.skill_objection(&skill.real, skill.version, usize::MAX)?;
        // Other tools read the file, which is clean now. A skill tool pastes what the agent read at its start.
        if let Some(objection) =
            keeper.standing_objection(&files, true)?.or(held.clone().filter(|_| pastes_skill))
        {
            return keeper.block_call(&objection, &call.writer()).map(Some);
        }
        usable.extend(held.is_none().then_some((*skill, files)));
    }
    // Any other tool may reach a skill without naming it, as a search does.
    let mut others = others.into_iter().filter(|_| !pastes_skill || named.is_empty());
    while started.elapsed() < TOOL_WAIT
        && let Some(skill) = others.next()
    {
        let files = keeper.sync(std::slice::from_ref(&skill.path))?;
        let objection = keeper.skill_objection(&skill.real, skill.version, usize::MAX)?;
        if objection.is_none() && keeper.standing_objection(&files, true)?.is_none() {
            usable.push((skill, files));
        }
    }
    settle(keeper, call, postponed, &usable)?;
    let left = others.count();
    Ok((left > 0 && may_read_skills(call)).then(|| {
        format!("ctxwarden has yet to judge {left} new skills that this call may read. Make the call again to go on.")
    }))
}

/// Whether a tool call could bring the text of a postponed skill to the model.
pub fn is_at_stake(call: &Call, postponed: &Postponed) -> bool {
    let input = strings_of(call.input());
    may_read_skills(call) || postponed.skills.iter().any(|skill| is_mentioned(skill, &input))
}

fn may_read_skills(call: &Call) -> bool {
    let words = format!("{} {}", call.tool().unwrap_or_default().to_lowercase(), strings_of(call.input()));
    ["skill", "commands", "grep", "rg ", "*"].iter().any(|sign| words.contains(sign))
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

fn is_called(skill: &Skill, prompt: &str) -> bool {
    mentions(skill, prompt).any(|before| before.ends_with(CALLING_MARKS))
}
