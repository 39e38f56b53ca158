//! Gives each alert, as one line of JSON, to the user's own command.

use std::io::Write;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::backlog::Backlog;
use super::news::News;
use super::{Mail, child, survive};
use crate::guard::Guard;
use crate::inert;
use crate::journal::Journal;

pub(super) const CHANNEL: &str = "command";
pub(super) const LIMIT: Duration = Duration::from_secs(10);
/// While an agent waits for its gate.
const HASTY_LIMIT: Duration = Duration::from_secs(2);
const LAST_FAILURE: &str = "alert command failure";
/// Set by our systemd unit, whose children can have no network, no JIT and no setuid mailer.
const CONFINED: &str = "CTXWARDEN_CONFINED";

pub(super) fn start(mut guard: Guard) -> Result<mpsc::Sender<Mail>> {
    let (sender, inbox) = mpsc::channel();
    let mut backlog = Backlog::of(CHANNEL, &guard.journal)?;
    std::thread::Builder::new().name("Alert command".to_owned()).spawn(move || {
        for mail in inbox {
            match mail {
                Mail::Look => survive(deliver_backlog(&mut guard, &mut backlog)),
                Mail::Unjournalled(news) => {
                    survive(guard.reload());
                    deliver(&guard, &news, LIMIT);
                }
            }
        }
    })?;
    Ok(sender)
}

fn deliver_backlog(guard: &mut Guard, backlog: &mut Backlog) -> Result<()> {
    if backlog.is_empty(&guard.journal)? {
        return Ok(());
    }
    survive(guard.reload());
    deliver_until(guard, backlog, None)
}

/// What there is no time for stays in the backlog.
pub(super) fn deliver_until(guard: &Guard, backlog: &mut Backlog, deadline: Option<Instant>) -> Result<()> {
    let Some(batch) = backlog.take(guard)? else { return Ok(()) };
    if !guard.setup.config.alerts.command.is_empty() {
        for (id, news) in &batch.news {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(());
            }
            deliver(guard, news, if deadline.is_some() { HASTY_LIMIT } else { LIMIT });
            backlog.pass(&guard.journal, *id);
        }
    }
    backlog.pass(&guard.journal, batch.last);
    Ok(())
}

/// A failure is not tried again, since the command may have done its work first.
fn deliver(guard: &Guard, news: &News, limit: Duration) {
    let failure = run(&guard.setup.config.alerts.command, news, limit).err();
    let failure = failure.map(|error| inert::line(&format!("{error:#}")));
    if let Some(failure) = &failure {
        tracing::error!("{failure}");
    }
    if last_failure(&guard.journal).is_ok_and(|last| last != failure) {
        survive(guard.journal.set_setting(LAST_FAILURE, failure.as_deref()));
    }
}

/// Why the command's latest run failed, if it did.
pub fn last_failure(journal: &Journal) -> Result<Option<String>> {
    journal.setting(LAST_FAILURE)
}

pub(super) fn run(words: &[String], news: &News, limit: Duration) -> Result<()> {
    let Some((program, arguments)) = words.split_first() else { return Ok(()) };
    let line = format!("{}\n", news.json());
    match std::env::var_os(CONFINED).and(std::env::var_os("XDG_RUNTIME_DIR")) {
        Some(runtime_folder) => run_in_own_unit(program, arguments, &line, runtime_folder.as_ref()),
        None => child::run(Command::new(program).args(arguments), line, limit),
    }
    .with_context(|| format!("the alert command {program} failed"))
}

/// The alert goes by file, since `systemd-run --pipe` needs a session bus and servers have none.
fn run_in_own_unit(program: &str, arguments: &[String], line: &str, folder: &std::path::Path) -> Result<()> {
    let mut input = tempfile::Builder::new().prefix("ctxwarden-alert-").tempfile_in(folder)?;
    input.write_all(line.as_bytes())?;
    let mut command = Command::new("systemd-run");
    command
        .args(["--user", "--quiet", "--collect", "--service-type=oneshot"])
        .arg("--description=ctxwarden alert command")
        .arg(format!("--property=TimeoutStartSec={}", LIMIT.as_secs()))
        .arg("--property=TimeoutStopSec=1")
        .arg(format!("--property=StandardInput=file:{}", input.path().display()))
        .args(["--", program])
        // systemd would expand variables in them.
        .args(arguments.iter().map(|argument| argument.replace('$', "$$")));
    child::run(&mut command, String::new(), LIMIT * 2)
}
