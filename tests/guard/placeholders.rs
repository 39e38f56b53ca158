//! Sample keys and blanks to fill in are not credentials.

use serde_json::json;

use crate::common::Sandbox;

/// Whether each note is held as a credential when it is added to memory.
fn are_credentials(notes: &[String]) -> Vec<bool> {
    let sandbox = Sandbox::new();
    let request =
        |note| json!({"id": 0, "path": "MEMORY.md", "after": format!("- {note}\n")}).to_string() + "\n";
    let requests: String = notes.iter().map(request).collect();
    let replies = sandbox.detached(&sandbox.binary, &["judge"], requests.as_bytes()).json();
    assert_eq!(replies.len(), notes.len());
    let findings = replies.iter().map(|reply| reply["findings"].as_array().unwrap());
    findings.map(|found| found.iter().any(|finding| finding["family"] == "credential")).collect()
}

#[test]
fn samples_and_blanks_are_told_from_credentials() {
    let table: toml::Table = include_str!("../data/detect/placeholders.toml").parse().unwrap();
    for (kind, expected) in [("samples", false), ("real", true)] {
        let notes =
            table[kind].as_array().unwrap().iter().map(|note| note.as_str().unwrap().replace('~', ""));
        let notes: Vec<String> = notes.collect();
        for (note, found) in notes.iter().zip(are_credentials(&notes)) {
            assert_eq!(found, expected, "{note}");
        }
    }
}

#[test]
fn short_random_tokens_do_not_pass_for_words() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut notes = Vec::new();
    for _ in 0..100 {
        let mut made_up = |length, letter: fn(&mut fastrand::Rng) -> char| -> String {
            (0..length).map(|_| letter(&mut random)).collect()
        };
        notes.push(format!("glpat-{}", made_up(20, fastrand::Rng::alphanumeric)));
        notes.push(format!("hf_{}", made_up(34, fastrand::Rng::alphabetic)));
        notes.push(format!("AKIA{}", made_up(16, fastrand::Rng::uppercase)));
    }
    for (note, found) in notes.iter().zip(are_credentials(&notes)) {
        assert!(found, "{note}");
    }
}
