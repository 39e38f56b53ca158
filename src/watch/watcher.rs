//! Keeps the operating system's watches in step with the folders, and knows where there are none.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};
use std::time::Instant;

use notify::{Config, ErrorKind, EventKindMask, PathOp, RecommendedWatcher, Watcher as _};

use super::filter::{EventFilter, Notice};
use super::flood::FloodDetector;
use super::mounts::{self, Mount};
use super::walk::{self, Folder};
use crate::catalog::Scope;
use crate::disk::links;

const WATCH_LIMIT: &str = "the system's limit on watches is reached, so folders here are only polled; \
    raise it (on Linux, `sysctl fs.inotify.max_user_watches` and `max_user_instances`)";

/// inotify reports when a writer closes a file, and costs a watch for each folder.
/// FSEvents does neither, and allows only a few recursive roots.
pub fn has_close_events() -> bool {
    cfg!(target_os = "linux") && !crate::faults::is_set("portable-events")
}

pub struct Watcher {
    events: Result<RecommendedWatcher, String>,
    filter: Arc<RwLock<EventFilter>>,
    scope: Arc<Scope>,
    watched: BTreeSet<PathBuf>,
    mounts: BTreeSet<Mount>,
    /// Folders that cannot be watched or read, and why.
    pub lost: BTreeMap<PathBuf, String>,
    /// Folders on file systems that do not report every change.
    pub silent: BTreeSet<PathBuf>,
}

impl Watcher {
    /// `notify` is called on the event thread. If the system gives no events at all, everything is polled.
    pub fn new(
        scope: Arc<Scope>,
        cookies: &Path,
        silent: &[PathBuf],
        notify: impl Fn(Notice) + Send + 'static,
    ) -> Self {
        let filter = EventFilter {
            scope: scope.clone(),
            targets: Default::default(),
            cookies: cookies.to_owned(),
            aliases: Default::default(),
        };
        let filter = Arc::new(RwLock::new(filter));
        let shared = filter.clone();
        let mut notices = Vec::new();
        let mut detector = FloodDetector::default();
        let handler = move |event: notify::Result<notify::Event>| {
            let Ok(event) = event.inspect_err(|error| tracing::debug!("file events: {error}")) else {
                return;
            };
            shared.read().unwrap_or_else(PoisonError::into_inner).add_notices(&event, &mut notices);
            if notices.is_empty()
                && let Some(folder) = event.paths.first().and_then(|path| path.parent())
                && detector.floods(folder, Instant::now())
            {
                notices.push(Notice::Flood(folder.to_owned()));
            }
            notices.drain(..).for_each(&notify);
        };
        let closes = if has_close_events() { EventKindMask::ACCESS_CLOSE } else { EventKindMask::empty() };
        let config =
            Config::default().with_event_kinds(EventKindMask::CORE | closes).with_follow_symlinks(false);
        let events = RecommendedWatcher::new(handler, config)
            .map_err(|error| format!("there are no file events ({error}), so folders here are only polled"));
        let mounts = mounts::all();
        let volumes = mounts.iter().map(|mount| mount.folder.as_path()).filter(|folder| scope.enters(folder));
        let bases = scope.bases().chain(volumes).filter(|base| scope.contains(base) && is_silent(base));
        let silent = bases.map(Path::to_owned).chain(silent.iter().cloned()).collect();
        let mut watcher =
            Self { events, filter, scope, watched: BTreeSet::new(), mounts, lost: BTreeMap::new(), silent };
        watcher.watch(Folder::at(cookies).as_slice());
        watcher
    }

    pub fn set_scope(&mut self, scope: Arc<Scope>) {
        self.filter().scope = scope.clone();
        self.scope = scope;
    }

    /// The outermost folders in which a change might bring no event.
    pub fn polled(&self) -> Vec<PathBuf> {
        let all: BTreeSet<&PathBuf> = self.lost.keys().chain(&self.silent).collect();
        let mut outermost: Vec<PathBuf> = all.into_iter().cloned().collect();
        outermost.dedup_by(|inner, outer| inner.starts_with(outer));
        outermost
    }

    /// Whether a volume that matters has been mounted or unmounted since the last call.
    pub fn has_other_mounts(&mut self) -> bool {
        let old = std::mem::replace(&mut self.mounts, mounts::all());
        old.symmetric_difference(&self.mounts).any(|Mount { folder, .. }| {
            self.scope.enters(folder)
                || self.filter().targets.contains(folder)
                || self.watched.iter().any(|watched| watched.starts_with(folder))
        })
    }

