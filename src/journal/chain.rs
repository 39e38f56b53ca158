//! The keyed chain over the entries, and its head, kept outside the database so that a cut tail shows.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rusqlite::types::ValueRef;

use super::{Journal, JournalError};
use crate::model::EntryId;

const KEY_FILE: &str = "chain.key";
const HEAD_FILE: &str = "chain.head";
/// The columns that a link covers.
pub const SEALED: &str = "id, time, path, action, writer, before, written, after, detail";
const SEALED_COUNT: usize = 9;
/// Each digest is keyed, so a short one cannot be searched for.
const DIGEST_DIGITS: usize = 16;

type Mac = [u8; 32];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Link {
    id: i64,
    mac: Mac,
}

/// One entry's place in the chain, for a collector to compare.
pub struct ChainLink {
    pub own: Mac,
    /// Zeros for the first entry.
    pub previous: Mac,
    /// Whether `own` still follows from `previous` and the entry.
    pub is_intact: bool,
}

pub struct Chain {
    key: [u8; 32],
    head: PathBuf,
}

impl Chain {
    pub fn exists(folder: &Path) -> bool {
        folder.join(KEY_FILE).exists()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let (key_file, head) = (folder.join(KEY_FILE), folder.join(HEAD_FILE));
        if !key_file.exists() {
            let mut key = [0; 32];
            getrandom::fill(&mut key)
                .map_err(|error| anyhow!("no random numbers for the chain key: {error}"))?;
            let chain = Self { key, head: head.clone() };
            if chain.read_head()?.is_none_or(|(id, _)| id == 0) && !folder.join(super::DATABASE).exists() {
                // A kill here leaves a head that was sealed with a key that we no longer have.
                let _ = fs::remove_file(&head);
                chain.advance_head(Link::default())?;
                File::open(&head)?.sync_all()?;
            }
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&key)?;
            file.as_file().sync_all()?;
            file.persist(&key_file)?;
        }
        let key = fs::read(&key_file)?
            .try_into()
            .map_err(|_| anyhow!("{KEY_FILE} is damaged. {}", super::schema::WAY_OUT))?;
        Ok(Self { key, head })
    }

    /// The head is made before the key, so one that is missing was taken away.
    pub fn has_entries(&self) -> Result<bool> {
        Ok(self.read_head()?.is_none_or(|head| head != (0, self.seal_of(Link::default()))))
    }

    /// The head holds a value derived from the last link, so that no row can be copied into it.
    fn seal_of(&self, link: Link) -> String {
        blake3::keyed_hash(&self.key, &[b"head", &link.mac[..]].concat()).to_hex().to_string()
    }

    fn read_head(&self) -> io::Result<Option<(i64, String)>> {
        let Ok(file) = File::open(&self.head) else { return Ok(None) };
        file.lock_shared()?;
        Ok(parse_head(&file))
    }

    pub fn advance_head(&self, link: Link) -> io::Result<()> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(&self.head)?;
        file.lock()?;
        if parse_head(&file).is_none_or(|(id, _)| id < link.id) {
            // A fixed width makes this one write that needs no free space.
            file.write_all_at(format!("{:020} {}\n", link.id, self.seal_of(link)).as_bytes(), 0)?;
        }
        Ok(())
    }

    pub fn derived_key(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(purpose, &self.key)
    }

    pub fn digest(&self, text: &str) -> String {
        blake3::keyed_hash(&self.key, &[b"digest", text.as_bytes()].concat()).to_hex()[..DIGEST_DIGITS]
            .to_owned()
    }

    pub fn digest_of_row(&self, row: &rusqlite::Row<'_>) -> rusqlite::Result<String> {
        let mac = self.mac(&Mac::default(), row, row.as_ref().column_count())?;
        Ok(blake3::Hash::from(mac).to_hex()[..DIGEST_DIGITS].to_owned())
    }

    fn mac(&self, previous: &Mac, row: &rusqlite::Row<'_>, columns: usize) -> rusqlite::Result<Mac> {
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        hasher.update(previous);
        for column in 0..columns {
            let mut field = |kind: u8, bytes: &[u8]| {
                hasher.update(&[kind]).update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
            };
            match row.get_ref(column)? {
                ValueRef::Null => field(0, &[]),
                ValueRef::Integer(number) => field(1, &number.to_le_bytes()),
                ValueRef::Real(number) => field(2, &number.to_le_bytes()),
                ValueRef::Text(bytes) => field(3, bytes),
                ValueRef::Blob(bytes) => field(4, bytes),
            }
        }
        Ok(hasher.finalize().into())
    }
}

fn parse_head(file: &File) -> Option<(i64, String)> {
    let text = std::io::read_to_string(file).ok()?;
    let (id, seal) = text.trim().split_once(' ')?;
    Some((id.parse().ok()?, seal.to_owned()))
}

