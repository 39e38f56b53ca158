//! `gc`: drops old text from the journal, or purges one credential.

use std::io::{self, Read};

use indicatif::HumanBytes;
use rustix::termios::{self, LocalModes, OptionalActions};

use super::prelude::*;
use crate::inert::Secret;

/// Room for the largest private keys.
const MAX_SECRET_BYTES: usize = 16 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// Keep text this long, such as 30d [default: `retention` in the configuration, else 90d]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    retention: Option<Duration>,
    /// Show what would be dropped, and drop nothing
    #[arg(long)]
    dry_run: bool,
    /// Instead, erase one credential: the one in this item, or else the one on standard input
    #[arg(long, value_name = "ID", conflicts_with_all = ["retention", "dry_run"])]
    purge: Option<Option<String>>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    match args.purge {
        Some(item) => purge(context, item.as_deref()),
        None => collect(context, args.retention, args.dry_run).map(|()| Exit::Fine),
    }
}

fn collect(context: &Context, retention: Option<Duration>, dry_run: bool) -> Result<()> {
    let engine = context.engine()?;
    let person = (!dry_run).then(|| person::require(&engine, "gc")).transpose()?;
    if !dry_run && control::ask(&context.dirs, Request::Status).is_ok_and(|health| health.is_none()) {
        pack_old_versions(&engine);
    }
    let dropped = output::with_spinner("dropping old text", || engine.collect(retention, person.as_ref()))?;
    if !dry_run {
        Index::ALL.into_iter().for_each(|index| update_index(&engine, index));
    }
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
    let engine = context.engine()?;
    let person = person::require(&engine, "gc --purge")?;
    let secret = item.map_or_else(read_secret, |id| engine.secret_of(ItemId(id)))?;
    context.sync(&engine)?;
    let purged = output::with_spinner("purging", || engine.purge(&secret, &person))?;
    if context.json {
        output::json(&json!({
            "versions": purged.versions + purged.originals,
            "items": purged.items,
            "entries": purged.commands,
            "parked_files": purged.parked_files,
            "still_in": purged.still_in.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        }))?;
    } else if purged.versions + purged.items + purged.commands + purged.parked_files + purged.originals == 0 {
        say("Found nothing to purge.")?;
    } else {
        say(format!(
            "Purged the credential from {}, {}, {} and {}. Revoke it too: agents may have sent it on.",
            count(purged.versions + purged.originals, "version"),
            count(purged.items, "item"),
            count(purged.commands, "journal record"),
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
            let mut without_echo = usual.clone();
            without_echo.local_modes.remove(LocalModes::ECHO);
            termios::tcsetattr(&input, OptionalActions::Now, &without_echo)?;
            output::warn("Paste the credential, which is not shown, then press Enter and Ctrl-D:");
            let read = (&input).take(MAX_SECRET_BYTES as u64 + 1).read_to_string(&mut text);
            termios::tcsetattr(&input, OptionalActions::Flush, &usual)?;
            read
        }
        Err(_) => input.take(MAX_SECRET_BYTES as u64 + 1).read_to_string(&mut text),
    };
    ensure!(
        read.context("cannot read the credential; give it as UTF-8 text")? <= MAX_SECRET_BYTES,
        "the input is past the limit of {} KiB; give only the credential",
        MAX_SECRET_BYTES >> 10
    );
    Secret::new(&text)
}
