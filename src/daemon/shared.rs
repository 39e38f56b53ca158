//! What the daemon's threads share: the queue, the setup in force, health, and the sync point.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use super::control::Health;
use super::crashes::Suspects;
use super::queue::{Job, Queue};
use super::scanner::Task;
use crate::alert::Dispatcher;
use crate::engine::{Engine, MAX_ADDITION_ROUNDS};
use crate::journal::Gap;
use crate::setup::Setup;
use crate::watch::{self, FileEvent, Notice};
use crate::writer::Witness;

/// How long a file that is written but not closed may wait for its close.
const SETTLE: Duration = Duration::from_millis(20);
const COOKIE_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct State {
    /// Paths whose last check failed for a reason outside the file, such as a full disk.
    pub failures: BTreeMap<PathBuf, String>,
    /// What `status` shows, apart from the failures.
    pub health: Health,
    /// What each file was last seen to import or link to.
    pub followed: HashMap<PathBuf, Vec<PathBuf>>,
    /// Those of them that it only ordered read.
    pub ordered: HashMap<PathBuf, HashSet<PathBuf>>,
    cookies: HashMap<PathBuf, mpsc::Sender<()>>,
}

pub struct Shared {
    pub queue: Queue,
    pub suspects: Suspects,
    pub dispatcher: Dispatcher,
    pub cookie_folder: PathBuf,
    /// The configuration file's path, as given and with links resolved.
    pub config_names: Vec<PathBuf>,
    witness: Arc<Witness>,
    setup: Mutex<Arc<Setup>>,
    tasks: mpsc::Sender<Task>,
    state: Mutex<State>,
    last_cookie: AtomicU64,
    additions_asked: AtomicU64,
    /// How many searches of folders the scanner has yet to make.
    pub unsearched: AtomicUsize,
}

impl Shared {
    pub fn new(engine: &Engine, tasks: mpsc::Sender<Task>, dispatcher: Dispatcher) -> Self {
        let (cookie_folder, config) = (engine.dirs().state.join("cookies"), &engine.dirs().config_file);
        let _ = fs::remove_dir_all(&cookie_folder);
        // These folders exist only to be watched. If that fails, `sync` and the sweep still find every change.
        let _ = (fs::create_dir_all(&cookie_folder), config.parent().map(fs::create_dir_all));
        Self {
            queue: Queue::default(),
            suspects: Suspects::load(&engine.dirs().state),
            dispatcher,
            cookie_folder,
            config_names: [config.clone()].into_iter().chain(fs::canonicalize(config)).collect(),
            witness: engine.witness().clone(),
            setup: Mutex::new(engine.setup().clone()),
            tasks,
            state: Mutex::default(),
            last_cookie: AtomicU64::new(0),
            additions_asked: AtomicU64::new(0),
            unsearched: AtomicUsize::new(0),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn setup(&self) -> MutexGuard<'_, Arc<Setup>> {
        self.setup.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn ask(&self, task: Task) {
        self.unsearched.fetch_add(task.is_search().into(), Ordering::SeqCst);
        // The scanner lives as long as the process.
        let _ = self.tasks.send(task);
    }

    /// Runs on the event thread, which must never block for long.
    pub fn notice(&self, notice: Notice) {
        match notice {
            Notice::File(path, _) if path.parent() == Some(&self.cookie_folder) => {
                if let Some(seen) = self.state().cookies.remove(&path) {
                    let _ = seen.send(());
                }
            }
            Notice::File(path, _) if self.config_names.contains(&path) => self.ask(Task::ConfigChanged),
            Notice::File(path, FileEvent::Closed) => {
                self.witness.observe_close(&path, || self.queue.push(Job::new(path.clone(), Duration::ZERO)));
            }
            Notice::File(path, event) => {
                self.witness.observe(&path);
                let delay = if event == FileEvent::Writing { SETTLE } else { Duration::ZERO };
                self.queue.push(Job::new(path, delay));
            }
            Notice::Temporary { temporary, target } => self.witness.observe_temporary(&temporary, &target),
            Notice::Folder { path, is_new } => self.ask(Task::Folder { path, is_new }),
            Notice::Flood(folder) => self.ask(Task::Flood(folder)),
            Notice::Overflow => self.ask(Task::Rescan),
        }
    }

    /// Returns once every change made before the call is handled.
    pub fn sync(&self) {
        self.ask_and_wait(Task::Ping);
        // inotify is ordered, so once our own file is reported, all earlier changes have been.
        let rescan = !(watch::has_close_events() && self.await_cookie());
        self.ask_and_wait(|done| Task::Sweep { rescan, done });
        self.queue.wait();
        // What was just checked may have added files, and those may add more.
        for _ in 0..MAX_ADDITION_ROUNDS {
            let asked = self.additions_asked.load(Ordering::SeqCst);
            self.ask_and_wait(Task::Ping);
            self.queue.wait();
            if asked == self.additions_asked.load(Ordering::SeqCst) {
                break;
            }
        }
    }

    /// Has the scanner bring in what a settings file has come to name.
    pub fn add_files(&self) {
        self.ask(Task::Additions);
        self.additions_asked.fetch_add(1, Ordering::SeqCst);
    }

    fn ask_and_wait(&self, task: impl FnOnce(mpsc::Sender<()>) -> Task) {
        let (done, finished) = mpsc::channel();
        self.ask(task(done));
        let _ = finished.recv();
    }

    fn await_cookie(&self) -> bool {
        let cookie = self.cookie_folder.join(self.last_cookie.fetch_add(1, Ordering::Relaxed).to_string());
        let (sender, seen) = mpsc::channel();
        self.state().cookies.insert(cookie.clone(), sender);
        let was_seen = File::create(&cookie).is_ok() && seen.recv_timeout(COOKIE_WAIT).is_ok();
        self.state().cookies.remove(&cookie);
        let _ = fs::remove_file(cookie);
        was_seen
    }

    pub fn become_ready(&self) {
        crate::detect::warm_up();
        // The encoder has made a copy of its weights, and never reads those in the binary again.
        crate::system::release_constants();
        self.sync();
        self.ask_and_wait(Task::CaughtUp);
        self.state().health.ready = true;
        crate::service::lifecycle::ready();
        let folders = self.setup().scope.roots().len();
        tracing::info!(
            "guarding the agents' own folders and {folders} of yours; `ctxwarden status` has the details"
        );
    }

    pub fn health(&self) -> Health {
        // A search queues its files before it stops counting, so this order misses none.
        let backlog = self.unsearched.load(Ordering::SeqCst) + self.queue.backlog();
        let state = self.state();
        let failures = state.failures.iter().map(|(path, cause)| Gap::new(path, cause)).collect();
        let version = env!("CARGO_PKG_VERSION").to_owned();
        Health { pid: std::process::id(), version, backlog, failures, ..state.health.clone() }
    }
}
