//! The only code that reads or writes a guarded file.

pub mod links;
mod read;
mod repair;
mod replace;
mod rewrite;
mod swap;

pub use read::{
    Found, MOST_BYTES, MOST_LINES, Snapshot, Stamp, is_being_written, is_open, is_quiet, read,
    read_through_links,
};
pub use repair::{Progress, progress};
pub use replace::replace;
pub use rewrite::{Rewrite, create, remove_if_empty, rewrite, rewrite_unleased};
pub use swap::{bring_back, discard, displace, evict};

use std::io;
use std::path::Path;

/// Makes a new name in a folder durable.
fn sync_folder_of(path: &Path) -> io::Result<()> {
    std::fs::File::open(path.parent().unwrap_or(path))?.sync_all()
}
