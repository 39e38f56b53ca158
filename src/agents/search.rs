//! Finds the guarded files that an agent may edit when the path that it was given leads nowhere.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::edits::{Edit, FileEdit, Search};
use super::read_content;
use crate::engine::Engine;
use crate::text::decoded;
use crate::watch::walk;

/// The edits, with each one that needs a search repeated for every guarded file that the search could find.
pub fn with_found_files(engine: &Engine, cwd: &Path, edits: &[FileEdit]) -> Result<Vec<FileEdit>> {
    if !edits.iter().any(FileEdit::needs_search) {
        return Ok(edits.to_vec());
    }
    // The journal adds the documents that rule files import.
    let mut guarded = BTreeSet::from_iter(engine.journal().known_paths(cwd)?);
    guarded.extend(walk::below(&engine.setup().scope, cwd, &mut |_| ()).files);
    let mut all = Vec::new();
    for edit in edits {
        let searched = edit.needs_search().then_some(&guarded).into_iter().flatten();
        let found: Vec<&PathBuf> = searched.filter(|file| can_find(edit, cwd, file)).collect();
        // A write needs a search only if it replaces a conflict, which is just a part of its file.
        let change = match &*edit.edit {
            Edit::Whole(part) if !found.is_empty() => Arc::new(Edit::Adds(part.clone())),
            _ => edit.edit.clone(),
        };
        all.extend(found.iter().map(|&file| FileEdit::new(file, change.clone())));
        // An earlier step of the same call may yet create the file.
        all.extend(found.is_empty().then(|| edit.clone()));
    }
    Ok(all)
}

fn can_find(edit: &FileEdit, cwd: &Path, file: &Path) -> bool {
    let given = edit.path.strip_prefix(cwd).unwrap_or(&edit.path).to_string_lossy().replace('\\', "/");
    let has_name = || file.file_name() == Path::new(&given).file_name();
    match edit.search {
        Search::Never => false,
        Search::ByEnding => has_name() && file.to_string_lossy().ends_with(&given),
        Search::ByName => has_name(),
        Search::ForConflict => read_content(file).is_ok_and(|bytes| {
            decoded(&bytes.unwrap_or_default()).lines().any(|line| line.starts_with("<<<<<<<"))
        }),
    }
}
