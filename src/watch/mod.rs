//! Paths that may have changed, and how completely they are covered.
//! An event only ever means "read this path again".

mod flood;
mod sieve;
pub mod walk;
mod watcher;

pub use sieve::{Notice, Touch};
pub use watcher::{Watcher, has_close_events};
