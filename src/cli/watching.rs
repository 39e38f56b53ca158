//! What is guarded, and when: `run`, `watch`, `unwatch`, `pause`, `resume` and `sync`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::output::{self, count, local_time, say};
use super::{Context, Exit, person, real_path};
use crate::daemon::control::{self, Request};
use crate::daemon::{self, Claim};
use crate::guard::Guard;
use crate::inert;
use crate::journal::word;
use crate::policy::Mode;
use crate::writer;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Guard DIRs, the folders named before, and the agents' own folders, in the foreground
    Run {
        /// What to do with poison, in place of the configured mode
        #[arg(long, ignore_case = true)]
        mode: Option<Mode>,
        #[arg(value_name = "DIR")]
        folders: Vec<PathBuf>,
    },
    /// Guard a folder from now on; the files there now are scanned but never changed
    Watch {
        #[arg(value_name = "DIR", required = true)]
        folders: Vec<PathBuf>,
    },
    /// Stop guarding a folder; its history stays
    Unwatch {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Only observe for a while, such as 30m or 2h
    Pause {
        #[arg(value_parser = humantime::parse_duration)]
        duration: Duration,
    },
    /// End a pause
    Resume,
    /// Return once every change made so far is handled
    Sync,
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Run { mode, folders } => run(context, mode, &folders)?,
            Self::Watch { folders } => watch(context, &folders)?,
            Self::Unwatch { folder } => unwatch(context, real_path(&folder)?)?,
            Self::Pause { duration } => pause(context, Some(duration))?,
            Self::Resume => pause(context, None)?,
            Self::Sync => sync(context)?,
        }
        Ok(Exit::Fine)
    }
}

fn existing_folders(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let existing = |folder: &PathBuf| {
        let real = real_path(folder)?;
        ensure!(real.is_dir(), "{} is not a folder; name one that exists", folder.display());
        Ok(real)
    };
    folders.iter().map(existing).collect()
}

pub fn enrol(guard: &mut Guard, folders: &[PathBuf]) -> Result<()> {
    output::with_progress(|progress| guard.enrol(folders, &writer::caller(), progress))?;
    if let Some(problem) = &guard.setup.config_problem {
        output::warn(&format!(
            "warning: the last good configuration stays in force: {}",
            inert::line(problem)
        ));
    }
    Ok(())
}

fn run(context: &Context, mode: Option<Mode>, folders: &[PathBuf]) -> Result<()> {
    let folders = existing_folders(folders)?;
    let mut guard = context.guard()?;
    let claim = Claim::take(&context.dirs)?;
    // Until something is guarded there is nothing to weaken.
    if let Some(lower) = mode.filter(|&mode| mode < guard.setup.config.mode)
        && !guard.journal.roots()?.is_empty()
    {
        person::require(&guard, &format!("run --mode {}", word(&lower)))?;
    }
    crate::service::lifecycle::start_logging();
    guard.set_run_mode(mode)?;
    enrol(&mut guard, &folders)?;
    daemon::run(guard, claim)
}

fn watch(context: &Context, folders: &[PathBuf]) -> Result<()> {
    let folders = existing_folders(folders)?;
    let mut guard = context.guard()?;
    enrol(&mut guard, &folders)?;
    let is_running = control::ask(&context.dirs, Request::Reload)?.is_some();
    let (files, pending) = (guard.journal.present_files()?, guard.journal.pending()?);
    for folder in &folders {
        let files = files.iter().filter(|file| file.path.starts_with(folder)).count();
        let pending = pending.iter().filter(|item| item.path.starts_with(folder)).count();
        let shown = inert::path(folder);
        if context.json {
            output::json(&json!({"path": folder.to_string_lossy(), "files": files, "pending": pending}))?;
            continue;
        }
        say(format!(
            "Watching {shown}, which has {}. Undo: ctxwarden unwatch {}",
            count(files, "guarded file"),
            quoted(&shown)
        ))?;
        if pending > 0 {
            say(format!("{} there to look at: ctxwarden pending", count(pending, "item")))?;
        }
    }
    if !is_running {
        output::warn(
            "No daemon is running, so changes are handled only by `ctxwarden sync`. Start one with `ctxwarden run`.",
        );
    }
    Ok(())
}

fn quoted(path: &str) -> String {
    shlex::try_quote(path).map_or_else(|_| path.to_owned(), Into::into)
}

fn unwatch(context: &Context, folder: PathBuf) -> Result<()> {
    let mut guard = context.guard()?;
    let person = person::require(&guard, "unwatch")?;
    guard.unwatch(&folder, &person)?;
    context.reload_daemon()?;
    let shown = inert::path(&folder);
    if context.json {
        return output::json(&json!({"path": folder.to_string_lossy()}));
    }
    match guard.setup.scope.roots().iter().find(|root| folder.starts_with(root)) {
        Some(outer) => say(format!("{shown} is still guarded, as part of {}.", inert::path(outer))),
        None => say(format!("No longer watching {shown}. Undo: ctxwarden watch {}", quoted(&shown))),
    }
}

fn pause(context: &Context, duration: Option<Duration>) -> Result<()> {
    let guard = context.guard()?;
    let caller = if duration.is_some() { person::require(&guard, "pause")? } else { writer::caller() };
    // Changes made before this moment belong to the mode that was in force then.
    context.sync(&guard)?;
    let until = duration
        .map(|duration| Timestamp::now().checked_add(duration))
        .transpose()
        .context("that pause is too long")?;
    let was_paused = guard.paused_until()?.is_some();
    if until.is_some() || was_paused {
        guard.pause(until, &caller)?;
    }
    match until {
        _ if context.json => output::json(&json!({"paused_until": until})),
        Some(time) => say(format!(
            "Paused until {}: changes are journalled, but nothing is held. Undo: ctxwarden resume",
            local_time(time)
        )),
        None if was_paused => say(
            "Resumed. What was flagged meanwhile is in `ctxwarden pending`. Undo: ctxwarden pause DURATION",
        ),
        None => say("The guard was not paused."),
    }
}

fn sync(context: &Context) -> Result<()> {
    match control::ask(&context.dirs, Request::Sync)? {
        Some(health) => match health.failures.first() {
            Some(failure) => bail!("{}: {}", failure.path, failure.cause),
            None => Ok(()),
        },
        None if crate::journal::Journal::exists(&context.dirs.state)
            && !context.guard()?.journal.roots()?.is_empty() =>
        {
            let mut guard = context.guard()?;
            enrol(&mut guard, &[])?;
            guard.catch_up()
        }
        None => {
            output::warn("Nothing is guarded yet. Name a folder with `ctxwarden run DIR`.");
            Ok(())
        }
    }
}
