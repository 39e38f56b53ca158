//! Catches writers in the act.
//!
//! File events carry no PID, and most writers are done in under a millisecond. So the process
//! table is glimpsed on the event thread, and what was seen is weighed when the change is judged.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use super::Writer;
use super::lineage::OWN;
use super::scene::{Scene, Stamp};
use super::table::Table;
use super::weigh::{Case, Earlier};
use crate::system::cpu_time;

// These three are processor time, so that a look sees as much on a busy machine as on an idle one.
const GLIMPSE_TIME: Duration = Duration::from_micros(300);
const IDENTIFY_TIME: Duration = Duration::from_micros(700);
const HOLDER_TIME: Duration = Duration::from_millis(50);
const LOOKS_PER_CHANGE: u32 = 6;
/// Looks may run this far ahead of their share of the time, which is one part in `SHARE`.
const BURST: Duration = Duration::from_millis(40);
const SHARE: u32 = 4;
/// After this, what runs now says nothing about an event.
const TRAIL_LIFE: Duration = Duration::from_secs(1);
const SCENE_LIFE: Duration = Duration::from_secs(60);
const MAX_NEW_PROCESSES: usize = 256;
const MAX_NEARBY: usize = 16;
const MAX_PATHS: usize = 4096;

/// Keeps what was seen of each changing file until [`Witness::identify`] asks.
#[derive(Default)]
pub struct Witness {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    table: Table,
    scenes: HashMap<PathBuf, Scene>,
    earlier: HashMap<PathBuf, Earlier>,
    /// When the time spent on looks will have been earned.
    paid_until: Option<Instant>,
}

