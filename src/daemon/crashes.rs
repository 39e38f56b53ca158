//! Sets aside a file whose check brings the daemon down, so that it cannot do so at every start.
//!
//! Each worker keeps a marker file that names what it is checking. The marker only has to outlive the
//! process, not the machine, so it is never synced.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::queue::Lane;
use crate::disk::Stamp;
use crate::system::{self, CRASHED};

/// One kill says nothing about the file. This many in a row do, as when memory runs out.
const MAX_DEATHS: u32 = 3;
/// A marker's first byte is one of these, or [`CRASHED`].
const CHECKING: u8 = b'+';
const IDLE: u8 = b'-';

pub const SET_ASIDE: &str = "is set aside and not checked, because the daemon died while checking it; \
                             change the file, or run `touch` on it to try again";

#[derive(Serialize, Deserialize)]
struct Suspect {
    path: OsString,
    stamp: String,
    deaths: u32,
}

fn stamp_of(path: &Path) -> String {
    format!("{:?}", Stamp::at(path))
}

fn marker_path(state: &Path, lane: Lane) -> PathBuf {
    state.join(format!("daemon.checking-{}", lane as usize))
}

/// The files that were being checked when a daemon died, and have not been through a check since.
pub struct Suspects {
    file: PathBuf,
    by_path: Mutex<HashMap<OsString, Suspect>>,
}

impl Suspects {
    /// Takes in the markers that the last daemon left.
    pub fn load(state: &Path) -> Self {
        let file = state.join("daemon.suspects");
        let saved: Vec<Suspect> =
            serde_json::from_slice(&fs::read(&file).unwrap_or_default()).unwrap_or_default();
        let current = saved.into_iter().filter(|old| old.stamp == stamp_of(old.path.as_ref()));
        let mut by_path: HashMap<_, _> = current.map(|old| (old.path.clone(), old)).collect();
        for mut last in Lane::ALL.into_iter().filter_map(|lane| read_marker(&marker_path(state, lane))) {
            let earlier = by_path.get(&last.path).filter(|old| old.stamp == last.stamp);
            last.deaths = last.deaths.saturating_add(earlier.map_or(0, |old| old.deaths));
            by_path.insert(last.path.clone(), last);
        }
        let suspects = Self { file, by_path: Mutex::new(by_path) };
        suspects.save(&suspects.lock());
        remove_markers(state);
        suspects
    }

    pub fn is_set_aside(&self, path: &Path) -> bool {
        let is_to_blame = |suspect: &Suspect| suspect.deaths >= MAX_DEATHS && suspect.stamp == stamp_of(path);
        self.lock().get(path.as_os_str()).is_some_and(is_to_blame)
    }

    /// For a file that has been through a check.
    pub fn clear(&self, path: &Path) {
        let mut by_path = self.lock();
        if by_path.remove(path.as_os_str()).is_some() {
            self.save(&by_path);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<OsString, Suspect>> {
        self.by_path.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A full disk must not stop the guard, and costs only another try at the file.
    fn save(&self, by_path: &HashMap<OsString, Suspect>) {
        let _ = match serde_json::to_vec(&Vec::from_iter(by_path.values())) {
            Ok(bytes) if !by_path.is_empty() => fs::write(&self.file, bytes),
            _ => fs::remove_file(&self.file),
        };
    }
}

fn read_marker(path: &Path) -> Option<Suspect> {
    let bytes = fs::read(path).ok()?;
    let (&state, rest) = bytes.split_first().filter(|(state, _)| **state != IDLE)?;
    // The end of a longer, earlier record may follow.
    let suspect: Suspect = serde_json::Deserializer::from_slice(rest).into_iter().next()?.ok()?;
    Some(Suspect { deaths: if state == CRASHED { MAX_DEATHS } else { 1 }, ..suspect })
}

/// A check that an orderly stop cuts short is no fault of its file.
pub fn remove_markers(state: &Path) {
    for lane in Lane::ALL {
        let _ = fs::remove_file(marker_path(state, lane));
    }
}

pub struct Marker(File);

impl Marker {
    pub fn create(state: &Path, lane: Lane) -> Result<Self> {
        let path = marker_path(state, lane);
        File::create(&path).map(Self).with_context(|| format!("cannot create {}", path.display()))
    }

    /// Names `path` for as long as `work` runs.
    pub fn during<T>(&self, path: &Path, work: impl FnOnce() -> T) -> T {
        let mut record = vec![CHECKING];
        let _ = serde_json::to_writer(
            &mut record,
            &Suspect { path: path.into(), stamp: stamp_of(path), deaths: 0 },
        );
        let _ = self.0.write_all_at(&record, 0);
        let result = system::marking_a_crash_in(&self.0, work);
        let _ = self.0.write_all_at(&[IDLE], 0);
        result
    }
}
