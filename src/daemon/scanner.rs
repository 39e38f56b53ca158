//! Owns the watches, and finds by sweep, poll and rescan the changes that bring no event.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::queue::Job;
use super::shared::Shared;
use crate::catalog::Added;
use crate::disk::Stamp;
use crate::engine::Engine;
use crate::inert;
use crate::journal::{Gap, Index};
use crate::model::{Action, Writer};
use crate::watch::Watcher;

/// A sweep looks at each known file, because a write through a hard link or a memory map sends no event.
const SWEEP_EVERY: Duration = Duration::from_secs(15);
const RESCAN_EVERY: Duration = Duration::from_secs(30 * 60);
const UPKEEP_EVERY: Duration = Duration::from_secs(60);
/// New folders wait while the scanner adds to a search index.
const INDEXING_TIME: Duration = Duration::from_millis(200);
/// They also wait while it packs the versions of an earlier format.
const PACKING_TIME: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_secs(2);
/// The pause after a poll is at least this many times as long as the poll, which limits the load.
const POLL_PAUSE_FACTOR: u32 = 20;
/// Each event costs its writer time, so a flooded folder with no guarded file is unwatched for this long.
const MUTE_TIME: Duration = Duration::from_millis(250);
/// A configuration file that is read in the middle of a save would seem empty.
const CONFIG_SETTLE: Duration = Duration::from_millis(150);

pub enum Task {
    Folder {
        path: PathBuf,
        is_new: bool,
    },
    Follow(Vec<PathBuf>),
    Flood(PathBuf),
    Rescan,
    MountsChanged,
    ConfigChanged,
    Reload,
    /// A settings file may have come to name other files.
    Additions,
    /// Every file has been checked once.
    CaughtUp(mpsc::Sender<()>),
    /// Answered once the watches are up.
    Ping(mpsc::Sender<()>),
    Sweep {
        rescan: bool,
        done: mpsc::Sender<()>,
    },
}

impl Task {
    /// Whether it may find changed files.
    pub fn is_search(&self) -> bool {
        matches!(self, Self::Folder { .. } | Self::Rescan | Self::Additions)
    }
}

pub struct Scanner {
    engine: Engine,
    shared: Arc<Shared>,
    watcher: Option<Watcher>,
    /// How each path looked when it was last queued from here.
    stamps: HashMap<PathBuf, [Option<Stamp>; 2]>,
    config_stamp: Option<Stamp>,
    /// Flooded folders, each with the time to look at it again, soonest first.
    muted: VecDeque<(Instant, PathBuf)>,
    next_sweep: Instant,
    next_poll: Instant,
    next_rescan: Instant,
    next_upkeep: Instant,
}

impl Scanner {
    pub fn new(engine: Engine, shared: Arc<Shared>) -> Self {
        let now = Instant::now();
        Self {
            config_stamp: Stamp::at(&engine.dirs().config_file),
            engine,
            shared,
            watcher: None,
            stamps: HashMap::new(),
            muted: VecDeque::new(),
            next_sweep: now + SWEEP_EVERY,
            next_poll: now,
            next_rescan: now,
            next_upkeep: now + UPKEEP_EVERY,
        }
    }

    pub fn work(mut self, inbox: &mpsc::Receiver<Task>) {
        self.engine.witness().read_process_table();
        loop {
            let result = self.do_timed_work();
            self.publish(result);
            let is_polling = self.watcher.as_ref().is_some_and(|watcher| !watcher.polled().is_empty());
            let due = if is_polling { self.next_sweep.min(self.next_poll) } else { self.next_sweep };
            let due = self.muted.front().map_or(due, |(time, _)| due.min(*time));
            if let Ok(task) = inbox.recv_timeout(due.saturating_duration_since(Instant::now())) {
                let is_search = task.is_search();
                self.handle(task);
                self.shared.unsearched.fetch_sub(is_search.into(), Ordering::SeqCst);
            }
        }
    }

    fn handle(&mut self, task: Task) {
        let mut waiter = None;
        let result = match task {
            Task::Folder { path, is_new } => {
                if let Some(watcher) = self.watcher.as_mut().filter(|_| !is_new) {
                    watcher.forget(&path);
                }
                self.scan(&path)
            }
            Task::Follow(targets) => {
                self.watcher.iter_mut().for_each(|watcher| watcher.follow(&targets));
                // A target may have changed between its check and its watch.
                Job::for_targets(targets).for_each(|job| self.shared.queue.push(job));
                Ok(())
            }
            Task::Flood(folder) => self.mute(folder),
            Task::MountsChanged => self.follow_mounts(),
            Task::Rescan => self.rescan(),
            Task::ConfigChanged => {
                self.next_sweep = Instant::now() + CONFIG_SETTLE;
                Ok(())
            }
            Task::Reload => self.reload(),
            Task::Additions => self.follow_additions(),
            Task::CaughtUp(done) => {
                waiter = Some(done);
                self.engine.end_widening()
            }
            Task::Ping(done) => return drop(done),
            Task::Sweep { rescan, done } => {
                waiter = Some(done);
                let looked = if rescan { self.scan(Path::new("/")) } else { self.poll() };
                let looked = looked.and_then(|()| self.unmute(Instant::now() + MUTE_TIME));
                looked.and_then(|()| self.sweep()).and_then(|()| self.upkeep())
            }
        };
        self.publish(result);
        drop(waiter);
    }

