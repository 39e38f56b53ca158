//! What the commands share: the user's folders, the way to the daemon, and the exit status.

use std::fmt::Display;
use std::sync::mpsc;

use super::prelude::*;
use crate::alert;
use crate::catalog::Scope;
use crate::daemon::control::Health;
use crate::disk::links;
use crate::journal::Index;
use crate::setup::{InForce, SystemPolicy, config_in_force, scope_over};

const ALERT_WAIT: Duration = Duration::from_secs(7);

/// How a command ended, and its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Fine = 0,
    Findings = 1,
    Failed = 2,
}

impl Exit {
    pub fn findings_if(found: bool) -> Self {
        if found { Self::Findings } else { Self::Fine }
    }
}

pub struct Context {
    pub dirs: Dirs,
    pub json: bool,
}

impl Context {
    pub fn engine(&self) -> Result<Engine> {
        Engine::open(&self.dirs)
    }

    /// Prints `line` for a person, or `value` for a program.
    pub fn answer(&self, value: Value, line: impl Display) -> Result<()> {
        if self.json { output::json(&value) } else { say(line) }
    }

    /// Prints a line that is only for a person.
    pub fn tell(&self, line: impl Display) -> Result<()> {
        if self.json { Ok(()) } else { say(line) }
    }

    /// What `scan` and `judge` go by, with `folders` as the projects. It creates no state.
    pub fn rules_in_force(&self, folders: Vec<PathBuf>) -> Result<(Scope, InForce)> {
        let in_force = config_in_force(&self.dirs)?;
        warn_of_problems(in_force.config_problem.as_deref(), &in_force.policy);
        Ok((scope_over(folders, &in_force.config, &self.dirs.home), in_force))
    }

    /// Returns once every change so far is handled, by the daemon or, if none is running, by this process.
    pub fn sync(&self, engine: &Engine) -> Result<()> {
        match self.wait_for_daemon(Request::Sync)? {
            Some(_) => Ok(()),
            None => output::with_progress(|progress| engine.sync(progress)),
        }
    }

    /// Makes a request that returns once the daemon has caught up, and meanwhile shows its backlog shrink.
    pub fn wait_for_daemon(&self, request: Request) -> Result<Option<Health>> {
        let (dirs, (sender, done)) = (self.dirs.clone(), mpsc::channel());
        std::thread::Builder::new().spawn(move || sender.send(control::ask(&dirs, request)))?;
        output::with_progress(|progress| {
            let mut most = 0;
            loop {
                match done.recv_timeout(output::TICK) {
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    answer => return answer?,
                }
                if let Ok(Some(Health { backlog: left @ 1.., .. })) =
                    control::ask(&self.dirs, Request::Status)
                {
                    most = most.max(left);
                    progress(most - left, most);
                }
            }
        })
    }

    /// Tells a running daemon that the folders or the configuration have changed.
    pub fn reload_daemon(&self) -> Result<()> {
        self.wait_for_daemon(Request::Reload).map(drop)
    }

    /// Waits only briefly, because an agent drops the answer of a hook that times out.
    pub fn send_alerts(&self) {
        let (dirs, (sender, done)) = (self.dirs.clone(), mpsc::channel());
        let _ = std::thread::Builder::new().spawn(move || {
            // Any request makes a daemon send what is waiting, and this one does not wait for its backlog.
            if let Ok(None) = control::ask(&dirs, Request::Status) {
                let _ = Engine::open(&dirs).map(|engine| {
                    alert::deliver_waiting(&dirs, engine.journal(), &engine.setup().config.alerts)
                });
            }
            sender.send(())
        });
        let _ = done.recv_timeout(ALERT_WAIT);
    }
}

/// A path as the journal knows it: absolute, with links resolved.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path)
        .and_then(|path| links::resolve(&path))
        .with_context(|| format!("cannot find {}", path.display()))
}

pub fn existing_folders(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let existing = |folder: &PathBuf| {
        let real = real_path(folder)?;
        ensure!(real.is_dir(), "{} is not a folder; name one that exists", folder.display());
        Ok(real)
    };
    folders.iter().map(existing).collect()
}

pub fn enrol(engine: &mut Engine, folders: &[PathBuf]) -> Result<()> {
    output::with_progress(|progress| engine.enrol(folders, &writer::caller(), progress))?;
    warn_of_problems(engine.setup().config_problem.as_deref(), &engine.setup().policy);
    // The files are guarded all the same, and `status` shows any gate that this leaves off.
    let _ = engine.link_gates_if_needed();
    Ok(())
}

/// Only for when no daemon runs, since one of an earlier release could not read the result.
pub fn pack_old_versions(engine: &Engine) {
    // On a full disk the versions stay whole, which loses nothing.
    let _ = output::with_spinner("packing old versions", || engine.journal().pack_old_versions(None));
}

/// Brings a search index up to date. If the journal cannot be written, the search is only slower.
pub fn update_index(engine: &Engine, index: Index) {
    let template = "indexing the journal, {percent}% {wide_bar}";
    let _ = output::with_bar(template, |progress| engine.journal().update_index(index, None, progress));
}

fn warn_of_problems(config_problem: Option<&str>, policy: &SystemPolicy) {
    if let Some(problem) = config_problem.map(inert::line) {
        output::warn(&format!("warning: the last good configuration stays in force: {problem}"));
    }
    policy.problems().for_each(|problem| output::warn(&format!("warning: {}", inert::line(problem))));
}
