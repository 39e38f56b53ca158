//! A plain atomic save, for the agents' settings files when the user asks for a change to them.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::links;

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
            return Err(io::Error::other("it is read-only"));
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    Ok(file.persist(&real).map(drop)?)
}
