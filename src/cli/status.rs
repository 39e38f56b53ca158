//! `status`: shows what is guarded. It never says "protected" over partial coverage.

use std::time::Instant;

use super::prelude::*;
use crate::agents::{self, Coverage};
use crate::daemon::control::Health;
use crate::journal::Gap;
use crate::pending;
use crate::watch::walk;

const BACKLOG_WAIT: Duration = Duration::from_millis(250);

/// Each place where coverage is lost, as far as the journal or the daemon knows.
pub fn all_gaps(engine: &Engine, health: Option<&Health>) -> Result<Vec<Gap>> {
    let mut gaps = engine.gaps()?;
    gaps.extend(health.into_iter().flat_map(|health| health.failures.iter().chain(&health.gaps)).cloned());
    if health.is_none() {
        let skipped = walk::everything(&engine.setup().scope, &mut |_| ()).skipped;
        gaps.extend(skipped.into_iter().map(|(folder, cause)| Gap::new(&folder, cause)));
    }
    Ok(gaps)
}

pub fn count_guarded_files(engine: &Engine) -> Result<usize> {
    let files = engine.journal().present_files()?;
    Ok(files.iter().filter(|file| engine.locate(&file.path).is_ok_and(|target| target.is_some())).count())
}

/// Any save is a backlog for a moment, which is not worth a warning.
fn settled_health(context: &Context) -> Result<Option<Health>> {
    let started = Instant::now();
    loop {
        let health = control::ask(&context.dirs, Request::Status)?;
        if health.as_ref().is_none_or(|health| health.backlog == 0) || started.elapsed() > BACKLOG_WAIT {
            return Ok(health);
        }
        std::thread::sleep(BACKLOG_WAIT / 25);
    }
}

pub fn run(context: &Context) -> Result<Exit> {
    let engine = context.engine()?;
    let health = settled_health(context)?;
    let backlog = health.as_ref().map_or(0, |health| health.backlog);
    let gaps = all_gaps(&engine, health.as_ref())?;
    let (mode, paused_until) = (engine.default_mode()?, engine.journal().paused_until()?);
    let ready = health.as_ref().is_some_and(|health| health.ready);
    let is_covered = ready && gaps.is_empty() && backlog == 0;
    let is_holding = engine.setup().is_holding(engine.journal())?;
    let folders = engine.setup().scope.roots();
    let files = count_guarded_files(&engine)?;
    let items = pending::items(engine.journal())?;
    let number = |state| items.iter().filter(|item| item.state == state).count();
    let (held, flagged, unreviewed) =
        (number(State::Held), number(State::Flagged), number(State::Unreviewed));
    let polled = health.as_ref().map(|health| health.polled.clone()).unwrap_or_default();
    let agents = agents::coverage(&engine, ready)?;

    if context.json {
        output::json(&json!({
            "ready": ready,
            "protected": is_covered && is_holding,
            "pid": health.as_ref().map(|health| health.pid),
            "mode": mode,
            "paused_until": paused_until,
            "folders": folders.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>(),
            "polled": polled,
            "files": files,
            "backlog": backlog,
            "pending": {"held": held, "flagged": flagged, "unreviewed": unreviewed},
            "policy": policy_json(&engine),
            "gaps": gaps,
            "agents": agents.iter().map(|agent| agent_json(agent, is_holding)).collect::<Vec<_>>(),
        }))?;
        return Ok(Exit::findings_if(!is_covered));
    }
    say(match (&health, paused_until) {
        (None, _) => {
            paint(RED, "Not running. Start it with `ctxwarden run`, or `ctxwarden setup` for a service.")
        }
        _ if !ready => paint(YELLOW, "Starting: catching up with the files."),
        _ if !gaps.is_empty() => paint(YELLOW, "Running, with lost coverage."),
        _ if backlog > 0 => paint(YELLOW, "Catching up: some changes are not judged yet."),
        (_, Some(time)) => {
            let (time, floor) =
                (local_time(time), if is_holding { ", down to the system policy" } else { "" });
            paint(YELLOW, format!("Paused until {time}{floor}. End it with `ctxwarden resume`."))
        }
        _ if !is_holding => paint(YELLOW, "Observing only: nothing is held."),
        _ if agents.iter().any(|agent| !agent.is_watched) => {
            paint(YELLOW, "Running, but an agent's folder is not watched. Add it with `ctxwarden setup`.")
        }
        _ if agents.iter().any(|agent| !agent.obstacles().is_empty()) => {
            paint(YELLOW, "Files are guarded, but a gate is off. See `ctxwarden doctor`.")
        }
        _ => paint(GREEN, "Protected."),
    })?;
    say(format!("  mode     {}", word(&mode)))?;
    print_policy(&engine)?;
    let (files, projects) = (count(files, "file"), count(folders.len(), "project folder"));
    say(format!("  guarding {files}, in the agents' own folders and {projects}"))?;
    for folder in folders {
        say(format!("           {}", inert::path(folder)))?;
    }
    for folder in &polled {
        say(format!("  polling  {} (its file system does not report every change)", inert::line(folder)))?;
    }
    if backlog > 0 {
        say(format!("  backlog  {} to check; `ctxwarden sync` waits for them", count(backlog, "change")))?;
    }
    let hint = if held + flagged + unreviewed > 0 { "; see `ctxwarden pending`" } else { "" };
    say(format!("  pending  {held} held, {flagged} flagged, {unreviewed} unreviewed{hint}"))?;
    let width = agents.iter().map(|agent| agent.name.len()).max().unwrap_or(0);
    for (index, agent) in agents.iter().enumerate() {
        let label = if index == 0 { "agents" } else { "" };
        say(format!("  {label:<8} {:<width$}  {}", agent.name, summary(agent, is_holding)))?;
        for obstacle in agent.obstacles() {
            let step = obstacle.cause.is_none().then(|| format!(". {}", obstacle.fix));
            let effect = inert::line(&format!("its gate {}{}", obstacle.effect(), step.unwrap_or_default()));
            say(format!("  {:<8} {:<width$}  {}", "", "", paint(RED, effect)))?;
        }
    }
    for gap in &gaps {
        say(format!("  {}      {}: {}", paint(RED, "gap"), inert::line(&gap.path), inert::line(&gap.cause)))?;
    }
    Ok(Exit::findings_if(!is_covered))
}

