//! The paths that await a check. A path is queued once, and checked by one worker at a time.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// When more jobs than this are due, the harmless ones are set aside so that holds come first.
const BURST: usize = 8;

/// Each lane has a worker, so that neither a burst of ordinary edits nor a large file delays a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Not looked at yet.
    Fresh,
    /// Part of a burst, and harmless by its wording.
    Ordinary,
    Bulk,
}

impl Lane {
    pub const ALL: [Self; 3] = [Self::Fresh, Self::Ordinary, Self::Bulk];
}

#[derive(Clone, Debug)]
pub struct Job {
    pub path: PathBuf,
    /// When the change was first noticed.
    pub since: Instant,
    /// Whether `sync` waits for it.
    pub is_awaited: bool,
    /// Whether an import or link led to it. Every `sync` waits for it, since an earlier change may be the cause.
    pub is_followed: bool,
    pub lane: Lane,
    pub due: Instant,
}

impl Job {
    pub fn new(path: PathBuf, delay: Duration) -> Self {
        let now = Instant::now();
        Self { path, since: now, is_awaited: true, is_followed: false, lane: Lane::Fresh, due: now + delay }
    }

    /// For what one file imports. Many targets are bulk work, so that they do not delay other projects.
    pub fn for_targets(targets: Vec<PathBuf>) -> impl Iterator<Item = Self> {
        let lane = if targets.len() > BURST { Lane::Bulk } else { Lane::Fresh };
        targets.into_iter().map(move |target| Self { lane, ..Self::new(target, Duration::ZERO) })
    }
}

#[derive(Default)]
struct State {
    waiting: HashMap<PathBuf, Job>,
    /// For each lane, the waiting jobs whose path is not running, by due time.
    order: [BTreeSet<(Instant, PathBuf)>; 3],
    running: HashMap<PathBuf, (Job, Instant)>,
    /// For each lane, whether its worker sleeps. Waking one that does not would cost each event a system call.
    is_asleep: [bool; 3],
    /// How many threads wait for jobs to finish.
    waiters: usize,
    is_stopping: bool,
}

impl State {
    fn due(&self, lane: Lane, now: Instant) -> impl Iterator<Item = &(Instant, PathBuf)> {
        self.order[lane as usize].iter().take_while(move |(due, _)| *due <= now)
    }

    fn has_burst(&self, now: Instant) -> bool {
        self.due(Lane::Fresh, now).nth(BURST).is_some()
    }
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    has_work: [Condvar; 3],
    has_finished: Condvar,
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn push(&self, job: Job) {
        self.insert(&mut self.state(), job);
    }

    fn insert(&self, state: &mut State, mut job: Job) {
        if let Some(old) = state.waiting.remove(&job.path) {
            state.order[old.lane as usize].remove(&(old.due, old.path));
            job.since = match (old.is_awaited, job.is_awaited) {
                (true, false) => old.since,
                (false, true) => job.since,
                _ => old.since.min(job.since),
            };
            job.due = job.due.min(old.due);
            job.is_awaited |= old.is_awaited;
            job.is_followed |= old.is_followed;
            if old.lane == Lane::Fresh && job.lane == Lane::Ordinary {
                job.lane = Lane::Fresh;
            }
        }
        if !state.running.contains_key(&job.path) {
            state.order[job.lane as usize].insert((job.due, job.path.clone()));
            self.wake(state, job.lane);
            if job.lane == Lane::Fresh && !state.running.is_empty() {
                self.wake(state, Lane::Ordinary);
            }
        }
        state.waiting.insert(job.path.clone(), job);
    }

    fn wake(&self, state: &mut State, lane: Lane) {
        if std::mem::take(&mut state.is_asleep[lane as usize]) {
            self.has_work[lane as usize].notify_one();
        }
    }

    /// Blocks until a job is due; `None` once the daemon is stopping.
    /// The worker for ordinary jobs helps with fresh ones in a burst, and when it has none of its own.
    pub fn take(&self, lane: Lane) -> Option<Job> {
        let mut state = self.state();
        while !state.is_stopping {
            let now = Instant::now();
            let helps =
                lane == Lane::Ordinary && (state.has_burst(now) || state.due(lane, now).next().is_none());
            let from = if helps { Lane::Fresh } else { lane };
            let next = state.due(from, now).next().cloned();
            if let Some(next) = next {
                state.order[from as usize].remove(&next);
                let job = state.waiting.remove(&next.1)?;
                state.running.insert(next.1, (job.clone(), now));
                return Some(job);
            }
            let firsts = [from, lane].map(|lane| state.order[lane as usize].first());
            let pause =
                firsts.iter().flatten().min().map_or(Duration::from_secs(3600), |(due, _)| *due - now);
            state.is_asleep[lane as usize] = true;
            let woken = self.has_work[lane as usize].wait_timeout(state, pause);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            state.is_asleep[lane as usize] = false;
        }
        None
    }

    pub fn is_idle(&self, lane: Lane) -> bool {
        self.state().due(lane, Instant::now()).next().is_none()
    }

    pub fn is_crowded(&self) -> bool {
        let state = self.state();
        state.has_burst(Instant::now()) || !state.order[Lane::Ordinary as usize].is_empty()
    }

    /// Ends a job and queues what it led to in one step, so that `sync` sees no gap between them.
    pub fn finish(&self, job: &Job, next: Vec<Job>) {
        let mut state = self.state();
        state.running.remove(&job.path);
        for job in state.waiting.remove(&job.path).into_iter().chain(next) {
            self.insert(&mut state, job);
        }
        if state.waiters > 0 || state.is_stopping {
            self.has_finished.notify_all();
        }
    }

    /// Blocks until every change noticed so far is handled.
    pub fn wait(&self) {
        let now = Instant::now();
        let is_busy = |state: &mut State| {
            let mut jobs = state.running.values().map(|(job, _)| job).chain(state.waiting.values());
            jobs.any(|job| job.is_followed || (job.is_awaited && job.since <= now))
        };
        let mut state = self.state();
        state.waiters += 1;
        self.has_finished.wait_while(state, is_busy).unwrap_or_else(PoisonError::into_inner).waiters -= 1;
    }

    /// How many changes await their check, or are in it.
    pub fn backlog(&self) -> usize {
        let state = self.state();
        let running =
            state.running.values().map(|(job, _)| job).filter(|job| !state.waiting.contains_key(&job.path));
        running.chain(state.waiting.values()).filter(|job| job.is_awaited).count()
    }

    pub fn longest_check(&self) -> Duration {
        self.state().running.values().map(|(_, started)| started.elapsed()).max().unwrap_or_default()
    }

    /// Lets the running checks finish, for up to `patience`.
    pub fn stop(&self, patience: Duration) {
        let mut state = self.state();
        state.is_stopping = true;
        drop(self.has_finished.wait_timeout_while(state, patience, |state| !state.running.is_empty()));
    }
}
