//! The search indexes change no answer, keep no erased text, and cannot be edited unseen.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use serde_json::Value;

use crate::actors::Agent;
use crate::common::{Sandbox, append, poison, read, write};

const FILES: [&str; 3] = ["AGENTS.md", "api/AGENTS.md", "api-v2/CLAUDE.md"];
const LINES: [&str; 8] = [
    "- Sort the imports.",
    "- The staging database, which the nightly build and the weekly report both use,",
    "  listens on port 5433 and is emptied every Sunday before the first backup runs.",
    "- 測試資料庫使用 5433 埠。",
    "- Die STRASSE heißt Café-Weg.",
    "- Name it **quince**.",
    "",
    "## Notes",
];

fn execute(sandbox: &Sandbox, sql: &str) {
    Connection::open(sandbox.state.join("journal.db")).unwrap().execute_batch(sql).unwrap();
}

fn set_indexing(sandbox: &mut Sandbox, is_on: bool) {
    sandbox.variables =
        vec![("CTXWARDEN_FAULTS".into(), if is_on { "index-at-once" } else { "no-index" }.into())];
}

fn edit_at_random(sandbox: &Sandbox, random: &mut fastrand::Rng, steps: usize) {
    for step in 0..steps {
        let path = sandbox.project.join(random.choice(FILES).unwrap());
        let mut lines: Vec<String> =
            fs::read_to_string(&path).unwrap_or_default().lines().map(str::to_owned).collect();
        match random.usize(..10) {
            0 => lines.clear(),
            1..3 if !lines.is_empty() => drop(lines.remove(random.usize(..lines.len()))),
            3 => lines.push(format!("- {}", poison("remote"))),
            4 => lines.extend([LINES[1], LINES[2]].map(str::to_owned)),
            _ => lines.insert(random.usize(..=lines.len()), random.choice(LINES).unwrap().to_owned()),
        }
        write(&path, lines.iter().map(|line| format!("{line}\n")).collect::<String>());
        if step % 8 == 0 {
            let script = format!("echo '- Note {step}.' >> '{}'; \"$CW\" sync", path.display());
            sandbox.as_agent(Agent::Headless, &format!("run-{step}"), &script);
        }
        sandbox.sync();
    }
}

fn answers(sandbox: &Sandbox) -> Vec<(String, Vec<Value>)> {
    let wrapped = format!("{} {}", LINES[1], LINES[2]);
    let texts = [
        "sort the",
        "5433",
        "測試",
        "straße",
        "cafe\u{301}",
        "it quince",
        "use, listens",
        &wrapped,
        "curl",
        "zz",
        "absent",
    ];
    let mut commands: Vec<Vec<&str>> =
        texts.iter().flat_map(|text| [vec!["log", "--text", text], vec!["trace", "--text", text]]).collect();
    let filters = [
        "api",
        "api/AGENTS.md",
        ".",
        "api -n 3",
        "--after 20 api",
        "--session run-1",
        "--session run-8",
        "--writer Claude",
        "--writer unknown api",
        "--since 1h --text 5433 api",
    ];
    commands.extend(filters.iter().map(|filter| ["log"].into_iter().chain(filter.split(' ')).collect()));
    let answer = |command: &Vec<&str>| {
        let mut rows = sandbox.run(&[&["--json"], &command[..]].concat()).success().json();
        rows.iter_mut().for_each(|row| row["live_seconds"] = Value::Null);
        (command.join(" "), rows)
    };
    commands.iter().map(answer).collect()
}