fn policy_json(engine: &Engine) -> Value {
    let policy = &engine.setup().policy;
    json!((policy.text.is_some() || policy.refusal.is_some()).then(|| json!({
        "path": engine.dirs().policy_file.to_string_lossy(),
        "in_force": policy.refusal.is_none(),
        "sets": policy.floor.settings(),
        "approved_lines": policy.approved().0.len(),
    })))
}

fn print_policy(engine: &Engine) -> Result<()> {
    let policy = &engine.setup().policy;
    if policy.text.is_none() {
        return Ok(());
    }
    let which = if policy.refusal.is_some() { ", as it last was without a fault," } else { "" };
    say(format!("  policy   {}{which} sets a floor:", inert::path(&engine.dirs().policy_file)))?;
    for (key, value) in policy.floor.settings() {
        let remark = match key.as_str() {
            "approvals" => format!(" ({})", count(policy.approved().0.len(), "line")),
            "sensitivity" => " (so your own `allow` patterns do not apply)".to_owned(),
            "folders" => " (so your own `prune` names do not apply)".to_owned(),
            _ => String::new(),
        };
        say(format!("           {key} = {}{remark}", inert::line(&value.to_string())))?;
    }
    Ok(())
}

/// How fully an agent is covered, in plain words.
fn summary(agent: &Coverage, is_holding: bool) -> String {
    let files = if agent.is_watched { "files watched" } else { "files not watched" };
    let gate = match &agent.gate {
        Some(Gate::Installed) => "gate working".to_owned(),
        Some(Gate::Missing) => format!("gate not installed (`ctxwarden hooks install {}`)", agent.name),
        Some(Gate::Broken(_)) => "gate off".to_owned(),
        None if agent.is_watched && is_holding => {
            "no gate exists for it, so poison is removed only after the write".to_owned()
        }
        None => "no gate exists for it".to_owned(),
    };
    let lines = if agent.is_traced { "can" } else { "cannot" };
    format!("{files}; {gate}; its lines {lines} be traced to a transcript")
}

fn agent_json(agent: &Coverage, is_holding: bool) -> Value {
    let gate = match agent.gate {
        Some(Gate::Installed) => "working",
        Some(Gate::Missing) => "missing",
        Some(Gate::Broken(_)) => "off",
        None => "none",
    };
    let obstacles = agent.obstacles().iter().map(|obstacle| {
        json!({
            "cause": obstacle.cause.as_deref().unwrap_or("its installation is not finished"),
            "file": obstacle.file.as_deref().map(Path::to_string_lossy),
            "project": obstacle.project.as_deref().map(Path::to_string_lossy),
            "fix": obstacle.fix,
        })
    });
    json!({
        "name": agent.name,
        "folders": agent.folders.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>(),
        "watched": agent.is_watched,
        "gate": gate,
        "obstacles": obstacles.collect::<Vec<_>>(),
        "traced": agent.is_traced,
        "summary": summary(agent, is_holding),
    })
}
