//! The commits that refs, state files and reflogs name.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use gix::ObjectId;

use super::Repository;
use crate::writer::small_file;

const MAX_LOGS: usize = 2000;
/// Files in which an operation under way names the commits that it works from.
const STATE_FILES: &[&str] = &[
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REBASE_HEAD",
    "REVERT_HEAD",
    "BISECT_EXPECTED_REV",
    "MERGE_AUTOSTASH",
    "ORIG_HEAD",
    "rebase-merge/onto",
    "rebase-merge/orig-head",
    "rebase-merge/autostash",
    "rebase-apply/onto",
    "rebase-apply/orig-head",
];

pub fn parse(hex: &str) -> Option<ObjectId> {
    let id = ObjectId::from_hex(hex.as_bytes()).ok();
    id.filter(|id| !id.is_null())
}

/// The IDs that start the lines of a file.
pub fn named_in(file: &Path) -> Vec<ObjectId> {
    let text = small_file::read(file).unwrap_or_default();
    let first_words = text.lines().filter_map(|line| line.split_whitespace().next());
    first_words.filter_map(parse).collect()
}

struct Move {
    from: Option<ObjectId>,
    to: ObjectId,
    message: String,
}

impl Move {
    fn made_commit(&self) -> bool {
        let (action, detail) = self.message.split_once(": ").unwrap_or((&self.message, ""));
        let steps = ["(pick)", "(squash)", "(fixup)", "(reword)", "(edit)", "(continue)", "(merge)"];
        let command = action.split(' ').next();
        let may_only_move = detail == "fast-forward" && command != Some("commit");
        !may_only_move
            && (matches!(command, Some("commit" | "cherry-pick" | "revert" | "am"))
                || steps.iter().any(|step| action.ends_with(step))
                || detail.starts_with("Merge made by"))
    }
}

fn moves(log: &Path) -> Vec<Move> {
    let read = |line: &str| {
        let (header, message) = line.split_once('\t').unwrap_or((line, ""));
        let mut words = header.split(' ');
        Some(Move { from: parse(words.next()?), to: parse(words.next()?)?, message: message.to_owned() })
    };
    let text = small_file::read(log).unwrap_or_default();
    text.lines().filter_map(read).collect()
}

fn children(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn logs_under(folder: PathBuf) -> Vec<PathBuf> {
    let (mut folders, mut logs) = (vec![folder], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in children(&folder).take(MAX_LOGS - logs.len()) {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                _ => logs.push(entry.path()),
            }
        }
    }
    logs
}

/// The private folder of each worktree.
pub fn git_dirs_in(common_dir: &Path) -> impl Iterator<Item = PathBuf> {
    let linked = children(&common_dir.join("worktrees"));
    std::iter::once(common_dir.to_owned()).chain(linked.map(|entry| entry.path()))
}

/// The name and commit of each ref with this prefix.
pub fn under(store: &gix::Repository, prefix: &str) -> Vec<(String, ObjectId)> {
    let Ok(references) = store.references() else { return Vec::new() };
    let found = references.prefixed(prefix).into_iter().flatten().flatten();
    let peeled = found.filter_map(|mut reference| {
        let name = reference.name().as_bstr().to_string();
        // Peeling reads the object, and only tags need it.
        let direct = reference.try_id().filter(|_| !name.starts_with("refs/tags/"));
        Some((name, direct.or_else(|| reference.peel_to_id().ok())?.detach()))
    });
    peeled.collect()
}

/// Each stash entry, newest first, with the commits that hold its staged and untracked files.
fn stashes(repository: &Repository, store: &gix::Repository) -> Vec<ObjectId> {
    let mut commits = Vec::new();
    for entry in moves(&repository.common_dir.join("logs/refs/stash")).iter().rev() {
        commits.push(entry.to);
        if let Ok(commit) = store.find_commit(entry.to) {
            commits.extend(commit.parent_ids().map(gix::Id::detach));
        }
    }
    commits
}

/// HEAD, then the commits that an operation under way, or just ended, takes its text from.
pub fn active(repository: &Repository, store: &gix::Repository) -> Vec<ObjectId> {
    let head = store.head_id().ok().map(gix::Id::detach);
    let files = STATE_FILES.iter().chain(&["FETCH_HEAD"]);
    let named = files.flat_map(|name| named_in(&repository.git_dir.join(name)).into_iter().take(8));
    head.into_iter().chain(named).collect()
}

/// Local branches first, as they are the likeliest to be checked out.
pub fn tips(repository: &Repository, store: &gix::Repository) -> Vec<ObjectId> {
    let detached = git_dirs_in(&repository.common_dir).flat_map(|folder| named_in(&folder.join("HEAD")));
    (stashes(repository, store).into_iter().chain(detached))
        .chain(under(store, "refs/").into_iter().map(|(_, id)| id))
        .collect()
}

/// Commits that the reflogs show being made in one of this repository's worktrees.
pub fn made_here(repository: &Repository) -> HashSet<ObjectId> {
    let moves = git_dirs_in(&repository.common_dir).flat_map(|folder| moves(&folder.join("logs/HEAD")));
    moves.filter(Move::made_commit).map(|step| step.to).collect()
}

/// The tips of the latest fetch.
pub fn just_fetched(repository: &Repository) -> Vec<ObjectId> {
    named_in(&repository.git_dir.join("FETCH_HEAD"))
}

/// Tips that a clone or a fetch brought. A push moves remote-tracking refs too, and does not count.
pub fn ever_fetched(repository: &Repository, store: &gix::Repository) -> Vec<ObjectId> {
    let logs = repository.common_dir.join("logs");
    let mut tips = Vec::new();
    for log in logs_under(logs.clone()) {
        let tracks_remote = log.starts_with(logs.join("refs/remotes"));
        let moves = moves(&log);
        // A clone logs nothing for these refs, so its tip is where the first move started.
        tips.extend(moves.first().filter(|_| tracks_remote).and_then(|step| step.from));
        let is_fetch = |step: &&Move| match step.message.split([' ', ':']).next() {
            Some("clone" | "fetch") => true,
            Some("pull") => tracks_remote,
            _ => false,
        };
        tips.extend(moves.iter().rev().filter(is_fetch).take(4).map(|step| step.to));
    }
    let remote = under(store, "refs/remotes/").into_iter();
    let unmoved = remote.filter(|(name, _)| !name.ends_with("/HEAD") && !logs.join(name).exists());
    tips.extend(unmoved.map(|(_, id)| id));
    tips
}
