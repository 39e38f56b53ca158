//! Symbolic links along the way to a guarded file.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// As many links as Linux follows.
pub(super) const MAX_HOPS: usize = 40;

/// The real location of a path, even if its last names do not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    resolve_within(path, MAX_HOPS)
}

fn resolve_within(path: &Path, hops: usize) -> io::Result<PathBuf> {
    let error = match fs::canonicalize(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => error,
        other => return other,
    };
    let (Some(parent), Some(name), Some(hops_left)) = (path.parent(), path.file_name(), hops.checked_sub(1))
    else {
        return Err(error);
    };
    let parent = resolve_within(parent, hops)?;
    let located = parent.join(name);
    match fs::read_link(&located) {
        Ok(destination) => resolve_within(&parent.join(destination), hops_left),
        Err(_) => Ok(located),
    }
}

/// Whether the system refuses the path for its length.
pub fn is_too_long(path: &Path) -> bool {
    path.as_os_str().len() >= libc::PATH_MAX as usize
}

/// Whether anything is at the path. Of one that is too long, only the first name past the limit is looked for.
pub fn is_present(path: &Path) -> bool {
    let Some(outermost) = path.ancestors().take_while(|above| is_too_long(above)).last() else {
        return path.exists();
    };
    let mut entries = outermost.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
    entries.any(|entry| Some(&*entry.file_name()) == outermost.file_name())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// Where the link itself really is.
    pub at: PathBuf,
    /// Its content, as written.
    pub destination: PathBuf,
    /// Where it leads in the end.
    pub leads_to: PathBuf,
}

/// The links among the names of `path`, outermost first.
pub fn along(path: &Path) -> io::Result<Vec<Link>> {
    let mut links = Vec::new();
    let mut at = PathBuf::new();
    for name in path {
        at.push(name);
        if let Ok(destination) = fs::read_link(&at) {
            let leads_to = resolve(&at)?;
            links.push(Link { at, destination, leads_to: leads_to.clone() });
            at = leads_to;
        }
    }
    Ok(links)
}
