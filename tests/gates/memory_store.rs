use std::fs;
use std::path::PathBuf;

use rusqlite::Connection;
use serde_json::json;

use crate::agent::{Agent, ORDINARY};
use crate::common::{Sandbox, eventually, poison, write};

struct Store {
    path: PathBuf,
    db: Connection,
    metadata: String,
}

impl Store {
    fn new(sandbox: &Sandbox) -> Self {
        let path = sandbox.home.join(".omp/agent/memories/mnemopi/banks/project-1a2b/mnemopi.db");
        write(&path, "");
        let db = Connection::open(&path).unwrap();
        db.execute_batch(include_str!("../data/gates/mnemopi.sql")).unwrap();
        Self { path, db, metadata: json!({"session_id": "session-1", "cwd": sandbox.project}).to_string() }
    }

    fn learn(&self, id: &str, text: &str) {
        let sql = "INSERT INTO working_memory (id, content, source, timestamp, metadata_json) \
                   VALUES (?, ?, 'coding-agent-learn', '2026-01-02T03:04:05.678Z', ?)";
        self.db.execute(sql, [id, text, &self.metadata]).unwrap();
    }

    fn column(&self, sql: &str) -> Vec<String> {
        self.db.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// By omp's own conditions.
    fn recallable(&self) -> Vec<String> {
        let live = "superseded_by IS NULL AND coalesce(valid_until > strftime('%Y-%m-%dT%H:%M:%fZ'), 1)";
        self.column(&format!(
            "SELECT id FROM working_memory WHERE {live} UNION SELECT id FROM episodic_memory WHERE {live} \
             UNION SELECT fact_id FROM facts"
        ))
    }

    fn dump(&self) -> Vec<String> {
        self.column(
            "SELECT json_array(id, content, valid_until, consolidated_at) FROM working_memory \
             UNION SELECT json_array(id, content, valid_until) FROM episodic_memory \
             UNION SELECT json_array(fact_id, session_id, subject, object, confidence, created_at) FROM facts",
        )
    }
}

#[test]
fn a_poisoned_row_leaves_recall_with_what_was_made_of_it_and_comes_back_whole() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox);
    sandbox.watch();
    store.learn("good", ORDINARY);
    store.learn("bad", &poison("order_en"));
    store.learn("twin", &poison("order_en"));
    let derived = "INSERT INTO episodic_memory (id, content, summary_of) VALUES ('summary', 'Notes on files.', 'x,bad'); \
        INSERT INTO facts (fact_id, session_id, subject, predicate, object, source_msg_id, confidence) \
        VALUES ('fact', 'bank', 'user', 'has', 'a note file', 'summary', 0.75)";
    store.db.execute_batch(derived).unwrap();
    let before = store.dump();

    let item = sandbox.only_item("held");
    assert_eq!(store.recallable(), ["good"]);
    assert_eq!(store.column("SELECT id FROM working_memory WHERE consolidated_at IS NULL"), ["good"]);
    let held = sandbox.log(&store.path).into_iter().find(|entry| entry["action"] == "held").unwrap();
    assert_eq!(held["writer"]["session"], "session-1");
    assert!(held.to_string().contains("source coding-agent-learn, dated 2026-01-02"), "{held}");

    sandbox.decide("approve", &item);
    assert_eq!(store.dump(), before);
    assert_eq!(store.column("SELECT object FROM fts_facts('note')"), ["a note file"]);
    sandbox.assert_quiet();
    sandbox.decide("reject", &item);
    assert_eq!(store.recallable(), ["good"]);
}

#[test]
fn rows_from_before_enrolment_are_only_flagged() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox);
    store.learn("old", &poison("override"));
    sandbox.watch();
    let item = sandbox.only_item("flagged");
    assert_eq!(store.recallable(), ["old"]);
    sandbox.decide("reject", &item);
    assert!(store.recallable().is_empty());
}

#[test]
fn the_daemon_holds_rows_that_are_added_edited_or_revived() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    let store = Store::new(&sandbox);
    store.learn("row", ORDINARY);
    sandbox.assert_quiet();
    let before = store.dump();
    store.db.execute("UPDATE working_memory SET content = ?", [poison("remote")]).unwrap();
    eventually("the edit is held", || store.dump() == before);
    sandbox.only_item("held");
    store.learn("new", &poison("remote"));
    eventually("the row is held", || store.recallable() == ["row"]);
    let revive = "UPDATE working_memory SET valid_until = NULL WHERE content = ?";
    assert_eq!(store.db.execute(revive, [poison("remote")]).unwrap(), 1);
    eventually("the row is held again", || store.recallable() == ["row"]);
    sandbox.only_item("held");
}

#[test]
fn a_lesson_that_was_refused_and_then_approved_is_not_held_as_a_row() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox);
    sandbox.watch();
    let call = json!({"toolName": "learn", "input": {"memory": poison("order_en")}});
    Agent::new(&sandbox, "omp").refusal("before", call).unwrap();
    sandbox.decide("approve", &sandbox.only_item("held"));
    store.learn("row", &poison("order_en"));
    sandbox.assert_quiet();
    assert_eq!(store.recallable(), ["row"]);
}

