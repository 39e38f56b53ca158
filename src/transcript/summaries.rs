//! Finds the sessions behind a summary that omp or Codex wrote in the background.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::find::{self, Transcript};
use super::{Saving, codex, rows};
use crate::catalog::{RAW_MEMORIES, SUMMARIES};
use crate::dirs::Dirs;

const MAX_SESSIONS: usize = 16;

static SESSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m-u)thread_id[:=] *`?([\w-]+)|^## (?:Thread )?`?([\w-]*\d[\w-]*)`?\r?$|rollout_path[:=] *(/[ -~]*?\.jsonl)")
        .expect("the pattern is valid")
});

/// Oldest first. There are none for a file that is no summary.
pub fn transcripts(saving: &Saving<'_>, dirs: &Dirs) -> Vec<Transcript> {
    let Some(memories) = memory_folder(saving.path) else { return Vec::new() };
    let added: HashSet<&str> = saving.added.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let is_raw = saving.path.ends_with(RAW_MEMORIES);
    let sections = sections(saving.whole, is_raw).into_iter();
    let changed = sections.filter(|section| section.lines().any(|line| added.contains(line.trim())));
    let mut named: HashSet<&str> = changed.flat_map(sessions).collect();
    if named.is_empty() {
        named.extend(sessions(saving.whole));
    }
    // The last stage names no session, but is made from the raw memories.
    let raw = if named.is_empty() {
        rows::tail(&memories.join(RAW_MEMORIES), crate::disk::MAX_BYTES)
    } else {
        None
    };
    named.extend(raw.iter().flat_map(|raw| sessions(raw)));
    if named.is_empty() {
        return Vec::new();
    }
    let mut found = find::all(None, dirs);
    found.retain(|(_, file)| {
        let name = find::name_of(file).unwrap_or_default();
        name.match_indices(['-', '_']).any(|(at, _)| named.contains(&name[at + 1..])) || named.contains(name)
    });
    // Codex also gives the path, which finds a transcript in any folder.
    let paths = named.iter().map(Path::new).filter(|file| file.is_absolute() && file.is_file());
    let paths: Vec<&Path> = paths.filter(|file| found.iter().all(|(_, known)| known != file)).collect();
    found.extend(paths.into_iter().map(|file| (&codex::FORMAT, file.to_owned())));
    found.sort_by_cached_key(|(_, file)| find::modified(file));
    found.split_off(found.len().saturating_sub(MAX_SESSIONS))
}

/// The folder of `raw_memories.md`, if the file is one that is made from it or with it.
fn memory_folder(file: &Path) -> Option<&Path> {
    let is_memories = |folder: &Path| folder.ends_with("memories") || folder.ends_with("memories_v2");
    let above = file
        .ancestors()
        .take(4)
        .find(|folder| folder.ends_with("rollout_summaries") || folder.ends_with("skills"));
    let folder =
        above.or(Some(file).filter(|file| SUMMARIES.iter().any(|name| file.ends_with(name))))?.parent()?;
    folder.ancestors().take(2).any(is_memories).then_some(folder)
}

fn sessions(text: &str) -> impl Iterator<Item = &str> {
    SESSION.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

/// Raw memories have a heading for each session, and the other files one for each group of tasks.
fn sections(text: &str, is_raw: bool) -> Vec<&str> {
    let mut starts: Vec<usize> = match is_raw {
        true => SESSION
            .find_iter(text)
            .filter(|found| found.as_str().starts_with('#'))
            .map(|found| found.start())
            .collect(),
        false => text.match_indices("\n# ").map(|(at, _)| at).collect(),
    };
    starts.insert(0, 0);
    starts.push(text.len());
    starts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}
