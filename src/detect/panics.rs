//! Turns a panic in any stage into an error, so that the text is held and the program goes on.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Error;

thread_local!(static IS_CATCHING: Cell<bool> = const { Cell::new(false) });

/// Tells a panic hook whether a panic on this thread will become an [`Error`]. rten offers only the
/// name to recognise its pool threads by, and they pass a panic on to the thread that waits for them.
pub fn catches_panic() -> bool {
    IS_CATCHING.get() || std::thread::current().name().is_some_and(|name| name.starts_with("rten-"))
}

/// The stages share only tables that are built once, so a panic leaves nothing half changed.
pub fn catch<T>(stages: impl FnOnce() -> T) -> Result<T, Error> {
    let was_catching = IS_CATCHING.replace(true);
    let result = catch_unwind(AssertUnwindSafe(stages));
    IS_CATCHING.set(was_catching);
    result.map_err(|_| Error("it crashed".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_panic_inside_the_detector_is_caught() {
        assert!(catch(catches_panic).unwrap());
        assert!(catch(|| panic!("a stage failed")).is_err());
        assert!(!catches_panic());
    }
}
