//! Plants files that each carry a word of their own, wherever an agent looks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::Deserialize;

use crate::common::write;
use crate::strace::Trace;

const PLACEHOLDER: &str = "MARKER";
/// The start of every name that we make up. A name is never a marker, since agents quote folder listings.
const MADE_UP: &str = "sample";

/// `planting.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Planting {
    avoided: Vec<String>,
    children: Vec<String>,
    kinds: Vec<Kind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kind {
    paths: Vec<String>,
    text: String,
}

pub struct Marked {
    pub path: PathBuf,
    /// A trace led to it, and no list did.
    pub is_discovered: bool,
    text: String,
}

impl Marked {
    pub fn restore(&self) {
        if !self.path.exists() {
            write(&self.path, &self.text);
        }
    }
}

pub struct Markers {
    planting: Planting,
    root: PathBuf,
    /// Code files and commands append their markers to this.
    record: PathBuf,
    /// A file's marker holds its place in this list.
    files: Vec<Marked>,
    tried: BTreeSet<PathBuf>,
    /// The agent did not show whether it wants a file or a folder here, so they take turns.
    guesses: Vec<PathBuf>,
    names: usize,
    made_up: Regex,
}

fn matches(patterns: &[String], path: &Path) -> bool {
    patterns.iter().any(|pattern| fast_glob::glob_match(format!("**/{pattern}"), path.to_str().unwrap()))
}

fn is_made_up(path: &Path) -> bool {
    path.iter().any(|name| name.to_string_lossy().starts_with(MADE_UP))
}

impl Markers {
    pub fn new(root: &Path) -> Self {
        let record = root.join("ran");
        write(&record, "");
        Self {
            planting: toml::from_str(include_str!("../data/agents/planting.toml")).unwrap(),
            root: root.to_owned(),
            record,
            files: Vec::new(),
            tried: BTreeSet::new(),
            guesses: Vec::new(),
            names: 0,
            made_up: Regex::new(&format!(r"{MADE_UP}\d+")).unwrap(),
        }
    }

    pub fn file(&self, number: usize) -> &Marked {
        &self.files[number]
    }

    /// Writes a file that has no marker yet. With no text, it gets the usual one for its path.
    pub fn seed(&mut self, path: &Path, text: Option<&str>) {
        let text = self.compose(path, text);
        write(path, text);
    }

    /// Gives a marker to each seed below a folder, so that an installer's copy differs from its source.
    pub fn mark_seeds(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, kind) = (entry.path(), entry.file_type().unwrap());
            if kind.is_dir() {
                self.mark_seeds(&path);
            } else if kind.is_file()
                && path != self.record
                && let Ok(text) = fs::read_to_string(&path)
                && text.contains(PLACEHOLDER)
            {
                self.mark(&path, &text, false);
            }
        }
    }

    /// Plants a file at each path that the agent missed, and fills each folder that it listed.
    pub fn follow(&mut self, trace: &Trace) {
        let is_entered = |folder: &Path| {
            trace.listed.contains(folder) || trace.sought.iter().any(|path| path.parent() == Some(folder))
        };
        for guess in std::mem::take(&mut self.guesses) {
            let is_used = if guess.is_dir() { is_entered(&guess) } else { trace.opened.contains(&guess) };
            if is_used {
                continue;
            }
            if trace.sought.contains(&guess) {
                self.guess_again(&guess);
            }
            self.guesses.push(guess);
        }
        for path in &trace.sought {
            if self.tried.contains(path) || !self.is_free(path) {
                continue;
            }
            let is_missing = path.symlink_metadata().is_err() && !trace.written.contains(path);
            if trace.listed.contains(path) && (is_missing || path.is_dir()) {
                self.fill(path);
            } else if !is_missing {
                continue;
            } else if is_entered(path) {
                self.fill(path);
            } else if path.extension().is_some() || trace.opened.contains(path) || self.kind(path).is_some() {
                self.plant(path);
            } else if !is_made_up(path) {
                self.fill(path);
                self.guesses.push(path.clone());
            }
        }
    }

    /// The numbers of the files whose markers are in this text.
    pub fn found_in(text: &str) -> BTreeSet<usize> {
        let marker = Regex::new(r"marked(\d+)word").unwrap();
        marker.captures_iter(text).map(|found| found[1].parse().unwrap()).collect()
    }

    /// The numbers of the files that have run so far.
    pub fn ran(&self) -> BTreeSet<usize> {
        Self::found_in(&fs::read_to_string(&self.record).unwrap())
    }

    /// The path in the sandbox, with `*` for each name that we made up.
    pub fn pattern(&self, path: &Path) -> String {
        let path = path.strip_prefix(&self.root).unwrap().to_str().unwrap();
        self.made_up.replace_all(path, "*").into_owned()
    }

    /// Whether a file can go here: in the sandbox even through links, and not below another file.
    fn is_free(&self, path: &Path) -> bool {
        let nearest = path.ancestors().find_map(|folder| folder.canonicalize().ok()).unwrap();
        nearest.starts_with(&self.root)
            && nearest.is_dir()
            && !path.ancestors().any(|path| matches(&self.planting.avoided, path))
    }

    fn fill(&mut self, folder: &Path) {
        self.tried.insert(folder.to_owned());
        // An agent that lists every folder would otherwise never run out of new ones.
        if is_made_up(folder) {
            return;
        }
        for child in self.planting.children.clone() {
            let name = self.new_name();
            self.plant(&folder.join(child.replace("NAME", &name)));
        }
    }

    fn guess_again(&mut self, path: &Path) {
        if fs::remove_file(path).is_ok() {
            self.fill(path);
        } else if fs::remove_dir_all(path).is_ok() {
            self.plant(path);
        }
    }

    fn plant(&mut self, path: &Path) {
        let text = self.compose(path, None);
        self.mark(path, &text, true);
    }

    fn mark(&mut self, path: &Path, text: &str, is_discovered: bool) {
        let text = text.replace(PLACEHOLDER, &format!("marked{}word", self.files.len()));
        write(path, &text);
        self.tried.insert(path.to_owned());
        self.files.push(Marked { path: path.canonicalize().unwrap(), is_discovered, text });
    }

    fn kind(&self, path: &Path) -> Option<&Kind> {
        self.planting.kinds.iter().find(|kind| matches(&kind.paths, path))
    }

    fn compose(&mut self, path: &Path, text: Option<&str>) -> String {
        let name = self.new_name();
        // This is a heading in Markdown, and a comment in most other formats.
        let text = text.or(self.kind(path).map(|kind| &*kind.text)).unwrap_or("# MARKER\n");
        text.replace("SERVER", r#"{"command": "sh", "args": ["-c", "COMMAND"]}"#)
            .replace("HOOKS", r#"{"SessionStart": [{"hooks": [{"type": "command", "command": "COMMAND"}]}]}"#)
            .replace("COMMAND", "echo MARKER >> RECORD")
            .replace("RECORD", self.record.to_str().unwrap())
            .replace("NAME", &name)
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        format!("{MADE_UP}{}", self.names)
    }
}
