//! Entries, versions, pending items and the chain, in SQLite.

mod alerts;
mod announcements;
mod chain;
mod collect;
mod column;
mod entries;
mod files;
mod items;
mod lines;
mod purge;
mod refs;
mod rewrites;
mod roots;
mod schema;
mod versions;

use std::cell::Cell;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OptionalExtension, Params, Row};

pub use announcements::{Announcement, Load, StoreRecord};
pub use column::word;
pub use entries::{Action, Entry, Filter, ItemCut};
pub use files::{FileRecord, Gap};
pub use items::{Finding, Item, Span, State, Subject};
pub use lines::LineRecord;
pub use refs::Reference;
pub use rewrites::{Displaced, Intent};
pub use roots::{Root, RootKind};
pub use schema::explain_damage;
pub use versions::{Version, version_of};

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
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::connect(folder).with_context(|| format!("cannot open the journal in {}", folder.display()))
    }

    /// Whether anything was ever journalled here.
    pub fn exists(folder: &Path) -> bool {
        folder.join(DATABASE).exists() || chain::Chain::exists(folder)
    }

    fn connect(folder: &Path) -> Result<Self> {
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
        db.set_prepared_statement_cache_capacity(64);
        schema::prepare(&mut db)?;
        let inode = fs::metadata(&file)?.ino();
        Ok(Self { db, folder: folder.to_owned(), inode, chain, appended: Cell::new(None) })
    }

    /// Runs `work` as one durable transaction, or as part of the one that is open.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.db.is_autocommit() {
            return work();
        }
        self.require_present()?;
        self.execute("BEGIN IMMEDIATE", [])?;
        let result = work().and_then(|value| self.execute("COMMIT", []).map(|_| value));
        let appended = self.appended.take();
        if !self.db.is_autocommit() {
            self.db.execute_batch("ROLLBACK")?;
        }
        let value = result?;
        crate::faults::crash_point("before-head");
        appended.map_or(Ok(()), |link| self.chain.advance_head(link))?;
        Ok(value)
    }

    /// Text saved into a deleted database would be lost.
    pub fn require_present(&self) -> Result<()> {
        if fs::metadata(self.folder.join(DATABASE)).ok().is_none_or(|metadata| metadata.ino() != self.inode) {
            bail!("{} was deleted or replaced. {}", self.folder.join(DATABASE).display(), schema::WAY_OUT);
        }
        Ok(())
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

    /// Entries and items share one counter, so that an id is never ambiguous.
    pub fn next_id(&self) -> Result<i64> {
        let sql = "INSERT INTO meta VALUES ('last id', 1) ON CONFLICT DO UPDATE SET value = value + 1 \
                   RETURNING CAST(value AS INTEGER)";
        self.one(sql, [], |row| row.get(0))?.context("the id counter is missing")
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(params).context("cannot write to the journal")?;
        Ok(())
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    fn any(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.db.prepare_cached(sql)?.exists(params)?)
    }
}
