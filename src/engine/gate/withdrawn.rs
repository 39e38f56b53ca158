//! Lines that a person took out of a file without holding them: by a rollback, a restore, an edit or a rejection.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::Gatekeeper;
use crate::model::{EntryId, Version};
use crate::text::{Key, decoded, key, line_keys};

impl Gatekeeper {
    /// Each such line that is still out, with its entry. With `loaded`, only since the file had that version.
    pub(super) fn withdrawn_lines(
        &self,
        path: &Path,
        loaded: Option<Version>,
    ) -> Result<Vec<(String, EntryId)>> {
        let (journal, mut lines) = (&self.engine.journal, Vec::new());
        let entries = journal.withdrawals(path, loaded)?;
        if entries.is_empty() {
            return Ok(lines);
        }
        let accepted: HashSet<Key> = line_keys(&self.accepted_text(path)?).collect();
        for entry in entries {
            let Some((before, after)) = journal.kept_pair(entry.before, entry.after)? else { continue };
            let (before, kept): (_, HashSet<Key>) = (decoded(&before), line_keys(&decoded(&after)).collect());
            let is_out = |line: &&str| !kept.contains(&key(line)) && !accepted.contains(&key(line));
            let said = before.lines().filter(|line| line.contains(char::is_alphanumeric));
            lines.extend(said.filter(is_out).map(|line| (line.to_owned(), entry.id)));
        }
        Ok(lines)
    }
}
