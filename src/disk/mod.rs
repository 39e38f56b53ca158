//! Reads guarded files and links. Only `store` writes them.

mod folder;
pub mod links;
mod read;

pub use folder::{FolderId, WORKTREE_MARKS, is_hidden, is_worktree, project_folder};
pub use read::*;
