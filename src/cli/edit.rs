//! `edit`: lets a person change a guarded file in their editor.

use std::io::Write;

use super::prelude::*;

pub fn run(context: &Context, path: &Path) -> Result<()> {
    let engine = context.engine()?;
    let person = person::require(&engine, "edit")?;
    let original = engine.synced_content(path)?;
    // A private copy, under a name that no agent loads.
    let mut copy = tempfile::Builder::new().prefix("edit-").suffix(".md").tempfile_in(&context.dirs.state)?;
    copy.write_all(original.as_deref().unwrap_or_default())?;
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let editor = variable("VISUAL").or_else(|| variable("EDITOR")).unwrap_or_else(|| "vi".to_owned());
    let script = format!("{editor} \"$1\"");
    let status =
        std::process::Command::new("/bin/sh").args(["-c", &script, "sh"]).arg(copy.path()).status()?;
    let edited = std::fs::read(copy.path())?;
    if edited == original.as_deref().unwrap_or_default() {
        ensure!(status.success(), "the editor `{editor}` failed; set VISUAL or EDITOR to one that works");
        return context.tell("Nothing changed.");
    }
    let applied = match status.success() {
        true => engine.edit(path, original, edited, &person),
        false => Err(anyhow!("the editor `{editor}` failed")),
    };
    match applied {
        Ok(entry) => print::change(context, &engine, "Edited", &entry),
        Err(error) => {
            bail!("{error:#}; the file is unchanged, and your text is in {}", copy.keep()?.1.display())
        }
    }
}
