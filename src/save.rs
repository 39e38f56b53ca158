//! Writes a file that is ours and is not guarded, in one step.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The owner writes it, and anyone reads it.
pub const USUAL_MODE: u32 = 0o644;

pub fn save(file: &Path, text: &str, mode: u32) -> io::Result<()> {
    let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(Permissions::from_mode(mode))?;
    new.as_file().sync_all()?;
    Ok(new.persist(file).map(drop)?)
}