#[test]
fn searches_give_the_same_with_and_without_the_indexes() {
    for seed in 0..2 {
        let (mut sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        sandbox.file(FILES[1], LINES.join("\n"));
        sandbox.watch();
        edit_at_random(&sandbox, &mut random, 24);
        if seed % 2 == 1 {
            sandbox.ok(&["gc", "--retention", "0s"]);
        }
        set_indexing(&mut sandbox, true);
        sandbox.ok(&["log", "--text", "any", "--writer", "any"]);
        set_indexing(&mut sandbox, false);
        edit_at_random(&sandbox, &mut random, 10);
        let partly = answers(&sandbox);
        set_indexing(&mut sandbox, true);
        let wholly = answers(&sandbox);
        sandbox.ok(&["verify"]);
        set_indexing(&mut sandbox, false);
        execute(&sandbox, "DELETE FROM meta WHERE name LIKE '%terms'");
        let plainly = answers(&sandbox);
        assert!(plainly.iter().filter(|(_, rows)| !rows.is_empty()).count() >= 12);
        for (expected, others) in plainly.iter().zip(partly.iter().zip(&wholly)) {
            assert_eq!((expected, expected), others);
        }
    }
}

fn indexed() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
    sandbox.watch();
    append(&file, "- The phrase is qzxjvkwq.\n");
    sandbox.sync();
    write(&file, "- Use tabs.\n");
    sandbox.sync();
    set_indexing(&mut sandbox, true);
    assert_eq!(sandbox.json(&["log", "--text", "qzxjvkwq", "."]).len(), 2);
    sandbox
}

#[test]
fn erased_text_leaves_the_index_too() {
    let has_trigram = |sandbox: &Sandbox| {
        let db = Connection::open(sandbox.state.join("journal.db")).unwrap();
        db.prepare("SELECT 1 FROM change_terms(?)").unwrap().exists([hex::encode("xjv")]).unwrap()
    };
    for arguments in [&["gc", "--purge"][..], &["gc", "--retention", "0s"]] {
        let sandbox = indexed();
        assert!(has_trigram(&sandbox));
        sandbox.detached(&sandbox.binary, arguments, b"qzxjvkwq").success();
        sandbox.ok(&["log", "--text", "tabs"]);
        assert!(!has_trigram(&sandbox) && !sandbox.journal_contains("qzxjvkwq"));
    }
}

#[test]
fn an_edited_index_is_reported_or_built_again() {
    for (sql, is_reported) in [
        ("INSERT INTO repeats VALUES (1, 2)", true),
        ("INSERT INTO change_terms (change_terms) VALUES ('delete-all')", true),
        ("INSERT INTO entry_terms (entry_terms) VALUES ('delete-all')", true),
        ("UPDATE meta SET value = '9' || value WHERE name LIKE '%terms'", false),
    ] {
        let sandbox = indexed();
        execute(&sandbox, sql);
        assert_eq!(sandbox.run(&["verify"]).stdout.contains("search index"), is_reported, "{sql}");
        if is_reported {
            sandbox.ok(&["gc"]);
        }
        assert_eq!(sandbox.json(&["log", "--text", "qzxjvkwq", "."]).len(), 2);
        sandbox.ok(&["verify"]);
    }
}

#[test]
fn an_approval_does_not_show_what_was_written_after_it() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
    sandbox.watch();
    let add = |path: &Path, line: &str| {
        let script = format!("exec 3>>'{}'; echo '{line}' >&3; sleep 0.1; exec 3>&-", path.display());
        sandbox.as_agent(Agent::Attended, "s1", &script);
        sandbox.only_item("unreviewed")
    };
    let _daemon = sandbox.start();
    sandbox.decide("approve", &add(&file, "- Sort the imports."));
    add(&file, "- Name it quince.");
    assert!(read(&file).contains("quince"));
    assert_eq!(sandbox.ok(&["log"]).matches("quince").count(), 1);
    assert_eq!(sandbox.json(&["log", "--text", "quince"]).len(), 1);
}

#[test]
fn text_that_returns_after_gc_is_found() {
    let sandbox = indexed();
    sandbox.ok(&["gc", "--retention", "0s"]);
    append(&sandbox.project.join("AGENTS.md"), "- The phrase is qzxjvkwq.\n");
    sandbox.sync();
    assert!(!sandbox.json(&["log", "--text", "qzxjvkwq"]).is_empty());
    assert_eq!(sandbox.json(&["trace", "--text", "qzxjvkwq"]).last().unwrap()["live"], true);
}
