//! Reads guarded files and links. Only `store` writes them.

mod folder;
pub mod links;
mod read;
mod root_only;

pub use folder::{FolderId, WORKTREE_MARKS, is_hidden, is_worktree, project_folder};
pub use read::*;
pub use root_only::require_root_only;
