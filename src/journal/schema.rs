//! The schema version and its migrations.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use rusqlite::{Connection, ErrorCode};

use super::chain::Chain;

/// Released migrations never change: a new format is a new file at the end.
const MIGRATIONS: [&str; 5] = [
    include_str!("migrations/001-initial.sql"),
    include_str!("migrations/002-gates.sql"),
    include_str!("migrations/003-sealed-state.sql"),
    include_str!("migrations/004-additions.sql"),
    include_str!("migrations/005-deltas.sql"),
];

pub const WAY_OUT: &str = "Stop the daemon, and put back the whole state folder from a backup. \
    Or, to start afresh with the files as they are now, move it aside, check your files with `ctxwarden scan`, \
    and run `ctxwarden setup` or `run DIR` again";

pub fn prepare(db: &mut Connection) -> Result<()> {
    let version = configure(db).map_err(|error| match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            anyhow!("it is damaged ({error}). {WAY_OUT}")
        }
        _ => error.into(),
    })?;
    let folder = db.path().and_then(|file| Path::new(file).parent()).filter(|_| version == 0);
    if let Some(folder) = folder
        && Chain::open(folder)?.has_entries()?
    {
        bail!("it was replaced by a blank one. {WAY_OUT}");
    }
    let Some(missing) = MIGRATIONS.get(version as usize..) else {
        bail!("it has format {version}, from a later ctxwarden; upgrade this one");
    };
    for (migration, version) in missing.iter().zip(version + 1..) {
        let transaction = db.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    Ok(())
}

fn configure(db: &Connection) -> rusqlite::Result<u32> {
    // Held text must survive a power cut, and purged text must not linger in free pages.
    // The log is kept under 1 MB, or it would be most of a small state folder.
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 160; PRAGMA journal_size_limit = 786432;",
    )?;
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}
