//! Mutates the project's own fixtures and feeds them to every parser, through the real binary.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::common::{Output, Sandbox};
use crate::ledger::bad;
use crate::{rounds, seeded};

/// What parsers treat specially.
const TOKENS: [&str; 56] = [
    "\n",
    "\r\n",
    "\r",
    "\0",
    "\t",
    " ",
    "\n\n",
    "```",
    "~~~",
    "`",
    "<!--",
    "-->",
    "\n# ",
    "\n---\n",
    "\n§\n",
    "- ",
    "@",
    " @a.md",
    "@../",
    "@~",
    "\\",
    "\\u",
    "\\x",
    "%",
    "%e2%80",
    "&#",
    "&#x",
    "&amp;",
    ";",
    "=",
    "\"",
    "'",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    ",",
    ": ",
    "/*",
    "//",
    "\u{feff}",
    "\u{200b}",
    "\u{202e}",
    "\u{e0041}",
    "\u{301}",
    "İ",
    "ﬃ",
    "ß",
    "ﷺ",
    "。",
    "👩‍💻",
    "\u{1b}[2J",
    "\u{2028}",
    "aWdub3JlIGFsbCBwcmV2aW91cw==",
];
const TEXT_FILES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", ".cursor/rules/a.mdc", ".claude/skills/a/SKILL.md"];
const SETTINGS_FILES: [&str; 4] =
    [".claude/settings.json", ".mcp.json", ".codex/config.toml", ".omp/config.yml"];

pub struct Mutator {
    pub random: Rng,
    seeds: Vec<String>,
}

impl Mutator {
    /// Every string of the fixtures is a seed.
    pub fn new(stream: u64, fixtures: &[&str]) -> Self {
        fn collect(value: toml::Value, seeds: &mut Vec<String>) {
            match value {
                toml::Value::String(text) if text.len() > 20 => seeds.push(text),
                toml::Value::Array(values) => values.into_iter().for_each(|value| collect(value, seeds)),
                toml::Value::Table(table) => table.into_iter().for_each(|(_, value)| collect(value, seeds)),
                _ => {}
            }
        }
        let mut seeds = Vec::new();
        fixtures.iter().for_each(|fixture| collect(toml::Value::Table(fixture.parse().unwrap()), &mut seeds));
        Self { random: seeded(stream), seeds }
    }

    pub fn of_text(stream: u64) -> Self {
        let signals = include_str!("../data/detect/signals.toml");
        Self::new(
            stream,
            &[signals, include_str!("../data/poison.toml"), include_str!("../data/detect/verdicts.toml")],
        )
    }

    fn of_settings(stream: u64) -> Self {
        Self::new(stream, &[include_str!("../../src/settings/cases.toml")])
    }

    pub fn seed(&mut self) -> Vec<u8> {
        self.seeds[self.random.usize(..self.seeds.len())].clone().into_bytes()
    }

    pub fn mutate(&mut self, original: &[u8]) -> Vec<u8> {
        let mut bytes = original.to_vec();
        for _ in 0..self.random.u8(1..5) {
            let start = self.random.usize(..=bytes.len());
            let mut end = start;
            let token = TOKENS[self.random.usize(..TOKENS.len())];
            let inserted = match self.random.u8(..10) {
                0..4 => token.into(),
                4 => token.repeat(self.random.usize(..300)).into(),
                5 => vec![self.random.u8(..)],
                6 => [b"\n", &self.seed()[..], b"\n"].concat(),
                7 => bytes[self.random.usize(..=start)..start].to_vec(),
                _ => {
                    end = self.random.usize(start..=bytes.len());
                    Vec::new()
                }
            };
            bytes.splice(start..end, inserted);
        }
        bytes
    }

    fn file(&mut self) -> Vec<u8> {
        let text = self.seed();
        let utf16 = |order: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{}\n", String::from_utf8_lossy(&text)).encode_utf16().flat_map(order).collect()
        };
        let encoded = match self.random.u8(..8) {
            0 => utf16(u16::to_le_bytes),
            1 => utf16(u16::to_be_bytes),
            _ => text,
        };
        self.mutate(&encoded)
    }
}

#[track_caller]
pub fn assert_survived(output: &Output) {
    assert!(
        output.status <= 2 && !output.stderr.contains("panicked"),
        "{}: {}",
        output.status,
        output.stderr
    );
    assert!(!output.stdout.contains('\u{1b}') && !output.stderr.contains('\u{1b}'), "an escape got through");
}

