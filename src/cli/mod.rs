//! The command line.

mod care;
mod decide;
mod diff;
mod gates;
mod history;
mod incident;
mod judge;
mod log;
mod output;
mod pending;
mod person;
mod rollback;
mod sarif;
mod scan;
mod status;
mod watching;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::daemon::control::{self, Request};
use crate::dirs::Dirs;
use crate::disk::links;
use crate::guard::Guard;
use crate::inert;

/// Guards the rule and memory files that coding agents paste into every prompt
#[derive(Parser)]
#[command(name = "ctxwarden", version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 fine, 1 findings or a failed check, 2 could not do it.")]
struct Cli {
    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Watching(watching::Command),
    /// Show what is guarded, and any lost coverage
    Status,
    /// List what awaits a person
    Pending(pending::Pending),
    /// Show an item or a journal entry in full
    Show { id: i64 },
    #[command(flatten)]
    Decide(decide::Command),
    /// List what happened, oldest first
    Log(log::Log),
    #[command(flatten)]
    History(history::Command),
    #[command(flatten)]
    Incident(incident::Command),
    /// Check files without changing or recording anything
    Scan(scan::Scan),
    /// Judge edits given as JSON lines on standard input
    Judge,
    #[command(flatten)]
    Gates(gates::Command),
    #[command(flatten)]
    Care(care::Command),
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
}

/// How a command ended, when it could do its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Fine,
    Findings,
    Status(u8),
}

impl Exit {
    fn findings_if(found: bool) -> Self {
        if found { Self::Findings } else { Self::Fine }
    }
}

struct Context {
    dirs: Dirs,
    json: bool,
}

impl Context {
    fn guard(&self) -> Result<Guard> {
        Guard::open(&self.dirs)
    }

    /// Has every change so far handled: by the daemon, or here if none is running.
    fn sync(&self, guard: &Guard) -> Result<()> {
        control::ask(&self.dirs, Request::Sync)?.map_or_else(|| guard.catch_up(), |_| Ok(()))
    }

    /// Tells a running daemon that the folders or the configuration have changed.
    fn reload_daemon(&self) -> Result<()> {
        control::ask(&self.dirs, Request::Reload).map(drop)
    }
}

/// A path as the journal knows it: absolute, with links resolved.
fn real_path(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path)
        .and_then(|path| links::resolve(&path))
        .with_context(|| format!("cannot find {}", path.display()))
}

pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(Exit::Fine) => ExitCode::SUCCESS,
        Ok(Exit::Findings) => ExitCode::from(1),
        Ok(Exit::Status(status)) => ExitCode::from(status),
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::warn(&format!("error: {}", inert::line(&format!("{error:#}"))));
            ExitCode::from(2)
        }
    }
}

fn run(cli: Cli) -> Result<Exit> {
    let context = &Context { dirs: Dirs::from_environment()?, json: cli.json };
    dispatch(context, cli.command).map_err(|error| crate::journal::explain_damage(error, &context.dirs.state))
}

fn dispatch(context: &Context, command: Command) -> Result<Exit> {
    match command {
        Command::Watching(command) => command.run(context),
        Command::Status => status::run(context),
        Command::Pending(command) => command.run(context),
        Command::Show { id } => pending::show(context, id),
        Command::Decide(command) => command.run(context),
        Command::Log(command) => command.run(context),
        Command::History(command) => command.run(context),
        Command::Incident(command) => command.run(context),
        Command::Scan(command) => command.run(context),
        Command::Judge => judge::run(context),
        Command::Gates(command) => command.run(context),
        Command::Care(command) => command.run(context),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ctxwarden", &mut script);
            output::say(String::from_utf8_lossy(&script).trim_end()).map(|()| Exit::Fine)
        }
    }
}
