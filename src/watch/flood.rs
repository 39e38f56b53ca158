//! Detects a folder that is being filled with unguarded files, as in a build.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// This many events in one folder within one period are a flood. An editor's save makes about ten.
const EVENTS: u32 = 100;
const PERIOD: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct FloodDetector {
    counts: HashMap<PathBuf, u32>,
    since: Option<Instant>,
}

impl FloodDetector {
    /// Counts an event that did not matter. True at most once a period for each folder.
    pub fn floods(&mut self, folder: &Path, now: Instant) -> bool {
        if self.since.is_none_or(|since| now - since > PERIOD) {
            self.counts.clear();
            self.since = Some(now);
        }
        let count = self.counts.entry(folder.to_owned()).or_default();
        *count += 1;
        *count == EVENTS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_quick_events_in_one_folder_are_a_flood() {
        let floods = |pause: Duration, folders: u32| {
            let (mut detector, start) = (FloodDetector::default(), Instant::now());
            let mut event =
                |at: &u32| detector.floods(Path::new(&(at % folders).to_string()), start + pause * *at);
            (0..300).filter(&mut event).count()
        };
        assert_eq!(floods(Duration::ZERO, 1), 1);
        assert_eq!(floods(Duration::ZERO, 10), 0);
        assert_eq!(floods(Duration::from_millis(5), 1), 0);
    }
}
