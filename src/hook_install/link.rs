//! The link through which every gate calls the binary.
//!
//! It is at the same place below the home folder on every system, so agents' settings can be shared between
//! machines. Where its folder is missing, ctxwarden was never set up.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// It is outside the state folder, which a variable can move, and which a user may move aside.
pub(super) const FOLDER: &str = ".local/state/ctxwarden-gate";

pub fn gate_link(home: &Path) -> PathBuf {
    home.join(FOLDER).join("ctxwarden")
}

pub fn is_runnable(binary: &Path) -> bool {
    binary.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// A gate that runs meanwhile finds the old link or the new one, and never a folder with none.
pub fn set_gate_link(home: &Path, binary: &Path) -> io::Result<()> {
    let (folder, link) = (home.join(FOLDER), gate_link(home));
    if link.read_link().is_ok_and(|present| present == binary) {
        return Ok(());
    }
    let parent = folder.parent().unwrap_or(home);
    DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    let new = tempfile::Builder::new().prefix(".ctxwarden-").tempdir_in(parent)?;
    let new_link = new.path().join("ctxwarden");
    symlink(binary, &new_link)?;
    if folder.is_dir() { fs::rename(new_link, link) } else { fs::rename(new.path(), folder) }
}

pub fn remove_gate_link(home: &Path) -> io::Result<()> {
    let removals = [fs::remove_file(gate_link(home)), fs::remove_dir(home.join(FOLDER))];
    removals
        .into_iter()
        .filter_map(Result::err)
        .find(|error| error.kind() != ErrorKind::NotFound)
        .map_or(Ok(()), Err)
}
