//! What the daemon tells its service manager.

use std::time::Duration;

pub fn start_logging() {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
}

pub fn ready() {}

pub fn alive() {}

pub fn stopping() {}

/// How often `alive` must be called.
pub fn watchdog_interval() -> Option<Duration> {
    None
}
