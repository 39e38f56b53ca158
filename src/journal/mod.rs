//! Entries, versions, pending items and the chain, in SQLite.

mod additions;
mod alerts;
mod announcements;
mod chain;
mod collect;
mod column;
mod controls;
mod delta;
mod entries;
mod error;
mod files;
mod filter;
mod index;
mod items;
mod lines;
mod originals;
mod places;
mod purge;
mod raise;
mod reads;
mod refs;
mod repack;
mod rewrites;
mod roots;
mod schema;
mod state;
mod tx;
mod versions;

use std::cell::{Cell, RefCell};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::{Version, version_of};
use anyhow::{Context, bail};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};

pub use announcements::{Announcement, Load, SESSION_LIFE, StoreRecord};
pub use chain::ChainLink;
pub use error::{JournalError, Result};
pub use files::{FileRecord, Gap};
pub use filter::{Filter, ProjectMemory};
pub use index::{Index, Wrapping};
pub use items::Reach;
pub use lines::{LineRecord, Presence};
pub use originals::{KeptRow, OriginalId, row_name};
pub use places::Place;
pub use reads::Read;
pub use refs::Reference;
pub use rewrites::{Displaced, Intent};
pub use roots::{Root, RootKind};
pub use tx::{Committed, Recoverable, Tx};

const DATABASE: &str = "journal.db";
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);
/// SQLite's own back-off grows to 100 ms, which would show in the time that a hold takes.
const BUSY_RETRY: Duration = Duration::from_micros(250);

pub struct Journal {
    db: Connection,
    folder: PathBuf,
    inode: u64,
    chain: chain::Chain,
    /// The last entry that the open transaction appended.
    appended: Cell<Option<chain::Link>>,
    /// The version that was loaded last, since one check loads its baseline several times.
    loaded: RefCell<Option<(Version, Vec<u8>)>>,
}

impl Journal {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        Self::connect(folder).with_context(|| format!("cannot open the journal in {}", folder.display()))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether anything was ever journalled here.
    pub fn exists(folder: &Path) -> bool {
        folder.join(DATABASE).exists() || chain::Chain::exists(folder)
    }

