//! Journals the times when no daemon was watching.

use std::fs::{self, File};
use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;

use crate::dirs::Dirs;
use crate::engine::Engine;
use crate::model::{Action, Writer, word};

const IS_RUNNING: &str = "daemon running";

pub fn note_alive(dirs: &Dirs) {
    // A failure is ignored, because it only makes the next downtime seem longer.
    let _ = File::create(dirs.alive_file()).and_then(|file| file.set_modified(SystemTime::now()));
}

/// A full disk must not keep the daemon from starting, so a failure is only logged.
pub fn note_start(engine: &Engine) {
    let journal = engine.journal();
    let last_alive = fs::metadata(engine.dirs().alive_file()).and_then(|file| file.modified());
    let noted = journal.transaction(|| {
        if let Some(since) = last_alive.ok().and_then(|time| Timestamp::try_from(time).ok()) {
            let was_killed = journal.setting(IS_RUNNING)?.is_some();
            let how = if was_killed { "crashed or was killed" } else { "was stopped" };
            journal.record(&engine.dirs().state, Action::Downtime, &Writer::default(), |tx| {
                tx.entry.detail.note =
                    format!("nothing was watching from {since:.0} until now: the daemon {how}");
                tx.entry.detail.since = Some(since);
                if was_killed { journal.raise_alert(tx.entry.id, None) } else { Ok(()) }
            })?;
        }
        journal.set_setting(IS_RUNNING, Some(""))?;
        let note =
            format!("version {}, in {} mode", env!("CARGO_PKG_VERSION"), word(&engine.default_mode()?));
        journal.note(None, Action::Started, &Writer::default(), &note)
    });
    if let Err(error) = noted {
        tracing::error!("{error:#}");
    }
}

pub fn note_stop(engine: &Engine) -> Result<()> {
    note_alive(engine.dirs());
    engine.journal().transaction(|| {
        engine.journal().set_setting(IS_RUNNING, None)?;
        Ok(engine.journal().note(None, Action::Stopped, &Writer::default(), "").map(drop)?)
    })
}
