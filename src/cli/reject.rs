//! `reject`: decides items, or takes a text out everywhere. It exits 1 if the text may be left somewhere.

use super::approve;
use super::prelude::*;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "ID", required_unless_present = "text", conflicts_with_all = ["text", "dry_run"])]
    ids: Vec<i64>,
    /// Hold every passage with this text, in any letter case or spacing, in every guarded file and store, and keep it out
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,
    /// With --text, show what would be held, and change nothing
    #[arg(long, requires = "text")]
    dry_run: bool,
}

pub fn run(context: &Context, Args { ids, text, dry_run }: Args) -> Result<Exit> {
    let Some(text) = text else { return approve::decide(context, ids, Choice::Reject).map(|()| Exit::Fine) };
    let engine = context.engine()?;
    let failures =
        if dry_run { preview(context, &engine, &text)? } else { take_out(context, &engine, &text)? };
    for (path, cause) in &failures {
        output::warn(&format!("The text may still be in {}: {}", inert::path(path), inert::line(cause)));
    }
    Ok(Exit::findings_if(!failures.is_empty()))
}

fn preview(context: &Context, engine: &Engine, text: &str) -> Result<Vec<(PathBuf, String)>> {
    let found = engine.find_text(text)?;
    for (path, text) in &found.results {
        context.answer(
            json!({"path": path.to_string_lossy(), "untrusted_text": mask_credentials(text)}),
            format!("{}\n    │ {}", paint(BOLD, inert::path(path)), inert::excerpt(text, 110)),
        )?;
    }
    let passages = count(found.results.len(), "passage");
    context.tell(format!("{passages} would be held. Run it again without --dry-run to do it."))?;
    Ok(found.failures)
}

fn take_out(context: &Context, engine: &Engine, text: &str) -> Result<Vec<(PathBuf, String)>> {
    let person = person::require(engine, "reject --text")?;
    context.sync(engine)?;
    let (entry, found) = engine.reject_text(text, &person)?;
    found.results.iter().try_for_each(|entry| print::entry(context, engine, entry))?;
    if found.results.is_empty() && found.failures.is_empty() {
        context.tell("No guarded file or store has that text now.")?;
    }
    print::decision(context, engine, &entry)?;
    Ok(found.failures)
}
