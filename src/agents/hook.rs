//! Answers one call of a hook. Agents let through whatever crashes or times out, so this always answers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use super::adapter::{GateForm, Loading, Reply};
use super::call::{Call, Event};
use super::edits::{Edit, FileEdit};
use super::loads::Session;
use super::path_filter::PathFilter;
use super::postponed::Postponed;
use super::spelling::Base;
use super::tools::path_words;
use super::{Agent, load_gate, read_content, search, skill_gate};
use crate::dirs::Dirs;
use crate::disk::links;
use crate::engine::gate::{Effect, Gatekeeper};
use crate::inert;
use crate::text::decoded;

/// Well within the time that the agents give a hook.
const DEADLINE: Duration = Duration::from_secs(12);

/// A payload is cut short here, so the file that it names may be unknown. A guarded file has at most 8 MiB.
pub const MAX_INPUT_BYTES: usize = 64 << 20;

pub struct Answer {
    agent: Agent,
    event: Event,
    pub reply: Reply,
    pub has_alerts: bool,
}

impl Answer {
    /// What goes to standard output.
    pub fn to_json(&self) -> Option<serde_json::Value> {
        self.agent.0.reply(&self.reply, self.event)
    }
}

pub fn answer(dirs: &Dirs, agent: Agent, input: &str) -> Answer {
    let call = match Call::parse(agent, input) {
        Ok(call) => call,
        Err(error) => return unreadable(dirs, agent, input, &error),
    };
    let (agent, event) = (call.agent, call.event);
    let is_load = matches!(event, Event::Start | Event::Prompt);
    let mut edits = if is_load || event == Event::Other { Vec::new() } else { call.edits(dirs) };
    let pass = Answer { agent, event, reply: Reply::Pass, has_alerts: false };
    let postponed = (event == Event::BeforeTool).then(|| Postponed::of(dirs, &call)).flatten();
    let postponed = postponed.filter(|postponed| !postponed.skills.is_empty());
    let has_work = is_load || postponed.is_some();
    if edits.is_empty() && !has_work {
        return pass;
    }
    let filter = PathFilter::new(dirs, if is_load { call.folders() } else { Vec::new() });
    edits.retain(|edit| match *edit.edit {
        Edit::Command(_) => filter.names(&edit.path),
        // A file that was deleted is missing for a good reason.
        Edit::Delete if event == Event::AfterTool => filter.may_be_guarded(&edit.path),
        _ => filter.may_be_guarded(&edit.path) || edit.needs_search(),
    });
    if edits.is_empty() && !has_work {
        return pass;
    }

    let job = Arc::new((dirs.clone(), call, edits, filter, postponed));
    let (sender, done) = mpsc::channel();
    let worker = job.clone();
    let _ = std::thread::Builder::new().spawn(move || {
        let (dirs, call, edits, filter, postponed) = &*worker;
        sender.send(work(dirs, call, edits, filter, postponed.as_ref()))
    });
    let deadline = if crate::faults::is_set("short-hook-deadline") { DEADLINE / 100 } else { DEADLINE };
    let result = done.recv_timeout(deadline).unwrap_or_else(|error| match error {
        mpsc::RecvTimeoutError::Timeout => Err(anyhow!("it took too long")),
        mpsc::RecvTimeoutError::Disconnected => Err(anyhow!("it crashed")),
    });
    let (_, call, edits, filter, postponed) = &*job;
    let (reply, has_alerts) = result.unwrap_or_else(|error| {
        let is_at_stake = match event {
            Event::BeforeTool => {
                edits.iter().any(|edit| !edit.is_command() && filter.is_guarded(&edit.path))
                    || postponed.as_ref().is_some_and(|postponed| skill_gate::is_at_stake(call, postponed))
            }
            // The extension withholds the memory instead.
            Event::Prompt if matches!(agent.profile().loading, Loading::Filtered(_)) => false,
            Event::Prompt => load_gate::loads_text(dirs, &filter.scope, call),
            _ => false,
        };
        (failure(agent, event, &error, is_at_stake), false)
    });
    Answer { agent, event, reply, has_alerts }
}

fn failure(agent: Agent, event: Event, error: &anyhow::Error, is_at_stake: bool) -> Reply {
    let cause = inert::line(&format!("{error:#}"));
    let way_out = format!(
        "The user can run `ctxwarden doctor`, or `ctxwarden hooks uninstall {}` to go on without this gate.",
        agent.name()
    );
    let what = if event == Event::Prompt { "the files that this prompt loads" } else { "this write" };
    match is_at_stake {
        true => {
            Reply::Refuse(format!("ctxwarden could not judge {what}, so it is refused: {cause}. {way_out}"))
        }
        // The extension words the warning itself.
        false if matches!(agent.profile().gate_form, GateForm::Extension) => Reply::Warn(cause),
        false => Reply::Warn(format!("ctxwarden is not working: {cause}. {way_out}")),
    }
}

