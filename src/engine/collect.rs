//! Retention: drops the text that is old and that no baseline or pending item needs.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Engine;
use crate::model::{Action, Writer};
use crate::words::count;

#[derive(Clone, Copy, Debug)]
pub struct Collected {
    pub cutoff: Timestamp,
    pub versions: usize,
    pub parked_files: usize,
    pub bytes: u64,
}

impl Engine {
    /// With no `writer` it only counts.
    pub fn collect(&self, retention: Option<Duration>, writer: Option<&Writer>) -> Result<Collected> {
        let retention = retention.unwrap_or(self.setup.config.retention());
        if let Some(least) = self.setup.policy.floor.retention().filter(|least| retention < *least) {
            let least = humantime::format_duration(least);
            anyhow::bail!("the system policy keeps history for at least {least}; name a longer time");
        }
        let cutoff = Timestamp::now().checked_sub(retention).unwrap_or_default().max(Timestamp::UNIX_EPOCH);
        // One transaction, so that no version becomes a baseline between being chosen and being dropped.
        let collected = self.journal.transaction(|| {
            let versions = self.journal.expired_versions(cutoff)?;
            let mut parked = Vec::new();
            for name in self.journal.expired_parked(cutoff)? {
                let file = self.journal.parked(&name)?;
                parked.extend(fs::metadata(&file).ok().map(|metadata| (file, metadata.len())));
            }
            let sizes = versions.iter().map(|(_, size)| size).chain(parked.iter().map(|(_, size)| size));
            let collected = Collected {
                cutoff,
                versions: versions.len(),
                parked_files: parked.len(),
                bytes: sizes.sum(),
            };
            if let Some(writer) = writer.filter(|_| versions.len() + parked.len() > 0) {
                self.journal.drop_versions(&versions.iter().map(|(version, _)| *version).collect())?;
                let (versions, files) =
                    (count(versions.len(), "version"), count(parked.len(), "parked file"));
                let note = format!("dropped {versions} and {files} from before {cutoff:.0}");
                self.journal.note(None, Action::Collected, writer, &note)?;
                for (file, _) in &parked {
                    fs::remove_file(file).with_context(|| format!("cannot delete {}", file.display()))?;
                }
            }
            if writer.is_some() {
                self.journal.drop_expired_originals(cutoff)?;
                self.journal.empty_indexes()?;
            }
            anyhow::Ok(collected)
        })?;
        // Even if nothing was dropped now: an earlier run may have been cut short here.
        writer.map_or(Ok(()), |_| self.journal.compact()).map(|()| collected)
    }
}
