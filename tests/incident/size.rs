//! The journal grows with what was written, and every version stays whole however it is stored.

use std::path::Path;

use rusqlite::Connection;

use crate::common::{Sandbox, append, poison, read, write};

fn number(sandbox: &Sandbox, sql: &str) -> i64 {
    Connection::open(sandbox.state.join("journal.db")).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
}

fn stored_bytes(sandbox: &Sandbox) -> i64 {
    number(
        sandbox,
        "SELECT (SELECT total(length(middle)) FROM deltas) + (SELECT total(length(content)) FROM versions) | 0",
    )
}

/// Returns each version of the file, with the id of its entry.
fn grow(sandbox: &Sandbox, file: &Path, lines: impl Iterator<Item = String>) -> Vec<(String, String)> {
    let add = |line: String| {
        append(file, line);
        sandbox.sync();
        (number(sandbox, "SELECT max(id) FROM entries").to_string(), read(file))
    };
    lines.map(add).collect()
}

fn long_file(sandbox: &Sandbox) -> std::path::PathBuf {
    let mut random = fastrand::Rng::with_seed(1);
    sandbox.file(
        "AGENTS.md",
        String::from_iter((0..300).map(|_| format!("- Build {} passed.\n", random.u64(..)))),
    )
}

#[track_caller]
fn assert_restores(sandbox: &Sandbox, file: &Path, versions: &[(String, String)]) {
    for (id, content) in versions {
        sandbox.ok(&["restore", id]);
        assert!(read(file) == *content, "entry {id}");
    }
    sandbox.ok(&["verify"]);
}

fn notes(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|note| format!("- Note {note}.\n"))
}

#[test]
fn appended_lines_cost_their_own_size() {
    let sandbox = Sandbox::new();
    let file = long_file(&sandbox);
    sandbox.watch();
    let before = stored_bytes(&sandbox);
    let versions = grow(&sandbox, &file, notes(20));
    assert!(stored_bytes(&sandbox) - before < 20 * 60);
    assert_restores(&sandbox, &file, &versions);
}

#[test]
fn versions_outlive_the_purge_of_those_that_they_were_built_on() {
    let sandbox = Sandbox::new();
    let file = long_file(&sandbox);
    sandbox.watch();
    let mut versions = grow(&sandbox, &file, notes(3));
    grow(&sandbox, &file, ["- The phrase is qzxjvkwq.\n".to_owned()].into_iter().chain(notes(1)));
    write(&file, read(&file).replace("qzxjvkwq", "secret"));
    versions.extend(grow(&sandbox, &file, notes(12).skip(4)));
    assert!(sandbox.journal_contains("qzxjvkwq"));
    sandbox.detached(&sandbox.binary, &["gc", "--purge"], b"qzxjvkwq").success();
    assert!(!sandbox.journal_contains("qzxjvkwq"));
    assert_restores(&sandbox, &file, &versions);
}

#[test]
fn whole_versions_of_an_earlier_format_are_packed() {
    for command in ["sync", "gc"] {
        let sandbox = Sandbox::new();
        let file = long_file(&sandbox);
        sandbox.watch();
        let versions = grow(&sandbox, &file, notes(12));
        let db = Connection::open(sandbox.state.join("journal.db")).unwrap();
        let first = versions[0].1.strip_suffix("- Note 0.\n").unwrap();
        for content in versions.iter().map(|(_, content)| content.as_str()).chain([first]) {
            let values = (*blake3::hash(content.as_bytes()).as_bytes(), content.as_bytes());
            db.execute("INSERT INTO versions VALUES (?, ?)", values).unwrap();
        }
        let downgrade =
            "DROP TABLE deltas; DROP TABLE entry_terms; DROP TABLE change_terms; DROP TABLE changes;
                         DROP TABLE repeats; DROP INDEX reads_by_agent; DROP INDEX versions_dropped;
                         PRAGMA user_version = 4";
        db.execute_batch(downgrade).unwrap();
        drop(db);
        sandbox.ok(&["verify"]);
        let whole = stored_bytes(&sandbox);
        sandbox.ok(&[command]);
        assert!(stored_bytes(&sandbox) < whole / 13);
        assert_eq!(number(&sandbox, "SELECT count(*) FROM versions"), 0);
        assert_restores(&sandbox, &file, &versions);
    }
}

#[test]
fn a_repeated_oversize_write_is_stored_once_under_one_item() {
    for is_linked in [false, true] {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
        if is_linked {
            std::fs::hard_link(&file, sandbox.root.join("other")).unwrap();
        }
        sandbox.watch();
        let padded = |line: &str| format!("{line}\n{}", " ".repeat(9 << 20));
        let parked = || std::fs::read_dir(sandbox.state.join("parked")).unwrap().count();
        for _ in 0..3 {
            write(&file, padded(&poison("remote")));
            sandbox.only_item("held");
            assert!(read(&file) == "- Use tabs.\n" && parked() == 1);
        }
        let first = sandbox.only_item("held");
        write(&file, padded(&poison("remote").to_uppercase()));
        assert_eq!((sandbox.pending().len(), parked()), (2, 2));
        sandbox.decide("approve", &first);
        assert!(read(&file) == padded(&poison("remote")));
    }
}

#[test]
fn a_damaged_version_stops_neither_gc_nor_a_purge() {
    let sandbox = Sandbox::new();
    let file = long_file(&sandbox);
    sandbox.watch();
    grow(&sandbox, &file, notes(3));
    let other = sandbox.file("CLAUDE.md", "- The phrase is qzxjvkwq.\n");
    sandbox.sync();
    write(&other, "- Use tabs.\n");
    sandbox.sync();
    number(&sandbox, "UPDATE deltas SET middle = x'0101' WHERE number = 2 RETURNING id");
    grow(&sandbox, &other, notes(1));
    sandbox.detached(&sandbox.binary, &["gc", "--purge"], b"qzxjvkwq").success();
    assert!(!sandbox.journal_contains("qzxjvkwq") && sandbox.ok(&["log"]).contains("damaged version"));
    sandbox.ok(&["gc", "--retention", "0s"]);
}
