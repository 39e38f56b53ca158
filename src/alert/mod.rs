//! Tells the user what the guard did.

use std::path::Path;
use std::sync::mpsc;

use anyhow::Result;

use crate::guard::Guard;
use crate::inert;
use crate::journal::word;

/// Delivers the alerts that wait in the journal, on a thread of its own.
pub struct Courier(mpsc::SyncSender<()>);

impl Courier {
    pub fn start(guard: Guard) -> Result<Self> {
        let (sender, woken) = mpsc::sync_channel(1);
        std::thread::Builder::new().name("Courier".to_owned()).spawn(move || {
            while woken.recv().is_ok() {
                if let Err(error) = deliver(&guard) {
                    tracing::debug!("alerts: {error:#}");
                }
            }
        })?;
        Ok(Self(sender))
    }

    /// Cheap, and called after every check.
    pub fn wake(&self) {
        let _ = self.0.try_send(());
    }

    /// For a failure that could not be journalled.
    pub fn failure(&self, path: &Path, cause: &str) {
        tracing::debug!("{}: {}", inert::path(path), inert::line(cause));
    }
}

fn deliver(guard: &Guard) -> Result<()> {
    for alert in guard.journal.alerts()? {
        let entry = guard.journal.entry(alert.entry)?;
        let path = inert::path(&entry.path);
        match alert.item.map(|id| guard.journal.item(id)).transpose()? {
            Some(item) => tracing::warn!(
                "{} {path}: {} See `ctxwarden show {}`",
                word(&item.state),
                inert::line(&item.reasons().join(" ")),
                item.id
            ),
            None => tracing::warn!("{path}: {}", inert::line(&entry.detail.note)),
        }
        guard.journal.dismiss_alert(alert.id)?;
    }
    Ok(())
}
