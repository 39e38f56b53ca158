//! Waits for an agent that writes its transcript a moment after things happen.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::find::{modified, transcripts_in};
use super::{FORMATS, Saving, rows};
use crate::disk::is_quiet;

/// Claude Code saves its rows every 100 ms.
const DELAY: Duration = Duration::from_millis(300);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(10);
const TAIL_BYTES: u64 = 1 << 20;

/// Returns once the call is in the transcript, and with it all that came before.
/// `is_running` says that the session is known to be alive, so that a quiet file proves nothing.
pub fn wait_for_call(agent: &str, file: &Path, call: &str, is_running: bool) {
    if !FORMATS.iter().any(|format| format.agent == agent && format.is_written_late) {
        return;
    }
    let (began, quoted) = (Instant::now(), format!("\"{call}\""));
    loop {
        let end = rows::tail(file, TAIL_BYTES).unwrap_or_default();
        let mut subagents = transcripts_in(&file.with_extension(""));
        subagents.retain(|file| !is_quiet(file, LONGEST_WAIT + DELAY));
        let has_call = |file: &Path| rows::tail(file, TAIL_BYTES).is_some_and(|end| end.contains(&quoted));
        let awaits_result = end.rfind("\"tool_use\"") > end.rfind("\"tool_result\"");
        let limit = match (is_running, end.is_empty()) {
            (true, false) => LONGEST_WAIT,
            (true, true) => DELAY,
            (false, false) if awaits_result || !is_quiet(file, DELAY / 2) => DELAY,
            (false, _) => Duration::ZERO,
        };
        if began.elapsed() >= limit || end.contains(&quoted) || subagents.iter().any(|file| has_call(file)) {
            return;
        }
        sleep(PAUSE);
    }
}

/// Repeats a search while the write is so fresh that its call may be yet to come, and the search says so too.
pub fn retry<T>(saving: &Saving<'_>, mut search: impl FnMut() -> (T, bool)) -> T {
    let age = modified(saving.path).and_then(|time| time.elapsed().ok()).unwrap_or(DELAY);
    let deadline = Instant::now() + DELAY.saturating_sub(age);
    loop {
        let is_last = Instant::now() >= deadline;
        let (found, may_improve) = search();
        if is_last || !may_improve {
            return found;
        }
        sleep(PAUSE * 5);
    }
}
