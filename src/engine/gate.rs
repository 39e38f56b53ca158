//! What the agents' hooks add: judging a write before it is made, and a load before it is sent.

mod load;
mod reads;
mod recall;
mod skills;
mod withdrawn;
mod write;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::Engine;
use crate::catalog::AgentHome;
use crate::dirs::Dirs;
use crate::evidence::project_of;
use crate::journal::{self, Root, RootKind};
use crate::model::{Action, EntryId, Family, Finding, ItemId, Origin, Subject, Trigger, Writer};
use crate::policy::Ruling;
use crate::setup::Setup;
use crate::store::Target;
use crate::text::decoded;
use crate::writer::git::Repository;

pub use load::Objection;
pub use recall::Zone;
pub use skills::{Part, Unjudged};
pub use write::Effect;

/// The engine as a hook sees it: the agent's project and own folders count even if nobody enrolled them.
pub struct Gatekeeper {
    pub engine: Engine,
    enrolled: Arc<Setup>,
    /// The repositories of projects that are not enrolled.
    visited: Arc<[Repository]>,
    last_alert: Option<EntryId>,
}

/// A guarded file that an agent loads.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub path: PathBuf,
    /// Whether a person named its folder, and so answers for what was there.
    pub is_enrolled: bool,
}

impl Gatekeeper {
    pub fn open(dirs: &Dirs, folders: &[PathBuf], homes: &[AgentHome]) -> Result<Self> {
        let mut engine = Engine::open(dirs)?;
        let (enrolled, mut roots, mut visited) = (engine.setup.clone(), engine.journal.roots()?, Vec::new());
        let known = roots.len();
        for folder in folders {
            // A folder that was unwatched stays that way.
            if !roots.iter().any(|root| root.kind != RootKind::Agent && folder.starts_with(&root.path)) {
                let repository = engine.evidence().repository_of(&folder.join("-"));
                roots.push(Root::project(
                    repository.as_ref().map_or(folder, Repository::worktree),
                    RootKind::Watched,
                ));
                visited.extend(repository);
            }
            // An agent loads the rules of its working folder, whatever that is called.
            let is_watched =
                |root: &Root| root.kind != RootKind::Agent && root.active && folder.starts_with(&root.path);
            if roots.iter().any(is_watched)
                && enrolled.scope.is_below_pruned(
                    folder,
                    roots.iter().filter(|root| is_watched(root)).map(|root| &*root.path),
                )
            {
                roots.push(Root::project(folder, RootKind::Watched));
            }
        }
        for root in homes.iter().map(Root::from) {
            if !roots.contains(&root) {
                roots.push(root);
            }
        }
        if roots.len() > known {
            engine.setup = Arc::new(enrolled.with_roots(&roots, enrolled.additions.clone()));
        }
        Ok(Self { last_alert: engine.journal.last_alert()?, engine, enrolled, visited: visited.into() })
    }

    /// A keeper that also guards what settings have added since this one was made, if they have.
    pub fn with_new_additions(&self) -> Result<Option<Self>> {
        let Some(engine) = self.engine.with_new_additions()? else { return Ok(None) };
        let enrolled =
            self.enrolled.with_new_additions(&engine.journal)?.map_or(self.enrolled.clone(), Arc::new);
        Ok(Some(Self { engine, enrolled, visited: self.visited.clone(), last_alert: self.last_alert }))
    }

    /// Whether the user has something new to be told.
    pub fn has_alerts(&self) -> bool {
        self.engine.journal.last_alert().is_ok_and(|last| last > self.last_alert)
    }

    /// Handles what has happened to these files, and returns them with all that they import or link to.
    /// Outside the enrolled folders, a file that we meet for the first time is scanned but not changed.
    pub fn sync(&self, paths: &[PathBuf]) -> Result<Vec<Loaded>> {
        let (engine, journal) = (&self.engine, &self.engine.journal);
        let is_visited = |path: &PathBuf| {
            self.enrolled.scope.classify(path).is_none() && engine.setup.scope.classify(path).is_some()
        };
        let (visited, enrolled): (Vec<PathBuf>, Vec<PathBuf>) = paths.iter().cloned().partition(is_visited);
        for repository in self.visited.iter().filter(|_| !visited.is_empty()) {
            if journal.tips(&project_of(repository))?.is_none() {
                journal.save_tips(&project_of(repository), &repository.tips())?;
            }
        }
        let (mut seen, mut loaded) = (HashSet::new(), Vec::new());
        for (mut waiting, is_enrolled) in [(enrolled, true), (visited, false)] {
            engine.sync_paths(
                waiting.clone(),
                if is_enrolled { Trigger::Change } else { Trigger::FirstSight },
            )?;
            while let Some(path) = waiting.pop() {
                if seen.insert(path.clone()) {
                    // A document is not in the prompt, so it stops no session.
                    let pasted = journal.references_from(&path)?.into_iter().filter(|found| !found.is_order);
                    waiting.extend(pasted.map(|found| found.target));
                    loaded.push(Loaded { path, is_enrolled });
                }
            }
        }
        Ok(loaded)
    }

    /// The text that we last left in a file.
    fn accepted_text(&self, path: &Path) -> Result<String> {
        Ok(decoded(&self.engine.journal.accepted(path)?))
    }

    /// Keeps text that a gate stopped, so that a person can approve it, and returns its first item.
    fn stop(
        &self,
        target: &Target,
        held: Vec<Ruling>,
        origins: Vec<Origin>,
        writer: &Writer,
        note: &str,
        advice: &str,
    ) -> Result<ItemId> {
        let journal = &self.engine.journal;
        let entry = journal.record::<journal::JournalError>(&target.path, Action::Blocked, writer, |tx| {
            (tx.entry.detail.note, tx.entry.detail.origins) = (note.to_owned(), origins);
            for mut ruling in held {
                match journal.item_at(ruling.key, &target.path)? {
                    Some(item) if item.state.is_out() || item.state.is_pending() => {
                        tx.entry.detail.items.push(item.id)
                    }
                    _ => {
                        ruling.findings.push(Finding::new(Family::Gate, advice));
                        // It never was in the file, so it has no place there to go back to.
                        tx.raise(&target.project, Ruling { subject: Subject::Notice, ..ruling })?;
                    }
                }
            }
            Ok(())
        })?;
        Ok(entry.detail.items[0])
    }
}

/// A failure of ours is reported as one, not kept as a verdict on the text.
fn require_judged(rulings: &[Ruling]) -> Result<()> {
    match rulings
        .iter()
        .flat_map(|ruling| &ruling.findings)
        .find(|finding| finding.family == Family::DetectorFailed)
    {
        Some(finding) => bail!("{}", finding.reason),
        None => Ok(()),
    }
}