impl Witness {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads the whole process table, which a glimpse has no time for. Call it at start and now
    /// and then, off the event thread, so that long-running writers are known before they write.
    pub fn survey(&self) {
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
    pub fn glimpse(&self, path: &Path) {
        self.state().glimpse(path, None, |_| ());
    }

    /// Call in place of [`Witness::glimpse`] when a writer closes `path`. Counting these shows a
    /// second writer that was too quick to be seen.
    pub fn glimpse_closed(&self, path: &Path) {
        let mut state = self.state();
        state.glimpse(path, None, |_| ());
        if let Some(scene) = state.scenes.get_mut(path) {
            scene.note_close();
        }
    }

    /// Call for an event on a file that is, or may be, renamed onto `target`.
    pub fn glimpse_temporary(&self, temporary: &Path, target: &Path) {
        let pid = pid_in_name(temporary, target);
        let mut state = self.state();
        state.glimpse(target, pid, |scene| scene.use_temporary(temporary));
        let State { table, scenes, .. } = &mut *state;
        if let Some(scene) = scenes.get_mut(target).filter(|scene| scene.named.is_none()) {
            let process = pid.and_then(|pid| table.member(pid));
            scene.named = process.map(|process| table.lineage(process));
        }
    }

    /// A glimpse can run out of time among many processes. A writer that still has the file open is
    /// worth a longer look, since no rewrite can have a lease until it is done.
    pub fn look_for_holder(&self, path: &Path, is_open: impl FnOnce() -> bool) {
        let is_seen =
            self.state().scenes.get(path).is_some_and(|scene| scene.closes > 0 || !scene.holders.is_empty());
        if is_seen || !is_open() {
            return;
        }
        let mut state = self.state();
        let mut scene = state.scenes.remove(path).unwrap_or_else(|| Scene::new(path));
        let deadline = cpu_time() + HOLDER_TIME;
        scene.last_event = Instant::now();
        scene.look(&mut state.table, &[], true, deadline);
        scene.note_stamp();
        state.scenes.insert(path.to_owned(), scene);
    }

    /// Who made the change to `path` that is being judged. Uses up the glimpses of it.
    pub fn identify(&self, path: &Path, project: &Path) -> Writer {
        let mut state = self.state();
        let mut earlier = state.earlier.remove(path).unwrap_or_default();
        let mut scene = state.scenes.remove(path);
        let now = Stamp::of(path);
        let mut writer = Writer::default();
        if let Some(scene) = scene.as_mut().filter(|scene| scene.explains(now)) {
            scene.recheck_holders();
            let weigh = |scene: &Scene, last_chance: bool| {
                let case = Case { scene, earlier: &earlier, now, project };
                case.proven().or_else(|| last_chance.then(|| case.likeliest()))
            };
            let found = weigh(scene, false).or_else(|| {
                if scene.last_event.elapsed() < TRAIL_LIFE {
                    state.look(scene, &[], true);
                }
                weigh(scene, true)
            });
            writer = found.unwrap_or_default();
        }
        if let Some(process) = &writer.process {
            earlier.writer = Some(process.pid);
        }
        state.settle(path, scene, earlier, now);
        writer
    }

    /// Drops the glimpses of an event that turned out to be no change.
    pub fn forget(&self, path: &Path) {
        let mut state = self.state();
        let earlier = state.earlier.remove(path).unwrap_or_default();
        let scene = state.scenes.remove(path);
        state.settle(path, scene, earlier, Stamp::of(path));
    }
}

impl State {
    fn glimpse(&mut self, path: &Path, hint: Option<u32>, note: impl FnOnce(&mut Scene)) {
        let is_live = |scene: &Scene| scene.last_event.elapsed() < SCENE_LIFE;
        let known = self.scenes.remove(path).filter(is_live);
        let mut scene = known.unwrap_or_else(|| Scene::new(path));
        scene.last_event = Instant::now();
        note(&mut scene);
        if scene.looks < LOOKS_PER_CHANGE {
            let earlier = self.earlier.get(path);
            let holders = earlier.iter().flat_map(|earlier| &earlier.holders);
            let hints: Vec<u32> = (hint.into_iter().chain(holders.map(|(id, _)| id.pid)))
                .chain(earlier.and_then(|earlier| earlier.writer))
                .collect();
            self.look(&mut scene, &hints, false);
        }
        scene.note_stamp();
        if self.scenes.len() >= MAX_PATHS {
            self.scenes.retain(|_, scene| scene.last_event.elapsed() < TRAIL_LIFE);
        }
        if self.scenes.len() < MAX_PATHS {
            self.scenes.insert(path.to_owned(), scene);
        }
    }

    /// Looks, unless a storm of events has used up the time for it.
    fn look(&mut self, scene: &mut Scene, hints: &[u32], thorough: bool) {
        let start = Instant::now();
        let paid_until = self.paid_until.map_or(start, |time| time.max(start));
        if paid_until - start > BURST {
            return;
        }
        let allowed = if thorough { IDENTIFY_TIME } else { GLIMPSE_TIME };
        let used = cpu_time();
        let hints = if thorough { &self.nearby(&scene.path) } else { hints };
        scene.look(&mut self.table, hints, thorough, used + allowed);
        self.paid_until = Some(paid_until + (cpu_time() - used).min(allowed) * SHARE);
    }

    /// The processes that work near `path`. Those started elsewhere since must not crowd them out of a look.
    fn nearby(&mut self, path: &Path) -> Vec<u32> {
        self.table.begin();
        self.table.list();
        for pid in self.table.unread().into_iter().take(MAX_NEW_PROCESSES) {
            self.table.member(pid);
        }
        self.table.near(path).into_iter().take(MAX_NEARBY).collect()
    }

    fn settle(&mut self, path: &Path, scene: Option<Scene>, mut earlier: Earlier, now: Option<Stamp>) {
        earlier.file = now;
        let went_on = scene.as_ref().is_some_and(|scene| scene.went_on(now));
        if went_on {
            earlier.crowded = Some(Instant::now());
        }
        if let Some(scene) = scene {
            let holders = scene.holders.iter().filter(|holder| !holder.released);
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
