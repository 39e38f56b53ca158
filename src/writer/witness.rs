//! Finds the process that writes a file, while it is still running.
//!
//! File events carry no PID, and most writers are done in under a millisecond. So the process
//! table is sampled on the event thread, and what was seen is evaluated when the change is judged.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use super::evidence::{Earlier, Evidence};
use super::lineage::OWN;
use super::observation::{Observation, Stamp};
use super::table::Table;
use crate::model::Writer;
use crate::system::cpu_time;

// These three are processor time, so that a search sees as much on a busy machine as on an idle one.
const OBSERVE_TIME: Duration = Duration::from_micros(300);
const IDENTIFY_TIME: Duration = Duration::from_micros(700);
const HOLDER_TIME: Duration = Duration::from_millis(50);
const SEARCHES_PER_CHANGE: u32 = 6;
/// Searches get one part in `SHARE` of the time, and may run this far ahead of that limit.
const BURST: Duration = Duration::from_millis(40);
const SHARE: u32 = 4;
/// The processes that are running now say nothing about an event that is older than this.
const MAX_EVENT_AGE: Duration = Duration::from_secs(1);
const OBSERVATION_LIFE: Duration = Duration::from_secs(60);
const MAX_NEW_PROCESSES: usize = 256;
const MAX_NEARBY: usize = 16;
const MAX_PATHS: usize = 4096;

/// Keeps what was seen of each changing file until [`Witness::identify`] asks.
#[derive(Default)]
pub struct Witness(Mutex<State>);

#[derive(Default)]
struct State {
    table: Table,
    observations: HashMap<PathBuf, Observation>,
    earlier: HashMap<PathBuf, Earlier>,
    /// When the searches made so far will be back within their share of the time.
    paid_until: Option<Instant>,
}

impl Witness {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads the whole process table, which a quick search has no time for. Call it at start and now
    /// and then, off the event thread, so that long-running writers are known before they write.
    pub fn read_process_table(&self) {
        LazyLock::force(&OWN);
        let pids = {
            let table = &mut self.state().table;
            table.begin();
            table.list();
            [table.unread(), table.all()].concat()
        };
        for pid in pids {
            let table = &mut self.state().table;
            if table.member(pid).is_some() {
                table.may_have_written(pid, SystemTime::now());
            }
        }
    }

    /// Call at once when `path` is created or modified.
    pub fn observe(&self, path: &Path) {
        self.state().observe(path, None);
    }

    /// Call in place of [`Witness::observe`] when a writer closes `path`. Counting these shows a
    /// second writer that was too quick to be seen. `start_check` is called before the search, for
    /// which the check will wait when it asks for the writer.
    pub fn observe_close(&self, path: &Path, start_check: impl FnOnce()) {
        let mut state = self.state();
        start_check();
        state.observe(path, None);
        if let Some(seen) = state.observations.get_mut(path) {
            seen.note_close();
        }
    }

    /// Call for an event on a file that is, or may be, renamed onto `target`.
    pub fn observe_temporary(&self, temporary: &Path, target: &Path) {
        let mut state = self.state();
        state.observe(target, Some(temporary));
        let State { table, observations, .. } = &mut *state;
        if let Some(seen) = observations.get_mut(target).filter(|seen| seen.named.is_none()) {
            let process = pid_in_name(temporary, target).and_then(|pid| table.member(pid));
            seen.named = process.map(|process| table.lineage(process));
        }
    }

    /// A quick search can run out of time among many processes. A writer that still has the file open is
    /// worth a longer one, since no rewrite can have a lease until it is done.
    pub fn look_for_holder(&self, path: &Path, is_open: impl FnOnce() -> bool) {
        let knows_writer = |seen: &Observation| seen.closes > 0 || !seen.holders.is_empty();
        let is_seen = self.state().observations.get(path).is_some_and(knows_writer);
        if is_seen || !is_open() {
            return;
        }
        let mut state = self.state();
        let mut seen = state.observations.remove(path).unwrap_or_else(|| Observation::new(path));
        let deadline = cpu_time() + HOLDER_TIME;
        seen.last_event = Instant::now();
        seen.search(&mut state.table, &[], true, deadline);
        seen.note_stamp();
        state.observations.insert(path.to_owned(), seen);
    }

