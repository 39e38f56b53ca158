//! Splits bytes into lines and passages, compares texts, and takes lines out or puts them back. It does no I/O.

mod cut;
mod diff;
mod invisible;
mod outline;
mod passage;
mod text;
mod transplant;

pub use cut::{Cut, take_out};
pub use diff::{Change, Novelty, common_ends, hunks};
pub use invisible::Invisible;
pub use outline::Outline;
pub use passage::passages;
pub use text::{Key, Text, encode, key};
pub use transplant::transplant;

#[cfg(test)]
mod tests;
