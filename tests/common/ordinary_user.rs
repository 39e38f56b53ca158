//! Root ignores file modes and sees every process, so tests that it starts give that up.
#![allow(unsafe_code)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const NOBODY: u32 = 65534;

/// Returns a path to the binary that this process can still run.
pub fn become_one() -> PathBuf {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    let built = Path::new(env!("CARGO_BIN_EXE_ctxwarden"));
    let drop_root = || {
        let binary = published(built);
        // SAFETY: plain system calls; the null list is valid because its length is zero.
        let failed =
            unsafe { libc::setgroups(0, std::ptr::null()) | libc::setgid(NOBODY) | libc::setuid(NOBODY) };
        assert_eq!(failed, 0, "cannot give up root");
        binary
    };
    BINARY
        .get_or_init(|| if rustix::process::geteuid().is_root() { drop_root() } else { built.to_owned() })
        .clone()
}

/// The build folder may lie inside root's home.
fn published(built: &Path) -> PathBuf {
    let is_searchable =
        |folder: &Path| folder.metadata().is_ok_and(|folder| folder.permissions().mode() & 0o001 != 0);
    if built.ancestors().all(is_searchable) {
        return built.to_owned();
    }
    let folder = tempfile::Builder::new().prefix("cw-binary-").tempdir_in("/tmp").unwrap().keep();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    let binary = folder.join("ctxwarden");
    fs::hard_link(built, &binary).or_else(|_| fs::copy(built, &binary).map(drop)).unwrap();
    binary
}
