//! The only way to change an item, an approval or a control, and the only source of proof for a rewrite.

use std::path::Path;

use jiff::Timestamp;

use super::state::StateChange;
use super::{Journal, JournalError, Result};
use crate::model::{Action, Detail, Entry, EntryId, Writer};

/// One entry in the making. Whatever is changed through it is sealed into the chain with that entry.
pub struct Tx<'a> {
    pub entry: Entry,
    pub(super) journal: &'a Journal,
    pub(super) changes: Vec<StateChange>,
}

/// A change to guarded things, which can say what recovery needs if it is cut short.
pub trait Recoverable {
    fn save_intent(&self, journal: &Journal) -> Result<()>;
}

/// Proof that the journal has, durably, all that a patch will take away. Only [`Journal::commit`] makes one.
#[must_use]
pub struct Committed<P>(P);

impl<P> Committed<P> {
    pub fn into_inner(self) -> P {
        self.0
    }
}

impl Journal {
    /// Appends one entry, with all that `work` does, as one transaction.
    pub fn record<E: From<JournalError>>(
        &self,
        path: &Path,
        action: Action,
        writer: &Writer,
        work: impl FnOnce(&mut Tx<'_>) -> Result<(), E>,
    ) -> Result<Entry, E> {
        self.transaction(|| {
            self.inherit_state()?;
            let entry = Entry {
                id: EntryId(self.next_id()?),
                time: Timestamp::now(),
                path: path.to_owned(),
                action,
                writer: writer.clone(),
                before: None,
                written: None,
                after: None,
                detail: Detail::default(),
            };
            let mut tx = Tx { entry, journal: self, changes: Vec::new() };
            work(&mut tx)?;
            self.append(&tx.entry, tx.changes)?;
            Ok(tx.entry)
        })
    }

    /// Appends an entry that changes nothing. With no path it is about the state folder.
    pub fn note(&self, path: Option<&Path>, action: Action, writer: &Writer, note: &str) -> Result<Entry> {
        self.record(path.unwrap_or(&self.folder), action, writer, |tx| {
            tx.entry.detail.note = note.to_owned();
            Ok(())
        })
    }

    /// The same, and the user is told of it.
    pub fn alert(&self, path: Option<&Path>, action: Action, writer: &Writer, note: &str) -> Result<()> {
        self.transaction(|| self.raise_alert(self.note(path, action, writer, note)?.id, None))
    }

    /// Makes `work` and the patch's intent durable together.
    pub fn commit<P: Recoverable>(
        &self,
        patch: P,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Committed<P>> {
        assert!(self.db.is_autocommit(), "nothing is durable until the outermost transaction ends");
        self.transaction(|| work().and_then(|()| patch.save_intent(self)))?;
        Ok(Committed(patch))
    }
}
