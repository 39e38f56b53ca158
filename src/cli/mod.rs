//! The command line. Each command has a file named after it, which it shares only with its opposite.

mod approvals;
mod approve;
mod blame;
mod check;
mod completions;
mod context;
mod diff;
mod doctor;
mod edit;
mod exec;
mod gc;
mod git_filter;
mod help;
mod hook;
mod hooks;
mod judge;
mod log;
mod man;
mod output;
mod pause;
mod pending;
mod person;
mod prelude;
mod print;
mod reject;
mod report;
mod repository;
mod restore;
mod review;
mod rollback;
mod run;
mod scan;
mod selection;
mod service;
mod setup;
mod show;
mod status;
mod sync;
mod trace;
mod verify;
mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use prelude::*;

/// Guards the rule and memory files that coding agents paste into every prompt
#[derive(Parser)]
#[command(name = "ctxwarden", version, max_term_width = 100)]
#[command(
    after_help = "`ctxwarden help COMMAND` explains one command.\nExit status: 0 fine, 1 findings or a failed check, 2 could not do it."
)]
struct Cli {
    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the guard in the foreground, on DIRs, your earlier folders and the agents' own
    Run {
        /// What to do with poison, in place of the configured mode
        #[arg(long, ignore_case = true)]
        mode: Option<Mode>,
        /// Folders to guard from now on
        #[arg(value_name = "DIR")]
        folders: Vec<PathBuf>,
    },
    /// Guard a folder from now on; its present files are scanned but not changed
    Watch {
        /// Folders to guard
        #[arg(value_name = "DIR", required = true)]
        folders: Vec<PathBuf>,
    },
    /// Stop guarding a folder; its history stays
    Unwatch {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Hold nothing for a while, such as 30m or 2h; changes are still journalled
    Pause {
        #[arg(value_parser = humantime::parse_duration)]
        duration: Duration,
    },
    /// End a pause
    Resume,
    /// Wait until every change made so far has been judged
    Sync,
    /// Show what is guarded, what is not, and any backlog
    Status,
    /// List the items that wait for your decision
    Pending {
        /// Only this file, or the files below this folder and the memory that agents keep for it
        path: Option<PathBuf>,
        /// Instead, list the lines of memory that nobody has reviewed and that are at least this old
        #[arg(long, value_name = "AGE", num_args = 0..=1, default_missing_value = "0s", value_parser = humantime::parse_duration)]
        stale: Option<Duration>,
    },
    /// Show an item or a journal entry in full
    Show { id: i64 },
    /// Put held text back, or accept flagged text; it is not raised again in its project
    Approve(approve::Args),
    /// Keep held text out, take flagged text out, or take a text out everywhere
    Reject(reject::Args),
    /// List what happened, oldest first
    Log(log::Args),
    /// Show what an entry or item changed; for a file, its latest change
    Diff {
        #[arg(value_name = "ID|FILE")]
        what: String,
    },
    /// Show for each line when it came, from whom, and whether a person reviewed it
    Blame { file: PathBuf },
    /// Show where a text came from, who wrote it, and which sessions loaded it
    Trace(trace::Args),
    /// Edit a guarded file in $VISUAL or $EDITOR; the edit counts as approved, in any mode
    Edit { file: PathBuf },
    /// Put a file back as it was just after a journal entry
    Restore {
        id: i64,
        /// Put it back as it was just before the entry
        #[arg(long)]
        before: bool,
    },
    /// Undo the edits of one session or writer, or all edits since a time
    Rollback(rollback::Args),
    /// Check that the journal has not been edited or shortened
    Verify,
    /// Go through the pending items on a terminal screen
    Review,
    /// Write an HTML page with a timeline, diffs, writers and downtime
    Report(report::Args),
    /// Drop the text of old versions from the journal, or erase a leaked credential
    Gc(gc::Args),
    /// Check files without changing or recording anything
    Scan(scan::Args),
    /// Judge edits given as JSON lines on standard input
    Judge,
    /// Manage the gates inside agents, which stop poison before it is written or loaded
    #[command(subcommand)]
    Hooks(hooks::Command),
    /// Answer an agent's hook, given as JSON on standard input
    Hook { agent: Agent },
    /// Clean the files that agents load here, and start an agent only if that works
    Exec {
        #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Find your agents and projects, start the service, and prove that it works
    Setup(setup::Args),
    /// Manage the service that runs the daemon from login
    #[command(subcommand)]
    Service(service::Command),
    /// Check the service, coverage, notifications, gates and journal, and name each fix
    Doctor,
    /// Filter a file that has held lines; git runs this
    #[command(hide = true)]
    GitFilter { verb: git_filter::Verb, file: PathBuf },
    /// Print the man page, for packagers
    #[command(hide = true)]
    Man,
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let matches = help::with_groups(Cli::command()).get_matches();
    match run(Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::warn(&format!("error: {}", inert::line(&format!("{error:#}"))));
            ExitCode::from(Exit::Failed as u8)
        }
    }
}

fn run(cli: Cli) -> Result<Exit> {
    if let Command::GitFilter { verb, file } = &cli.command {
        // Git may run with another home folder, or with none.
        return git_filter::run(*verb, file).map(|()| Exit::Fine);
    }
    let context = &Context { dirs: Dirs::from_environment()?, json: cli.json };
    match cli.command {
        Command::Run { mode, folders } => run::run(context, mode, &folders)?,
        Command::Watch { folders } => watch::watch(context, &folders)?,
        Command::Unwatch { folder } => watch::unwatch(context, real_path(&folder)?)?,
        Command::Pause { duration } => pause::run(context, Some(duration))?,
        Command::Resume => pause::run(context, None)?,
        Command::Sync => sync::run(context)?,
        Command::Status => return status::run(context),
        Command::Pending { path, stale } => pending::run(context, path.as_deref(), stale)?,
        Command::Show { id } => show::run(context, id)?,
        Command::Approve(args) => return approve::run(context, args),
        Command::Reject(args) => return reject::run(context, args),
        Command::Log(args) => log::run(context, args)?,
        Command::Diff { what } => diff::run(context, &what)?,
        Command::Blame { file } => blame::run(context, &real_path(&file)?)?,
        Command::Trace(args) => trace::run(context, args)?,
        Command::Edit { file } => edit::run(context, &real_path(&file)?)?,
        Command::Restore { id, before } => restore::run(context, id, before)?,
        Command::Rollback(args) => return rollback::run(context, args),
        Command::Verify => return verify::run(context),
        Command::Review => review::run(context)?,
        Command::Report(args) => report::run(context, args)?,
        Command::Gc(args) => return gc::run(context, args),
        Command::Scan(args) => return scan::run(context, args),
        Command::Judge => return judge::run(context),
        Command::Hooks(command) => return hooks::run(context, command),
        Command::Hook { agent } => hook::run(context, agent)?,
        Command::Exec { command } => return exec::run(context, &command),
        Command::Setup(args) => return setup::run(context, args),
        Command::Service(command) => service::run(context, command)?,
        Command::Doctor => return check::print_all(context, &doctor::examine(&context.dirs)),
        Command::GitFilter { .. } => unreachable!("it is handled above"),
        Command::Man => man::run(Cli::command())?,
        Command::Completions { shell } => completions::run(shell, Cli::command())?,
    }
    Ok(Exit::Fine)
}