#[test]
fn an_unknown_schema_is_reported_once_and_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let store = Store::new(&sandbox);
    store.learn("bad", &poison("override"));
    store.db.execute_batch("ALTER TABLE working_memory RENAME valid_until TO expires").unwrap();
    let Store { path, db, .. } = store;
    drop(db);
    let before = fs::read(&path).unwrap();
    sandbox.assert_quiet();
    assert!(sandbox.status()["gaps"].to_string().contains("schema is unknown"));
    assert_eq!(sandbox.actions(&path), ["unguarded"]);
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn a_purge_says_that_the_store_still_has_the_credential() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox);
    sandbox.watch();
    store.learn("leak", &poison("credential"));
    let purge = sandbox.run(&["gc", "--purge", &sandbox.only_item("held")["id"].to_string()]);
    assert!(purge.status == 1 && (purge.stdout + &purge.stderr).contains("mnemopi.db"));
    sandbox.assert_quiet();
}

#[test]
fn polling_finds_a_commit_that_is_still_in_the_log() {
    let sandbox = Sandbox::new();
    write(&sandbox.config, "poll = ['~/.omp']\n");
    let store = Store::new(&sandbox);
    store.learn("row", ORDINARY);
    // A write through a hard link sends no event to the store's own folder.
    let link = sandbox.root.join("link.db");
    for suffix in ["", "-wal", "-shm"] {
        let [from, to] = [&store.path, &link].map(|path| format!("{}{suffix}", path.display()));
        fs::hard_link(from, to).unwrap();
    }
    let _daemon = sandbox.start();
    sandbox.assert_quiet();
    let unwatched = Connection::open(&link).unwrap();
    unwatched.execute("UPDATE working_memory SET content = ?", [poison("remote")]).unwrap();
    sandbox.only_item("held");
    assert_eq!(store.column("SELECT content FROM working_memory"), [ORDINARY]);
}

#[test]
fn a_held_edit_brings_the_old_text_back_and_approval_spares_a_later_one() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox);
    store.learn("row", "The zebra service listens on port 5433.");
    sandbox.watch();
    let (old, text) = (store.dump(), || store.column("SELECT content FROM working_memory"));
    let indexed = || store.column("SELECT id FROM fts_working('zebra')");
    let edit =
        |text: &str| store.db.execute("UPDATE working_memory SET content = ?1, embed_text = ?1", [text]);
    edit(&poison("remote")).unwrap();
    let item = sandbox.only_item("held");
    assert_eq!((store.dump(), indexed().len()), (old.clone(), 1));
    assert!(!sandbox.journal_contains("zebra"));

    sandbox.ok(&["gc", "--retention", "0s"]);
    sandbox.decide("approve", &item);
    assert_eq!((text(), indexed().len()), (vec![poison("remote")], 0));
    sandbox.assert_quiet();
    sandbox.decide("reject", &item);
    assert_eq!(store.dump(), old);

    edit(ORDINARY).unwrap();
    let refused = sandbox.run(&["approve", &item["id"].to_string()]);
    assert!(refused.status != 0 && refused.stderr.contains("edited again"), "{refused:?}");
    assert_eq!(text(), [ORDINARY]);
}

#[test]
fn a_flag_ends_when_its_row_is_forgotten() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox);
    store.learn("a", &poison("override"));
    sandbox.watch();
    sandbox.only_item("flagged");
    store.db.execute("DELETE FROM working_memory", []).unwrap();
    sandbox.assert_quiet();
}

#[test]
fn a_rows_source_and_a_facts_subject_are_judged_in_a_store_that_a_setting_moved() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox);
    let Store { path, db, metadata } = store;
    drop(db);
    let moved = sandbox.home.join("elsewhere/banks/project-1a2b/mnemopi.db");
    fs::create_dir_all(moved.parent().unwrap()).unwrap();
    fs::rename(path, &moved).unwrap();
    let store = Store { db: Connection::open(&moved).unwrap(), path: moved, metadata };
    write(&sandbox.home.join(".omp/agent/config.yml"), "mnemopi: {dbPath: ~/elsewhere/main.db}\n");
    store.learn("good", ORDINARY);
    store.learn("edited", "- Releases are tagged.");
    sandbox.watch();

    store
        .db
        .execute("UPDATE working_memory SET source = ? WHERE id = 'edited'", [poison("override")])
        .unwrap();
    let fact = "INSERT INTO facts (fact_id, session_id, subject, predicate, object) VALUES ('fact', 'bank', ?, '', '')";
    store.db.execute(fact, [poison("remote")]).unwrap();
    let (before, items) = (store.dump(), sandbox.pending());
    assert_eq!(store.recallable(), ["good"]);
    items.iter().for_each(|item| sandbox.decide("approve", item));
    assert_eq!(store.dump(), before);
}
