//! Keeps track of the files that settings add, and widens what is guarded to match.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::Engine;
use crate::catalog::Format;
use crate::disk::{self, links};
use crate::evidence::additions::Source;
use crate::journal;
use crate::model::{Layer, Trigger};
use crate::store::{FileError, Target};
use crate::watch::walk;

pub(super) const MAX_ADDITIONS: usize = 512;
/// Settings name a marketplace, that a plugin, that its manifest, that its hooks, and those a script.
pub const MAX_ADDITION_ROUNDS: usize = 8;

impl Engine {
    /// Returns whether they differ from those in force, and the gap of a file that names more than is followed.
    pub(super) fn track_additions(&self, target: &Target) -> journal::Result<(bool, Option<FileError>)> {
        let may_run =
            target.format == Format::Text && target.layer == Layer::Rules && !target.role.is_document;
        let Target { name, format, boundary, role, .. } = target;
        if !(*format == Format::Keys || (may_run && !target.is_import)) {
            return Ok((false, None));
        }
        let home = &self.dirs().home;
        let source = Source { path: name, format: *format, boundary, is_users_own: role.is_users_own, home };
        // What a file named stays guarded while it cannot be read.
        let found = match disk::read_content(name) {
            Ok(Some(content)) => source.additions(&content),
            Ok(None) => Some(Vec::new()),
            Err(_) => None,
        };
        let Some(found) = found else { return Ok((false, None)) };
        let kept = &found[..found.len().min(MAX_ADDITIONS)];
        self.journal.set_additions(name, kept)?;
        // A hook may have journalled them before the daemon came to the file.
        let in_force = || self.setup.additions.iter().filter(|addition| addition.source == *name);
        let is_in_force = |(folder, added): &(_, _)| {
            in_force().any(|known| (&known.folder, &known.added) == (folder, added))
        };
        let differs = !kept.iter().all(is_in_force) || in_force().count() > kept.len();
        let cause = || {
            format!(
                "it names more than {MAX_ADDITIONS} files to load or run, and the rest are not followed; remove some"
            )
        };
        Ok((differs, (found.len() > MAX_ADDITIONS).then(|| FileError::new(cause()))))
    }

    /// A handle that also guards what settings have added since this one was made, if they have.
    pub fn with_new_additions(&self) -> Result<Option<Self>> {
        let Some(setup) = self.setup.with_new_additions(&self.journal)? else { return Ok(None) };
        Ok(Some(Self { setup: Arc::new(setup), ..self.fork()? }))
    }

    /// Checks the files that have been added since this handle was made, and those that they add in turn.
    pub(super) fn sync_additions(&self, trigger: Trigger) -> Result<()> {
        let mut latest: Option<Self> = None;
        for _ in 0..MAX_ADDITION_ROUNDS {
            let earlier = latest.as_ref().unwrap_or(self);
            let Some(engine) = earlier.with_new_additions()? else { break };
            let (old, new) = (&earlier.setup.scope, &engine.setup.scope);
            let is_new = |path: &Path| {
                old.classify(path).map(|place| place.role) != new.classify(path).map(|place| place.role)
            };
            for addition in new.additions().iter().filter(|addition| !old.additions().contains(addition)) {
                let files = walk::added(new, addition).into_iter().filter(|path| is_new(path));
                engine.sync_paths(files.filter(|path| links::is_present(path)), trigger)?;
            }
            latest = Some(engine);
        }
        Ok(())
    }
}
