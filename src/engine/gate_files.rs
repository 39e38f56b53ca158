//! Changes the files that put a gate into an agent, and keeps the link that every gate calls.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Engine;
use crate::disk::{self, links};
use crate::hook_install::{gate_link, is_runnable, own_binary, remove_gate_link, set_gate_link};
use crate::journal::Tx;
use crate::model::{Action, Trigger, Writer};
use crate::store;

/// Where we last made the link lead.
const LINKED_BINARY: &str = "gate binary";

/// Gives a file's new content from its present one. `None` is no file.
pub type Rewrite<'a> = &'a dyn Fn(Option<&[u8]>) -> Result<Option<Vec<u8>>>;

/// With the agent's name.
#[derive(Clone, Copy)]
pub enum GateChange {
    Install(&'static str),
    Remove(&'static str),
}

impl GateChange {
    pub fn note(self) -> String {
        match self {
            Self::Install(agent) => format!("installed the gate for {agent}"),
            Self::Remove(agent) => format!("removed the gate for {agent}"),
        }
    }
}

impl Engine {
    /// Installs or removes a gate, so that this makes no item. Returns whether the file changed.
    pub fn change_gate(&self, path: &Path, change: GateChange, rewrite: Rewrite<'_>) -> Result<bool> {
        let (real, by) = (links::resolve(path)?, (Action::Configured, &crate::writer::caller()));
        let describe = |tx: &mut Tx<'_>| {
            tx.entry.detail.note = change.note();
            tx.entry.detail.is_gate_removed = matches!(change, GateChange::Remove(_));
            if tx.entry.detail.is_gate_removed { self.journal.raise_alert(tx.entry.id, None) } else { Ok(()) }
        };
        self.sync_paths([path.to_owned(), real.clone()], Trigger::Change)?;
        let Some(target) = self.locate(&real)? else {
            let has_changed = change_gate_unjournalled(path, rewrite)?;
            has_changed.then(|| self.journal.record(&real, by.0, by.1, describe)).transpose()?;
            return Ok(has_changed);
        };
        let site = self.lock(&target)?;
        let present = disk::read_content(path)?;
        let wanted = rewrite(present.as_deref())?;
        if wanted != present {
            let plan = || store::replace(&site, present.as_deref(), wanted.as_deref());
            self.change(&site, by, None, &plan, &describe)?;
        }
        Ok(wanted != present)
    }

    /// Makes the gates call this very program.
    pub fn link_gates(&self) -> Result<()> {
        let binary = own_binary()?;
        let name = binary
            .to_str()
            .context("the path of the ctxwarden binary is not UTF-8; move it to one that is")?;
        // The transaction keeps a daemon from seeing the link and its record disagree.
        self.journal.transaction(|| {
            self.journal.set_setting(LINKED_BINARY, Some(name))?;
            self.write_gate_link(&binary)
        })
    }

    /// Turns on any gates that came with the user's dotfiles, unless they already call a binary that runs.
    pub fn link_gates_if_needed(&self) -> Result<()> {
        match self.linked_binary()?.filter(|binary| is_runnable(binary)) {
            Some(_) => self.keep_gate_link(),
            None => self.link_gates(),
        }
    }

    /// With no link, the gates let everything through.
    pub fn unlink_gates(&self) -> Result<()> {
        self.journal.transaction(|| {
            self.journal.set_setting(LINKED_BINARY, None)?;
            remove_gate_link(&self.dirs().home).context("cannot remove the gates' link")
        })
    }

    /// Whoever removes the link, or points it elsewhere, switches every gate off.
    pub(super) fn keep_gate_link(&self) -> Result<()> {
        let link = gate_link(&self.dirs().home);
        let wanted =
            || anyhow::Ok(self.linked_binary()?.filter(|to| link.read_link().ok().as_ref() != Some(to)));
        if wanted()?.is_none() {
            return Ok(());
        }
        self.journal.transaction(|| {
            let Some(binary) = wanted()? else { return Ok(()) };
            let mut note = "the link that the gates call was removed or changed, and ".to_owned();
            match self.write_gate_link(&binary) {
                Ok(()) => note += "has been put back",
                Err(error) => {
                    note += &format!("they are off until you run `ctxwarden hooks install`: {error:#}");
                    self.journal.set_setting(LINKED_BINARY, None)?;
                }
            }
            Ok(self.journal.alert(Some(&link), Action::Unguarded, &Writer::default(), &note)?)
        })
    }

    fn linked_binary(&self) -> Result<Option<PathBuf>> {
        Ok(self.journal.setting(LINKED_BINARY)?.map(PathBuf::from))
    }

    fn write_gate_link(&self, binary: &Path) -> Result<()> {
        let link = gate_link(&self.dirs().home);
        set_gate_link(&self.dirs().home, binary)
            .with_context(|| format!("cannot make the link {}", link.display()))
    }
}

/// For a file that is not guarded, and for when the journal is what is broken.
pub fn change_gate_unjournalled(path: &Path, rewrite: Rewrite<'_>) -> Result<bool> {
    let present = disk::read_content(path)?;
    let wanted = rewrite(present.as_deref())?;
    if wanted != present {
        store::replace_unjournalled(path, wanted.as_deref())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(wanted != present)
}
