//! Reads guarded files and links. Only `store` writes them.

pub mod links;
mod read;

pub use read::*;
