//! One guarded path, for as long as we work on it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::catalog::{Format, Role};
use crate::disk::links;
use crate::journal::{FileRecord, Journal, Reference, Result};
use crate::model::{Layer, Trigger, Version};
use crate::setup::Setup;

#[derive(Clone, Debug)]
pub struct Target {
    pub path: PathBuf,
    /// The name by which agents load it, which is a link's if it lies behind one.
    pub name: PathBuf,
    pub layer: Layer,
    pub format: Format,
    /// An import or link that leaves this folder leads outside.
    pub boundary: PathBuf,
    /// Approvals last within it: a repository with all its worktrees, else a folder.
    pub project: PathBuf,
    /// An imported document is judged by its wording alone.
    pub is_import: bool,
    pub role: Role,
}

impl Target {
    /// What a change is compared with. A hook that returns to emptied settings runs again, so it counts as new.
    pub fn baseline(&self, file: &FileRecord) -> Option<Version> {
        if self.format == Format::Keys { file.current } else { file.baseline }
    }

    /// The record of a file that we have never seen.
    pub fn blank_record(&self) -> FileRecord {
        let Self { path, project, layer, .. } = self.clone();
        FileRecord { path, project, layer, baseline: None, current: None, mode: 0o644 }
    }

    /// Whether another file's text is guarded under its own name just as it would be under this one.
    pub fn is_guarded_like(&self, real: &Path, setup: &Setup, journal: &Journal) -> Result<bool> {
        let kind =
            setup.scope.classify(real).filter(|place| self.role.is_document || !place.role.is_document);
        let kind = kind.map(|place| (place.layer, place.format));
        Ok(self.format == Format::Text
            && kind == Some((self.layer, self.format))
            && setup.mode_for(journal, real)? == setup.mode_for(journal, &self.path)?)
    }

    /// The name of the plugin that it is part of, as the agents' folders spell it.
    pub fn plugin_name(&self) -> Option<String> {
        let names: Vec<_> =
            self.name.iter().take(self.role.plugin_depth?).map(|name| name.to_string_lossy()).collect();
        Some(match &names[..] {
            [.., cache, _, name, _version] if cache == "cache" => name.to_string(),
            // omp's folder is `MARKET___NAME___VERSION`.
            _ => names.last().map(|name| name.split("___").nth(1).unwrap_or(name))?.to_owned(),
        })
    }

    pub fn surrounds(&self, real: &Path) -> bool {
        real.starts_with(links::resolve(&self.boundary).as_ref().unwrap_or(&self.boundary))
    }
}

/// When a path must be looked at again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// The change is not handled yet.
    Unsettled(Duration),
    /// It is handled, but there is work that no file event will prompt.
    Later(Duration),
}

impl Retry {
    pub const PAUSE: Duration = Duration::from_millis(10);
    pub const SOON: Option<Self> = Some(Self::Unsettled(Self::PAUSE));
    pub const NOW: Option<Self> = Some(Self::Unsettled(Duration::ZERO));
}

/// While it lasts, other threads and ctxwarden processes keep off the path.
pub struct Site<'a> {
    pub target: &'a Target,
    pub trigger: Trigger,
    /// How long its change has been unsettled.
    pub waited: Duration,
    /// Whether some of the text in a file that the path links to would be held.
    pub is_poison: &'a dyn Fn(&Path) -> bool,
    pub(super) journal: &'a Journal,
    pub(super) setup: &'a Setup,
    _lock: File,
}

impl<'a> Site<'a> {
    /// Paths share lock files, so never take a second site while holding one.
    pub fn lock(journal: &'a Journal, setup: &'a Setup, target: &'a Target) -> Result<Self> {
        let _lock = journal.lock(&target.path)?;
        Ok(Self {
            target,
            trigger: Trigger::Change,
            waited: Duration::ZERO,
            is_poison: &|_| false,
            journal,
            setup,
            _lock,
        })
    }

    /// What we know of the file. One that took the place of a link is compared with the link's target.
    pub fn file_record(&self) -> Result<FileRecord> {
        let blank = self.target.blank_record();
        let mut file = self.journal.file(&self.target.path)?.unwrap_or(blank);
        if file.current.is_none()
            && let Some(link) = self.former_link()?
            && let Some(linked) = self.journal.file(&link.target)?
        {
            file.baseline = linked.baseline;
        }
        Ok(file)
    }

    /// The link that the path was, when we last looked.
    pub(super) fn former_link(&self) -> Result<Option<Reference>> {
        Ok(self.journal.references_from(&self.target.path)?.into_iter().find(|reference| reference.is_link))
    }
}
