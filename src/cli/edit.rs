//! `edit`: lets a person change a guarded file in their editor.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::output::say;
use super::{Context, person, print};

pub fn run(context: &Context, path: &Path) -> Result<()> {
    let engine = context.engine()?;
    let person = person::require(&engine, "edit")?;
    let original = engine.synced_content(path)?;
    // A private copy, under a name that no agent loads.
    let mut copy = tempfile::Builder::new().prefix("edit-").suffix(".md").tempfile_in(&context.dirs.state)?;
    copy.write_all(original.as_deref().unwrap_or_default())?;
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    let editor = editor.unwrap_or_else(|| "vi".to_owned());
    let status = std::process::Command::new("/bin/sh")
        .arg("-c")
        .arg(format!("{editor} \"$1\""))
        .arg("sh")
        .arg(copy.path())
        .status()?;
    let edited = std::fs::read(copy.path())?;
    if edited == original.as_deref().unwrap_or_default() {
        ensure!(status.success(), "the editor `{editor}` failed; set VISUAL or EDITOR to one that works");
        return if context.json { Ok(()) } else { say("Nothing changed.") };
    }
    let applied = match status.success() {
        true => engine.edit(path, original, edited, &person),
        false => Err(anyhow::anyhow!("the editor `{editor}` failed")),
    };
    match applied {
        Ok(entry) => print::change(context, &engine, "Edited", &entry),
        Err(error) => {
            bail!("{error:#}; the file is unchanged, and your text is in {}", copy.keep()?.1.display())
        }
    }
}
