//! Commands and holds over a long journal.

use crate::common::{Sandbox, append};
use crate::latency::holds;
use crate::measure::{Samples, resident_megabytes, time_command};

/// Copies of the real entries, a tenth of them on the measured file. Their chain does not verify.
const FILL: &str = "
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
    INSERT INTO entries SELECT 1000 + i, time + i, iif(i % 10 = 0, path, path || (i % 997)), action, writer, before, written, after, detail, mac
    FROM n, (SELECT * FROM entries WHERE action = 'changed' LIMIT 1)";

pub fn run() {
    for entries in [100_000, 1_000_000] {
        let sandbox = Sandbox::new();
        let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
        sandbox.watch();
        append(&file, (0..200).map(|line| format!("- Note {line}.\n")).collect::<String>());
        sandbox.sync();
        let db = rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap();
        db.execute(FILL, [entries]).unwrap();
        db.execute("UPDATE meta SET value = 2000 + ? WHERE name = 'last id'", [entries]).unwrap();
        drop(db);

        let daemon = sandbox.start();
        println!(
            "{entries} entries: a hold {}, {:.0} MB",
            holds(&file, "override", 50),
            resident_megabytes(&daemon)
        );
        for arguments in [
            &["log"][..],
            &["log", "AGENTS.md"],
            &["log", "--session", "none"],
            &["pending"],
            &["blame", "AGENTS.md"],
        ] {
            let samples =
                Samples::take(5, |_| time_command(sandbox.command(&sandbox.binary).args(arguments)));
            println!("  {:<20} {:.1} ms", arguments.join(" "), samples.median());
        }
    }
}
