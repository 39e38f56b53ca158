//! Takes paths off the queue and has the guard check them.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::crashes::{Marker, SET_ASIDE};
use super::queue::{Job, Lane};
use super::scanner::Task;
use super::shared::Shared;
use crate::disk::Stamp;
use crate::engine::{Engine, Outcome};
use crate::inert;
use crate::model::{Action, Trigger, Writer};
use crate::store::Retry;

const BULK_BYTES: u64 = 64 << 10;
/// This is lower, because a target is judged whole, and a guarded file only where it changed.
const BULK_IMPORT_BYTES: u64 = 8 << 10;
/// The harmless jobs of a burst wait this long, so that the workers first look through the others.
const SORTING_TIME: Duration = Duration::from_millis(100);
/// A worker that runs out of jobs gives memory back, if it has worked this long since it last did.
const LONG_WORK: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(1);

pub fn work(mut engine: Engine, shared: &Shared, lane: Lane, marker: &Marker) {
    let mut busy = Duration::ZERO;
    while let Some(job) = shared.queue.take(lane) {
        engine.set_setup(shared.setup().clone());
        // Nothing watches the policy's folder, and a change must not be judged by the old policy.
        if engine.setup().policy.is_outdated() && engine.reload().is_ok() {
            shared.ask(Task::ConfigChanged);
        }
        let move_to =
            |lane, delay| shared.queue.finish(&job, vec![Job { lane, due: job.due + delay, ..job.clone() }]);
        // If the journal cannot take the gap, the file is still left alone.
        if shared.suspects.is_set_aside(&job.path) && engine.set_aside(&job.path, SET_ASIDE).unwrap_or(true) {
            shared.queue.finish(&job, Vec::new());
            shared.dispatcher.wake();
        } else if job.lane == Lane::Fresh
            && shared.queue.is_crowded()
            && marker.during(&job.path, || is_small(&job.path) && engine.can_wait(&job.path))
        {
            move_to(Lane::Ordinary, SORTING_TIME);
        } else if job.lane != Lane::Bulk && marker.during(&job.path, || is_bulk(&engine, &job.path)) {
            move_to(Lane::Bulk, Duration::ZERO);
        } else {
            let started = Instant::now();
            let next = marker.during(&job.path, || check(&engine, shared, &job));
            // A check that waits for a writer has not come as far as the one that died.
            if next.iter().all(|next| next.path != job.path || !next.is_awaited) {
                shared.suspects.clear(&job.path);
            }
            shared.queue.finish(&job, next);
            shared.dispatcher.wake();
            busy += started.elapsed();
            if busy >= LONG_WORK && shared.queue.is_idle(job.lane) {
                busy = Duration::ZERO;
                engine.journal().release_memory();
                crate::system::release_free_memory();
                crate::system::release_constants();
            }
        }
    }
}

fn is_small(path: &Path) -> bool {
    Stamp::at(path).is_none_or(|stamp| stamp.size <= BULK_BYTES)
}

fn is_bulk(engine: &Engine, path: &Path) -> bool {
    !is_small(path) || engine.import_bytes(path) > BULK_IMPORT_BYTES
}

/// Returns the jobs that the check leads to.
fn check(engine: &Engine, shared: &Shared, job: &Job) -> Vec<Job> {
    crate::faults::crash_on(&job.path);
    let later =
        |delay| Job { is_awaited: false, since: Instant::now() + delay, ..Job::new(job.path.clone(), delay) };
    let Outcome { retry, follow, ordered, has_new_additions } =
        match engine.check(&job.path, Trigger::Change, job.since.elapsed()) {
            Ok(outcome) => outcome,
            Err(error) => {
                let cause =
                    format!("a change could not be handled, and the file was left as it is: {error:#}");
                if shared.state().failures.insert(job.path.clone(), cause.clone()).is_none() {
                    tracing::error!("{}: {}", inert::path(&job.path), inert::line(&cause));
                    shared.dispatcher.failure(&job.path, &cause);
                }
                return vec![later(RETRY)];
            }
        };
    if has_new_additions {
        shared.add_files();
    }
    let note = shared.state().failures.get(&job.path).map(|cause| format!("until now, {cause}"));
    if let Some(note) = note
        && engine.journal().note(Some(&job.path), Action::Unguarded, &Writer::default(), &note).is_ok()
    {
        shared.state().failures.remove(&job.path);
    }
    let mut next = Vec::from_iter(retry.map(|retry| match retry {
        Retry::Unsettled(delay) => Job { due: Instant::now() + delay, lane: Lane::Fresh, ..job.clone() },
        Retry::Later(delay) => later(delay),
    }));
    let known = match follow.is_empty() {
        true => shared.state().followed.remove(&job.path),
        false => shared.state().followed.insert(job.path.clone(), follow.clone()),
    };
    let (known, follow) = (HashSet::<_>::from_iter(known.unwrap_or_default()), HashSet::from_iter(follow));
    // A target that was dropped is checked too, which ends its gap and drops what only it led to.
    let mut changed: Vec<_> = follow.symmetric_difference(&known).cloned().collect();
    let were_ordered = match ordered.is_empty() {
        true => shared.state().ordered.remove(&job.path),
        false => shared.state().ordered.insert(job.path.clone(), ordered.iter().cloned().collect()),
    };
    // So is a document that is now imported, since its own imports begin to count.
    changed.extend(were_ordered.unwrap_or_default().difference(&ordered.into_iter().collect()).cloned());
    next.extend(Job::for_targets(changed).map(|target| Job { is_followed: true, ..target }));
    let new: Vec<_> = follow.difference(&known).cloned().collect();
    if !new.is_empty() {
        shared.ask(Task::Follow(new));
    }
    next
}