    fn do_timed_work(&mut self) -> Result<()> {
        let now = Instant::now();
        if now >= self.next_rescan {
            self.rescan()?;
        }
        self.unmute(now)?;
        if now >= self.next_poll {
            self.poll()?;
        }
        if now >= self.next_sweep {
            self.engine.witness().read_process_table();
            self.sweep()?;
        }
        if now >= self.next_upkeep {
            self.next_upkeep = now + UPKEEP_EVERY;
            self.upkeep()?;
            for index in Index::ALL {
                // A search that finds an index behind brings it up to date itself.
                let _ = self.engine.journal().update_index(
                    index,
                    Some(Instant::now() + INDEXING_TIME),
                    &|_, _| (),
                );
            }
        }
        Ok(())
    }

    fn upkeep(&self) -> Result<()> {
        // On a full disk the versions stay whole, which loses nothing.
        let _ = self.engine.journal().pack_old_versions(Some(Instant::now() + PACKING_TIME));
        self.engine.upkeep()
    }

    fn reload(&mut self) -> Result<()> {
        self.config_stamp = Stamp::at(&self.engine.dirs().config_file);
        self.engine.enrol(&[], &Writer::default(), &|_, _| ())?;
        if let Some(problem) = &self.engine.setup().config_problem {
            tracing::warn!("the last good configuration stays in force: {}", inert::line(problem));
        }
        *self.shared.setup() = self.engine.setup().clone();
        self.shared.dispatcher.wake();
        // A new deny pattern is applied in the upkeep.
        self.next_upkeep = Instant::now();
        self.rescan()
    }

    /// Only the folders of new additions are searched, since a plugin's install brings several in a row.
    fn follow_additions(&mut self) -> Result<()> {
        let old = self.engine.setup().clone();
        let Some(setup) = old.with_new_additions(self.engine.journal())?.map(Arc::new) else { return Ok(()) };
        self.engine.set_setup(setup.clone());
        self.watcher.iter_mut().for_each(|watcher| watcher.set_scope(setup.scope.clone()));
        *self.shared.setup() = setup.clone();
        let new = setup.scope.additions().iter().filter(|addition| !old.scope.additions().contains(addition));
        // A name also counts above the folder of its addition.
        let folders = new.map(|addition| match addition.added {
            Added::Nested(_) => Path::new("/"),
            _ => &addition.folder,
        });
        for folder in BTreeSet::from_iter(folders) {
            // A file may have changed while it was not guarded.
            self.stamps.retain(|path, _| !path.starts_with(folder));
            // A folder that is still missing is noticed from the nearest one above it.
            self.scan(folder.ancestors().find(|above| above.is_dir()).unwrap_or(folder))?;
        }
        Ok(())
    }

    /// Starts again with new watches, since after lost events any of the old ones may be stale.
    fn rescan(&mut self) -> Result<()> {
        self.next_rescan = Instant::now() + RESCAN_EVERY;
        self.watcher = None;
        let (setup, shared) = (&self.engine.setup(), self.shared.clone());
        let notify = move |notice| shared.notice(notice);
        let silent: Vec<PathBuf> = setup.config.poll.iter().map(|folder| folder.0.clone()).collect();
        let mut watcher = Watcher::new(setup.scope.clone(), &self.shared.cookie_folder, &silent, notify);
        let mut targets = self.shared.config_names.clone();
        targets.extend(self.shared.state().followed.values().flatten().cloned());
        watcher.follow(&targets);
        self.watcher = Some(watcher);
        self.stamps.clear();
        self.scan(Path::new("/"))
    }

    /// A watch stays on the folder that a new volume covers, and ends with a volume that is unmounted.
    fn follow_mounts(&mut self) -> Result<()> {
        if self.watcher.as_mut().is_some_and(Watcher::has_other_mounts) { self.rescan() } else { Ok(()) }
    }

    fn scan(&mut self, folder: &Path) -> Result<()> {
        let found = self.watcher.as_mut().map(|watcher| watcher.scan(folder));
        self.queue_changed(found.unwrap_or_default());
        self.queue_changed(self.engine.journal().known_paths(folder)?);
        Ok(())
    }