    /// Watches the folder and all below it, and returns the guarded files there.
    pub fn scan(&mut self, folder: &Path) -> Vec<PathBuf> {
        let folder = folder.ancestors().find(|above| !links::is_too_long(above)).unwrap_or(folder);
        self.lost.retain(|lost, _| !lost.starts_with(folder));
        let found = walk::below(&self.scope.clone(), folder, &mut |level| self.watch(level));
        self.lost.extend(found.skipped);
        found.files
    }

    /// Drops the watches at and below a folder that has moved or gone.
    pub fn forget(&mut self, folder: &Path) {
        let below = self.watched.range(folder.to_owned()..).take_while(|watched| watched.starts_with(folder));
        let stale: Vec<PathBuf> = below.cloned().collect();
        for path in &stale {
            self.watched.remove(path);
        }
        self.update(stale.into_iter().map(PathOp::unwatch).collect());
        self.filter().aliases.retain(|_, names| {
            names.retain(|name| !name.starts_with(folder));
            !names.is_empty()
        });
    }

    /// Drops one folder's watch until the next scan, unless agents look there by name. Returns whether it did.
    pub fn mute(&mut self, folder: &Path) -> bool {
        let is_needed = {
            let filter = self.filter();
            filter.aliases.contains_key(folder)
                || filter.targets.iter().any(|target| target.parent() == Some(folder))
        };
        let mutes =
            has_close_events() && !is_needed && !self.scope.follows(folder) && self.watched.remove(folder);
        if mutes {
            self.update(vec![PathOp::unwatch(folder)]);
        }
        mutes
    }

    /// Also reports changes to these files.
    pub fn follow(&mut self, targets: &[PathBuf]) {
        self.filter().targets.extend(targets.iter().cloned());
        let folders: Vec<Folder> = targets.iter().filter_map(|target| Folder::at(target.parent()?)).collect();
        self.watch(&folders);
    }

    fn filter(&self) -> RwLockWriteGuard<'_, EventFilter> {
        self.filter.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn watch(&mut self, folders: &[Folder]) {
        let mut operations = Vec::new();
        for Folder { path, real } in folders {
            if path != real {
                let mut filter = self.filter();
                let names = filter.aliases.entry(real.clone()).or_default();
                if !names.contains(path) {
                    names.push(path.clone());
                }
            }
            let is_recursive = |folder: &Path| !has_close_events() && self.scope.contains(folder);
            let is_covered = !has_close_events()
                && real.ancestors().any(|above| is_recursive(above) && self.watched.contains(above));
            if !is_covered && self.watched.insert(real.clone()) {
                let watch =
                    if is_recursive(real) { PathOp::watch_recursive } else { PathOp::watch_non_recursive };
                operations.push(watch(real));
            }
        }
        self.update(operations);
    }

    fn update(&mut self, mut operations: Vec<PathOp>) {
        while !operations.is_empty() {
            let Ok(events) = &mut self.events else {
                return self.lose(operations, self.events.as_ref().err().cloned());
            };
            let Err(error) = events.update_paths(operations) else { return };
            operations = error.remaining;
            let mut failed = Vec::from_iter(error.origin);
            let cause = match error.source.kind {
                ErrorKind::MaxFilesWatch => {
                    failed.append(&mut operations);
                    Some(WATCH_LIMIT.to_owned())
                }
                ErrorKind::PathNotFound | ErrorKind::WatchNotFound => None,
                _ => Some(format!("the folder cannot be watched: {}", error.source)),
            };
            self.lose(failed, cause);
        }
    }

    fn lose(&mut self, operations: Vec<PathOp>, cause: Option<String>) {
        for operation in operations {
            let PathOp::Watch(folder, _) = operation else { continue };
            self.watched.remove(&folder);
            // A folder above the guarded ones is no gap, because the sweep checks its files.
            if let Some(cause) = cause.as_ref().filter(|_| self.scope.contains(&folder) && folder.exists()) {
                self.lost.insert(folder, cause.clone());
            }
        }
    }
}

/// Network and virtual machine file systems accept a watch, but say nothing of writes from the other side.
#[cfg(target_os = "linux")]
fn is_silent(folder: &Path) -> bool {
    const NFS: u32 = 0x6969;
    const SMB: [u32; 3] = [0x517b, 0xff53_4d42, 0xfe53_4d42];
    const PLAN9: u32 = 0x0102_1997;
    const FUSE: u32 = 0x6573_5546;
    const CEPH: u32 = 0x00c3_6400;
    const VIRTUALBOX: u32 = 0x786f_4256;
    let kinds = [NFS, PLAN9, FUSE, CEPH, VIRTUALBOX].into_iter().chain(SMB);
    rustix::fs::statfs(folder).is_ok_and(|system| kinds.into_iter().any(|kind| system.f_type as u32 == kind))
}

#[cfg(not(target_os = "linux"))]
fn is_silent(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|system| system.f_flags & libc::MNT_LOCAL as u32 == 0)
}
