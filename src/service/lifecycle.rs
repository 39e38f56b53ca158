//! What the daemon tells its service manager.

use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

use crate::dirs::Dirs;

/// Logs to journald with structured fields if that is where standard error leads, else as plain lines.
pub fn start_logging() {
    let logger = tracing_subscriber::registry().with(LevelFilter::INFO);
    #[cfg(target_os = "linux")]
    if let Some(journald) = journald() {
        return logger.with(journald).init();
    }
    // The message already says what the other fields do.
    let message = debug_fn(|line, field, value| match field.name() {
        "message" => write!(line, "{value:?}"),
        _ => Ok(()),
    });
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    logger.with(lines.fmt_fields(message)).init();
}

#[cfg(target_os = "linux")]
fn journald() -> Option<tracing_journald::Layer> {
    // Terminals inherit the variable too, so it must name our own standard error.
    let stderr = rustix::fs::fstat(std::io::stderr()).ok()?;
    let ours = format!("{}:{}", stderr.st_dev, stderr.st_ino);
    std::env::var("JOURNAL_STREAM").ok().filter(|stream| *stream == ours)?;
    Some(tracing_journald::layer().ok()?.with_field_prefix(Some("CTXWARDEN".to_owned())))
}

pub fn ready() {
    crate::alert::note_caught_up();
    tell_systemd("READY=1");
}

pub fn alive() {
    tell_systemd("WATCHDOG=1");
}

pub fn stopping() {
    tell_systemd("STOPPING=1");
    // launchd runs nothing after a job ends.
    if std::env::var("XPC_SERVICE_NAME").is_ok_and(|job| job == super::launchd::LABEL)
        && let Ok(dirs) = Dirs::from_environment()
    {
        let message = "the service was asked to stop, and nothing is guarded until it is back";
        // A popup needs an async runtime of its own, and this thread is inside the daemon's.
        let _ = std::thread::spawn(move || super::alerts::announce_stop(&dirs, message)).join();
    }
}

/// How often `alive` must be called.
pub fn watchdog_interval() -> Option<Duration> {
    #[cfg(target_os = "linux")]
    return sd_notify::watchdog_enabled().map(|limit| limit / 2).filter(|interval| !interval.is_zero());
    #[cfg(not(target_os = "linux"))]
    None
}

/// A message that is lost ends in a timeout and a restart, so there is nothing more to do about it.
#[cfg(target_os = "linux")]
fn tell_systemd(state: &str) {
    let _ = sd_notify::notify(&[sd_notify::NotifyState::Custom(state)]);
}

#[cfg(not(target_os = "linux"))]
fn tell_systemd(_state: &str) {}