impl Journal {
    /// Links the row that was just inserted to the one before it.
    pub(super) fn seal(&self, id: i64) -> super::Result<()> {
        let previous = self.link_up_to(id - 1)?;
        // Linking to a cut tail would hide the cut, so such a link is made to fail for good.
        let is_whole = self.appended.get().is_some() || self.reaches_head()?;
        let previous_mac = if is_whole { previous.mac } else { [0xff; 32] };
        let sql = format!("SELECT {SEALED} FROM entries WHERE id = ?");
        let mac =
            self.one(&sql, [id], |row| self.chain.mac(&previous_mac, row, SEALED_COUNT))?.unwrap_or_default();
        self.execute("UPDATE entries SET mac = ? WHERE id = ?", (mac, id))?;
        self.appended.set(Some(Link { id, mac }));
        Ok(())
    }

    /// Whether the last entry is one that we made, and no later one was cut off.
    pub(super) fn is_sealed_tail(&self, id: i64) -> super::Result<bool> {
        Ok(self.link_of(EntryId(id))?.is_intact && self.reaches_head()?)
    }

    pub fn link_of(&self, EntryId(id): EntryId) -> super::Result<ChainLink> {
        let (previous, own) = (self.link_up_to(id - 1)?.mac, self.link_up_to(id)?.mac);
        let sql = format!("SELECT {SEALED} FROM entries WHERE id = ?");
        let mac = self.one(&sql, [id], |row| self.chain.mac(&previous, row, SEALED_COUNT))?;
        Ok(ChainLink { own, previous, is_intact: mac == Some(own) })
    }

    /// Tells this journal from every other, and reveals nothing of its key.
    pub fn name(&self) -> String {
        self.chain.digest("the journal's name")
    }

    /// The last link whose id is at most this.
    fn link_up_to(&self, id: i64) -> super::Result<Link> {
        let read =
            |row: &rusqlite::Row<'_>| Ok(Link { id: row.get(0)?, mac: row.get(1).unwrap_or_default() });
        let link =
            self.one("SELECT id, mac FROM entries WHERE id <= ? ORDER BY id DESC LIMIT 1", [id], read)?;
        Ok(link.unwrap_or_default())
    }

    /// Whether the entry that the head names is there. After a kill, later ones may be too.
    fn reaches_head(&self) -> super::Result<bool> {
        let Some((id, seal)) = self.chain.read_head().map_err(JournalError::Folder)? else {
            return Ok(false);
        };
        let link = self.link_up_to(id)?;
        Ok(link.id == id && seal == self.chain.seal_of(link))
    }

    /// How many entries there are, and each fault found in the chain, in the rows that it covers or in the stored text.
    pub fn verify(&self) -> Result<(usize, Vec<String>)> {
        self.inherit_state()?;
        // Read first: the head may lag behind the database, but is never ahead of it.
        let head = self.chain.read_head()?;
        // A daemon may be writing, so all is read from one snapshot.
        let _snapshot = self.snapshot()?;
        let mut faults = self.all("PRAGMA quick_check", [], |row| row.get::<_, String>(0))?;
        faults.retain(|message| message != "ok");

        let is_head = |link: Link| {
            head.as_ref().is_some_and(|(id, seal)| *id == link.id && *seal == self.chain.seal_of(link))
        };
        let (mut previous, mut count) = (Link::default(), 0);
        let mut breaks = Vec::new();
        let mut found_head = is_head(previous);
        let mut statement = self.db.prepare(&format!("SELECT {SEALED}, mac FROM entries ORDER BY id"))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let link = Link { id: row.get(0)?, mac: row.get(SEALED_COUNT).unwrap_or_default() };
            if link.mac != self.chain.mac(&previous.mac, row, SEALED_COUNT)? {
                breaks.push(format!(
                    "the chain breaks at entry {}: it was edited, or entries before it were removed",
                    link.id
                ));
            }
            found_head |= is_head(link);
            (previous, count) = (link, count + 1);
        }
        if count > 1 && breaks.len() == count {
            breaks = vec![format!(
                "the chain breaks at every entry: all were edited, or {KEY_FILE} was deleted or replaced"
            )];
        }
        faults.extend(breaks);
        match head {
            None => {
                faults.push(format!("{HEAD_FILE} is missing or damaged, so a cut tail cannot be ruled out"))
            }
            Some((id, _)) if !found_head => {
                faults.push(format!("the chain should reach entry {id}, which is missing or changed"))
            }
            Some(_) => {}
        }
        if faults.is_empty() {
            faults = self.state_faults()?;
        }
        faults.extend(self.version_faults()?);
        faults.extend(self.index_faults()?);
        Ok((count, faults))
    }
}
