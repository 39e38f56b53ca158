//! What undo and `trace` need, and nothing may show unmasked: settings as written, secrets included, and the text of rows.
//! Each is encrypted, so that a copy of the database without `chain.key` gives none of them away.

use std::collections::HashSet;

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use super::collect::OPEN_ITEMS;
use super::{Journal, JournalError, Result, column};
use crate::inert::{self, Secret};
use crate::model::{Action, Entry, version_of};
use crate::settings::{Removed, identity};
use crate::text::Key;

const NONCE_BYTES: usize = 24;
const ROW_ID_COLUMNS: usize = 60;
/// The scope of what was taken out of a settings file.
const TAKEN_OUT: &str = "";

/// Where an original is kept. The key is a hash of what stands for it elsewhere in the journal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OriginalId {
    pub scope: String,
    pub key: String,
}

/// A row of a memory database, with the text that it had when it was judged.
pub struct KeptRow {
    pub name: String,
    pub fingerprint: Key,
    pub time: Timestamp,
    pub text: String,
}

/// How the note of a row's entry starts. `scope` is that of its original.
pub fn row_name(scope: &str) -> String {
    let (table, id) = scope.split_once('/').unwrap_or_default();
    format!("row {} of {table},", inert::excerpt(id, ROW_ID_COLUMNS))
}

impl OriginalId {
    /// It lasts while a stored version has the line.
    pub fn of_line(scope: &str, line: &str) -> Self {
        Self {
            scope: scope.to_owned(),
            key: hex::encode(version_of(identity(line).unwrap_or_default().as_bytes())),
        }
    }

    /// It lasts while the row is among the judged ones, or an open item's subject names the key.
    pub fn of_row(scope: String, fingerprint: Key) -> Self {
        Self { scope, key: hex::encode(fingerprint) }
    }

    /// It lasts while an open item's subject names the key.
    pub fn taken_out(key: &str) -> Self {
        Self { scope: TAKEN_OUT.to_owned(), key: key.to_owned() }
    }

    fn label(&self) -> String {
        format!("{} {}", self.key, self.scope)
    }
}

impl Journal {
    /// A name for a value that tells nothing about it.
    pub fn taken_out_id(&self, value: &impl Serialize) -> OriginalId {
        OriginalId::taken_out(&self.chain.digest(&column::json(value)))
    }

