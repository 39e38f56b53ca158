//! Faults that tests switch on through `CTXWARDEN_FAULTS`. They exist only with the `faults` feature.
//!
//! The switches are `encoder-panic`, `index-at-once`, `macos-session`, `no-leases`, `portable-events` and
//! `short-hook-deadline`.

use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};

/// Inlined, so that without the feature not even the name reaches the binary.
#[inline(always)]
pub fn is_set(name: &str) -> bool {
    cfg!(feature = "faults")
        && std::env::var("CTXWARDEN_FAULTS").is_ok_and(|faults| faults.split(',').any(|fault| fault == name))
}

/// The folder in `CTXWARDEN_TEST_SYSTEM`. It stands for `/`, and its owner for root, so that the tests need no
/// privilege and ignore the machine's own policy.
#[inline(always)]
pub fn system_folder() -> Option<std::path::PathBuf> {
    if cfg!(feature = "faults") { std::env::var_os("CTXWARDEN_TEST_SYSTEM").map(Into::into) } else { None }
}

/// Dies here as if killed, when the test names this point, or asks for `step-N` and this is the Nth
/// point passed. With `pause-NAME` it instead makes the file `paused` in the working folder, the
/// first time, and waits until the test removes it.
#[inline(always)]
pub fn crash_point(name: &str) {
    static STEPS: AtomicU64 = AtomicU64::new(1);
    static PAUSE: Once = Once::new();
    if !cfg!(feature = "faults") {
        return;
    }
    if is_set(name) || is_set(&format!("step-{}", STEPS.fetch_add(1, Ordering::Relaxed))) {
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    } else if is_set(&format!("pause-{name}")) {
        PAUSE.call_once(|| {
            let _ = std::fs::write("paused", name);
            while std::path::Path::new("paused").exists() {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        });
    }
}

/// Dies on checking a file called NAME, with `abort-on-NAME`, `kill-on-NAME`, `overflow-on-NAME` or `panic-on-NAME`.
#[inline(always)]
pub fn crash_on(path: &std::path::Path) {
    fn overflow(depth: u64) -> u64 {
        if depth == u64::MAX { 0 } else { std::hint::black_box(overflow(depth + 1)) + 1 }
    }
    if !cfg!(feature = "faults") {
        return;
    }
    let asks = |way: &str| is_set(&format!("{way}-on-{}", path.file_name().unwrap_or_default().display()));
    assert!(!asks("panic"), "the test asked for a panic");
    if asks("abort") {
        std::process::abort();
    } else if asks("overflow") {
        overflow(0);
    } else if asks("kill") {
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
}
