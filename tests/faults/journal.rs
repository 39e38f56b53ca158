//! A journal that was edited, damaged or deleted is noticed, and never becomes a silent new baseline.

use std::fs;
use std::path::PathBuf;

use crate::common::{Sandbox, append, read};
use crate::ledger::{HEADING, bad, good, mixed};

const LAST: &str = "(SELECT max(id) FROM entries)";
const HOLD: &str = "(SELECT id FROM entries WHERE action = 'held')";

/// A journal with an enrolment, changes and one hold, and no daemon.
fn with_history() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let path = sandbox.file("AGENTS.md", HEADING);
    sandbox.watch();
    for number in 3..7 {
        append(&path, mixed(number));
        sandbox.sync();
    }
    sandbox.ok(&["verify"]);
    (sandbox, path)
}

fn execute(sandbox: &Sandbox, sql: &str) {
    rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap().execute_batch(sql).unwrap();
}

/// New entries must not heal it.
#[track_caller]
fn assert_shows_for_good(tamper: impl FnOnce(&Sandbox)) {
    let (sandbox, path) = with_history();
    tamper(&sandbox);
    for number in 10..12 {
        let verified = sandbox.run(&["verify"]);
        assert_eq!(verified.status, 1, "{verified:#?}");
        append(&path, good(number));
        sandbox.run(&["sync"]);
    }
}

#[test]
fn an_edit_to_any_column_shows() {
    let (sandbox, _) = with_history();
    let database = sandbox.state.join("journal.db");
    let intact = fs::read(&database).unwrap();
    for edit in [
        "time = time + 1",
        "path = path || 'x'",
        "action = 'changed'",
        "writer = json_set(writer, '$.kind', 'installer')",
        "before = written",
        "written = after",
        "after = written",
        "detail = '{}'",
        "mac = zeroblob(32)",
        "mac = 'text'",
        "id = id + 1",
    ] {
        execute(&sandbox, &format!("UPDATE entries SET {edit} WHERE id = {HOLD}"));
        assert_eq!(sandbox.run(&["verify"]).status, 1, "{edit}");
        fs::write(&database, &intact).unwrap();
    }
    sandbox.ok(&["verify"]);
}

#[test]
fn reordered_entries_show() {
    assert_shows_for_good(|sandbox| {
        execute(sandbox, &format!("UPDATE entries SET id = 0 WHERE id = {HOLD}"))
    });
}

#[test]
fn removed_entries_show() {
    for which in
        [&format!("id = {HOLD}"), &format!("id = {LAST}"), "id = (SELECT min(id) FROM entries)", "true"]
    {
        assert_shows_for_good(|sandbox| execute(sandbox, &format!("DELETE FROM entries WHERE {which}")));
    }
}

#[test]
fn a_cut_tail_shows_even_if_the_head_is_removed_or_wound_back() {
    for head in [None, Some(format!("{:020} {:064}\n", 0, 0)), Some(format!("{:020} {:064}\n", 1, 0))] {
        assert_shows_for_good(|sandbox| {
            execute(sandbox, &format!("DELETE FROM entries WHERE id >= {HOLD}"));
            let file = sandbox.state.join("chain.head");
            head.map_or_else(|| fs::remove_file(&file), |head| fs::write(&file, head)).unwrap();
        });
    }
}

#[test]
fn altered_or_missing_text_shows() {
    let held = "hash = (SELECT written FROM entries WHERE action = 'held')";
    for sql in [
        format!("UPDATE deltas SET middle = x'00' WHERE {held}"),
        format!("UPDATE deltas SET head = head - 1 WHERE {held}"),
        format!("UPDATE deltas SET base = id WHERE {held}"),
        format!("UPDATE deltas SET tail = 'none' WHERE {held}"),
        format!("DELETE FROM deltas WHERE {held}"),
        format!("INSERT INTO versions SELECT hash, x'00' FROM deltas WHERE {held}"),
    ] {
        assert_shows_for_good(|sandbox| execute(sandbox, &sql));
    }
}

#[test]
fn a_replaced_key_shows() {
    assert_shows_for_good(|sandbox| fs::remove_file(sandbox.state.join("chain.key")).unwrap());
}

