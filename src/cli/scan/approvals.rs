//! Reads the file that `scan --approvals` names. A change that is being judged must not approve itself.

use crate::approvals::{ApprovalsFile, ApprovedLines};
use crate::cli::prelude::*;
use crate::disk;
use crate::writer::git::{self, Repository};

/// With `since`, a file in one of the scanned repositories is read as it was in that revision.
pub fn read(file: &Path, since: Option<&str>, scanned: &[Repository]) -> Result<ApprovedLines> {
    let missing = || format!("{} does not exist; `ctxwarden approve --export` writes it", file.display());
    let parse = |bytes: &[u8], name: &Path| ApprovalsFile::parse(bytes, name).map(|file| file.lines());
    let (Some(revision), Some((repository, path))) = (since, place_in(scanned, file)?) else {
        return parse(&disk::read_content(&std::path::absolute(file)?)?.with_context(missing)?, file);
    };
    let (earlier, now) = (repository.version_at(revision, &path)?, disk::read_content(&path).ok().flatten());
    ensure!(earlier.is_some() || path.symlink_metadata().is_ok(), missing());
    // A change that breaks the file fails. Those after it must not, or none could mend it.
    let now = now
        .filter(|now| Some(now) != earlier.as_ref())
        .map(|bytes| parse(&bytes, file))
        .transpose()?
        .unwrap_or_default();
    let name = format!("{revision}:{}", file.display());
    let (approvals, mistake) =
        ApprovalsFile::parse_past_mistakes(&earlier.unwrap_or_default(), name.as_ref());
    if let Some(mistake) = mistake {
        output::warn(&format!(
            "warning: some approvals are passed over: {}",
            inert::line(&mistake.to_string())
        ));
    }
    let lines = approvals.lines();
    let new = now.0.difference(&lines.0).count();
    if new > 0 {
        let (file, new, revision) = (inert::path(file), count(new, "approval"), inert::line(revision));
        output::warn(&format!(
            "note: {file} has gained {new} since {revision}. Only those in {revision} count."
        ));
    }
    Ok(lines)
}

/// Links inside a repository are not followed, because the change may have made them.
fn place_in<'a>(repositories: &'a [Repository], file: &Path) -> Result<Option<(&'a Repository, PathBuf)>> {
    let absolute = std::path::absolute(file)?;
    let mut folders: Vec<&Path> = absolute.ancestors().collect();
    folders.reverse();
    Ok(folders.into_iter().find_map(|folder| {
        let real = real_path(folder).ok()?;
        let path = real.join(absolute.strip_prefix(folder).ok()?);
        repositories.iter().filter(|repository| real.starts_with(repository.worktree())).find_map(
            |repository| {
                let top = repository.worktree();
                Some((repository, top.join(git::inside(path.strip_prefix(top).ok()?)?)))
            },
        )
    }))
}
