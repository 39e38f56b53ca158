//! Ties the rows that decide what is let through to the chain.
//!
//! Each entry lists the rows that it changed, with a keyed digest of each before and after. `verify` replays
//! those lists and compares the result with the tables.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Params;
use serde::{Deserialize, Serialize};

use super::{Journal, Result, Tx, column};

/// Each query gives a row's name, and then what the digest covers. An approval is named by its digest.
pub(super) const ITEMS: &str = "SELECT 'item ' || id, * FROM items WHERE true";
pub(super) const APPROVALS: &str = "SELECT NULL, * FROM approvals WHERE true";
pub(super) const TRUST: &str =
    "SELECT 'trust in ' || target || ' from ' || source FROM trusted_refs WHERE true";
pub(super) const ROOTS: &str = "SELECT kind || ' folder ' || path, active FROM roots WHERE kind != 'agent'";
pub(super) const CONTROLS: &str = "SELECT 'the record `' || name || '`', value FROM meta \
    WHERE name IN ('accepted config', 'system policy', 'run mode', 'paused since', 'paused until') AND value != ''";

/// Format 2 did not list changes, but it did journal each approval. The exception is the notice on a large file.
const UNEXPLAINED_ITEMS: &str = "AND state = 'approved' AND NOT (text = '' AND subject ->> 'kind' = 'notice') \
    AND NOT EXISTS (SELECT 1 FROM entries WHERE path = items.path AND id > items.entry \
                    AND action IN ('approved', 'edited', 'restored'))";
const UNEXPLAINED_APPROVALS: &str =
    "AND NOT EXISTS (SELECT 1 FROM entries WHERE action IN ('approved', 'edited'))";
const INHERITED: &str = "inherited state";

type Digests = BTreeMap<String, String>;
/// A row's name, and its digest before and after. `None` is no row.
pub(super) type StateChange = (String, Option<String>, Option<String>);

/// The rows as they stood after the last entry in format 2.
#[derive(Default, Serialize, Deserialize)]
struct Inherited {
    after: i64,
    rows: Digests,
}

impl Tx<'_> {
    /// Runs `write`, and lists how it changed the rows of `table` that meet `condition`.
    pub(super) fn tracked(
        &mut self,
        (table, condition): (&str, &str),
        params: impl Params + Copy,
        write: impl FnOnce(&Journal) -> Result<()>,
    ) -> Result<()> {
        let sql = format!("{table} AND {condition}");
        let before = self.journal.digests(&sql, params)?;
        write(self.journal)?;
        self.changes.extend(differences(&before, &self.journal.digests(&sql, params)?));
        Ok(())
    }
}

fn differences(old: &Digests, new: &Digests) -> Vec<StateChange> {
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let changed = names.into_iter().filter(|name| old.get(*name) != new.get(*name));
    changed.map(|name| (name.clone(), old.get(name).cloned(), new.get(name).cloned())).collect()
}

impl Journal {
    fn digests(&self, sql: &str, params: impl Params) -> Result<Digests> {
        let rows = self.all(sql, params, |row| {
            let digest = self.chain.digest_of_row(row)?;
            Ok(match row.get_ref(0)?.as_bytes() {
                Ok(name) => (String::from_utf8_lossy(name).into_owned(), digest),
                Err(_) => (format!("approval {digest}"), String::new()),
            })
        })?;
        Ok(rows.into_iter().collect())
    }

    fn present_state(&self) -> Result<Digests> {
        let tables = [ITEMS, APPROVALS, TRUST, ROOTS, CONTROLS].map(|sql| self.digests(sql, []));
        Ok(tables.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn inherited(&self) -> Result<Inherited> {
        let stored = self.setting(INHERITED)?.unwrap_or_default();
        let sealed = stored.split_once(' ').filter(|(seal, rows)| *seal == self.chain.digest(rows));
        Ok(sealed.and_then(|(_, rows)| serde_json::from_str(rows).ok()).unwrap_or_default())
    }

    /// Seals what format 2 left. This is no single migration, because a daemon from before an upgrade goes on
    /// writing that format until it is restarted.
    pub(super) fn inherit_state(&self) -> Result<()> {
        let sql = "SELECT id FROM (SELECT * FROM entries ORDER BY id DESC LIMIT 1) \
                   WHERE json_valid(detail) AND detail ->> 'state' IS NULL";
        let Some(after) = self.one(sql, [], |row| row.get(0))? else { return Ok(()) };
        if self.inherited()?.after == after || !self.is_sealed_tail(after)? {
            return Ok(());
        }
        let mut rows = self.present_state()?;
        for sql in [format!("{ITEMS} {UNEXPLAINED_ITEMS}"), format!("{APPROVALS} {UNEXPLAINED_APPROVALS}")] {
            self.digests(&sql, [])?.keys().for_each(|name| drop(rows.remove(name)));
        }
        let rows = column::json(&Inherited { after, rows });
        self.set_setting(INHERITED, Some(&format!("{} {rows}", self.chain.digest(&rows))))
    }

    /// The rows that are not as the entries left them. The caller has found the chain whole.
    pub(super) fn state_faults(&self) -> Result<Vec<String>> {
        let Inherited { after, rows: mut expected } = self.inherited()?;
        let sql = "SELECT coalesce(detail ->> 'state', 'null') FROM entries WHERE id > ? AND detail ->> 'state' IS NOT '[]' ORDER BY id";
        let mut forged = BTreeSet::new();
        for changes in self.all(sql, [after], |row| column::get_json::<Option<Vec<StateChange>>>(row, 0))? {
            let Some(changes) = changes else {
                return Ok(vec![format!("the {INHERITED} was changed or removed")]);
            };
            for (name, old, new) in changes {
                if expected.remove(&name) != old {
                    forged.insert(name.clone());
                }
                expected.extend(new.map(|digest| (name, digest)));
            }
        }
        forged.extend(differences(&expected, &self.present_state()?).into_iter().map(|(name, ..)| name));
        Ok(forged
            .into_iter()
            .map(|name| format!("{name} was added, changed or removed with no entry"))
            .collect())
    }
}
