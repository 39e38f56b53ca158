//! Takes out of the state folder what format 2 stored of settings files beyond their guarded keys.

use anyhow::Result;

use super::Engine;
use crate::catalog::Format;
use crate::model::{Action, Item, Layer, Subject, Writer};
use crate::store::{self, Target};

/// Set by the migration.
const OWED: &str = "scrub owed";

impl Engine {
    /// What cannot be done yet is tried again the next time.
    pub(super) fn scrub(&self) -> Result<()> {
        let journal = &self.journal;
        if journal.setting(OWED)?.is_none() {
            return Ok(());
        }
        let mut is_done = true;
        for path in journal.unfinished_paths()? {
            let Some(file) = journal.file(&path)?.filter(|file| file.layer == Layer::Settings) else {
                continue;
            };
            let target = self.locate(&path)?.unwrap_or(Target {
                name: path.clone(),
                path: path.clone(),
                layer: file.layer,
                format: self.setup.scope.kind_of(&path).1,
                boundary: file.project.clone(),
                project: file.project,
                is_import: false,
                role: Default::default(),
            });
            if target.format != Format::Code {
                // A rewrite that was cut short is repaired from its copy first.
                self.sync_path(&path)?;
                is_done &= self.lock(&target)?.drop_whole_copies().unwrap_or(false);
            }
        }
        journal.transaction(|| {
            for id in journal.items_quoting_settings()? {
                let item = journal.item(id)?;
                let Subject::Settings { removed: Some(stored) } = &item.subject else { continue };
                let subject = store::settings::scrubbed_subject(journal, stored)?;
                journal.record(&self.dirs().state, Action::Collected, &Writer::default(), |tx| {
                    tx.entry.detail.note = format!("encrypted the settings that item {id} keeps");
                    tx.save_item(&Item { subject, ..item })
                })?;
            }
            anyhow::Ok(())
        })?;
        if is_done && journal.compact().is_ok() {
            journal.set_setting(OWED, None)?;
        }
        Ok(())
    }
}
