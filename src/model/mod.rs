//! The types that every other module shares. Their serialised names are stored, so a rename needs a migration.

mod descriptions;
mod entry;
mod finding;
mod item;
pub mod item_key;
mod origin;
mod role;
mod verdict;
mod writer;

pub use entry::{
    Accepted, Action, Detail, Entry, EntryId, Imported, ItemCut, ItemsCommit, MOVED_FROM, Version, version_of,
};
pub use finding::{Family, Finding, Span};
pub use item::{Choice, Item, ItemId, State, Subject};
pub use origin::{Origin, OriginKind};
pub use role::Role;
pub use verdict::{Layer, Mode, Trigger, Verdict};
pub use writer::{Certainty, Commit, Kind, Process, Writer};

/// The name of a plain enum value, the same in the journal, in JSON and on the screen.
pub fn word(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

/// Defines an id. Entries and items draw theirs from one counter, so a number is never both.
macro_rules! id {
    ($name:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub i64);

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}
use id;
