//! Answers one call of a hook. Agents let through whatever crashes or times out, so this always answers.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use super::call::{Call, Event, path_words};
use super::edits::{Edit, FileEdit};
use super::glance::Glance;
use super::reply::Reply;
use super::{Agent, load_gate, loads, read_file};
use crate::dirs::Dirs;
use crate::disk::links;
use crate::guard::gate::{Gatekeeper, decoded};
use crate::inert;

/// Well within the time that the agents give a hook.
const DEADLINE: Duration = Duration::from_secs(12);

pub struct Answer {
    pub agent: Agent,
    pub event: Event,
    pub reply: Reply,
    pub has_alerts: bool,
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
    if edits.is_empty() && !is_load {
        return pass;
    }
    let glance = Glance::new(dirs, if is_load { call.folders() } else { Vec::new() });
    edits.retain(
        |edit| if is_command(edit) { glance.names(&edit.path) } else { glance.may_be_guarded(&edit.path) },
    );
    if edits.is_empty() && !is_load {
        return pass;
    }

    let job = Arc::new((dirs.clone(), call, edits, glance));
    let (sender, done) = mpsc::channel();
    let worker = job.clone();
    let _ = std::thread::Builder::new().spawn(move || {
        let (dirs, call, edits, glance) = &*worker;
        sender.send(work(dirs, call, edits, glance))
    });
    let deadline = if crate::faults::is_set("short-hook-deadline") { DEADLINE / 100 } else { DEADLINE };
    let result = done.recv_timeout(deadline).unwrap_or_else(|error| match error {
        mpsc::RecvTimeoutError::Timeout => Err(anyhow!("it took too long")),
        mpsc::RecvTimeoutError::Disconnected => Err(anyhow!("it crashed")),
    });
    let (_, call, edits, glance) = &*job;
    let (reply, has_alerts) = result.unwrap_or_else(|error| {
        let is_at_stake = match event {
            Event::BeforeTool => edits.iter().any(|edit| !is_command(edit) && glance.is_guarded(&edit.path)),
            // omp's extension withholds the memory instead.
            Event::Prompt if agent == Agent::Omp => false,
            Event::Prompt => !load_gate::paths_of(dirs, &glance.scope, call).is_empty(),
            _ => false,
        };
        (failure(agent, event, &error, is_at_stake), false)
    });
    Answer { agent, event, reply, has_alerts }
}

fn is_command(edit: &FileEdit) -> bool {
    matches!(edit.edit, Edit::Command(_))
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
        false if agent == Agent::Omp => Reply::Warn(cause),
        false => Reply::Warn(format!("ctxwarden is not working: {cause}. {way_out}")),
    }
}

/// A payload that is cut short or malformed is refused if it names a guarded file.
fn unreadable(dirs: &Dirs, agent: Agent, input: &str, error: &anyhow::Error) -> Answer {
    let glance = Glance::new(dirs, Vec::new());
    let mut events = input.split('"').map(Event::named);
    let event = events.find(|&event| event != Event::Other).unwrap_or(Event::BeforeTool);
    let names_guarded = path_words(input).iter().any(|word| glance.names(Path::new(word)));
    let reply = failure(agent, event, error, event == Event::BeforeTool && names_guarded);
    Answer { agent, event, reply, has_alerts: false }
}

/// Returns the reply, and whether it raised an alert.
fn work(dirs: &Dirs, call: &Call, edits: &[FileEdit], glance: &Glance) -> Result<(Reply, bool)> {
    let began = Timestamp::now();
    let elsewhere = edits.iter().map(|edit| &edit.path).filter(|path| glance.scope.classify(path).is_none());
    let elsewhere = elsewhere.filter_map(|path| links::resolve(path.parent()?).ok());
    let folders: Vec<PathBuf> = call.folders().into_iter().chain(elsewhere).collect();
    let keeper = Gatekeeper::open(dirs, &folders, &glance.homes)?;
    let reply = match call.event {
        Event::BeforeTool => before_tool(&keeper, call, edits),
        Event::AfterTool => after_tool(&keeper, call, edits),
        _ => load_gate::answer(&keeper, call, began),
    }?;
    Ok((reply, keeper.has_alerts()))
}

fn before_tool(keeper: &Gatekeeper, call: &Call, edits: &[FileEdit]) -> Result<Reply> {
    let text_of = |path: &Path| anyhow::Ok(decoded(&read_file(path)?.unwrap_or_default()));
    let mut passed = Vec::new();
    for FileEdit { path, source, edit } in edits {
        let Some(target) = keeper.before_write(path)? else { continue };
        let (present, writer) = (text_of(path)?, call.writer());
        let effect = edit.effect_on(source.as_deref().map(text_of).transpose()?.as_ref().unwrap_or(&present));
        if let Some(reason) = keeper.judge_write(&target, &present, &effect, &writer)? {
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
    let dirs = &keeper.guard.dirs;
    for FileEdit { path, .. } in edits {
        if call.is_lesson() && *path == loads::lessons(dirs, &call.cwd) {
            // omp may store a lesson after the tool has returned, so its announcement stands.
            keeper.clean(&loads::omp_memory(dirs, &call.cwd))?;
        } else {
            keeper.after_write(path, call.id())?;
        }
    }
    Ok(Reply::Pass)
}