    fn connect(folder: &Path) -> anyhow::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // One process at a time may create or migrate.
        let folder_lock = File::open(folder)?;
        folder_lock.lock()?;
        if folder_lock.metadata()?.mode() & 0o077 != 0 {
            folder_lock.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        }
        let chain = chain::Chain::open(folder)?;
        let file = folder.join(DATABASE);
        if fs::metadata(&file).ok().is_none_or(|metadata| metadata.len() == 0) {
            if chain.has_entries()? {
                bail!("{DATABASE} was deleted or emptied. {}", schema::WAY_OUT);
            }
            File::options().append(true).create(true).mode(0o600).open(&file)?;
        }
        let mut db = Connection::open(&file)?;
        db.busy_handler(Some(|attempts: i32| {
            std::thread::sleep(BUSY_RETRY);
            BUSY_RETRY * attempts.unsigned_abs() < BUSY_TIMEOUT
        }))?;
        db.set_prepared_statement_cache_capacity(128);
        // Otherwise SQLite compiles a statement again whenever its `LIMIT` is bound.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        schema::prepare(&mut db)?;
        let inode = fs::metadata(&file)?.ino();
        Ok(Self {
            db,
            folder: folder.to_owned(),
            inode,
            chain,
            appended: Cell::new(None),
            loaded: RefCell::default(),
        })
    }

    /// Runs `work` as one durable transaction, or as part of the one that is open.
    pub fn transaction<T, E: From<JournalError>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        if !self.db.is_autocommit() {
            return work();
        }
        self.require_present()?;
        self.execute("BEGIN IMMEDIATE", [])?;
        let result = work().and_then(|value| Ok(self.execute("COMMIT", []).map(|()| value)?));
        let appended = self.appended.take();
        if !self.db.is_autocommit() {
            self.execute("ROLLBACK", [])?;
        }
        let value = result?;
        crate::faults::crash_point("before-head");
        appended.map_or(Ok(()), |link| self.chain.advance_head(link)).map_err(JournalError::Folder)?;
        Ok(value)
    }

    /// Until the result is dropped, all reads see the journal as it is now.
    fn snapshot(&self) -> Result<Option<rusqlite::Transaction<'_>>> {
        self.explain(
            self.db.is_autocommit().then(|| self.db.unchecked_transaction()).transpose(),
            JournalError::Read,
        )
    }

    /// Work that takes many transactions calls this between them, or a hold would wait for them all.
    fn let_others_write(&self) {
        std::thread::sleep(4 * BUSY_RETRY);
    }

    /// Text saved into a deleted database would be lost.
    pub fn require_present(&self) -> Result<()> {
        if fs::metadata(self.folder.join(DATABASE)).ok().is_none_or(|metadata| metadata.ino() != self.inode) {
            return Err(JournalError::Damaged(format!(
                "{} was deleted or replaced",
                self.folder.join(DATABASE).display()
            )));
        }
        Ok(())
    }

    /// Keeps other threads and processes off a guarded path until the result is dropped.
    pub fn lock(&self, path: &Path) -> Result<File> {
        // Another process may have dropped it since the last check.
        self.loaded.take();
        let [high, low, ..] = version_of(path.as_os_str().as_encoded_bytes());
        let name = format!("{high:02x}{:x}", low >> 4);
        let file = match File::open(self.folder.join("locks").join(&name)) {
            Err(_) => File::create(self.subfolder("locks")?.join(name)),
            opened => opened,
        };
        file.and_then(|file| file.lock().map(|()| file)).map_err(JournalError::Folder)
    }

    /// Frees what was cached for speed.
    pub fn release_memory(&self) {
        self.loaded.take();
        let _ = self.db.execute_batch("PRAGMA shrink_memory");
    }

    /// Where a whole file is kept, away from anything that an agent reads.
    pub fn parked(&self, name: &str) -> Result<PathBuf> {
        Ok(self.subfolder("parked")?.join(name))
    }

    fn subfolder(&self, name: &str) -> Result<PathBuf> {
        self.require_present()?;
        let folder = self.folder.join(name);
        fs::create_dir_all(&folder).map(|()| folder).map_err(JournalError::Folder)
    }

    pub fn setting(&self, name: &str) -> Result<Option<String>> {
        self.one("SELECT value FROM meta WHERE name = ?", [name], |row| row.get(0))
    }

    pub fn set_setting(&self, name: &str, value: Option<&str>) -> Result<()> {
        // So that a daemon can start on a full disk.
        if self.setting(name)?.as_deref() == value {
            return Ok(());
        }
        match value {
            Some(value) => self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", [name, value]),
            None => self.execute("DELETE FROM meta WHERE name = ?", [name]),
        }
    }

    pub fn is_beyond_last_id(&self, id: crate::model::EntryId) -> Result<bool> {
        Ok(id.0 > self.setting("last id")?.and_then(|last| last.parse().ok()).unwrap_or(0))
    }

    /// Entries and items share one counter, so that an id is never ambiguous.
    fn next_id(&self) -> Result<i64> {
        let sql = "INSERT INTO meta VALUES ('last id', 1) ON CONFLICT DO UPDATE SET value = value + 1 \
                   RETURNING CAST(value AS INTEGER)";
        let id =
            self.db.prepare_cached(sql).and_then(|mut statement| statement.query_row([], |row| row.get(0)));
        self.explain(id, JournalError::Write)
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.explain(
            self.db.prepare_cached(sql).and_then(|mut statement| statement.execute(params)),
            JournalError::Write,
        )
        .map(drop)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.query(|db| db.prepare_cached(sql)?.query_row(params, read).optional())
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.query(|db| db.prepare_cached(sql)?.query_map(params, read)?.collect())
    }

    fn any(&self, sql: &str, params: impl Params) -> Result<bool> {
        self.query(|db| db.prepare_cached(sql)?.exists(params))
    }

    fn query<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.explain(query(&self.db), JournalError::Read)
    }

    /// Tells damage, which opening the journal did not show, from other failures.
    fn explain<T>(
        &self,
        result: rusqlite::Result<T>,
        other: fn(rusqlite::Error) -> JournalError,
    ) -> Result<T> {
        use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType};
        result.map_err(|error| {
            let is_damage = matches!(error, FromSqlConversionFailure(..) | InvalidColumnType(..))
                || error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt);
            if is_damage {
                JournalError::Damaged(format!("the journal in {} is damaged", self.folder.display()))
            } else {
                other(error)
            }
        })
    }
}
