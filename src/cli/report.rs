//! `report`: writes the incident page to a file that no agent loads.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use super::prelude::*;
use super::selection::Selection;
use super::trace::{agents_without_hooks, needle};
use crate::report;
use crate::trace::{Blindness, outages};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Only what happened to the lines that have this text, in any letter case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,
    /// Where to write the page
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(context: &Context, Args { selection, text, output: file }: Args) -> Result<()> {
    let engine = context.engine()?;
    let real = real_path(&file)?;
    let named = real_path(file.parent().filter(|folder| folder != &"").unwrap_or(Path::new(".")))?
        .join(file.file_name().unwrap_or_default());
    for place in [&real, &named] {
        ensure!(
            engine.locate(place)?.is_none() && !place.starts_with(&context.dirs.state),
            "a report quotes held text, so it cannot go to {}, which agents or ctxwarden read; choose another file",
            place.display()
        );
    }
    let is_running = control::ask(&context.dirs, Request::Status)?.is_some();
    text.as_deref().map(needle).transpose()?;
    update_index(&engine, Index::Text);
    let outages = outages::all(&context.dirs, engine.journal(), is_running)?;
    let blindness =
        Blindness { outages: &outages, agents_without_hooks: &agents_without_hooks(&context.dirs) };
    let page = report::page(
        &context.dirs,
        engine.journal(),
        &selection.filter(&engine)?,
        text.as_deref(),
        &blindness,
    )?;
    let opened = File::options().write(true).create(true).truncate(true).mode(0o600).open(&file);
    opened
        .and_then(|mut opened| opened.write_all(page.html.as_bytes()))
        .with_context(|| format!("cannot write {}", file.display()))?;
    if page.is_cut {
        output::warn(
            "Only the latest entries fit; narrow the report with a path, --since, --until or --session.",
        );
    }
    let line = format!("Wrote {}. Entries in it: {}.", inert::path(&real), page.entries);
    context.answer(json!({"path": real.to_string_lossy(), "entries": page.entries}), line)
}