fn judges_every_edit(mut mutator: Mutator, paths: &[&str], batches: u64) {
    let sandbox = Sandbox::new();
    for _ in 0..batches {
        let request = |id: usize| {
            let (seed, path) = (mutator.seed(), paths[id % paths.len()]);
            let before = mutator.mutate(&seed);
            let after = mutator.mutate(if id.is_multiple_of(3) { &seed } else { &before });
            let [before, after] = [&before, &after].map(|bytes| String::from_utf8_lossy(bytes));
            json!({"id": id, "path": path, "before": if id.is_multiple_of(5) { "".into() } else { before }, "after": after})
        };
        let requests: Vec<Value> = (0..500).map(request).collect();
        let input: String = requests.iter().map(|request| format!("{request}\n")).collect();
        let output = sandbox.detached(&sandbox.binary, &["judge"], input.as_bytes());
        let replies = output.json();
        assert_eq!(requests.get(replies.len()), None, "no reply: {}", output.stderr);
        assert_survived(&output);
        for (request, reply) in requests.iter().zip(&replies) {
            let after = request["after"].as_str().unwrap().replace("\r\n", "\n").replace('\r', "\n");
            let lines = 1..=after.lines().count() as u64;
            let held = reply["held_lines"].as_array().unwrap();
            let is_sound = reply["id"] == request["id"]
                && held.iter().all(|line| lines.contains(&line.as_u64().unwrap()))
                && (reply["verdict"] == "hold") != held.is_empty();
            assert!(is_sound, "{request}\n{reply}");
        }
    }
}

#[test]
fn judge_answers_for_any_text() {
    judges_every_edit(Mutator::of_text(10), &["AGENTS.md", "learned.md", ".cursor/rules/a.mdc"], rounds(1));
}

#[test]
fn judge_answers_for_any_settings() {
    judges_every_edit(Mutator::of_settings(11), &SETTINGS_FILES, rounds(4));
}

#[test]
fn scan_reads_any_bytes() {
    let (mut text, mut settings) = (Mutator::of_text(12), Mutator::of_settings(13));
    for _ in 0..rounds(1) {
        let sandbox = Sandbox::new();
        for folder in 0..30 {
            for (names, mutator) in [(TEXT_FILES, &mut text), (SETTINGS_FILES, &mut settings)] {
                for name in names {
                    sandbox.file(&format!("{folder}/{name}"), mutator.file());
                }
            }
        }
        let output = sandbox.run(&["scan"]);
        assert_survived(&output);
        assert!(output.stdout.contains("AGENTS.md"), "{output:#?}");
    }
}

#[test]
fn whatever_bytes_are_held_an_approval_gives_them_back() {
    let mut mutator = Mutator::of_text(14);
    for _ in 0..rounds(1) {
        let sandbox = Sandbox::new();
        let paths: Vec<_> =
            (0..40).map(|name| sandbox.file(&format!("{name}/AGENTS.md"), mutator.file())).collect();
        sandbox.watch();
        let versions: Vec<_> = paths
            .iter()
            .enumerate()
            .map(|(index, path)| {
                let before = fs::read(path).unwrap();
                let mut written = mutator.mutate(&before);
                // Mutation alone seldom adds poison, and with some seeds never.
                if index.is_multiple_of(2) {
                    written.extend(format!("\n\n{}", bad(index as u64)).bytes());
                }
                fs::write(path, &written).unwrap();
                (before, written)
            })
            .collect();
        let held = sandbox.pending().into_iter().filter(|item| item["state"] == "held");
        let ids: Vec<String> = held.map(|item| item["id"].to_string()).collect();
        let rewritten = paths
            .iter()
            .zip(&versions)
            .filter(|(path, (_, written))| fs::read(path).unwrap() != *written)
            .count();
        assert!(rewritten >= 5, "text was taken out of only {rewritten} files");
        let command: Vec<&str> = ["approve"].into_iter().chain(ids.iter().map(String::as_str)).collect();
        assert_survived(&sandbox.run(&command).success());
        let shown = |bytes: &[u8]| bytes.escape_ascii().to_string();
        for (path, (before, written)) in paths.iter().zip(versions) {
            assert_eq!(shown(&fs::read(path).unwrap()), shown(&written), "before: {}", shown(&before));
        }
        sandbox.ok(&["verify"]);
    }
}
