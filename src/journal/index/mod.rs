//! The search indexes, which keep `log` and `trace` quick on a long history.
//!
//! They are built after the entries, so that no hold waits for them. A search reads the entries past an index's end
//! one by one, and checks each entry that an index names.

mod terms;
mod text;

use std::time::Instant;

use super::{Journal, Result};
use crate::model::EntryId;

pub(super) use terms::{WRITER_NAMES, query_for};
pub use text::Wrapping;

/// Searching this many entries one by one is quicker than indexing them.
const ALLOWED_LAG: i64 = 64;
/// Counts the times that the indexes were emptied.
const RESETS: &str = "index resets";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// Each entry's folders, session and writer.
    Terms,
    /// The text that each entry changed.
    Text,
}

/// How far an index reaches. It is stored with a seal, so that `verify` can tell an index that was edited.
#[derive(Clone, Copy, Default, PartialEq)]
struct Extent {
    last: i64,
    /// The sum of [`checksum`] over all that the index holds.
    sum: u64,
}

/// One row for an index's full-text table.
struct Document {
    id: i64,
    terms: Vec<String>,
}

/// What some entries add to an index.
#[derive(Default)]
struct Batch {
    last: Option<i64>,
    documents: Vec<Document>,
    links: Vec<text::Link>,
}

impl Index {
    pub const ALL: [Self; 2] = [Self::Terms, Self::Text];

    fn table(self) -> &'static str {
        match self {
            Self::Terms => "entry_terms",
            Self::Text => "change_terms",
        }
    }
}

impl Journal {
    /// The last entry that the index covers.
    pub(super) fn indexed_up_to(&self, index: Index) -> Result<EntryId> {
        self.extent(index).map(|extent| EntryId(extent.last))
    }

    /// Indexes new entries until the deadline. `progress` gets the number of ids done and the number due.
    pub fn update_index(
        &self,
        index: Index,
        deadline: Option<Instant>,
        progress: &dyn Fn(usize, usize),
    ) -> Result<()> {
        let newest: i64 =
            self.one("SELECT coalesce(max(id), 0) FROM entries", [], |row| row.get(0))?.unwrap_or(0);
        let first = self.extent(index)?.last;
        if newest - first <= ALLOWED_LAG && !crate::faults::is_set("index-at-once") {
            return Ok(());
        }
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            let start = (self.setting(RESETS)?, self.extent(index)?);
            let batch = match index {
                _ if start.1.last >= newest => break,
                Index::Terms => self.terms_after(start.1.last)?,
                Index::Text => self.changes_after(start.1.last)?,
            };
            let Some(last) = batch.last else { break };
            self.transaction(|| {
                // A purge in the meantime may have erased text that this batch still has.
                let is_current = start == (self.setting(RESETS)?, self.extent(index)?);
                if is_current { self.add_batch(index, start.1, last, batch) } else { Ok(()) }
            })?;
            progress((last - first).max(0) as usize, (newest - first) as usize);
            self.let_others_write();
        }
        Ok(())
    }

    fn add_batch(&self, index: Index, mut extent: Extent, last: i64, batch: Batch) -> Result<()> {
        if extent.last == 0 {
            self.empty_index(index)?;
        }
        let table = index.table();
        for Document { id, terms } in batch.documents {
            self.execute(
                &format!("INSERT INTO {table} (rowid, terms) VALUES (?, ?)"),
                (id, terms.join(" ")),
            )?;
            extent.sum =
                terms.iter().fold(extent.sum, |sum, term| sum.wrapping_add(checksum(term.as_bytes(), id)));
        }
        for link in batch.links {
            self.save_link(&link)?;
            if link.is_repeat() {
                extent.sum = extent.sum.wrapping_add(checksum(&link.change.to_le_bytes(), link.entry));
            }
        }
        let stated = format!("{last} {}", extent.sum);
        self.set_setting(
            table,
            Some(&format!("{stated} {}", self.chain.digest(&format!("{table} {stated}")))),
        )
    }

    /// One with a broken seal counts as empty.
    fn extent(&self, index: Index) -> Result<Extent> {
        let (table, stored) = (index.table(), self.setting(index.table())?);
        let read = || {
            let (stated, seal) = stored.as_deref()?.rsplit_once(' ')?;
            let (last, sum) = stated.split_once(' ')?;
            let extent = Extent { last: last.parse().ok()?, sum: sum.parse().ok()? };
            (seal == self.chain.digest(&format!("{table} {stated}"))).then_some(extent)
        };
        Ok(read().unwrap_or_default())
    }

    /// Whatever drops text must call this, since the indexes keep traces of it.
    pub fn empty_indexes(&self) -> Result<()> {
        self.execute("INSERT INTO meta VALUES (?, 1) ON CONFLICT DO UPDATE SET value = value + 1", [RESETS])?;
        Index::ALL.into_iter().try_for_each(|index| self.empty_index(index))
    }

    fn empty_index(&self, index: Index) -> Result<()> {
        let table = index.table();
        self.execute(&format!("INSERT INTO {table} ({table}) VALUES ('delete-all')"), [])?;
        if index == Index::Text {
            self.execute("DELETE FROM changes", [])?;
            self.execute("DELETE FROM repeats", [])?;
        }
        self.set_setting(table, None)
    }

    /// A table of each term in an index with each document that has it.
    fn postings(&self, index: Index) -> Result<String> {
        let (table, name) = (index.table(), format!("temp.{}_postings", index.table()));
        self.execute(
            &format!("CREATE VIRTUAL TABLE IF NOT EXISTS {name} USING fts5vocab (main, {table}, instance)"),
            [],
        )?;
        Ok(name)
    }

    /// An index that lacks an entry would hide it from searches.
    pub(super) fn index_faults(&self) -> Result<Vec<String>> {
        for index in Index::ALL {
            let (extent, mut sum) = (self.extent(index)?, 0_u64);
            if extent.last == 0 {
                continue;
            }
            self.all(&format!("SELECT term, doc FROM {}", self.postings(index)?), [], |row| {
                sum = sum.wrapping_add(checksum(row.get_ref(0)?.as_bytes()?, row.get(1)?));
                Ok(())
            })?;
            if index == Index::Text {
                self.all("SELECT change, entry FROM repeats", [], |row| {
                    sum = sum.wrapping_add(checksum(&row.get::<_, i64>(0)?.to_le_bytes(), row.get(1)?));
                    Ok(())
                })?;
            }
            if sum != extent.sum {
                return Ok(vec!["the search index was changed; `ctxwarden gc` builds it again".to_owned()]);
            }
        }
        Ok(Vec::new())
    }
}

/// FNV-1a. A long history has a hundred million terms, for which a cryptographic hash would be too slow.
fn checksum(term: &[u8], id: i64) -> u64 {
    let bytes = id.to_le_bytes().into_iter().chain(term.iter().copied());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
