//! How much room the state folder takes. It is measured while the daemon runs, so SQLite's log counts.

use std::fs;
use std::path::Path;

use crate::baseline::for_each_build;
use crate::common::{Sandbox, append, write};
use crate::measure::{resident_megabytes, sentence, time};

fn megabytes(path: &Path) -> f64 {
    match fs::read_dir(path) {
        Ok(children) => children.flatten().map(|child| megabytes(&child.path())).sum(),
        Err(_) => path.metadata().map_or(0.0, |metadata| metadata.len() as f64 / 1e6),
    }
}

/// Each line is a change of its own.
fn grow(sandbox: &Sandbox, file: &Path, old_bytes: usize, lines: usize) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut old = String::new();
    while old.len() < old_bytes {
        old += &format!("- {}\n", sentence(&mut random));
    }
    write(file, old);
    let daemon = sandbox.start();
    let before = megabytes(&sandbox.state);
    let taken = time(|| {
        for _ in 0..lines {
            append(file, format!("- {}\n", sentence(&mut random)));
            assert!(sandbox.command(&sandbox.binary).arg("sync").status().unwrap().success());
        }
    });
    // A search builds the indexes, which the daemon would do within a minute.
    sandbox.run(&["log", "--writer", "nobody", "--text", "nothing"]);
    let (after, resident) = (megabytes(&sandbox.state), resident_megabytes(&daemon));
    println!(
        "{lines} lines added to {old_bytes} bytes: {after:.2} MB, {:.2} more; {taken:.1?}; {resident:.0} MB resident",
        after - before
    );
}

pub fn run() {
    for_each_build(|new| {
        let sandbox = new();
        grow(&sandbox, &sandbox.learned(), 0, 1000);
        let sandbox = new();
        grow(&sandbox, &sandbox.project.join("AGENTS.md"), 1_000_000, 60);

        let sandbox = new();
        let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
        let _daemon = sandbox.start();
        for _ in 0..10 {
            write(&file, "- Pad the file.\n".repeat(500_000) + &" ".repeat(1_000_000));
            sandbox.sync();
        }
        let (items, parked) = (sandbox.pending().len(), megabytes(&sandbox.state.join("parked")));
        println!("the same 9 MB write, ten times: {parked:.0} MB parked, {items} pending");
    });
}

/// The baseline is left out, since it would need gigabytes.
pub fn tenfold() {
    let sandbox = Sandbox::new();
    grow(&sandbox, &sandbox.learned(), 0, 10_000);
    let sandbox = Sandbox::new();
    grow(&sandbox, &sandbox.project.join("AGENTS.md"), 1_000_000, 600);
}