    /// Adds those that are missing, and writes nothing if none is.
    pub fn keep_originals<T: Serialize>(&self, all: impl IntoIterator<Item = (OriginalId, T)>) -> Result<()> {
        let mut missing = Vec::new();
        for (id, value) in all {
            if !self.any("SELECT 1 FROM originals WHERE scope = ? AND key = ?", [&id.scope, &id.key])? {
                missing.push((id, column::json(&value)));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        self.transaction(|| missing.iter().try_for_each(|(id, json)| self.save_original(id, json.as_bytes())))
    }

    /// `None` if it was never seen, or has been dropped or damaged.
    pub fn original<T: DeserializeOwned>(&self, id: &OriginalId) -> Result<Option<T>> {
        Ok(self.decrypted(id)?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// The original in this scope that belongs to one of the fingerprints.
    pub fn original_among(&self, scope: &str, fingerprints: &HashSet<Key>) -> Result<Option<OriginalId>> {
        let sql = "SELECT unhex(key) FROM originals WHERE scope = ? ORDER BY time DESC";
        let keys: Vec<Key> = self.all(sql, [scope], |row| row.get(0))?;
        let found = keys.into_iter().find(|key| fingerprints.contains(key));
        Ok(found.map(|key| OriginalId::of_row(scope.to_owned(), key)))
    }

    pub fn kept_rows(&self) -> Result<Vec<KeptRow>> {
        let sql = "SELECT scope, key, unhex(key), time FROM originals WHERE length(unhex(key)) = 16 AND scope != ''";
        let rows = self.all(sql, [], |row| Ok((read_id(row)?, row.get(2)?, column::time(row.get(3)?))))?;
        let mut kept = Vec::new();
        for (id, fingerprint, time) in rows {
            kept.extend(self.row_text(&id)?.map(|text| KeptRow {
                name: row_name(&id.scope),
                fingerprint,
                time,
                text,
            }));
        }
        Ok(kept)
    }

    /// The text of the row that an entry let in, which was saved just after the entry.
    pub fn row_of(&self, entry: &Entry) -> Result<Option<String>> {
        let name = entry.detail.note.strip_prefix("row ").and_then(|rest| rest.split_once(", source "));
        let name =
            name.and_then(|(name, _)| name.rsplit_once(" of ")).filter(|_| entry.action != Action::Held);
        let Some((id, table)) = name else { return Ok(None) };
        let sql = "SELECT scope, key FROM originals WHERE scope = ? AND time >= ? ORDER BY time";
        let id = self.one(sql, (format!("{table}/{id}"), entry.time.as_microsecond()), read_id)?;
        id.map_or(Ok(None), |id| self.row_text(&id))
    }

    fn row_text(&self, id: &OriginalId) -> Result<Option<String>> {
        Ok(self.original::<serde_json::Value>(id)?.and_then(|row| row["text"].as_str().map(str::to_owned)))
    }

    /// Returns how many had the credential. What was taken out gets stars, so that its item can still be
    /// approved. The others go, since undo must not write stars over a working value.
    pub fn purge_originals(&self, secret: &Secret) -> Result<usize> {
        let mut purged = 0;
        for id in self.all("SELECT scope, key FROM originals", [], read_id)? {
            let Some(json) = self.decrypted(&id)?.filter(|json| secret.is_in(json)) else { continue };
            match id.scope.as_str() {
                TAKEN_OUT => self.save_original(&id, &secret.redacted(&json))?,
                _ => self.drop_original(&id)?,
            }
            purged += 1;
        }
        if purged > 0 {
            // A record of layout has only the letters that changed, so a search would miss the credential in it.
            for id in self.all("SELECT scope, key FROM originals WHERE scope = ?", [TAKEN_OUT], read_id)? {
                let Some(removed) = self.original(&id)?.map(Removed::without_layout) else { continue };
                self.save_original(&id, column::json(&removed).as_bytes())?;
            }
        }
        Ok(purged)
    }

    /// Drops those from before `cutoff` that no stored version, judged row or open item needs.
    pub fn drop_expired_originals(&self, cutoff: Timestamp) -> Result<()> {
        let sql = format!(
            "WITH {OPEN_ITEMS} SELECT scope, key FROM originals WHERE time < ?1
             AND NOT EXISTS (SELECT 1 FROM open WHERE instr(open.subject, originals.key))
             AND NOT EXISTS (SELECT 1 FROM stores WHERE instr(judged, unhex(originals.key)))"
        );
        let old = self.all(&sql, [cutoff.as_microsecond()], read_id)?;
        let mut unused: HashSet<&str> = old.iter().map(|id| id.key.as_str()).collect();
        for version in if unused.is_empty() { Vec::new() } else { self.stored_versions()? } {
            let content = self.undamaged_content(version)?.unwrap_or_default();
            // Each line of a settings file's version has this between its key and its value.
            for line in String::from_utf8_lossy(&content).lines().filter(|line| line.contains(" = ")) {
                unused.remove(OriginalId::of_line("", line).key.as_str());
            }
        }
        old.iter().filter(|id| unused.contains(id.key.as_str())).try_for_each(|id| self.drop_original(id))
    }

    fn drop_original(&self, id: &OriginalId) -> Result<()> {
        self.execute("DELETE FROM originals WHERE scope = ? AND key = ?", [&id.scope, &id.key])
    }

    fn save_original(&self, id: &OriginalId, json: &[u8]) -> Result<()> {
        let failed = |cause: String| JournalError::Folder(std::io::Error::other(cause));
        let mut nonce = [0; NONCE_BYTES];
        getrandom::fill(&mut nonce).map_err(|error| failed(error.to_string()))?;
        let encrypted = (self.cipher())
            .encrypt(&XNonce::from(nonce), Payload { msg: json, aad: id.label().as_bytes() })
            .map_err(|error| failed(error.to_string()))?;
        let values =
            (&id.scope, &id.key, Timestamp::now().as_microsecond(), [&nonce[..], &encrypted].concat());
        self.execute("INSERT OR REPLACE INTO originals VALUES (?, ?, ?, ?)", values)
    }

    fn decrypted(&self, id: &OriginalId) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT content FROM originals WHERE scope = ? AND key = ?";
        let stored: Option<Vec<u8>> = self.one(sql, [&id.scope, &id.key], |row| row.get(0))?;
        Ok(stored.and_then(|stored| {
            let (nonce, msg) = stored.split_first_chunk::<NONCE_BYTES>()?;
            self.cipher().decrypt(&XNonce::from(*nonce), Payload { msg, aad: id.label().as_bytes() }).ok()
        }))
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&self.chain.derived_key("ctxwarden originals").into())
    }
}

fn read_id(row: &rusqlite::Row<'_>) -> rusqlite::Result<OriginalId> {
    Ok(OriginalId { scope: row.get(0)?, key: row.get(1)? })
}
