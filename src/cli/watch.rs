//! `watch` and `unwatch`: choose the folders that are guarded.

use super::prelude::*;

pub fn watch(context: &Context, folders: &[PathBuf]) -> Result<()> {
    let folders = existing_folders(folders)?;
    let mut engine = context.engine()?;
    enrol(&mut engine, &folders)?;
    engine.resume_git_filters()?;
    let is_running = context.wait_for_daemon(Request::Reload)?.is_some();
    let (files, pending) =
        (engine.journal().present_files()?, crate::pending::sets_of_copies(engine.journal())?);
    for folder in &folders {
        let files = files.iter().filter(|file| file.path.starts_with(folder)).count();
        let pending =
            pending.iter().filter(|set| set.iter().any(|item| item.path.starts_with(folder))).count();
        let shown = inert::path(folder);
        if context.json {
            output::json(&json!({"path": folder.to_string_lossy(), "files": files, "pending": pending}))?;
            continue;
        }
        let files = count(files, "guarded file");
        say(format!(
            "Watching {shown}, which has {files}. Undo: ctxwarden unwatch {}",
            print::quoted(&shown)
        ))?;
        if pending > 0 {
            say(format!("{} there to look at: ctxwarden pending", count(pending, "item")))?;
        }
    }
    if !is_running {
        output::warn(
            "No daemon is running, so changes are handled only by `ctxwarden sync`. Start one with `ctxwarden run`.",
        );
    }
    Ok(())
}

pub fn unwatch(context: &Context, folder: PathBuf) -> Result<()> {
    let mut engine = context.engine()?;
    let person = person::require(&engine, "unwatch")?;
    engine.unwatch(&folder, &person)?;
    context.reload_daemon()?;
    context.send_alerts();
    let shown = inert::path(&folder);
    let line = match engine.setup().scope.roots().iter().find(|root| folder.starts_with(root)) {
        Some(outer) => format!("{shown} is still guarded, as part of {}.", inert::path(outer)),
        None => format!("No longer watching {shown}. Undo: ctxwarden watch {}", print::quoted(&shown)),
    };
    context.answer(json!({"path": folder.to_string_lossy()}), line)
}
