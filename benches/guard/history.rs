//! Commands and holds over a long journal.

use rusqlite::Connection;
use serde_json::json;

use crate::baseline::for_each_build;
use crate::common::Sandbox;
use crate::latency::holds;
use crate::measure::{Samples, resident_megabytes, sentence, time, time_command};

const FILES: usize = 1000;
const ENTRIES_PER_SESSION: usize = 50;

/// A made-up history, one entry a second, in which each entry replaces the oldest of a file's three lines. A tenth
/// of them are on one file. Its chain does not verify. Returns a line that came early, and one that came to that file.
fn fill(sandbox: &Sandbox, entries: usize) -> [String; 2] {
    let mut db = Connection::open(sandbox.state.join("journal.db")).unwrap();
    db.execute_batch("PRAGMA cache_size = -500000").unwrap();
    let tx = db.transaction().unwrap();
    let (mut random, mut marks) = (fastrand::Rng::with_seed(1), Vec::new());
    let mut files: Vec<(Vec<String>, Option<[u8; 32]>)> = vec![Default::default(); FILES];
    let detail: String =
        tx.query_row("SELECT detail FROM entries WHERE action = 'enrolled'", [], |row| row.get(0)).unwrap();
    for number in 0..entries {
        let at = if number % 10 == 0 { 0 } else { random.usize(1..FILES) };
        let (lines, before) = &mut files[at];
        let line = sentence(&mut random);
        marks.extend([1001, 2000].contains(&number).then(|| line.clone()));
        lines.push(format!("- {line}\n"));
        lines.drain(..lines.len().saturating_sub(3));
        let (content, session) = (lines.concat().into_bytes(), number / ENTRIES_PER_SESSION);
        let after = *blake3::hash(&content).as_bytes();
        let agent = if session == 7 { "cursor" } else { ["claude", "codex"][session % 2] };
        let writer = json!({"kind": "agent", "certainty": "exact", "agent": agent, "session": format!("{}-s", session * 7919)});
        let path = sandbox.project.join(format!("{}/{at}/AGENTS.md", at / 10));
        let time = (1_700_000_000 + number as i64) * 1_000_000;
        let values = (
            1000 + number as i64,
            time,
            path.to_str(),
            writer.to_string(),
            before.replace(after),
            after,
            &detail,
        );
        let sql = "INSERT INTO entries VALUES (?1, ?2, ?3, 'changed', ?4, ?5, ?6, ?6, ?7, zeroblob(32))";
        tx.prepare_cached(sql).unwrap().execute(values).unwrap();
        tx.prepare_cached("INSERT OR IGNORE INTO versions VALUES (?, ?)")
            .unwrap()
            .execute((after, content))
            .unwrap();
    }
    tx.execute("UPDATE meta SET value = 2000 + ? WHERE name = 'last id'", [entries as i64]).unwrap();
    tx.commit().unwrap();
    marks.try_into().unwrap()
}

fn measure(sandbox: &Sandbox, entries: usize) {
    let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
    sandbox.watch();
    let [early, busy] = fill(sandbox, entries);
    let first = time(|| drop(sandbox.run(&["log", "--session", "none"])));
    let first_text = time(|| drop(sandbox.run(&["log", "--text", "nothing"])));
    println!(
        "{entries} entries: the first `log --session` {first:.1?}, the first `log --text` {first_text:.1?}"
    );
    let daemon = sandbox.start();
    println!("  a hold {}, {:.0} MB", holds(&file, "override", 50), resident_megabytes(&daemon));
    let commands: [&[&str]; 18] = [
        &["log"],
        &["log", "0/0/AGENTS.md"],
        &["log", "42"],
        &["log", "missing"],
        &["log", "--session", "none"],
        &["log", "--session", "7919-s"],
        &["log", "--session", "791"],
        &["log", "--writer", "cursor"],
        &["log", "--writer", "claude", "42"],
        &["log", "--since", "2023-11-15", "--until", "2023-11-15 02:00"],
        &["log", "--until", "2023-11-15"],
        &["log", "--text", "nothing"],
        &["log", "--text", &early],
        &["log", "--text", "deploys"],
        &["trace", "--text", &early],
        &["trace", "--text", &busy],
        &["pending"],
        &["blame", "AGENTS.md"],
    ];
    for arguments in commands {
        // The baseline may lack a command, and may take long over another.
        let mut status = 0;
        let once = time(|| status = sandbox.run(arguments).status);
        let again = |_| time_command(sandbox.command(&sandbox.binary).args(arguments));
        let shown = match (status, once.as_secs()) {
            (0, 0) => format!("{:.0} ms", Samples::take(5, again).median()),
            (0, _) => format!("{once:.1?}"),
            _ => "fails".to_owned(),
        };
        println!("  {:<50.50} {shown}", arguments.join(" "));
    }
}

pub fn run() {
    for_each_build(|new| measure(&new(), 100_000));
    measure(&Sandbox::new(), 1_000_000);
}
