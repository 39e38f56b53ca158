//! The long-running guard, which checks files as they change and answers commands on a socket.

pub mod control;
mod crashes;
mod downtime;
mod queue;
mod scanner;
mod shared;
mod worker;

use std::fs::{File, TryLockError};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::signal::unix::{SignalKind, signal};

use crate::dirs::Dirs;
use crate::engine::Engine;
use crate::service::lifecycle;
use queue::Lane;
use scanner::{Scanner, Task};
use shared::Shared;

const HEARTBEAT: Duration = Duration::from_secs(10);
/// A check that takes longer than this has hung.
const MAX_CHECK_TIME: Duration = Duration::from_secs(300);
const STOP_WAIT: Duration = Duration::from_secs(2);

/// Proof that no other daemon uses this state folder, for as long as it is kept.
pub struct Claim(#[expect(dead_code, reason = "the lock lasts while the file is open")] File);

impl Claim {
    pub fn take(dirs: &Dirs) -> Result<Self> {
        let path = dirs.state.join("daemon.lock");
        let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => bail!(
                "a daemon is already running for {}; give it more folders with `ctxwarden watch DIR`",
                dirs.state.display()
            ),
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock the state folder"),
        }
    }
}

/// Runs until a signal asks it to stop.
pub fn run(engine: Engine, _claim: Claim) -> Result<()> {
    // Any panic outside the detector ends the process, so that the service manager restarts it.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !crate::detect::catches_panic() {
            crate::system::mark_crash();
            report(panic);
            std::process::exit(2);
        }
        // The panic's message is not logged, because it may quote guarded text.
        panic.location().inspect(|place| tracing::error!("the detector crashed at {place}"));
    }));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(serve(&engine));
    runtime.shutdown_background();
    result
}

async fn serve(engine: &Engine) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // Handled only so that a file size limit gives an error instead of killing us.
    let _file_size = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let listener = control::listen(engine.dirs())?;
    downtime::note_start(engine);

    let (tasks, inbox) = mpsc::channel();
    let dispatcher = crate::alert::Dispatcher::start(engine.dirs().clone(), || engine.fork())?;
    let shared = Arc::new(Shared::new(engine, tasks, dispatcher));
    for lane in Lane::ALL {
        let marker = crashes::Marker::create(&engine.dirs().state, lane)?;
        let (engine, shared) = (engine.fork()?, shared.clone());
        let thread = std::thread::Builder::new().name(format!("{lane:?}"));
        thread.spawn(move || worker::work(engine, &shared, lane, &marker))?;
    }
    let scanner = Scanner::new(engine.fork()?, shared.clone());
    std::thread::Builder::new().name("Scanner".to_owned()).spawn(move || scanner.work(&inbox))?;
    let mounting = shared.clone();
    tokio::spawn(crate::watch::mounts::on_change(move || mounting.ask(Task::MountsChanged)));
    let starting = shared.clone();
    tokio::task::spawn_blocking(move || starting.become_ready());

    let mut heartbeat =
        tokio::time::interval(lifecycle::watchdog_interval().unwrap_or(HEARTBEAT).min(HEARTBEAT));
    loop {
        tokio::select! {
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            _ = hangup.recv() => shared.ask(Task::Reload),
            Ok((stream, _)) = listener.accept() => drop(tokio::spawn(control::answer(stream, shared.clone()))),
            _ = heartbeat.tick() => {
                if shared.queue.longest_check() < MAX_CHECK_TIME {
                    downtime::note_alive(engine.dirs());
                    lifecycle::alive();
                }
            }
        }
    }
    lifecycle::stopping();
    control::close(engine.dirs());
    shared.queue.stop(STOP_WAIT);
    crashes::remove_markers(&engine.dirs().state);
    downtime::note_stop(engine)
}
