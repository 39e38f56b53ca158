//! Reports the paths that may have changed, and the folders that cannot be watched.
//! An event only ever means "read this path again".

mod filter;
mod flood;
pub mod mounts;
pub mod walk;
mod watcher;

pub use filter::{FileEvent, Notice};
pub use watcher::{Watcher, has_close_events};
