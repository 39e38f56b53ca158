//! The only code that changes a guarded thing. Each kind of thing has a store, which finds its changes and
//! plans how to undo them. A plan is carried out only by [`Site::apply`], which needs the journal's proof.

pub mod accepted;
mod displaced;
mod error;
mod extension;
mod file;
pub mod git;
mod link;
pub mod mnemopi;
mod oversize;
mod patch;
mod recovery;
pub mod settings;
mod site;
pub mod text;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::catalog::Format;
use crate::disk::{Snapshot, links};
use crate::journal::FileRecord;
use crate::model::{Action, Item, Subject, Writer};
use crate::policy::{Ruling, Unit};
use crate::text::Change;

pub use error::{Context, Error, FileError, Result, UNREADABLE};
pub use file::{VANISH_WAIT, WRITER_WAIT, replace};
pub use link::destination_of;
pub use patch::{Applied, Patch};
pub use site::{Retry, Site, Target};
pub use write::replace_unjournalled;

pub trait Store {
    /// Hands each change that the journal lacks to `handle`.
    fn read(&self, site: &Site<'_>, handle: Handler<'_>) -> Result<Option<Retry>>;

    /// How to carry out the rulings on a change that `read` found.
    fn take_out(&self, site: &Site<'_>, write: &Write<'_>, rulings: Vec<Ruling>) -> Result<Plan>;

    /// How to take an item's text out later, or put it back.
    fn move_item(&self, site: &Site<'_>, item: &Item, direction: Direction) -> Result<Plan>;

    /// What is compared and journalled of a file's content.
    fn compared_form(&self, _name: &Path, content: &[u8]) -> Result<Vec<u8>, FileError> {
        Ok(content.to_vec())
    }

    /// A compared form, with whatever it shares with the `stored` one written as it is there.
    fn as_stored(&self, form: Vec<u8>, _stored: &[u8]) -> Vec<u8> {
        form
    }

    /// Keeps what undo needs of a file's content beyond its compared form.
    fn keep_originals(&self, _site: &Site<'_>, _content: &[u8]) -> Result<()> {
        Ok(())
    }

    /// What is to be judged in a change between two compared forms.
    fn units(&self, change: &Change<'_>) -> Vec<Unit> {
        text::passages_of(change)
    }
}

pub fn for_format(format: Format) -> &'static dyn Store {
    match format {
        Format::Text => &text::TextFile,
        Format::Code => &extension::Extension,
        Format::Keys => &settings::Settings,
        Format::Mnemopi => &mnemopi::Mnemopi,
    }
}

/// The store for what is at the path now.
pub fn at(target: &Target) -> Result<&'static dyn Store> {
    let is_link = links::resolve(&target.path).context(error::UNREADABLE)? != target.path;
    Ok(if is_link { &link::Link } else { for_format(target.format) })
}

/// `None` for an item that has no place of its own in a guarded thing.
pub fn for_item(item: &Item) -> Option<&'static dyn Store> {
    match item.subject {
        Subject::Passage | Subject::Write => Some(&text::TextFile),
        Subject::Settings { .. } => Some(&settings::Settings),
        Subject::Notice if settings::is_removal(item) => Some(&settings::Settings),
        Subject::Rows { .. } => Some(&mnemopi::Mnemopi),
        Subject::Link { .. } | Subject::Unlink { .. } => Some(&link::Link),
        Subject::Oversize { .. } => Some(&oversize::Oversize),
        Subject::AgentWrites { .. }
        | Subject::Spread
        | Subject::Config
        | Subject::KeptOut
        | Subject::Notice => None,
    }
}

/// One change, as its store found it.
pub struct Write<'a> {
    pub store: &'a dyn Store,
    pub target: &'a Target,
    pub change: &'a Change<'a>,
    pub units: Vec<Unit>,
    /// What is there now, as git would store it. `None` is nothing.
    pub content: Option<&'a [u8]>,
    /// For a file whose versions are journalled: what we knew of it, and what we read.
    pub file: Option<&'a FileRecord>,
    pub found: Option<&'a Snapshot>,
    /// The entry to make if nothing is raised, and its note.
    pub action: Option<Action>,
    pub note: String,
    /// Who the thing itself says wrote it, and the path under which a hook would have announced that.
    pub claim: Option<(Writer, PathBuf)>,
}

impl<'a> Write<'a> {
    pub fn new(store: &'a dyn Store, target: &'a Target, change: &'a Change<'a>, units: Vec<Unit>) -> Self {
        let note = String::new();
        Self {
            store,
            target,
            change,
            units,
            content: None,
            file: None,
            found: None,
            action: None,
            note,
            claim: None,
        }
    }
}

/// Judges and journals a write, and takes out what is held.
pub type Handler<'a> = &'a dyn Fn(&Write<'_>) -> Result<Handled>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Handled {
    Kept,
    TakenOut,
    /// It must be read again after this long.
    Unsettled(Duration),
}

impl Handled {
    /// For a thing that must be looked at afresh once anything was taken out.
    fn retry(self) -> Option<Retry> {
        match self {
            Self::Kept => None,
            Self::TakenOut => Retry::NOW,
            Self::Unsettled(delay) => Some(Retry::Unsettled(delay)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Out,
    Back,
}

/// What to do to a guarded thing, and what to journal about it. Making a plan changes nothing.
#[derive(Default)]
pub struct Plan {
    pub patch: Patch,
    pub versions: Option<Versions>,
    pub rulings: Vec<Ruling>,
    /// What the item that is moved stands for afterwards, if that changes.
    pub subject: Option<Subject>,
}

/// A file's compared form, as its writer left it and as we leave it. `None` is no file.
#[derive(Clone)]
pub struct Versions {
    pub file: FileRecord,
    pub written: Option<Vec<u8>>,
    pub kept: Option<Vec<u8>>,
}
