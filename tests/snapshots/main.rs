//! Every command's help and JSON, compared with the files in `tests/data/snapshots`.
//!
//! After an intended change, `CTXWARDEN_TEST_RECORD=1 cargo test --test snapshots` writes them again.

#[path = "../common/mod.rs"]
mod common;

mod help;
#[cfg(target_os = "linux")]
mod json;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use common::Sandbox;

const SNAPSHOTS: [(&str, &str); 2] = [
    ("help.txt", include_str!("../data/snapshots/help.txt")),
    ("json.txt", include_str!("../data/snapshots/json.txt")),
];

/// The snapshots, open for writing, if they are to be recorded.
static RECORDING: LazyLock<Option<[File; 2]>> = LazyLock::new(|| {
    std::env::var_os("CTXWARDEN_TEST_RECORD")?;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/snapshots");
    Some(SNAPSHOTS.map(|(name, _)| File::options().write(true).open(folder.join(name)).unwrap()))
});

/// Opens the snapshots first, since the sandbox's user may not be able to write in the checkout.
fn sandbox() -> Sandbox {
    LazyLock::force(&RECORDING);
    Sandbox::new()
}

#[track_caller]
fn assert_snapshot(name: &str, actual: &str) {
    let index = SNAPSHOTS.iter().position(|(known, _)| *known == name).unwrap();
    if let Some(files) = &*RECORDING {
        let mut file = &files[index];
        file.set_len(0).unwrap();
        return file.write_all(actual.as_bytes()).unwrap();
    }
    let expected = SNAPSHOTS[index].1;
    assert!(
        actual == expected,
        "{}\nIf this change is intended, run the test again with CTXWARDEN_TEST_RECORD=1.",
        similar::TextDiff::from_lines(expected, actual).unified_diff().header(name, "now")
    );
}