    fn mute(&mut self, folder: PathBuf) -> Result<()> {
        if self.engine.journal().known_paths(&folder)?.is_empty()
            && self.watcher.as_mut().is_some_and(|watcher| watcher.mute(&folder))
        {
            self.muted.push_back((Instant::now() + MUTE_TIME, folder));
        }
        Ok(())
    }

    fn unmute(&mut self, due_by: Instant) -> Result<()> {
        while let Some((_, folder)) = self.muted.pop_front_if(|(time, _)| *time <= due_by) {
            // A folder inside may have been replaced unseen, leaving its watch stale.
            self.watcher.iter_mut().for_each(|watcher| watcher.forget(&folder));
            self.scan(&folder)?;
        }
        Ok(())
    }

    fn poll(&mut self) -> Result<()> {
        let started = Instant::now();
        let folders = self.watcher.as_ref().map(Watcher::polled).unwrap_or_default();
        let result = folders.iter().try_for_each(|folder| self.scan(folder));
        self.next_poll = Instant::now() + POLL_EVERY.max(started.elapsed() * POLL_PAUSE_FACTOR);
        result
    }

    fn sweep(&mut self) -> Result<()> {
        self.next_sweep = Instant::now() + SWEEP_EVERY;
        self.engine.journal().require_present()?;
        self.follow_mounts()?;
        if Stamp::at(&self.engine.dirs().config_file) != self.config_stamp
            || self.engine.setup().policy.is_outdated()
        {
            self.reload()?;
        }
        self.follow_additions()?;
        self.queue_changed(self.engine.journal().known_paths(Path::new("/"))?);
        let failed: Vec<PathBuf> = self.shared.state().failures.keys().cloned().collect();
        for path in self.engine.journal().unfinished_paths()?.into_iter().chain(failed) {
            self.shared.queue.push(Job::new(path, Duration::ZERO));
        }
        self.shared.dispatcher.wake();
        self.engine.journal().release_memory();
        crate::system::release_free_memory();
        Ok(())
    }

    /// Queues the paths that look different from last time.
    fn queue_changed(&mut self, paths: Vec<PathBuf>) {
        for path in paths {
            let stamps = stamps_of(&path);
            if self.stamps.get(&path) != Some(&stamps) {
                // A write within the same tick of the file system's clock would leave a stamp as it is.
                let is_recent = stamps.into_iter().flatten().any(is_within_tick);
                match is_recent || stamps[0].is_none() && path.is_symlink() {
                    true => self.stamps.remove(&path),
                    false => self.stamps.insert(path.clone(), stamps),
                };
                self.shared.queue.push(Job::new(path, Duration::ZERO));
            }
        }
    }

    /// Shows lost coverage in `status`, and journals it when it begins.
    fn publish(&self, result: Result<()>) {
        let Some(watcher) = &self.watcher else { return };
        let mut gaps: Vec<Gap> = Vec::new();
        for (folder, cause) in &watcher.lost {
            // One cause, such as the watch limit, can affect thousands of folders, so only a few are listed.
            if gaps.iter().filter(|gap| gap.cause == *cause).count() < 3 {
                gaps.push(Gap::new(folder, cause));
            }
        }
        let presence = self.engine.journal().require_present().map_err(Into::into);
        let errors = [result, presence].into_iter().filter_map(Result::err);
        gaps.extend(errors.map(|error| Gap::new(&self.engine.dirs().state, format!("{error:#}"))));
        gaps.dedup();
        let mut state = self.shared.state();
        state.health.polled = watcher.silent.iter().map(|folder| folder.display().to_string()).collect();
        let old = std::mem::replace(&mut state.health.gaps, gaps.clone());
        drop(state);
        if let Some(new) = gaps.iter().find(|gap| old.iter().all(|old| old.cause != gap.cause)) {
            let (journal, path) = (self.engine.journal(), Path::new(&new.path));
            match journal.alert(Some(path), Action::Unguarded, &Writer::default(), &new.cause) {
                Ok(()) => self.shared.dispatcher.wake(),
                Err(_) => self.shared.dispatcher.failure(path, &new.cause),
            }
        }
    }
}

/// The stamps of a file and of its SQLite log, since a commit can stay in the log for a long time.
/// An empty log does not count, because merely opening a database creates one.
fn stamps_of(path: &Path) -> [Option<Stamp>; 2] {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    [Stamp::at(path), Stamp::at(log.as_ref()).filter(|log| log.size > 0)]
}

fn is_within_tick(stamp: Stamp) -> bool {
    let (seconds, nanoseconds) = stamp.changed;
    let tick = if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
    let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.unsigned_abs(), nanoseconds as u32);
    changed.elapsed().is_ok_and(|age| age < tick)
}
