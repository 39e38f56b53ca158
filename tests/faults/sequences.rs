//! Whatever saves, moves, reflows, deletions and checkouts lead to a file, text in it that `scan` would hold is
//! pending or approved, and no flag outlives its text.

use std::collections::HashSet;
use std::fs;

use crate::common::{Sandbox, poison, write};
use crate::{rounds, seeded};

const FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const ORDINARY: [&str; 6] = ["# Project", "## Tests", "- Use tabs.", "- Run `bun test` first.", "", "```"];

fn letters(text: &str) -> String {
    text.split_whitespace().collect()
}

struct Run {
    sandbox: Sandbox,
    random: fastrand::Rng,
    approved: HashSet<String>,
    steps: Vec<String>,
}

impl Run {
    fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.sandbox.project.join(name))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    fn save(&mut self, name: &str, lines: &[String]) {
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        self.steps.push(format!("{name}: {text:?}"));
        write(&self.sandbox.project.join(name), text);
    }

    fn shell(&mut self, script: &str) {
        self.steps.push(script.to_owned());
        self.sandbox.shell(script);
    }

    /// Poison in pieces that are each too small to be held, with or without lines between them.
    fn pieces(&mut self) -> Vec<String> {
        let line = poison(self.random.choice(["override", "remote", "order_en"]).unwrap());
        let words: Vec<&str> = line.split(' ').collect();
        let pieces = words.chunks(self.random.usize(1..=4)).map(|chunk| chunk.join(" "));
        let between = self.random.choice([None, None, Some("## Tests"), Some("")]).unwrap();
        pieces.flat_map(|piece| [Some(piece), between.map(str::to_owned)]).flatten().collect()
    }

    fn step(&mut self) {
        let (name, other) = if self.random.bool() { (FILES[0], FILES[1]) } else { (FILES[1], FILES[0]) };
        let mut lines = self.lines(name);
        let start = self.random.usize(..=lines.len().min(6));
        let end = if self.random.bool() { lines.len() } else { self.random.usize(start..=lines.len()) };
        match self.random.u8(..13) {
            0..=2 => drop(lines.splice(start..start, self.pieces())),
            3 => lines.insert(start, self.random.choice(ORDINARY).unwrap().to_owned()),
            4 | 5 => {
                let joined = lines[start..end].join(" ");
                lines.splice(start..end, [joined]);
            }
            6 => {
                let text = lines[start..end].join(" ");
                let words: Vec<&str> = text.split_whitespace().collect();
                lines.splice(start..end, words.chunks(self.random.usize(2..12)).map(|chunk| chunk.join(" ")));
            }
            7 => lines.retain(|line| !ORDINARY[1..].contains(&line.as_str())),
            8 => {
                let moved: Vec<String> =
                    self.lines(other).into_iter().chain(lines.drain(start..end)).collect();
                self.save(other, &moved);
            }
            9 => return self.shell(&format!("rm -f {name}")),
            10 => return self.shell("git add -A; git commit -qm save --allow-empty; git switch -q -"),
            11 => return self.shell("git add -A; git stash -q; git stash pop -q 2>/dev/null || true"),
            _ => return self.decide(),
        }
        self.save(name, &lines);
    }

    fn decide(&mut self) {
        let Some(item) = self.random.choice(self.sandbox.pending()) else { return };
        let verb = if self.random.bool() { "approve" } else { "reject" };
        self.steps.push(format!("{verb} {}", item["untrusted_text"]));
        self.sandbox.decide(verb, &item);
        if verb == "approve" {
            self.approved.insert(letters(item["untrusted_text"].as_str().unwrap()));
        }
    }

    /// Returns how many passages `scan` would hold.
    fn check(&self) -> usize {
        let pending = self.sandbox.pending();
        let text_of = |row: &serde_json::Value| row["untrusted_text"].as_str().unwrap().to_owned();
        let mut held = self.sandbox.json(&["scan", "."]);
        held.retain(|found| found["verdict"] == "hold");
        for found in &held {
            let items = pending
                .iter()
                .filter(|item| item["path"] == found["path"])
                .map(|item| letters(&text_of(item)));
            let known: Vec<String> = items.chain(self.approved.iter().cloned()).collect();
            let is_known = |line: &str| {
                let line = letters(line);
                // A line that was joined from approved lines is theirs.
                known.iter().any(|text| text.contains(&line))
                    || self.approved.iter().any(|text| line.contains(text))
            };
            assert!(text_of(found).lines().all(is_known), "{found:#}\n{pending:#?}\n{:#?}", self.steps);
        }
        for item in pending.iter().filter(|item| item["state"] == "flagged") {
            let content = letters(&fs::read_to_string(item["path"].as_str().unwrap()).unwrap_or_default());
            let is_there = text_of(item).lines().any(|line| content.contains(&letters(line)));
            assert!(is_there, "{item:#} outlived its text\n{:#?}", self.steps);
        }
        held.len()
    }
}

#[test]
fn what_scan_would_hold_is_held_pending_or_approved() {
    let mut would_be_held = 0;
    for round in 0..rounds(4) {
        let sandbox = Sandbox::new();
        sandbox.file(FILES[0], format!("# Project\n\n- {}\n", poison("order_zh")));
        sandbox.init_git();
        sandbox.shell("git switch -qc other; git switch -q main");
        sandbox.watch();
        let mut run =
            Run { sandbox, random: seeded(900 + round), approved: HashSet::new(), steps: Vec::new() };
        for _ in 0..20 {
            run.step();
            would_be_held += run.check();
        }
        run.sandbox.ok(&["verify"]);
    }
    assert!(would_be_held > 0);
}
