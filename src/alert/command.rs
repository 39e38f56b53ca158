//! Gives each alert, as one line of JSON, to the user's own command and the system policy's.

use std::io::Write;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::backlog::Backlog;
use super::content::Alert;
use super::{Host, Message, child, log_if_failed};
use crate::config::Alerts;
use crate::dirs::Dirs;
use crate::inert;
use crate::journal::Journal;

pub(super) const CHANNEL: &str = "command";
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// The limit while an agent is waiting for the answer of its gate.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);
const LAST_FAILURE: &str = "alert command failure";
/// Set by our systemd unit, whose children can have no network, no JIT and no setuid mailer.
const CONFINED: &str = "CTXWARDEN_CONFINED";

pub(super) fn start(dirs: Dirs, journal: Journal, mut host: Box<dyn Host>) -> Result<mpsc::Sender<Message>> {
    let (sender, receiver) = mpsc::channel();
    let mut backlog = Backlog::of(CHANNEL, &journal)?;
    std::thread::Builder::new().name("Alert command".to_owned()).spawn(move || {
        for message in receiver {
            match message {
                Message::ReadBacklog if backlog.is_empty(&journal).is_ok_and(|is_empty| is_empty) => {}
                Message::ReadBacklog => {
                    log_if_failed(deliver_until(&dirs, &journal, &host.config(), &mut backlog, None))
                }
                Message::Unjournalled(alert) => deliver(&journal, &host.config(), &alert, TIMEOUT),
            }
        }
    })?;
    Ok(sender)
}

/// Alerts that are not delivered by the deadline stay in the backlog.
pub(super) fn deliver_until(
    dirs: &Dirs,
    journal: &Journal,
    config: &Alerts,
    backlog: &mut Backlog,
    deadline: Option<Instant>,
) -> Result<()> {
    let batch = backlog.read(dirs, journal)?;
    if config.commands().next().is_some() {
        for (id, alert) in &batch.alerts {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(());
            }
            deliver(journal, config, alert, if deadline.is_some() { SHORT_TIMEOUT } else { TIMEOUT });
            backlog.mark_delivered(journal, *id);
        }
    }
    backlog.mark_delivered(journal, batch.last);
    Ok(())
}

/// A failure is not tried again, since the command may have done its work first.
fn deliver(journal: &Journal, config: &Alerts, alert: &Alert, limit: Duration) {
    let failure = run_and_log(config, alert, limit);
    if last_failure(journal).is_ok_and(|last| last != failure) {
        log_if_failed(journal.set_setting(LAST_FAILURE, failure.as_deref()));
    }
}

/// Why the command's latest run failed, if it did.
pub fn last_failure(journal: &Journal) -> Result<Option<String>> {
    Ok(journal.setting(LAST_FAILURE)?)
}

/// Returns why a command failed, if one did. They run side by side, so that the user's cannot hold up the policy's.
pub(super) fn run_and_log(config: &Alerts, alert: &Alert, limit: Duration) -> Option<String> {
    let failures: Vec<_> = std::thread::scope(|scope| {
        let runs: Vec<_> =
            config.commands().map(|words| scope.spawn(move || run(words, alert, limit))).collect();
        runs.into_iter().filter_map(|run| run.join().ok()?.err()).collect()
    });
    let failures = failures.iter().map(|error| inert::line(&format!("{error:#}")));
    failures.inspect(|failure| tracing::error!("{failure}")).reduce(|all, next| format!("{all}; {next}"))
}

fn run(words: &[String], alert: &Alert, limit: Duration) -> Result<()> {
    let Some((program, arguments)) = words.split_first() else { return Ok(()) };
    let line = format!("{}\n", alert.json());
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
        .arg(format!("--property=TimeoutStartSec={}", TIMEOUT.as_secs()))
        .arg("--property=TimeoutStopSec=1")
        .arg(format!("--property=StandardInput=file:{}", input.path().display()))
        .args(["--", program])
        // systemd would expand variables in them.
        .args(arguments.iter().map(|argument| argument.replace('$', "$$")));
    child::run(&mut command, String::new(), TIMEOUT * 2)
}
