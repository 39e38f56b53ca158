//! Puts a gate into an agent, takes it out, and tells whether it works.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::adapter::{GateForm, Profile};
use super::hook_settings::HookSettings;
use super::{Agent, Obstacle, read_content, switches};
use crate::dirs::Dirs;
use crate::engine::{Engine, GateChange, Rewrite, change_gate_unjournalled};
use crate::hook_install::{
    Callee, EXTENSION, gate_link, hook_command, is_runnable, parse_extension, parse_hook,
};
use crate::setup::alerts_in_force;
use crate::{alert, inert};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    Installed,
    Missing,
    /// With each thing that is in its way.
    Broken(Vec<Obstacle>),
}

impl Agent {
    /// Whether the gate works, as far as the user's and the system's settings decide.
    pub fn gate(self, dirs: &Dirs) -> Result<Gate> {
        self.gate_in(dirs, &[])
    }

    /// Whether the gate also works for a session that starts in any of these folders.
    pub fn gate_in(self, dirs: &Dirs, projects: &[PathBuf]) -> Result<Gate> {
        let path = self.gate_file(dirs);
        let Some(bytes) = read_content(&path)? else { return Ok(Gate::Missing) };
        let (callee, is_complete, hooks) = if let GateForm::Hooks(format) = &self.profile().gate_form {
            let settings = match parse_settings(&path, &bytes) {
                Ok(settings) => settings,
                Err(error) => {
                    return Ok(Gate::Broken(vec![Obstacle::new(&path, format!("{error:#}"), "correct it")]));
                }
            };
            let hooks = settings.ours();
            let Some((callee, _)) = hooks.first().and_then(|hook| parse_hook(&hook.command)) else {
                return Ok(Gate::Missing);
            };
            let is_complete = settings.is_complete(self, format, &hook_command(&callee, self.name()));
            (callee, is_complete, hooks)
        } else {
            let Some((callee, is_complete)) = parse_extension(&bytes) else { return Ok(Gate::Missing) };
            (callee, is_complete, Vec::new())
        };
        let binary = match callee {
            Callee::Link => gate_link(&dirs.home),
            Callee::Path(binary) => binary,
        };
        let damage = if is_runnable(&binary) {
            (!is_complete)
                .then(|| format!("it was altered in {}, or is from another release", inert::path(&path)))
        } else {
            let real = crate::disk::links::resolve(&binary).unwrap_or(binary);
            Some(format!("it calls {}, which cannot be run", inert::path(&real)))
        };
        let fix = format!("run `ctxwarden hooks install {}`", self.name());
        let mut obstacles = Vec::from_iter(damage.map(|cause| Obstacle::new(&path, cause, &fix)));
        obstacles.extend(switches::survey(self, dirs, &hooks, projects));
        Ok(if obstacles.is_empty() { Gate::Installed } else { Gate::Broken(obstacles) })
    }

    /// Whether its hooks cover the tools that read. An extension says so itself, with each call.
    pub(super) fn gates_reads(self, dirs: &Dirs) -> bool {
        let misses_reads = |agent: Agent| {
            let GateForm::Hooks(format) = &agent.profile().gate_form else { return false };
            let bytes = read_content(&agent.gate_file(dirs)).ok().flatten().unwrap_or_default();
            HookSettings::parse(&bytes).ok().is_none_or(|settings| settings.misses_reads(agent, format))
        };
        match self.profile() {
            Profile { gate_form: GateForm::Extension, .. } => false,
            // It also runs another agent's hooks, so this call may have come through those.
            Profile { payload_marker: Some(_), .. } => !Agent::ALL.into_iter().any(misses_reads),
            _ => !misses_reads(self),
        }
    }

    /// Returns sentences on what changed and what is left to do.
    pub fn install(self, engine: &Engine) -> Result<Vec<String>> {
        let path = self.gate_file(engine.dirs());
        let (shown, name) = (inert::path(&path), self.name());
        let with_gate = |present: Option<&[u8]>| self.with_gate(&path, present).map(Some);
        engine.link_gates()?;
        let is_new = engine.change_gate(&path, GateChange::Install(name), &with_gate)?;
        let mut said = vec![if is_new {
            format!(
                "Installed the gate for {name} in {shown}; it works from the next session. \
                 Undo: ctxwarden hooks uninstall {name}"
            )
        } else {
            format!("The gate for {name} is already in {shown}.")
        }];
        let step = |Obstacle { cause, fix, .. }| match cause {
            Some(cause) => format!("{cause}; {fix}"),
            None => fix,
        };
        if let Gate::Broken(obstacles) = self.gate(engine.dirs())? {
            said.extend(obstacles.into_iter().map(|obstacle| format!("Left to do: {}.", step(obstacle))));
        }
        Ok(said)
    }

    fn with_gate(self, path: &Path, present: Option<&[u8]>) -> Result<Vec<u8>> {
        let GateForm::Hooks(format) = &self.profile().gate_form else {
            let is_free = present.is_none_or(|source| source.is_empty() || parse_extension(source).is_some());
            ensure!(is_free, "{} is not ctxwarden's extension; move it away and try again", path.display());
            return Ok(EXTENSION.into());
        };
        let settings = parse_settings(path, present.unwrap_or_default())?;
        let command = hook_command(&Callee::Link, self.name());
        if !settings.is_complete(self, format, &command) || settings.misses_reads(self, format) {
            settings.remove_ours();
            settings.add_ours(self, format, &command).with_context(|| cannot_edit(path))?;
        }
        Ok(settings.to_bytes())
    }

    /// Returns a sentence on what changed. The caller has made sure that a person asks for this.
    /// It works without the engine, for when the journal is damaged.
    pub fn uninstall(self, dirs: &Dirs, engine: Option<&Engine>) -> Result<Vec<String>> {
        let (path, name) = (self.gate_file(dirs), self.name());
        let without_gate: Rewrite = &|present| match present {
            Some(bytes) if matches!(self.profile().gate_form, GateForm::Hooks(_)) => {
                let settings = parse_settings(&path, bytes)?;
                settings.remove_ours();
                Ok(Some(settings.to_bytes()))
            }
            _ => Ok(present.filter(|source| parse_extension(source).is_none()).map(<[u8]>::to_vec)),
        };
        let was_there = match engine {
            Some(engine) => engine.change_gate(&path, GateChange::Remove(name), without_gate),
            None => change_gate_unjournalled(&path, without_gate),
        }?;
        if !was_there {
            return Ok(vec![format!("There is no gate for {name}.")]);
        }
        if engine.is_none() {
            alert::announce_uninstall(dirs, &alerts_in_force(dirs), &path, &GateChange::Remove(name).note());
        }
        let shown = inert::path(&path);
        Ok(vec![format!("Removed the gate for {name} from {shown}. Undo: ctxwarden hooks install {name}")])
    }
}

fn cannot_edit(path: &Path) -> String {
    format!("{} was left as it is; correct it and try again", path.display())
}

fn parse_settings(path: &Path, bytes: &[u8]) -> Result<HookSettings> {
    HookSettings::parse(bytes).with_context(|| cannot_edit(path))
}