    /// Who made the change to `path` that is being judged. Uses up the observations of it.
    pub fn identify(&self, path: &Path, project: &Path, is_open: impl FnOnce() -> bool) -> Writer {
        let mut state = self.state();
        let mut earlier = state.earlier.remove(path).unwrap_or_default();
        let mut seen = state.observations.remove(path);
        let now = Stamp::of(path);
        let mut writer = Writer::default();
        if let Some(seen) = seen.as_mut().filter(|seen| seen.explains(now)) {
            seen.recheck_holders();
            let proven = Evidence { seen, earlier: &earlier, now, project }.proven();
            if proven.is_none() && seen.last_event.elapsed() < MAX_EVENT_AGE {
                // Reading descriptors is most of a search, and finds nothing if nobody has the file open.
                seen.is_closed = seen.closes > 0 && seen.temporary.is_none() && !seen.is_held() && !is_open();
                state.search(seen, &[], true);
            }
            let evidence = Evidence { seen, earlier: &earlier, now, project };
            writer = proven.or_else(|| evidence.proven()).unwrap_or_else(|| evidence.likeliest());
        }
        earlier.writer = writer.process.as_ref().map(|process| process.pid).or(earlier.writer);
        state.remember(path, seen, earlier, now);
        writer
    }

    /// Drops the observations of an event that turned out to be no change.
    pub fn forget(&self, path: &Path) {
        let mut state = self.state();
        let earlier = state.earlier.remove(path).unwrap_or_default();
        let seen = state.observations.remove(path);
        state.remember(path, seen, earlier, Stamp::of(path));
    }
}

impl State {
    fn observe(&mut self, path: &Path, temporary: Option<&Path>) {
        let is_live = |seen: &Observation| seen.last_event.elapsed() < OBSERVATION_LIFE;
        let known = self.observations.remove(path).filter(is_live);
        let mut seen = known.unwrap_or_else(|| Observation::new(path));
        seen.last_event = Instant::now();
        if let Some(temporary) = temporary {
            seen.use_temporary(temporary);
        }
        let hint = temporary.and_then(|temporary| pid_in_name(temporary, path));
        if seen.searches < SEARCHES_PER_CHANGE {
            let earlier = self.earlier.get(path);
            let holders = earlier.iter().flat_map(|earlier| &earlier.holders);
            let hints: Vec<u32> = (hint.into_iter().chain(holders.map(|(id, _)| id.pid)))
                .chain(earlier.and_then(|earlier| earlier.writer))
                .collect();
            self.search(&mut seen, &hints, false);
        }
        seen.note_stamp();
        if self.observations.len() >= MAX_PATHS {
            self.observations.retain(|_, seen| seen.last_event.elapsed() < MAX_EVENT_AGE);
        }
        if self.observations.len() < MAX_PATHS {
            self.observations.insert(path.to_owned(), seen);
        }
    }

    /// Searches for the writer, unless earlier events have used up the time for that.
    fn search(&mut self, seen: &mut Observation, hints: &[u32], thorough: bool) {
        let start = Instant::now();
        let paid_until = self.paid_until.map_or(start, |time| time.max(start));
        if paid_until - start > BURST {
            return;
        }
        let allowed = if thorough { IDENTIFY_TIME } else { OBSERVE_TIME };
        let used = cpu_time();
        let hints = if thorough { &self.nearby(&seen.path) } else { hints };
        seen.search(&mut self.table, hints, thorough, used + allowed);
        self.paid_until = Some(paid_until + (cpu_time() - used).min(allowed) * SHARE);
    }

    /// The processes that work near `path`. Those started elsewhere since must not crowd them out of a search.
    fn nearby(&mut self, path: &Path) -> Vec<u32> {
        self.table.begin();
        self.table.list();
        for pid in self.table.unread().into_iter().take(MAX_NEW_PROCESSES) {
            self.table.member(pid);
        }
        self.table.near(path).into_iter().take(MAX_NEARBY).collect()
    }

    fn remember(&mut self, path: &Path, seen: Option<Observation>, mut earlier: Earlier, now: Option<Stamp>) {
        earlier.file = now;
        if let Some(seen) = seen {
            if seen.was_written_again(now) {
                earlier.last_overlap = Some(Instant::now());
            }
            let holders = seen.holders.iter().filter(|holder| !holder.released);
            earlier.holders = holders.map(|holder| (holder.id, holder.last)).collect();
        }
        if self.earlier.len() >= MAX_PATHS {
            self.earlier.clear();
        }
        self.earlier.insert(path.to_owned(), earlier);
    }
}

/// Claude Code writes `NAME.tmp.PID.RANDOM` first.
fn pid_in_name(temporary: &Path, target: &Path) -> Option<u32> {
    let name = temporary.file_name()?.to_str()?;
    let suffix = name.strip_prefix(target.file_name()?.to_str()?)?;
    suffix.strip_prefix(".tmp.")?.split_once('.')?.0.parse().ok()
}