/// A payload that is cut short or malformed is refused if it names a guarded file.
fn unreadable(dirs: &Dirs, agent: Agent, input: &str, error: &anyhow::Error) -> Answer {
    let filter = PathFilter::new(dirs, Vec::new());
    let mut events = input.split('"').map(Event::named);
    let event = events.find(|&event| event != Event::Other).unwrap_or(Event::BeforeTool);
    // Only so many words are tried, and the file's text may come before its name.
    let named = input.split("path\"").skip(1).filter_map(|rest| rest.split('"').nth(1));
    let patched = input.split(" File: ").skip(1).filter_map(|rest| rest.split(['\\', '"']).next());
    let mut names = path_words(input).into_iter().chain(named).chain(patched);
    let cwd = std::env::current_dir().unwrap_or_default();
    let is_named =
        |name| agent.files_named(name, Base { dirs, cwd: &cwd }).iter().any(|path| filter.names(path));
    let names_guarded = input.len() >= MAX_INPUT_BYTES || names.any(is_named);
    let reply = failure(agent, event, error, event == Event::BeforeTool && names_guarded);
    Answer { agent, event, reply, has_alerts: false }
}

/// Returns the reply, and whether it raised an alert.
fn work(
    dirs: &Dirs,
    call: &Call,
    edits: &[FileEdit],
    filter: &PathFilter,
    postponed: Option<&Postponed>,
) -> Result<(Reply, bool)> {
    let began = Timestamp::now();
    let elsewhere = edits.iter().map(|edit| &edit.path).filter(|path| filter.scope.classify(path).is_none());
    let elsewhere = elsewhere.filter_map(|path| links::resolve(path.parent()?).ok());
    let began_in =
        BTreeSet::from_iter(postponed.iter().flat_map(|all| &all.skills).map(|skill| skill.cwd.clone()));
    let folders: Vec<PathBuf> = call.folders().into_iter().chain(elsewhere).chain(began_in).collect();
    let keeper = Gatekeeper::open(dirs, &folders, &filter.homes)?;
    if let Some(postponed) = postponed
        && let Some(reason) = skill_gate::before_tool(&keeper, call, postponed)?
    {
        return Ok((Reply::Refuse(reason), keeper.has_alerts()));
    }
    let edits = &search::with_found_files(&keeper.engine, &call.cwd, edits)?;
    let reply = match call.event {
        Event::BeforeTool => before_tool(&keeper, call, edits),
        Event::AfterTool => after_tool(&keeper, call, edits),
        _ => load_gate::answer(&keeper, call, began),
    }?;
    Ok((reply, keeper.has_alerts()))
}

fn before_tool(keeper: &Gatekeeper, call: &Call, edits: &[FileEdit]) -> Result<Reply> {
    let text_of = |path: &Path| anyhow::Ok(decoded(&read_content(path)?.unwrap_or_default()));
    let mut passed = Vec::new();
    for FileEdit { path, source, edit, .. } in edits {
        let Some(target) = keeper.before_write(path)? else { continue };
        if passed.is_empty() {
            call.wait_for_transcript();
        }
        let (present, writer) = (text_of(path)?, call.writer());
        let start = source.as_deref().map(text_of).transpose()?;
        let effect = match (edit.effect_on(start.as_ref().unwrap_or(&present)), &start) {
            (Effect::Adds(text), Some(moved)) => Effect::Adds(format!("{moved}\n{text}")),
            (effect, _) => effect,
        };
        // The agent may find the file elsewhere, or make it in the same call.
        let refusal = match source.as_deref().is_some_and(|source| !source.exists()) {
            true => {
                keeper.refuse_unjudged(&target, "the file that it moves here cannot be found", &writer)?
            }
            false => keeper.judge_write(&target, &present, &effect, &writer)?,
        };
        if let Some(reason) = refusal {
            return Ok(Reply::Refuse(reason));
        }
        passed.push((target, present, effect, writer));
    }
    for (target, present, effect, writer) in passed {
        keeper.announce(&target, &present, &effect, &writer, call.id())?;
    }
    Ok(Reply::Pass)
}

fn after_tool(keeper: &Gatekeeper, call: &Call, edits: &[FileEdit]) -> Result<Reply> {
    let dirs = keeper.engine.dirs();
    for FileEdit { path, edit, .. } in edits {
        if matches!(**edit, Edit::Lesson(_)) {
            // The agent may store a lesson after the tool has returned, so the announcement is kept.
            keeper.sync(&call.agent.0.memory(&Session::new(call.agent, dirs, &call.cwd, None)))?;
        } else {
            keeper.after_write(path, call.id())?;
        }
    }
    Ok(Reply::Pass)
}
