//! Takes paths off the queue and has the guard check them.

use std::time::{Duration, Instant};

use super::queue::{Job, Lane};
use super::scanner::Task;
use super::shared::Shared;
use crate::disk::Stamp;
use crate::engine::{Engine, Outcome};
use crate::inert;
use crate::model::{Action, Trigger, Writer};
use crate::store::Retry;

const BULK_BYTES: u64 = 64 << 10;
/// The harmless jobs of a burst wait this long, so that the workers first look through the others.
const SORTING_TIME: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);

pub fn work(mut engine: Engine, shared: &Shared, lane: Lane) {
    while let Some(job) = shared.queue.take(lane) {
        engine.set_setup(shared.setup().clone());
        let move_to =
            |lane, delay| shared.queue.finish(&job, vec![Job { lane, due: job.due + delay, ..job.clone() }]);
        if job.lane != Lane::Bulk && Stamp::at(&job.path).is_some_and(|stamp| stamp.size > BULK_BYTES) {
            move_to(Lane::Bulk, Duration::ZERO);
        } else if job.lane == Lane::Fresh && shared.queue.is_crowded() && engine.can_wait(&job.path) {
            move_to(Lane::Ordinary, SORTING_TIME);
        } else {
            shared.queue.finish(&job, check(&engine, shared, &job));
            shared.dispatcher.wake();
        }
    }
}

/// Returns the jobs that the check leads to.
fn check(engine: &Engine, shared: &Shared, job: &Job) -> Vec<Job> {
    let later =
        |delay| Job { is_awaited: false, since: Instant::now() + delay, ..Job::new(job.path.clone(), delay) };
    let Outcome { retry, follow } = match engine.check(&job.path, Trigger::Change, job.since.elapsed()) {
        Ok(outcome) => outcome,
        Err(error) => {
            let cause = format!("a change could not be handled, and the file was left as it is: {error:#}");
            if shared.state().failures.insert(job.path.clone(), cause.clone()).is_none() {
                tracing::error!("{}: {}", inert::path(&job.path), inert::line(&cause));
                shared.dispatcher.failure(&job.path, &cause);
            }
            return vec![later(RETRY)];
        }
    };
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
    let known = known.unwrap_or_default();
    let new: Vec<_> = follow.into_iter().filter(|target| !known.contains(target)).collect();
    if !new.is_empty() {
        next.extend(new.iter().map(|path| Job { path: path.clone(), lane: Lane::Fresh, ..job.clone() }));
        shared.ask(Task::Follow(new));
    }
    next
}
