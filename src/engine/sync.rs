//! Handles changes here and now, with no help from a daemon.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use super::Engine;
use crate::model::Trigger;
use crate::store::Retry;
use crate::watch::walk;

impl Engine {
    /// Handles every change made so far. `progress` gets the number of checks done and the number due.
    pub fn sync(&self, progress: &dyn Fn(usize, usize)) -> Result<()> {
        let mut paths = walk::everything(&self.setup.scope, &mut |_| ()).files;
        paths.extend(self.journal.known_paths(Path::new("/"))?);
        self.sync_reporting(paths, Trigger::Change, progress)?;
        self.sync_additions(Trigger::Change)?;
        self.end_widening()?;
        self.upkeep()
    }

    pub fn sync_path(&self, path: &Path) -> Result<()> {
        self.sync_paths([path.to_owned()], Trigger::Change)
    }

    /// Checks the paths and all that they refer to, and returns once each has settled.
    pub(super) fn sync_paths(
        &self,
        paths: impl IntoIterator<Item = PathBuf>,
        trigger: Trigger,
    ) -> Result<()> {
        self.sync_reporting(paths, trigger, &|_, _| ())
    }

    fn sync_reporting(
        &self,
        paths: impl IntoIterator<Item = PathBuf>,
        trigger: Trigger,
        progress: &dyn Fn(usize, usize),
    ) -> Result<()> {
        let mut done = 0;
        let (mut queued, mut followed) = (HashSet::new(), HashSet::new());
        let mut queue: VecDeque<(PathBuf, Option<(Instant, Instant)>)> =
            paths.into_iter().filter(|path| queued.insert(path.clone())).map(|path| (path, None)).collect();
        while let Some((path, waiting)) = queue.pop_front() {
            progress(done, done + 1 + queue.len());
            done += 1;
            let (since, due) = waiting.unwrap_or((Instant::now(), Instant::now()));
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            queued.remove(&path);
            let outcome = self.check(&path, trigger, since.elapsed())?;
            // A target is checked after each file that leads to it, since any of them may be what guards it.
            let new = outcome.follow.into_iter().filter(|next| followed.insert((path.clone(), next.clone())));
            let new = new.filter(|next| queued.insert(next.clone()));
            queue.extend(new.map(|next| (next, None)));
            if let Some(Retry::Unsettled(delay)) = outcome.retry {
                queue.push_back((path, Some((since, Instant::now() + delay))));
            }
        }
        Ok(())
    }
}
