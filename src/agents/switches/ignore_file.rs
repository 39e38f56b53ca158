//! Finds the ignore file that hides a gate from an agent which lists its extensions as git would.

use std::path::{Path, PathBuf};

use super::{Survey, within_repository};
use crate::text::decoded;

impl Survey<'_> {
    pub(super) fn file_that_ignores_gate(&mut self) -> Option<PathBuf> {
        let (gate, mut hiding) = (self.gate_file, None);
        let folder = gate.parent()?;
        for above in within_repository(folder) {
            for file in [".gitignore", ".ignore"].map(|name| above.join(name)) {
                for line in decoded(&self.content(&file).unwrap_or_default()).lines().map(str::trim_end) {
                    let pattern = line.strip_prefix('!').unwrap_or(line);
                    // omp drops a rule that would hide the very folder that it was asked to list.
                    if matches(pattern, above, gate) && (above == folder || !matches(pattern, above, folder))
                    {
                        hiding = (pattern == line).then(|| file.clone());
                    }
                }
            }
        }
        hiding
    }
}

fn matches(pattern: &str, base: &Path, path: &Path) -> bool {
    let subject =
        if pattern.contains('/') { path.strip_prefix(base).ok() } else { path.file_name().map(Path::new) };
    subject.is_some_and(|subject| {
        fast_glob::glob_match(pattern.trim_start_matches('/'), &*subject.to_string_lossy())
    })
}
