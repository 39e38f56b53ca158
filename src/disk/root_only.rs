//! Whether anyone but root could change what a path leads to.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::links::MAX_HOPS;

const WRITABLE_BY_OTHERS: u32 = 0o022;
/// In such a folder, only its owner can replace a file.
const STICKY: u32 = 0o1000;

/// Checks the file, each folder above it, and each link on the way.
pub fn require_root_only(path: &Path) -> io::Result<()> {
    follow(PathBuf::new(), path, &mut 0).map(drop)
}

/// Returns the real location.
fn follow(mut at: PathBuf, path: &Path, hops: &mut usize) -> io::Result<PathBuf> {
    let root = crate::faults::system_folder().and_then(|folder| fs::metadata(folder).ok());
    for name in path {
        let next = at.join(name);
        let found = fs::symlink_metadata(&next)?;
        let refusal = |what: &str, fix: &str| {
            let next = next.display();
            Err(io::Error::other(format!("{next} {what}; as root, run `{fix}` on it")))
        };
        if found.uid() != 0 && Some(found.uid()) != root.as_ref().map(MetadataExt::uid) {
            return refusal("is not owned by root", "chown root");
        }
        if found.is_symlink() {
            *hops += 1;
            if *hops > MAX_HOPS {
                return Err(io::Error::from_raw_os_error(libc::ELOOP));
            }
            at = follow(at, &fs::read_link(&next)?, hops)?;
        } else if found.mode() & WRITABLE_BY_OTHERS != 0 && !(found.is_dir() && found.mode() & STICKY != 0) {
            return refusal("can be written by others than root", "chmod go-w");
        } else {
            at = next;
        }
    }
    Ok(at)
}
