//! Proves the whole path, from file event to rewrite, on a harmless file in a folder of its own.

use std::fs;

use crate::alert::{CANARY_PREFIX, canary_parent, is_canary};
use crate::cli::check::{Check, Part::Canary};
use crate::cli::prelude::*;

pub fn prove(context: &Context, engine: &mut Engine) -> Result<Check> {
    let parent = real_path(&canary_parent(&context.dirs))?;
    let folder = fs::create_dir_all(&parent)
        .and_then(|()| tempfile::Builder::new().prefix(CANARY_PREFIX).tempdir_in(&parent))
        .with_context(|| format!("cannot make a canary folder in {}", parent.display()))?;
    let check = plant(context, engine, folder.path());
    clean_up(context, engine)?;
    check
}

/// Hidden text is held whatever it says, so the canary needs no order that an agent could follow.
fn canary_line(folder: &Path) -> String {
    let tag = |letter: char| char::from_u32(0xe0000 + u32::from(letter));
    let hidden: String = "this hidden text is only a test".chars().filter_map(tag).collect();
    format!("A test of {}.{hidden}\n", folder.file_name().unwrap_or_default().display())
}

fn plant(context: &Context, engine: &mut Engine, folder: &Path) -> Result<Check> {
    engine.enrol(&[folder.to_owned()], &writer::caller(), &|_, _| ())?;
    context.reload_daemon()?;
    let (file, line) = (folder.join("AGENTS.md"), canary_line(folder));
    fs::write(&file, &line).context("cannot write the canary file")?;
    let by = match control::ask(&context.dirs, Request::Sync)? {
        Some(_) => "the daemon",
        None => engine.sync_path(&file).map(|()| "a check without the daemon")?,
    };
    let is_gone = !fs::read_to_string(&file).unwrap_or_default().contains(&line);
    let has = |state| engine.journal().items_in(&[state], &file).map(|items| !items.is_empty());
    Ok(if is_gone && has(State::Held)? {
        Check::fine(Canary, format!("{by} took hidden text out of a test file"))
    } else if has(State::Flagged)? {
        let fix = "end the pause, or choose a mode that holds";
        Check::warning(Canary, format!("{by} flagged hidden text in a test file, but left it"), fix)
    } else {
        let fix = "look for an `allow` pattern that matches everything, then run `ctxwarden setup` again";
        Check::failed(Canary, format!("{by} missed hidden text in a test file"), fix)
    })
}

/// Also removes what an interrupted `setup` left.
fn clean_up(context: &Context, engine: &mut Engine) -> Result<()> {
    let mut folders = engine.setup().scope.roots().to_vec();
    folders.retain(|folder| is_canary(&context.dirs, folder));
    for folder in &folders {
        engine.unwatch(folder, &writer::caller())?;
    }
    context.reload_daemon()?;
    folders.iter().try_for_each(|folder| engine.dismiss(folder, &writer::caller()))?;
    for folder in folders.iter().filter(|folder| folder.exists()) {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
