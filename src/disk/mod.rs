//! Reads guarded files and links. Only `store` writes them.

mod folder;
pub mod links;
mod read;

pub use folder::{FolderId, project_folder};
pub use read::*;
