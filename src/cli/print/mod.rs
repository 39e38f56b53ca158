//! Prints what several commands show: entries, items, diffs and checks.

mod check;
mod diff;
mod entry;
mod item;

pub use check::{Check, Part, checks};
pub use diff::{diff, entry_diff, unified_diff, version_diff};
pub use entry::{change, decision, entry, items_of, outcome};
pub use item::{item_headline, item_json};
