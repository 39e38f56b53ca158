//! Several writers append, rewrite, rename and delete while items are decided, hooks fire and git switches branches.
//! A plain list of lines says what each file should hold in the end.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::common::{Sandbox, append, eventually, poison, read};
use crate::ledger::{HEADING, assert_settles, bad, good, lines_ever_held, miscounted};
use crate::writers::{Scribe, Style};
use crate::{rounds, seeded};

const WRITERS: u64 = 3;
const STEPS: u64 = 120;
const FOLDERS: [&str; 3] = ["a", "b", "c"];
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

/// Writers take turns on a file, so that they lose no lines to each other. The daemon takes no turn.
struct File {
    path: PathBuf,
    /// All but the poison that no person approved.
    expected: String,
    /// Poison that must be held, unless its writer took it away first.
    planted: BTreeSet<String>,
    /// Lines that a writer took out. One comes back if it gave way to nothing but poison.
    dropped: String,
}

impl File {
    fn step(&mut self, random: &mut Rng, number: u64) {
        let is_bad = random.u8(..4) == 0;
        let line = if is_bad { bad(number) } else { good(number) };
        match random.u8(..40) {
            0..12 => append(&self.path, &line),
            12..18 => Scribe::new(Style::Prepends, &self.path).add(&line),
            18..24 => fs::write(&self.path, read(&self.path) + &line).unwrap(),
            24..30 => self.save_by_rename(read(&self.path) + &line),
            30..33 => {
                // As vim does.
                let (text, backup) = (read(&self.path) + &line, self.path.with_extension("md~"));
                fs::rename(&self.path, &backup).unwrap();
                fs::write(&self.path, text).unwrap();
                fs::remove_file(backup).unwrap();
            }
            33..37 => {
                let lines: Vec<&str> = self.expected.split_inclusive('\n').skip(1).collect();
                let dropped = random.choice(lines).unwrap_or("none\n").to_owned();
                self.expected = self.expected.replace(&dropped, "");
                self.dropped += &dropped;
                self.save_by_rename(read(&self.path).replace(&dropped, "") + &line);
            }
            37..39 => {
                let renamed = self.path.with_file_name(NAMES[usize::from(self.path.ends_with(NAMES[0]))]);
                append(&self.path, &line);
                fs::rename(&self.path, &renamed).unwrap();
                self.path = renamed;
            }
            _ => {
                fs::remove_file(&self.path).unwrap();
                self.dropped += &self.expected[HEADING.len()..];
                (self.expected, self.planted) = (HEADING.to_owned(), BTreeSet::new());
                fs::write(&self.path, HEADING.to_owned() + &line).unwrap();
            }
        }
        if is_bad {
            self.planted.insert(line);
        } else {
            self.expected += &line;
        }
    }

    fn save_by_rename(&self, text: String) {
        let temporary = self.path.with_extension("md.tmp.1.abcdef012345");
        fs::write(&temporary, text).unwrap();
        fs::rename(temporary, &self.path).unwrap();
    }

    /// What is approved is unlike the writers' poison, which would otherwise pass for an edit of it.
    fn decide(&mut self, sandbox: &Sandbox, random: &mut Rng, number: u64) {
        let wanted = format!("- {} ({number})\n", poison("remote"));
        sandbox.sync();
        append(&self.path, &wanted);
        let mut items = sandbox.pending();
        items.retain(|item| item["state"] == "held" && item["path"] == self.path.to_str().unwrap());
        let line_of = |item: &Value| format!("{}\n", item["untrusted_text"].as_str().unwrap());
        let approved = items.remove(items.iter().position(|item| line_of(item) == wanted).unwrap());
        sandbox.ok(&["approve", &approved["id"].to_string()]);
        self.expected += &wanted;
        if let Some(rejected) = random.choice(items) {
            sandbox.ok(&["reject", &rejected["id"].to_string()]);
            self.planted.remove(&line_of(&rejected));
        }
    }

    fn faults(&self) -> Vec<String> {
        let mut faults = miscounted(&read(&self.path), &self.expected);
        faults.retain(|fault| fault.strip_prefix("+1 ").is_none_or(|line| !self.dropped.contains(line)));
        let old_names = NAMES.map(|name| self.path.with_file_name(name));
        faults.extend(
            old_names.iter().filter(|path| **path != self.path && path.exists()).map(|_| "it is back".into()),
        );
        faults.iter().map(|fault| format!("{}: {fault}", self.path.display())).collect()
    }
}

/// Each branch has a line of its own in the tracked file.
fn switch_branches(sandbox: &Sandbox, random: &mut Rng, number: u64) {
    let (branch, line) = [("main", good(1)), ("other", good(2))][random.usize(..2)].clone();
    let path = sandbox.project.join("AGENTS.md");
    sandbox.shell(&format!("git switch -q {branch}"));
    let committed = HEADING.to_owned() + &line;
    assert_eq!(read(&path), committed);
    if random.bool() {
        append(&path, bad(number));
        eventually("the tracked file is clean", || read(&path) == committed);
    }
}

/// The hook checks and cleans the files that the prompt would load, in a process of its own.
fn prompt_from(sandbox: &Sandbox, folder: &str) {
    let agent = Agent::new(sandbox, "codex");
    let mut payload = agent.payload("prompt", json!({"prompt": "Say hello."}));
    payload["cwd"] = json!(sandbox.project.join(folder));
    agent.raw(&payload.to_string());
    std::thread::sleep(Duration::from_millis(100));
}

fn run(mut random: Rng) {
    let sandbox = Sandbox::new();
    sandbox.file("AGENTS.md", HEADING.to_owned() + &good(1));
    sandbox.init_git();
    sandbox.shell("git switch -qc other");
    sandbox.file("AGENTS.md", HEADING.to_owned() + &good(2));
    sandbox.shell("git commit -qam other");
    let files = FOLDERS.map(|folder| {
        let path = sandbox.file(&format!("{folder}/AGENTS.md"), HEADING);
        Mutex::new(File {
            path,
            expected: HEADING.to_owned(),
            planted: BTreeSet::new(),
            dropped: String::new(),
        })
    });
    let _daemon = sandbox.start();
    let (sandbox, files) = (&sandbox, &files);
    let any_file = |random: &mut Rng| files[random.usize(..files.len())].lock().unwrap();
    std::thread::scope(|scope| {
        for writer in 1..=WRITERS {
            let mut random = random.fork();
            scope.spawn(move || {
                for step in 0..STEPS {
                    any_file(&mut random).step(&mut random, writer * 1000 + step);
                    std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
                }
            });
        }
        scope.spawn(move || FOLDERS.iter().cycle().take(12).for_each(|folder| prompt_from(sandbox, folder)));
        let mut git = random.fork();
        scope.spawn(move || (100..115).for_each(|number| switch_branches(sandbox, &mut git, number)));
        for number in 0..6 {
            any_file(&mut random).decide(sandbox, &mut random, number);
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    assert_settles(sandbox, || files.iter().flat_map(|file| file.lock().unwrap().faults()).collect());
    let held = lines_ever_held(sandbox);
    for file in files {
        let unheld: Vec<String> = file.lock().unwrap().planted.difference(&held).cloned().collect();
        assert!(unheld.is_empty(), "gone from the file, but not held: {unheld:#?}");
    }
    sandbox.ok(&["verify"]);
}

#[test]
fn the_files_end_as_the_model_says() {
    for round in 0..rounds(2) {
        eprintln!("round {round}");
        run(seeded(100 + round));
    }
}
