//! The paths that await a check. A path is queued once, and checked by one worker at a time.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Which jobs a worker takes. One takes the newest, so that a burst does not delay the next
/// write; one the oldest, so that nothing starves; one the large files, so that they delay nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Newest,
    Oldest,
    Bulk,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub path: PathBuf,
    /// When the change was first noticed.
    pub since: Instant,
    /// Whether `sync` waits for it.
    pub is_awaited: bool,
    pub is_bulk: bool,
    pub due: Instant,
}

impl Job {
    pub fn new(path: PathBuf, delay: Duration) -> Self {
        let now = Instant::now();
        Self { path, since: now, is_awaited: true, is_bulk: false, due: now + delay }
    }
}

#[derive(Default)]
struct State {
    waiting: HashMap<PathBuf, Job>,
    /// The waiting jobs whose path is not running, by due time: small, then bulk.
    order: [BTreeSet<(Instant, PathBuf)>; 2],
    running: HashMap<PathBuf, (Job, Instant)>,
    is_stopping: bool,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    has_work: [Condvar; 2],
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
            state.order[usize::from(old.is_bulk)].remove(&(old.due, old.path));
            job.since = match (old.is_awaited, job.is_awaited) {
                (true, false) => old.since,
                (false, true) => job.since,
                _ => old.since.min(job.since),
            };
            job.due = job.due.min(old.due);
            job.is_awaited |= old.is_awaited;
            job.is_bulk |= old.is_bulk;
        }
        if !state.running.contains_key(&job.path) {
            state.order[usize::from(job.is_bulk)].insert((job.due, job.path.clone()));
            self.has_work[usize::from(job.is_bulk)].notify_all();
        }
        state.waiting.insert(job.path.clone(), job);
    }

    /// Blocks until a job is due; `None` once the daemon is stopping.
    pub fn take(&self, lane: Lane) -> Option<Job> {
        let side = usize::from(lane == Lane::Bulk);
        let mut state = self.state();
        while !state.is_stopping {
            let now = Instant::now();
            let mut due = state.order[side].range(..(now, PathBuf::new()));
            if let Some(next) = if lane == Lane::Newest { due.next_back() } else { due.next() }.cloned() {
                state.order[side].remove(&next);
                let job = state.waiting.remove(&next.1)?;
                state.running.insert(next.1, (job.clone(), now));
                return Some(job);
            }
            let pause = state.order[side].first().map_or(Duration::from_secs(3600), |(due, _)| *due - now);
            state = self.has_work[side].wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    /// Ends a job and queues what it led to in one step, so that `sync` sees no gap between them.
    pub fn finish(&self, job: &Job, next: Vec<Job>) {
        let mut state = self.state();
        state.running.remove(&job.path);
        for job in state.waiting.remove(&job.path).into_iter().chain(next) {
            self.insert(&mut state, job);
        }
        self.has_finished.notify_all();
    }

    /// Blocks until every change noticed so far is handled.
    pub fn wait(&self) {
        let now = Instant::now();
        let is_busy = |state: &mut State| {
            let mut jobs = state.running.values().map(|(job, _)| job).chain(state.waiting.values());
            jobs.any(|job| job.is_awaited && job.since <= now)
        };
        drop(self.has_finished.wait_while(self.state(), is_busy));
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
