//! The one path for every change: read, diff, detect, policy, journal, rewrite, notify.
//! The daemon, the hooks and the commands all come through here.

pub mod assess;
mod attribute;
mod blame;
mod check;
mod collect;
mod decide;
mod displaced;
mod enrol;
pub mod gate;
mod history;
mod imports;
mod item_edit;
mod links;
mod locate;
mod memory_store;
mod origins;
mod oversize;
mod plan;
pub mod purge;
mod record;
pub mod reopen;
mod rewrite;
mod settings;
mod setup;
mod triage;
mod upkeep;

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::dirs::Dirs;
use crate::journal::{Journal, version_of};
use crate::writer::Witness;

pub use crate::model::Choice as Decision;
pub use blame::Blamed;
pub use check::{Again, Occasion, Outcome};
pub use history::Undo;
pub use imports::{imported_documents, is_secret, vet_target};
pub use locate::Target;
pub use setup::{Setup, read_config};

/// One thread's handle on the journal and the guarded files.
pub struct Guard {
    pub dirs: Dirs,
    pub journal: Journal,
    pub setup: Arc<Setup>,
    pub witness: Arc<Witness>,
}

impl Guard {
    pub fn open(dirs: &Dirs) -> Result<Self> {
        let journal = Journal::open(&dirs.state)?;
        let setup = Arc::new(Setup::load(dirs, &journal)?);
        Ok(Self { dirs: dirs.clone(), journal, setup, witness: Arc::default() })
    }

    /// A handle for another thread.
    pub fn fork(&self) -> Result<Self> {
        let journal = Journal::open(&self.dirs.state)?;
        Ok(Self {
            dirs: self.dirs.clone(),
            journal,
            setup: self.setup.clone(),
            witness: self.witness.clone(),
        })
    }

    /// Keeps other threads and ctxwarden processes off a guarded file until the result is dropped.
    /// Paths share 4,096 lock files, so never take a second lock while holding one.
    fn lock(&self, path: &Path) -> Result<File> {
        let [high, low, ..] = version_of(path.as_os_str().as_encoded_bytes());
        let folder = self.dirs.state.join("locks");
        let name = folder.join(format!("{high:02x}{:x}", low >> 4));
        let file = File::open(&name).or_else(|_| {
            self.journal.require_present()?;
            fs::create_dir_all(&folder)?;
            File::create(&name).with_context(|| format!("cannot create {}", name.display()))
        })?;
        file.lock()?;
        Ok(file)
    }
}
