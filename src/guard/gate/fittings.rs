//! Changes the files that hold our gates, and judges changes to extensions.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::catalog::Format;
use crate::change::Change;
use crate::disk::{self, Found, links};
use crate::guard::origins::Standing;
use crate::guard::{Guard, Occasion, Target};
use crate::hook_install::{is_our_extension, parse_extension};
use crate::journal::Action;
use crate::policy::{Concern, Verdict};
use crate::{settings, writer};

/// An omp extension runs inside the agent, so any new code in one is worth a look.
pub fn extension_concern(change: &Change<'_>) -> Option<Concern> {
    let reason = if is_our_extension(change.after.bytes()) || change.hunks.is_empty() {
        return None;
    } else if parse_extension(change.before.bytes()).is_some() {
        "It removes or alters ctxwarden's own extension; `ctxwarden hooks install omp` puts that back."
    } else {
        change.added().next()?;
        "It adds or changes code that omp runs in every session."
    };
    Some(Concern::new(Verdict::Flag, "extension", reason))
}

/// Gives a file's new content from its present one. `None` is no file.
pub type Refit<'a> = &'a dyn Fn(Option<&[u8]>) -> Result<Option<Vec<u8>>>;

/// A file of an agent's, through any links. `None` is no file.
pub fn read_file(path: &Path) -> Result<Option<Vec<u8>>> {
    let found = disk::read_through_links(path);
    match found.with_context(|| format!("cannot read {}", path.display()))? {
        Found::Oversize(_) => bail!("{} is too large; make it smaller", path.display()),
        found => Ok(found.into_snapshot().map(|file| file.bytes)),
    }
}

/// Returns whether the file changed.
pub fn refit_unrecorded(path: &Path, refit: Refit<'_>) -> Result<bool> {
    let present = read_file(path)?;
    let wanted = refit(present.as_deref())?;
    if wanted != present {
        disk::replace(path, wanted.as_deref())
            .with_context(|| format!("cannot write {}; make it writable and try again", path.display()))?;
    }
    Ok(wanted != present)
}

impl Guard {
    /// Changes the file and takes the result as the baseline, so that it raises no alarm.
    pub fn refit(&self, path: &Path, note: &str, refit: Refit<'_>) -> Result<bool> {
        let real = links::resolve(path)?;
        // What others wrote before is judged first, or it would be accepted along with ours.
        self.settle([path.to_owned(), real.clone()], Occasion::Change)?;
        let Some(target) = self.locate(&real)? else { return refit_unrecorded(path, refit) };
        let _lock = self.lock(&real)?;
        if !refit_unrecorded(path, refit)? {
            return Ok(false);
        }
        let found = disk::read(&real)?.into_snapshot();
        let kept = found.as_ref().map(|found| compared_form(&target, &found.bytes)).transpose()?;
        let mut file = self.file_record(&target)?;
        file.mode = found.map_or(file.mode, |found| found.mode);
        let previous = self.journal.content(file.current)?;
        self.journal.transaction(|| {
            let mut entry = self.journal.draft(&real, Action::Configured, &writer::caller())?;
            (entry.before, entry.detail.note) = (file.current, note.to_owned());
            self.advance(&target, file, &mut entry, Some(&previous), kept.as_deref(), Standing::Reviewed)?;
            entry.written = entry.after;
            self.journal.append(&entry).map(|()| true)
        })
    }
}

/// What the journal keeps of a file: of settings, only the guarded keys.
pub(super) fn compared_form(target: &Target, content: &[u8]) -> Result<Vec<u8>> {
    Ok(match target.format {
        Format::Keys => settings::extract(&target.path, content)?.to_text().into_bytes(),
        _ => content.to_vec(),
    })
}
