//! Tells the user what the guard did: in the log, on the desktop, and through their own command.
//! Each of the three has a thread, so that none can hold up another, or the guard.

mod backlog;
mod child;
pub mod command;
mod content;
mod desktop;
mod digest;
mod popup;
mod screen;
mod told;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::config::Alerts;
use crate::dirs::Dirs;
use crate::inert;
use crate::journal::Journal;
use crate::model::{Choice, ItemId, Writer, word};
use backlog::Backlog;
use content::{Alert, Event};

pub use content::note_caught_up;
pub use desktop::{probe_desktop, undelivered_count};

/// Failures are reported at most this often, because one fault, such as a full disk, affects every file.
const FAILURE_EVERY: Duration = Duration::from_secs(600);
pub const CANARY_PREFIX: &str = "ctxwarden-canary-";

/// What the alert threads ask of their caller, since they change no file themselves.
pub trait Host: Send {
    /// The configuration in force now, or the last one that could be read.
    fn config(&mut self) -> Alerts;
    /// Carries out what a popup's button offered.
    fn decide_item(&mut self, item: ItemId, choice: Choice, person: &Writer) -> Result<()>;
}

/// What a channel's thread is woken with.
enum Message {
    /// There are new alerts in the journal.
    ReadBacklog,
    Unjournalled(Box<Alert>),
}

/// Delivers the alerts that wait in the journal.
pub struct Dispatcher {
    wake: mpsc::SyncSender<()>,
    channels: Channels,
    last_failure: Mutex<Option<Instant>>,
}

#[derive(Clone)]
struct Channels {
    command: mpsc::Sender<Message>,
    desktop: tokio::sync::mpsc::UnboundedSender<Message>,
}

impl Channels {
    fn send(&self, message: impl Fn() -> Message) {
        // Their threads live as long as the process.
        let _ = (self.command.send(message()), self.desktop.send(message()));
    }
}

impl Dispatcher {
    /// Each thread gets a host of its own, so that none waits for another.
    pub fn start<H: Host + 'static>(dirs: Dirs, host: impl Fn() -> Result<H>) -> Result<Self> {
        let (wake, woken) = mpsc::sync_channel(1);
        let open = || Journal::open(&dirs.state);
        let channels = Channels {
            command: command::start(dirs.clone(), open()?, Box::new(host()?))?,
            desktop: desktop::start(dirs.clone(), open()?, Box::new(host()?))?,
        };
        let journal = open()?;
        let (others, mut backlog) = (channels.clone(), Backlog::of("log", &journal)?);
        std::thread::Builder::new().name("Dispatcher".to_owned()).spawn(move || {
            others.send(|| Message::ReadBacklog);
            let mut next_digest_check = Instant::now();
            loop {
                if Instant::now() >= next_digest_check {
                    next_digest_check = Instant::now() + digest::CHECK_EVERY;
                    log_if_failed(digest::raise_if_due(&journal));
                }
                log_if_failed(backlog.read(&dirs, &journal).map(|batch| {
                    if batch.last > 0 {
                        others.send(|| Message::ReadBacklog);
                    }
                    batch.alerts.iter().for_each(|(_, alert)| log(alert));
                    backlog.mark_delivered(&journal, batch.last);
                }));
                if woken.recv().is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { wake, channels, last_failure: Mutex::default() })
    }

    /// This is called after every check, so it never blocks.
    pub fn wake(&self) {
        let _ = self.wake.try_send(());
    }

    /// Reports a failure that could not be journalled.
    pub fn failure(&self, path: &Path, cause: &str) {
        let mut last = self.last_failure.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|time| time.elapsed() >= FAILURE_EVERY) {
            *last = Some(Instant::now());
            let alert = Alert::plain(Event::Failure, path, cause);
            log(&alert);
            self.channels.send(|| Message::Unjournalled(Box::new(alert.clone())));
        }
    }
}

/// Does the dispatcher's work when no daemon runs, within about five seconds. The log is left to the next daemon.
pub fn deliver_waiting(dirs: &Dirs, journal: &Journal, config: &Alerts) {
    let delivering = || {
        // Agents run several gates at once, and only one of them needs to deliver the alerts.
        let lock = std::fs::File::create(dirs.state.join("alerts.lock"))?;
        lock.try_lock()?;
        let mut backlog = Backlog::of(command::CHANNEL, journal)?;
        // Only a new alert is worth another wait for a desktop that did not answer before.
        if backlog.is_empty(journal)? {
            return Ok(());
        }
        log_if_failed(desktop::show_backlog_once(dirs, journal, config.desktop));
        let deadline = Instant::now() + Duration::from_secs(1);
        command::deliver_until(dirs, journal, config, &mut backlog, Some(deadline))
    };
    log_if_failed(delivering());
}

/// Says that the daemon has stopped, from a process that is about to end.
pub fn announce_stop(dirs: &Dirs, config: &Alerts, message: &str) {
    announce(dirs, config, Alert::plain(Event::Stopped, &dirs.state, message));
}

/// Says that a gate was removed, when the journal cannot keep the alert.
pub fn announce_uninstall(dirs: &Dirs, config: &Alerts, gate_file: &Path, message: &str) {
    announce(dirs, config, Alert::plain(Event::Uninstalled, gate_file, message));
}

fn announce(dirs: &Dirs, config: &Alerts, alert: Alert) {
    log(&alert);
    if config.desktop {
        log_if_failed(desktop::show_once(popup::Popup::of_note(dirs, &alert)));
    }
    command::run_and_log(config, &alert, command::TIMEOUT);
}

/// Where `setup` makes its canary folders.
pub fn canary_parent(dirs: &Dirs) -> PathBuf {
    let cache = dirs.home.join(".cache");
    cache.canonicalize().unwrap_or(cache)
}

pub fn is_canary(dirs: &Dirs, folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(CANARY_PREFIX))
        && folder.parent() == Some(&canary_parent(dirs))
}

/// Guarded text is left out: logs are shipped elsewhere, and `gc` cannot purge them.
fn log(alert: &Alert) {
    let writer = alert.writer.as_ref().map(|writer| inert::line(&writer.to_string()));
    tracing::warn!(
        event = word(&alert.event),
        item = alert.item.as_ref().map(|item| item.id.0),
        entry = alert.entry.map(|id| id.0),
        path = inert::path(&alert.path),
        project = alert.item.as_ref().map(|item| inert::path(&item.project)),
        writer,
        "{}",
        alert.message()
    );
}

/// The error can be dropped: undelivered alerts stay in the journal, and the guard reports a failing journal.
pub fn log_if_failed<E: std::fmt::Display>(result: Result<(), E>) {
    if let Err(error) = result {
        tracing::debug!("alerts: {error:#}");
    }
}
