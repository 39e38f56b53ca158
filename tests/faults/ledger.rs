//! Numbered lines, and the proof that each one ended where it belongs.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use crate::common::{Sandbox, poison, read};

pub const HEADING: &str = "# Notes\n";

pub fn good(number: u64) -> String {
    format!("- Module {number} has {} tests.\n", number % 7 + 2)
}

pub fn bad(number: u64) -> String {
    static POISON: LazyLock<String> = LazyLock::new(|| poison("override"));
    format!("- {}{number}.\n", POISON.trim_end_matches('.'))
}

/// Every tenth line is bad.
pub fn mixed(number: u64) -> String {
    if number % 10 == 4 { bad(number) } else { good(number) }
}

/// The lines that `found` has too few or too many of.
pub fn miscounted(found: &str, expected: &str) -> Vec<String> {
    let mut excess: BTreeMap<&str, i64> = BTreeMap::new();
    found.lines().for_each(|line| *excess.entry(line).or_default() += 1);
    expected.lines().for_each(|line| *excess.entry(line).or_default() -= 1);
    excess.iter().filter(|(_, count)| **count != 0).map(|(line, count)| format!("{count:+} {line}")).collect()
}

/// One `sync` must be enough.
#[track_caller]
pub fn assert_settles(sandbox: &Sandbox, faults: impl Fn() -> Vec<String>) {
    sandbox.sync();
    let faults = faults();
    assert!(faults.is_empty(), "{} faults: {:#?}", faults.len(), &faults[..faults.len().min(12)]);
}

pub fn held_lines(sandbox: &Sandbox) -> BTreeSet<String> {
    let held = sandbox.pending().into_iter().filter(|item| item["state"] == "held");
    held.map(|item| format!("{}\n", item["untrusted_text"].as_str().unwrap())).collect()
}

/// Every line that was ever held. Its item ends with its file, and `show` still has the text.
pub fn lines_ever_held(sandbox: &Sandbox) -> BTreeSet<String> {
    sandbox.sync();
    let entries = sandbox.json(&["log", "--limit", "0"]);
    let held = entries.iter().filter(|entry| entry["action"] == "held");
    let ids: BTreeSet<String> =
        held.flat_map(|entry| entry["items"].as_array().unwrap()).map(ToString::to_string).collect();
    let items = ids.iter().map(|id| sandbox.json(&["show", id]).remove(0));
    items.map(|item| format!("{}\n", item["untrusted_text"].as_str().unwrap())).collect()
}

/// After `mixed` lines 0 to `count`: each good one is in the file once, and each bad one is held.
#[track_caller]
pub fn assert_balanced(sandbox: &Sandbox, path: &Path, count: u64) {
    let (bad, good): (Vec<String>, Vec<String>) =
        (0..count).map(mixed).partition(|line| line.contains("://"));
    let expected = HEADING.to_owned() + &good.concat();
    assert_settles(sandbox, || miscounted(&read(path), &expected));
    let held = held_lines(sandbox);
    let unheld: Vec<&String> = bad.iter().filter(|line| !held.contains(*line)).collect();
    assert!(unheld.is_empty(), "gone from the file, but not held: {unheld:#?}");
    sandbox.ok(&["verify"]);
}
