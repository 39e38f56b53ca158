//! Tells the user what the guard did: in the log, on the desktop, and through their own command.
//! Each of the three has a thread, so that none can hold up another, or the guard.

mod backlog;
mod child;
pub mod command;
mod desktop;
mod digest;
mod news;
mod popup;
mod screen;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::dirs::Dirs;
use crate::guard::Guard;
use crate::inert;
use backlog::Backlog;
use news::{Event, News};

pub use desktop::{probe_desktop, untold_count};
pub use news::note_caught_up;

/// One fault, such as a full disk, strikes every file that changes.
const FAILURE_EVERY: Duration = Duration::from_secs(600);
pub const CANARY_PREFIX: &str = "ctxwarden-canary-";

/// What a channel's thread is woken with.
enum Mail {
    /// There are new alerts in the journal.
    Look,
    Unjournalled(Box<News>),
}

/// Delivers the alerts that wait in the journal.
pub struct Courier {
    wake: mpsc::SyncSender<()>,
    channels: Channels,
    last_failure: Mutex<Option<Instant>>,
}

#[derive(Clone)]
struct Channels {
    command: mpsc::Sender<Mail>,
    desktop: tokio::sync::mpsc::UnboundedSender<Mail>,
}

impl Channels {
    fn send(&self, mail: impl Fn() -> Mail) {
        // Their threads live as long as the process.
        let _ = (self.command.send(mail()), self.desktop.send(mail()));
    }
}

impl Courier {
    pub fn start(guard: Guard) -> Result<Self> {
        let (wake, woken) = mpsc::sync_channel(1);
        let channels =
            Channels { command: command::start(guard.fork()?)?, desktop: desktop::start(guard.fork()?)? };
        let (others, mut backlog) = (channels.clone(), Backlog::of("log", &guard.journal)?);
        std::thread::Builder::new().name("Courier".to_owned()).spawn(move || {
            others.send(|| Mail::Look);
            let mut digest = digest::Schedule::default();
            loop {
                survive(digest.raise_if_due(&guard.journal));
                survive(backlog.take(&guard).map(|batch| {
                    let Some(batch) = batch else { return };
                    others.send(|| Mail::Look);
                    batch.news.iter().for_each(|(_, news)| log(news));
                    backlog.pass(&guard.journal, batch.last);
                }));
                if woken.recv().is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { wake, channels, last_failure: Mutex::default() })
    }

    /// Cheap, and called after every check.
    pub fn wake(&self) {
        let _ = self.wake.try_send(());
    }

    /// For a failure that could not be journalled.
    pub fn failure(&self, path: &Path, cause: &str) {
        let mut last = self.last_failure.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|time| time.elapsed() >= FAILURE_EVERY) {
            *last = Some(Instant::now());
            let news = News::plain(Event::Failure, path, cause);
            log(&news);
            self.channels.send(|| Mail::Unjournalled(Box::new(news.clone())));
        }
    }
}

/// Does the courier's work when no daemon runs, within about five seconds. The log is left to the next daemon.
pub fn deliver_waiting(guard: &Guard) {
    let delivering = || {
        // Agents run several gates at once, and one telling is enough.
        let lock = std::fs::File::create(guard.dirs.state.join("alerts.lock"))?;
        lock.try_lock()?;
        let mut backlog = Backlog::of(command::CHANNEL, &guard.journal)?;
        // Only a new alert is worth another wait for a desktop that did not answer before.
        if backlog.is_empty(&guard.journal)? {
            return Ok(());
        }
        survive(desktop::show_backlog_once(guard));
        command::deliver_until(guard, &mut backlog, Some(Instant::now() + Duration::from_secs(1)))
    };
    survive(delivering());
}

/// Says that the daemon has stopped, from a process that is about to end.
pub fn announce_stop(dirs: &Dirs, message: &str) {
    // Without the journal we cannot know that a person approved the configured command.
    let alerts = Guard::open(dirs).map(|guard| guard.setup.config.alerts.clone()).unwrap_or_default();
    let news = News::plain(Event::Stopped, &dirs.state, message);
    log(&news);
    if alerts.desktop {
        survive(desktop::show_once(dirs, std::slice::from_ref(&news)));
    }
    if let Err(error) = command::run(&alerts.command, &news, command::LIMIT) {
        tracing::error!("{}", inert::line(&format!("{error:#}")));
    }
}

/// Where `setup` makes its canary folders. What is held in one is nobody's news.
pub fn canary_parent(dirs: &Dirs) -> PathBuf {
    let cache = dirs.home.join(".cache");
    crate::disk::links::resolve(&cache).unwrap_or(cache)
}

pub fn is_canary(dirs: &Dirs, folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(CANARY_PREFIX))
        && folder.parent() == Some(&canary_parent(dirs))
}

/// Guarded text is left out: logs are shipped elsewhere, and `gc` cannot purge them.
fn log(news: &News) {
    let writer = news.writer.as_ref().map(|writer| inert::line(&writer.to_string()));
    tracing::warn!(
        event = crate::journal::word(&news.event),
        item = news.item.as_ref().map(|item| item.id),
        entry = news.entry,
        path = inert::path(&news.path),
        project = news.item.as_ref().map(|item| inert::path(&item.project)),
        writer,
        "{}",
        news.message()
    );
}

/// What was not delivered stays in the journal, and a journal that fails is reported by the guard.
fn survive(result: Result<()>) {
    if let Err(error) = result {
        tracing::debug!("alerts: {error:#}");
    }
}
