//! What can go wrong with the journal.

use std::io;

use crate::model::{EntryId, ItemId};

pub type Result<T, E = JournalError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot read the journal: {0}")]
    Read(rusqlite::Error),
    #[error("cannot write to the journal: {0}")]
    Write(rusqlite::Error),
    #[error("cannot use the state folder: {0}")]
    Folder(io::Error),
    #[error("{0}. {way_out}", way_out = super::schema::WAY_OUT)]
    Damaged(String),
    #[error("a stored version is damaged; run `ctxwarden verify`")]
    DamagedVersion,
    #[error("that version is no longer stored: `ctxwarden gc` dropped it")]
    DroppedVersion,
    #[error("there is no item {0}; `ctxwarden pending` lists them")]
    NoItem(ItemId),
    #[error("there is no entry {0}; `ctxwarden log` lists them")]
    NoEntry(EntryId),
}