#[test]
fn a_lost_database_is_refused_and_no_file_is_touched() {
    type Loss = fn(&Sandbox, &PathBuf);
    let losses: [(&str, Loss); 6] = [
        ("deleted", |_, database| fs::remove_file(database).unwrap()),
        ("emptied", |_, database| fs::write(database, "").unwrap()),
        ("overwritten", |_, database| fs::write(database, [0x55; 8192]).unwrap()),
        ("cut short", |_, database| fs::write(database, &fs::read(database).unwrap()[..6000]).unwrap()),
        ("deleted with its head", |sandbox, database| {
            fs::remove_file(database).unwrap();
            fs::remove_file(sandbox.state.join("chain.head")).unwrap();
        }),
        ("replaced by a blank one", |sandbox, database| {
            fs::remove_file(database).unwrap();
            execute(sandbox, "PRAGMA journal_mode = WAL");
        }),
    ];
    for (name, lose) in losses {
        let (sandbox, path) = with_history();
        lose(&sandbox, &sandbox.state.join("journal.db"));
        append(&path, bad(20));
        let written = read(&path);
        for command in [&["watch", "."][..], &["sync"], &["status"], &["run", "."]] {
            let refused = sandbox.run(command);
            assert!(
                refused.status == 2 && refused.stderr.contains("backup"),
                "{name}, {command:?}: {refused:#?}"
            );
        }
        assert_eq!(sandbox.run(&["verify"]).status, 1, "{name}");
        assert_eq!(read(&path), written);
    }
}

#[test]
fn a_damaged_page_shows() {
    let (sandbox, _) = with_history();
    let database = sandbox.state.join("journal.db");
    let intact = fs::read(&database).unwrap();
    for page in (0..intact.len()).step_by(4096).step_by(3) {
        let mut damaged = intact.clone();
        damaged[page..page + 4096].fill(0x55);
        fs::write(&database, damaged).unwrap();
        assert_eq!(sandbox.run(&["verify"]).status, 1, "at byte {page}");
    }
}

#[test]
fn a_daemon_whose_journal_is_deleted_takes_nothing_out_and_says_so() {
    let (sandbox, path) = with_history();
    let daemon = sandbox.start();
    fs::remove_file(sandbox.state.join("journal.db")).unwrap();
    append(&path, bad(20));
    let synced = sandbox.run(&["sync"]);
    assert!(synced.status == 2 && synced.stderr.contains("deleted"), "{synced:#?}");
    assert!(read(&path).contains(&bad(20)), "text left the file with nowhere to be saved");
    assert!(read(&daemon.log).contains("deleted"));
    assert_ne!(sandbox.run(&["status"]).status, 0);
}

#[test]
fn starting_afresh_flags_what_was_planted_in_between() {
    let (sandbox, path) = with_history();
    fs::remove_dir_all(&sandbox.state).unwrap();
    append(&path, bad(20));
    let _daemon = sandbox.start();
    assert_eq!(sandbox.only_item("flagged")["untrusted_text"], bad(20).trim());
}

#[test]
fn an_unreadable_entry_does_not_hide_the_others() {
    let (sandbox, path) = with_history();
    let entries = sandbox.log(&path).len();
    execute(&sandbox, &format!("UPDATE entries SET action = 'other', detail = '{{' WHERE id = {HOLD}"));
    let actions = sandbox.actions(&path);
    assert!(actions.len() == entries && actions.contains(&"damaged".to_owned()), "{actions:?}");
    sandbox.run(&["report", "--output", "report.html"]);
    assert!(read(&sandbox.project.join("report.html")).contains("cannot be read"));
}

#[test]
fn damage_to_other_tables_names_the_way_out() {
    let (sandbox, _) = with_history();
    execute(&sandbox, "UPDATE files SET layer = 'other'");
    let status = sandbox.run(&["status"]);
    assert!(status.status == 2 && status.stderr.contains("is damaged. Stop the daemon"), "{status:?}");
}

#[test]
fn a_deleted_key_is_named() {
    let (sandbox, _) = with_history();
    fs::remove_file(sandbox.state.join("chain.key")).unwrap();
    assert!(sandbox.run(&["verify"]).stdout.contains("chain.key was deleted"));
}
