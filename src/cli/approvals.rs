//! `approve --export` and `approve --import`: approvals as a file that a team shares.

use std::os::unix::fs::MetadataExt;

use super::prelude::*;
use crate::approvals::ApprovalsFile;
use crate::disk;
use crate::policy::Ruling;
use crate::save::{USUAL_MODE, save};
use crate::writer::git::Repository;

/// The project of the repository that has the file, if some guarded folder is in it or around it.
fn guarded_project(engine: &Engine, file: &Path) -> Option<PathBuf> {
    let repository = engine.repository_of(file)?;
    let (worktree, mut roots) = (repository.worktree(), engine.setup().scope.roots().iter());
    roots
        .any(|root| worktree.starts_with(root) || root.starts_with(worktree))
        .then(|| repository.project().to_owned())
}

pub fn export(context: &Context, named: &Path, under: Option<&Path>) -> Result<()> {
    let engine = context.engine()?;
    person::require(&engine, "approve --export")?;
    let (file, shown) = (real_path(named)?, inert::path(named));
    for path in [&std::path::absolute(named)?, &file] {
        let is_loaded =
            engine.setup().scope.classify_anywhere(path).is_some() || engine.locate(path)?.is_some();
        ensure!(!is_loaded, "agents load {shown}; choose another name, such as .ctxwarden-approvals");
    }
    let present = disk::read_content(&file)?;
    let mut approvals = ApprovalsFile::parse(present.as_deref().unwrap_or_default(), named)
        .context("the file was left as it is")?;
    // A file that is committed must not tell of the user's other projects, or of their private files.
    let worktree = Repository::containing(&file).map(|repository| repository.worktree().to_owned());
    let is_committed = worktree.is_some();
    let folder =
        under.map(|folder| existing_folders(&[folder.to_owned()])).transpose()?.into_iter().flatten().next();
    ensure!(
        folder.is_some() || worktree.as_ref() != Some(&context.dirs.home),
        "{shown} is in the repository of your home folder; say whose approvals it gets with --under DIR"
    );
    let folder = folder.or(worktree);
    context.sync(&engine)?;
    let export =
        output::with_progress(|progress| engine.export_approvals(folder.as_deref(), is_committed, progress))?;
    let before = approvals.lines().0;
    approvals.remove(&export.withdrawn);
    approvals.add(export.approvals);
    let after = approvals.lines().0;
    let mode = file.metadata().map_or(USUAL_MODE, |old| old.mode());
    save(&file, &approvals.to_string(), mode).with_context(|| format!("cannot write {shown}"))?;

    let (added, removed) = (after.difference(&before).count(), before.difference(&after).count());
    let from = folder.as_deref().map_or_else(|| "all that is guarded".to_owned(), inert::path);
    context.answer(
        json!({
            "path": file.to_string_lossy(),
            "lines": after.len(),
            "added": added,
            "removed": removed,
            "left": export.left.len(),
        }),
        format!(
            "Wrote {} to {shown}, from {from}: {added} added, {removed} removed.",
            count(after.len(), "approval")
        ),
    )?;
    for path in &export.private {
        context
            .tell(format!("Left out as private: what git ignores, or a secret, in {}", inert::path(path)))?;
    }
    let is_new = |(_, ruling): &&(PathBuf, Ruling)| {
        added > 0 && crate::text::line_keys(&ruling.text).any(|line| !before.contains(&line))
    };
    let unasked: Vec<_> = export.unasked.iter().filter(is_new).collect();
    list(
        context,
        "These are included. `scan` flags them, but they were accepted without a question:",
        unasked,
    )?;
    let heading = "These are not approved, so `scan` will report them. See `ctxwarden pending`, after `ctxwarden watch`:";
    list(context, heading, export.left.iter().collect())
}

fn list(context: &Context, heading: &str, found: Vec<&(PathBuf, Ruling)>) -> Result<()> {
    if !found.is_empty() {
        context.tell(heading)?;
    }
    found.into_iter().try_for_each(|(path, ruling)| {
        let (path, line, text) =
            (inert::path(path), ruling.lines.start + 1, inert::excerpt(&ruling.text, 80));
        context.tell(format!("  {path}:{line} │ {text}"))
    })
}

pub fn import(context: &Context, named: &Path, everywhere: bool) -> Result<Exit> {
    let engine = context.engine()?;
    let person = person::require(&engine, "approve --import")?;
    let (file, shown) = (real_path(named)?, inert::path(named));
    let bytes =
        disk::read_content(&file)?.with_context(|| format!("{shown} does not exist, or is not a file"))?;
    let lines = ApprovalsFile::parse(&bytes, named)?.lines();
    let project = guarded_project(&engine, &file).filter(|_| !everywhere);
    context.sync(&engine)?;
    let import = engine.import_approvals(lines, project.as_deref(), &file, &person)?;
    let reach = project.as_deref().map_or_else(|| "every project".to_owned(), inert::path);
    match &import.whole {
        Some(whole) => {
            let (new, settled) =
                (count(import.new_lines, "approval"), count(import.settled.len(), "pending item"));
            let message = format!(
                "Imported {new} for {reach}, which settled {settled}. Undo: ctxwarden approve --undo {}",
                whole.id
            );
            print::outcome(context, &engine, whole, &message)?;
        }
        None => context.tell(format!("{shown} has no new approval for {reach}."))?,
    }
    for entry in &import.settled {
        let back = if entry.before == entry.after { "" } else { " (held text is back in it)" };
        print::outcome(context, &engine, entry, &format!("  {}{back}", inert::path(&entry.path)))?;
    }
    if import.rejected_lines > 0 {
        context.tell(format!("Left out {} that you have rejected.", count(import.rejected_lines, "line")))?;
    }
    for failure in &import.failures {
        output::warn(&format!("error: {}; then import again", inert::line(&format!("{failure:#}"))));
    }
    Ok(if import.failures.is_empty() { Exit::Fine } else { Exit::Failed })
}
