//! The real binary under faults: no line is lost or doubled, no poison stays, and `verify` passes.
//!
//! `CTXWARDEN_TEST_ROUNDS` multiplies the length of the seeded runs, and `CTXWARDEN_TEST_SEED` varies them.

#[path = "../gates/agent.rs"]
#[allow(dead_code, reason = "each test binary uses its own part")]
mod agent;
#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod fuzz;
mod fuzz_hooks;
mod journal;
mod kills;
mod ledger;
mod model;
mod sequences;
mod small_files;
mod upheaval;
mod writers;

use common::Sandbox;

/// What macOS lacks: leases, and events for a closed file.
const PORTABLE: &str = "no-leases,portable-events";

fn number_in(variable: &str) -> u64 {
    std::env::var(variable)
        .map_or(1, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}

fn rounds(usual: u64) -> u64 {
    usual * number_in("CTXWARDEN_TEST_ROUNDS")
}

fn seeded(stream: u64) -> fastrand::Rng {
    fastrand::Rng::with_seed(number_in("CTXWARDEN_TEST_SEED") << 32 | stream)
}

/// For every command that is started from now on.
fn set_faults(sandbox: &mut Sandbox, faults: &str) {
    sandbox.variables = vec![("CTXWARDEN_FAULTS".to_owned(), faults.to_owned())];
}

/// Runs `sync`, does something while that waits at its `pause-` fault, and returns its exit status.
fn sync_interrupted_by(sandbox: &Sandbox, interruption: impl FnOnce()) -> i32 {
    std::thread::scope(|scope| {
        let sync = scope.spawn(|| sandbox.run(&["sync"]));
        let paused = sandbox.project.join("paused");
        common::eventually("the rewrite has begun", || paused.exists());
        interruption();
        std::fs::remove_file(paused).unwrap();
        sync.join().unwrap().status
    })
}
