//! Tells what is set in a repository while text that git has is held.

use super::check::{Check, Part};
use super::prelude::*;
use crate::model::Family;
use crate::store::git::{self, Protection, SkipReason};
use crate::writer::git::Repository;

const DECIDE: &str = "approve or reject what is held there; `ctxwarden pending` lists it";
const JJ_HELD: &str = "If a commit has the held text, jj shows its removal as a change in the working-copy commit, \
    and `jj commit` or `jj squash` would keep that. Approve or reject it first.";
const JJ_WAITS: &str = "Taking the text out would rewrite the commit that jj is editing. It is held once the \
    working-copy commit has no description, bookmark or child, as after `jj new`.";

fn describe(protection: &Result<Protection, String>) -> String {
    let Protection { skip_reason, git_folder, .. } = match protection {
        Ok(protection) => protection,
        Err(cause) => {
            return format!(
                "Git could not be told that text is held: {cause}. If git has the text, the file shows as \
                 modified, and `git commit -a` would commit the removal."
            );
        }
    };
    let cause = match skip_reason {
        None => {
            return format!(
                "Git keeps the held text and sees no change, through the filter `ctxwarden` in {0}/config and \
                 {0}/info/attributes. That ends when you decide.",
                git_folder.display()
            );
        }
        Some(SkipReason::Missing) => {
            return "Git keeps the file and sees no change, through its skip-worktree bit and the filter \
                    `ctxwarden`. That ends when you decide."
                .to_owned();
        }
        Some(SkipReason::NotLines) => "A filter cannot stand in for what is held".to_owned(),
        Some(SkipReason::OtherFilter(name)) => format!("The file already has the filter `{name}`"),
        Some(SkipReason::NoFilter(cause)) => format!("The filter could not be set ({cause})"),
    };
    format!(
        "{cause}, so its skip-worktree bit is set. Until you decide, git commits neither the removal nor your own \
         edits of this file, and may refuse a pull or switch that changes it."
    )
}

/// For `show`.
pub fn note_on(engine: &Engine, item: &Item) -> Result<Option<String>> {
    let protection = engine.git_protection(&item.path)?.filter(|protection| {
        item.state == State::Held && protection.as_ref().ok().is_none_or(|set| set.items.contains(&item.key))
    });
    let notes = [protection.as_ref().map(describe), note_on_jj(engine, item)?.map(str::to_owned)];
    Ok(notes.into_iter().flatten().reduce(|git, jj| format!("{git} {jj}")))
}

/// jj runs no filter, so nothing can be set that hides a removal from it.
fn note_on_jj(engine: &Engine, item: &Item) -> Result<Option<&'static str>> {
    let Some(repository) = Repository::containing(&item.path).filter(Repository::is_jj) else {
        return Ok(None);
    };
    if item.state == State::Flagged && item.due {
        return Ok(repository.is_editing_commit().then_some(JJ_WAITS));
    }
    let is_from_history =
        item.has(Family::Git) || engine.journal().entry(item.entry)?.writer.kind == Kind::Git;
    Ok((item.state == State::Held && is_from_history).then_some(JJ_HELD))
}

/// For `doctor`.
pub fn checks(engine: &Engine) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for path in engine.files_held_from_git()? {
        let Some(protection) = engine.git_protection(&path)? else { continue };
        let detail = format!("{}: {}", path.display(), describe(&protection));
        checks.push(match protection.map(|set| set.skip_reason) {
            Ok(None | Some(SkipReason::Missing)) => Check::fine(Part::Git, detail),
            _ => Check::warning(Part::Git, detail, DECIDE),
        });
    }
    for item in engine.journal().pending()? {
        let detail = note_on_jj(engine, &item)?.map(|note| format!("{}: {note}", item.path.display()));
        checks.extend(detail.map(|detail| Check::warning(Part::Git, detail, DECIDE)));
    }
    Ok(checks)
}

/// For `service uninstall`, which must work with a broken journal too. Returns the lines to print.
pub fn uninstall(dirs: &Dirs, engine: Option<&Engine>) -> Result<Vec<String>> {
    if let Some(Err(error)) = engine.map(Engine::stop_git_filters) {
        output::warn(&inert::line(&format!("warning: {error:#}")));
    }
    let line = |(path, removed): (PathBuf, std::io::Result<()>)| match removed {
        Ok(()) => format!(
            "Git no longer keeps the text that is held of {}, so `git commit -a` would commit its removal. \
             To keep the text, approve it.",
            inert::path(&path)
        ),
        Err(error) => {
            inert::line(&format!("What is set in git for {} stays: {error}. Try again.", path.display()))
        }
    };
    Ok(git::remove_all(&dirs.state)?.into_iter().map(line).collect())
}
