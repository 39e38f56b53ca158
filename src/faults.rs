//! Faults that tests switch on through `CTXWARDEN_FAULTS`. Release builds ignore the variable.

use std::sync::LazyLock;

static FAULTS: LazyLock<String> = LazyLock::new(|| std::env::var("CTXWARDEN_FAULTS").unwrap_or_default());

pub fn is_set(name: &str) -> bool {
    cfg!(debug_assertions) && FAULTS.split(',').any(|fault| fault == name)
}

/// Dies here as if killed, when the test asks for that.
pub fn crash_point(name: &str) {
    if is_set(name) {
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
}
