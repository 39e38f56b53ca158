//! The commands for going through the queue and the history: `review`, `report` and `gc`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use indicatif::HumanBytes;
use rustix::termios::{self, LocalModes, OptionalActions};
use serde_json::json;

use super::log::Selection;
use super::output::{self, count, local_time, say};
use super::{Context, Exit, person, real_path};
use crate::daemon::control::{self, Request};
use crate::guard::Guard;
use crate::inert::Secret;
use crate::{inert, report, review};

/// Room for the largest private keys.
const MOST_SECRET_BYTES: usize = 16 << 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Go through what is pending, on a terminal screen
    Review,
    /// Write one HTML page with a timeline, diffs, writers, downtime and the state of the chain
    Report {
        /// Only this file, or the files below this folder
        path: Option<PathBuf>,
        #[command(flatten)]
        selection: Selection,
        /// Where to write the page
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Drop the text of old versions, or purge a leaked credential; entries and pending items stay
    Gc {
        /// Keep text this long, such as 30d [default: `retention` in the configuration, else 90d]
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        retention: Option<Duration>,
        /// Show what would be dropped, and drop nothing
        #[arg(long)]
        dry_run: bool,
        /// Instead, erase one credential: the one in this item, or else the one on standard input
        #[arg(long, value_name = "ID", conflicts_with_all = ["retention", "dry_run"])]
        purge: Option<Option<String>>,
    },
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Review => open_review(context)?,
            Self::Report { path, selection, output } => {
                write_report(context, path.as_deref(), &selection, &output)?
            }
            Self::Gc { purge: Some(item), .. } => return purge(context, item.as_deref()),
            Self::Gc { retention, dry_run, .. } => collect(context, retention, dry_run)?,
        }
        Ok(Exit::Fine)
    }
}

fn catch_up(guard: &Guard) -> Result<()> {
    control::ask(&guard.dirs, Request::Sync)?.map_or_else(|| guard.catch_up(), |_| Ok(()))
}

fn open_review(context: &Context) -> Result<()> {
    let guard = context.guard()?;
    let person = person::require(&guard, "review")?;
    ensure!(
        !context.json && io::stdin().is_terminal() && io::stdout().is_terminal(),
        "`ctxwarden review` needs a terminal; without one, use `pending`, `approve` and `reject`"
    );
    catch_up(&guard)?;
    if guard.journal.pending()?.is_empty() {
        return say("Nothing is pending.");
    }
    let (approved, rejected) = review::run(&guard, &person)?;
    say(format!(
        "{approved} approved, {rejected} rejected, {} still pending.",
        guard.journal.pending()?.len()
    ))
}

fn write_report(context: &Context, path: Option<&Path>, selection: &Selection, file: &Path) -> Result<()> {
    let guard = context.guard()?;
    let real = real_path(file)?;
    let named = real_path(file.parent().filter(|folder| folder != &"").unwrap_or(Path::new(".")))?
        .join(file.file_name().unwrap_or_default());
    for place in [&real, &named] {
        ensure!(
            guard.locate(place)?.is_none() && !place.starts_with(&context.dirs.state),
            "a report quotes held text, so it cannot go to {}, which agents or ctxwarden read; choose another file",
            place.display()
        );
    }
    let is_running = control::ask(&context.dirs, Request::Status)?.is_some();
    let page = report::page(&guard, &selection.filter(path)?, is_running)?;
    let opened = File::options().write(true).create(true).truncate(true).mode(0o600).open(file);
    opened
        .and_then(|mut opened| opened.write_all(page.html.as_bytes()))
        .with_context(|| format!("cannot write {}", file.display()))?;
    if page.is_cut {
        output::warn(
            "Only the latest entries fit; narrow the report with a path, --since, --until or --session.",
        );
    }
    if context.json {
        return output::json(&json!({"path": real.to_string_lossy(), "entries": page.entries}));
    }
    say(format!("Wrote {}. Entries in it: {}.", inert::path(&real), page.entries))
}

