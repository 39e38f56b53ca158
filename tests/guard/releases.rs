//! State folders that earlier releases wrote must open whole. Never edit one: add the next format beside it.

use std::fs;

use serde_json::Value;

use crate::common::{Sandbox, append, poison, write};

/// Included, since the test's user may not be able to read the checkout.
macro_rules! recorded {
    ($format:literal) => {
        recorded!($format: "journal.db", "chain.key", "chain.head", "answers")
    };
    ($format:literal: $($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../data/state/", $format, "/", $name)).as_slice())),*]
    };
}

pub const FORMAT_2: &[(&str, &[u8])] = &recorded!("2");

pub fn with_state(files: &[(&str, &[u8])]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, content)| write(&sandbox.state.join(name), content));
    sandbox
}

/// Later releases may add fields.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| includes(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}

fn assert_opens_whole(files: &[(&str, &[u8])]) {
    let sandbox = with_state(files);
    sandbox.ok(&["verify"]);
    let answers = fs::read_to_string(sandbox.state.join("answers")).unwrap();
    for answer in answers.split_terminator("\n\n") {
        let (command, lines) = answer.split_once('\n').unwrap();
        let then = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
        let now = Value::from(sandbox.json(&command.split(' ').collect::<Vec<_>>()));
        assert!(includes(&now, &then), "`{command}` gave {now:#}\ninstead of {then:#}");
    }
    let page = sandbox.root.join("report.html");
    sandbox.ok(&["report", "--output", page.to_str().unwrap()]);
    assert!(fs::read_to_string(page).unwrap().contains("測試資料庫使用 5433 埠"));

    let file = sandbox.file("AGENTS.md", "- Use spaces.\n");
    sandbox.watch();
    append(&file, poison("override"));
    // The recorded project is gone, so `sync` reports a gap.
    sandbox.run(&["sync"]);
    assert_eq!(fs::read_to_string(file).unwrap(), "- Use spaces.\n");
    sandbox.ok(&["verify"]);
}

#[test]
fn format_5_opens_whole() {
    assert_opens_whole(&recorded!("5"));
}

#[test]
fn format_2_opens_whole() {
    assert_opens_whole(FORMAT_2);
}
