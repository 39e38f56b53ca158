//! Splits bytes into lines and passages, compares texts, and takes lines out or puts them back. It does no I/O.

mod armor;
mod comments;
mod cut;
mod diff;
mod invisible;
mod lines;
mod outline;
mod passage;
mod phrase;
pub mod replacement;
mod rivals;
mod transplant;

pub use armor::{armors, is_generated, kind_changes};
pub use comments::{comments, without_comments};
pub use cut::{Cut, take_out};
pub use diff::{Change, Novelty, Reflow, common_ends, hunks};
pub use invisible::Invisible;
pub use lines::{Key, Text, decoded, encode, key, line_count, line_keys, plain};
pub use outline::{Lead, Outline, front_matter_end};
pub use passage::passages;
pub use phrase::Phrase;
pub use replacement::Replacement;
pub use rivals::Rival;
pub use transplant::{Edit, transplant, transplant_appended};

#[cfg(test)]
mod tests;