fn collect(context: &Context, retention: Option<Duration>, dry_run: bool) -> Result<()> {
    let guard = context.guard()?;
    let person = (!dry_run).then(|| person::require(&guard, "gc")).transpose()?;
    let dropped = guard.collect(retention, person.as_ref())?;
    if context.json {
        return output::json(&json!({
            "before": dropped.cutoff,
            "versions": dropped.versions,
            "parked_files": dropped.parked_files,
            "bytes": dropped.bytes,
        }));
    }
    let cutoff = local_time(dropped.cutoff);
    let what = format!(
        "{} and {} from before {cutoff} ({})",
        count(dropped.versions, "version"),
        count(dropped.parked_files, "parked file"),
        HumanBytes(dropped.bytes)
    );
    say(match dry_run {
        _ if dropped.versions + dropped.parked_files == 0 => format!("Nothing from before {cutoff} to drop."),
        true => format!("Would drop {what}. Run it again without --dry-run to do it."),
        false => format!("Dropped {what}."),
    })
}

fn purge(context: &Context, item: Option<&str>) -> Result<Exit> {
    // Parsed here, since clap would print a credential that was given by mistake.
    let item = item.map(str::parse).transpose().ok().context(
        "--purge takes the id of an item. Give the credential itself on standard input: \
         other users can read command lines, and your shell's history may now have it",
    )?;
    let guard = context.guard()?;
    let person = person::require(&guard, "gc --purge")?;
    let secret = item.map_or_else(read_secret, |id| guard.secret_of(id))?;
    catch_up(&guard)?;
    let purged = guard.purge(&secret, &person)?;
    if context.json {
        output::json(&json!({
            "versions": purged.versions,
            "items": purged.items,
            "entries": purged.commands,
            "parked_files": purged.parked_files,
            "still_in": purged.still_in.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        }))?;
    } else if purged.versions + purged.items + purged.commands + purged.parked_files == 0 {
        say("Found nothing to purge.")?;
    } else {
        say(format!(
            "Purged the credential from {}, {}, {} and {}. Revoke it too: agents may have sent it on.",
            count(purged.versions, "version"),
            count(purged.items, "item"),
            count(purged.commands, "command line"),
            count(purged.parked_files, "parked file")
        ))?;
    }
    for id in &purged.irreversible {
        output::warn(&format!(
            "`reject` can no longer undo item {id}; use `ctxwarden edit` on its file instead."
        ));
    }
    for path in &purged.still_in {
        let next = match path.starts_with(&context.dirs.state) {
            true => "ctxwarden cannot erase it there; only deleting the state folder does",
            false => "take it out with your editor",
        };
        output::warn(&format!("It is still in {}: {next}.", inert::path(path)));
    }
    Ok(Exit::findings_if(!purged.still_in.is_empty()))
}

fn read_secret() -> Result<Secret> {
    let input = io::stdin();
    let mut text = String::new();
    let read = match termios::tcgetattr(&input) {
        Ok(usual) => {
            let mut unseen = usual.clone();
            unseen.local_modes.remove(LocalModes::ECHO);
            termios::tcsetattr(&input, OptionalActions::Now, &unseen)?;
            output::warn("Paste the credential, which is not shown, then press Enter and Ctrl-D:");
            let read = (&input).take(MOST_SECRET_BYTES as u64 + 1).read_to_string(&mut text);
            termios::tcsetattr(&input, OptionalActions::Flush, &usual)?;
            read
        }
        Err(_) => input.take(MOST_SECRET_BYTES as u64 + 1).read_to_string(&mut text),
    };
    ensure!(
        read.context("cannot read the credential; give it as UTF-8 text")? <= MOST_SECRET_BYTES,
        "the input is past the limit of {} KiB; give only the credential",
        MOST_SECRET_BYTES >> 10
    );
    Secret::new(&text)
}
