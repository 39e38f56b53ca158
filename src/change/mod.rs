//! Bytes to lines, diffs, passages, and taking lines out and putting them back. All pure.

mod cut;
mod diff;
mod outline;
mod passage;
mod text;
mod transplant;

pub use cut::{Cut, take_out};
pub use diff::{Change, Novelty, hunks};
pub use outline::Outline;
pub use passage::passages;
pub use text::{Key, Text, key};
pub use transplant::transplant;

#[cfg(test)]
mod tests;
