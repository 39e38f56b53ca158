//! Finds a leaked credential in the journal, and redacts it out of the records that hold text.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Journal, Result, column};
use crate::inert::Secret;
use crate::model::{Detail, Entry, EntryId, ItemId, Version};

impl Journal {
    /// The versions that have the credential, and those that are too damaged to tell.
    pub fn versions_holding(&self, secret: &Secret) -> Result<(HashSet<Version>, HashSet<Version>)> {
        let (mut holding, mut damaged) = (HashSet::new(), HashSet::new());
        for version in self.stored_versions()? {
            match self.undamaged_content(version)? {
                Some(content) => holding.extend(secret.is_in(content).then_some(version)),
                None => damaged.extend([version]),
            }
        }
        Ok((holding, damaged))
    }

    /// The files whose unfinished rewrite has the credential on either side.
    pub fn intents_holding(&self, secret: &Secret) -> Result<Vec<PathBuf>> {
        let sql = "SELECT old, path FROM intents UNION ALL SELECT new, path FROM intents";
        self.holding(sql, secret, |row| column::get_path(row, 1))
    }

    /// The guarded paths whose displaced copies have the credential.
    pub fn displaced_holding(&self, secret: &Secret) -> Result<Vec<PathBuf>> {
        self.holding("SELECT seen, path FROM displaced", secret, |row| column::get_path(row, 1))
    }

    pub fn redact_displaced(&self, name: &str, seen: &[u8]) -> Result<()> {
        self.execute("UPDATE displaced SET seen = ? WHERE name = ?", (seen, name))
    }

    /// The files that are compared with a version, whether or not they are still there.
    pub fn files_relying_on(&self, version: Version) -> Result<Vec<PathBuf>> {
        self.all("SELECT path FROM files WHERE ? IN (baseline, current)", [version], |row| {
            column::get_path(row, 0)
        })
    }

    pub fn items_holding(&self, secret: &Secret) -> Result<Vec<ItemId>> {
        self.holding("SELECT text || ' ' || subject || ' ' || findings, id FROM items", secret, |row| {
            row.get(1)
        })
    }

    /// The items whose subject still has what format 2 took out of a settings file.
    pub fn items_quoting_settings(&self) -> Result<Vec<ItemId>> {
        self.all("SELECT id FROM items WHERE json_type(subject, '$.removed') = 'object'", [], |row| {
            row.get(0)
        })
    }

    pub fn store_paths(&self) -> Result<Vec<PathBuf>> {
        self.all("SELECT path FROM stores", [], |row| column::get_path(row, 0))
    }

    /// The entries that have the credential in a writer's command line or in an origin, in a form that masking missed.
    pub fn commands_holding(&self, secret: &Secret) -> Result<Vec<EntryId>> {
        let sql = "SELECT concat_ws(' ', writer ->> '$.process.command', iif(json_valid(detail), detail -> 'origins', '')), \
                   id FROM entries ORDER BY id";
        self.holding(sql, secret, |row| row.get(1))
    }

    /// The one change ever made to entries, after which the chain is linked anew. So that this hides no
    /// tampering, the caller verifies the chain first, and appends an entry that says so in this transaction.
    pub fn redact_commands(&self, secret: &Secret, entries: &[EntryId]) -> Result<()> {
        let Some(first) = entries.first() else { return Ok(()) };
        for &id in entries {
            let Entry { mut writer, detail: Detail { mut origins, .. }, .. } = self.entry(id)?;
            for origin in &mut origins {
                secret.redact(&mut origin.source);
                secret.redact(&mut origin.excerpt);
            }
            let sql = "UPDATE entries SET detail = json_replace(detail, '$.origins', json(?)) WHERE id = ?";
            self.execute(sql, (column::json(&origins), id))?;
            writer.process.iter_mut().for_each(|process| secret.redact(&mut process.command));
            self.execute("UPDATE entries SET writer = ? WHERE id = ?", (column::json(&writer), id))?;
        }
        let later =
            self.all("SELECT id FROM entries WHERE id >= ? ORDER BY id", [first], |row| row.get(0))?;
        later.into_iter().try_for_each(|id| self.seal(id))
    }

    /// Whether SQLite owns this file of the state folder. Closing such a file drops the process's locks on it.
    pub fn owns(file: &Path) -> bool {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(super::DATABASE.as_bytes()))
    }

    /// Reads the rows whose first column has the credential.
    fn holding<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        secret: &Secret,
        read: impl Fn(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<C> {
        let rows = self.all(sql, [], |row| {
            row.get_ref(0)?.as_bytes().is_ok_and(|bytes| secret.is_in(bytes)).then(|| read(row)).transpose()
        })?;
        Ok(rows.into_iter().flatten().collect())
    }
}
