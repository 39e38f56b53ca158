//! Changes that take one step: a plain atomic save, and making or removing a link.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::disk::links;

/// Replaces or removes a file in one step. A link stays a link, and the mode stays as it was.
pub fn replace(path: &Path, content: Option<&[u8]>) -> io::Result<()> {
    let Some(content) = content else { return fs::remove_file(path) };
    let real = links::resolve(path)?;
    let folder = real.parent().unwrap_or(&real);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    if let Ok(old) = fs::metadata(&real) {
        if old.permissions().mode() & 0o200 == 0 {
            return Err(io::Error::other("it is read-only; make it writable and try again"));
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    Ok(file.persist(&real).map(drop)?)
}

/// Removes a link, unless something else has taken its place.
pub fn remove_link(at: &Path, destination: &Path) -> io::Result<()> {
    match fs::read_link(at) {
        Ok(found) if found == destination => fs::remove_file(at),
        _ => Ok(()),
    }
}

/// Makes a link again, in place of nothing or of a file that the journal has saved.
/// It gets no temporary name first, because agents and the guard would take that for another skill or rule.
pub fn make_link(at: &Path, destination: &Path) -> io::Result<()> {
    fs::create_dir_all(at.parent().unwrap_or(at))?;
    if at.symlink_metadata().is_ok() {
        fs::remove_file(at)?;
    }
    std::os::unix::fs::symlink(destination, at)
}
