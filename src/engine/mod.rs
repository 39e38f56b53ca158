//! Runs the pipeline, and carries out what a person decides. The daemon, the hooks and the commands all
//! come through here.

mod accept;
mod additions;
mod blame;
mod collect;
mod configure;
mod coverage;
mod decisions;
mod deny;
mod edit;
mod enrol;
mod export_approvals;
pub mod gate;
mod gate_files;
mod git;
mod import_approvals;
mod imports;
mod keep_out;
mod lifetime;
mod lines;
mod pipeline;
mod purge;
mod record;
mod renames;
mod reopen;
mod result;
pub mod scan;
mod scrub;
mod spread;
mod sync;
mod system_policy;
mod triage;
mod undo;
mod upkeep;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::dirs::Dirs;
use crate::evidence::Evidence;
use crate::journal::{self, Gap, Journal};
use crate::model::Mode;
use crate::setup::Setup;
use crate::store::{Site, Target};
use crate::writer::Witness;
use crate::writer::git::Repository;

pub use additions::MAX_ADDITION_ROUNDS;
pub use gate_files::{GateChange, Rewrite, change_gate_unjournalled};
pub use pipeline::{Outcome, UNSETTLED};
pub use undo::Undo;
pub use upkeep::POSTPONED_FOLDER;

/// One thread's handle on the journal and the guarded files.
pub struct Engine {
    journal: Journal,
    setup: Arc<Setup>,
    witness: Arc<Witness>,
}

impl Engine {
    pub fn open(dirs: &Dirs) -> Result<Self> {
        let journal = Journal::open(&dirs.state)?;
        let engine = Self { setup: Arc::new(Setup::load(dirs, &journal)?), journal, witness: Arc::default() };
        // A journal that cannot be written can still be read, and whatever writes to it says so.
        let _ = engine.notice_other_coverage();
        Ok(engine)
    }

    /// A handle for another thread.
    pub fn fork(&self) -> Result<Self> {
        Ok(Self {
            journal: Journal::open(&self.dirs().state)?,
            setup: self.setup.clone(),
            witness: self.witness.clone(),
        })
    }

    pub fn reload(&mut self) -> Result<()> {
        self.setup = Arc::new(Setup::load(self.dirs(), &self.journal)?);
        Ok(())
    }

    /// Takes over what another handle has reloaded.
    pub fn set_setup(&mut self, setup: Arc<Setup>) {
        self.setup = setup;
    }

    pub fn dirs(&self) -> &Dirs {
        &self.setup.dirs
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn setup(&self) -> &Arc<Setup> {
        &self.setup
    }

    pub fn witness(&self) -> &Arc<Witness> {
        &self.witness
    }

    pub fn default_mode(&self) -> journal::Result<Mode> {
        self.setup.default_mode(&self.journal)
    }

    pub fn locate(&self, path: &Path) -> journal::Result<Option<Target>> {
        self.evidence().locate(path)
    }

    pub fn repository_of(&self, path: &Path) -> Option<Repository> {
        self.evidence().repository_of(path)
    }

    /// The places where coverage is lost, as far as the journal knows.
    pub fn gaps(&self) -> Result<Vec<Gap>> {
        let mut gaps = self.journal.gaps()?;
        gaps.extend(
            self.setup.config_problem.iter().map(|problem| Gap::new(&self.dirs().config_file, problem)),
        );
        let policy = &self.setup.policy;
        gaps.extend(policy.problems().map(|problem| Gap::new(&self.dirs().policy_file, problem)));
        // A policy names the folders that anyone in the team may have.
        let is_missing = |root: &&PathBuf| !root.is_dir() && !policy.floor.has_folder(root);
        let cause = "the folder is missing; it is guarded again when it returns, or use `ctxwarden unwatch`";
        gaps.extend(self.setup.scope.roots().iter().filter(is_missing).map(|root| Gap::new(root, cause)));
        Ok(gaps)
    }

    fn require_target(&self, path: &Path) -> Result<Target> {
        let advice = || format!("{} is not guarded; name its folder with `ctxwarden watch`", path.display());
        self.locate(path)?.with_context(advice)
    }

    fn evidence(&self) -> Evidence<'_> {
        Evidence { journal: &self.journal, setup: &self.setup }
    }

    fn lock<'a>(&'a self, target: &'a Target) -> journal::Result<Site<'a>> {
        Site::lock(&self.journal, &self.setup, target)
    }

    fn mode_for(&self, path: &Path) -> journal::Result<Mode> {
        self.setup.mode_for(&self.journal, path)
    }
}
