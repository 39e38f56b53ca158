//! The commits that refs, state files and reflogs name, whether git keeps them in files or in a reftable.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use gix::ObjectId;

use super::{Repository, reftable};
use crate::writer::small_file;

const MAX_LOGS: usize = 2000;
const REMOTES: &str = "refs/remotes/";
const STASH: &str = "refs/stash";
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
fn named_in(file: &Path) -> Vec<ObjectId> {
    let text = small_file::read(file).unwrap_or_default();
    let first_words = text.lines().filter_map(|line| line.split_whitespace().next());
    first_words.filter_map(parse).collect()
}

/// The commits that a state file or a ref such as `ORIG_HEAD` names. `HEAD` names one only if it is detached.
pub fn named(repository: &Repository, name: &str) -> Vec<ObjectId> {
    let mut commits = named_in(&repository.git_dir.join(name));
    if commits.is_empty()
        && let Some(Ok(refs)) = repository.reftable()
    {
        commits.extend(refs.get(name).filter(|found| !found.is_symbolic).map(|found| found.id));
    }
    commits
}

/// In a workspace that only jj knows, this is the parent of the working-copy commit, as it is where both are used.
pub fn head(repository: &Repository) -> Option<ObjectId> {
    let store = repository.store().ok()?;
    if !repository.is_git_worktree {
        let commit = store.find_commit(repository.jj.as_ref()?.working_commit()?).ok()?;
        return commit.parent_ids().next().map(gix::Id::detach);
    }
    match repository.reftable() {
        Some(refs) => Some(refs.as_ref().ok()?.get("HEAD")?.id),
        None => Some(store.head_id().ok()?.detach()),
    }
}

#[derive(Clone)]
pub struct Move {
    pub from: Option<ObjectId>,
    pub to: ObjectId,
    pub message: String,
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

fn reftable_logs(repository: &Repository) -> Option<&BTreeMap<String, Vec<Move>>> {
    repository.reftable()?.as_ref().ok()?;
    repository.reftable_logs.get_or_init(|| reftable::logs(&repository.git_dir)).as_ref()
}

/// The name and commit of each ref with this prefix.
fn under(repository: &Repository, prefix: &str) -> Vec<(String, ObjectId)> {
    let Ok(store) = repository.store() else { return Vec::new() };
    // Peeling reads the object, and only tags need it.
    let is_tag = |name: &str| name.starts_with("refs/tags/");
    if let Some(refs) = repository.reftable() {
        let found = refs.iter().flatten().filter(|(name, _)| name.starts_with(prefix));
        let peel = |id| Some(store.find_object(id).ok()?.peel_tags_to_end().ok()?.id);
        let peeled = found.filter_map(|(name, found)| {
            Some((name.clone(), if is_tag(name) { peel(found.id)? } else { found.id }))
        });
        return peeled.collect();
    }
    let Ok(references) = store.references() else { return Vec::new() };
    let found = references.prefixed(prefix).into_iter().flatten().flatten();
    let peeled = found.filter_map(|mut reference| {
        let name = reference.name().as_bstr().to_string();
        let direct = reference.try_id().filter(|_| !is_tag(&name));
        Some((name, direct.or_else(|| reference.peel_to_id().ok())?.detach()))
    });
    peeled.collect()
}

/// Each stash entry, newest first, with the commits that hold its staged and untracked files.
fn stashes(repository: &Repository) -> Vec<ObjectId> {
    let entries = match repository.reftable() {
        Some(Ok(refs)) if refs.contains_key(STASH) => {
            reftable_logs(repository).and_then(|logs| logs.get(STASH).cloned()).unwrap_or_default()
        }
        _ => moves(&repository.common_dir.join("logs").join(STASH)),
    };
    let mut commits = Vec::new();
    for entry in entries.iter().rev() {
        commits.push(entry.to);
        if let Some(commit) = repository.store().ok().and_then(|store| store.find_commit(entry.to).ok()) {
            commits.extend(commit.parent_ids().map(gix::Id::detach));
        }
    }
    commits
}

/// What is checked out, then the commits that an operation under way, or just ended, takes its text from.
pub fn active(repository: &Repository) -> Vec<ObjectId> {
    let working = repository.jj.as_ref().and_then(|jj| jj.working_commit());
    let files = STATE_FILES.iter().chain(&["FETCH_HEAD"]);
    let named = files.flat_map(|name| named(repository, name).into_iter().take(8));
    head(repository).into_iter().chain(working).chain(named).collect()
}

/// Local branches first, as they are the likeliest to be checked out.
pub fn tips(repository: &Repository) -> Vec<ObjectId> {
    let mut tips = stashes(repository);
    match repository.reftable() {
        Some(Ok(_)) => tips.extend(reftable::heads(&repository.git_dir)),
        _ => {
            tips.extend(git_dirs_in(&repository.common_dir).flat_map(|folder| named_in(&folder.join("HEAD"))))
        }
    }
    tips.extend(repository.jj.iter().flat_map(|jj| jj.view().heads()));
    // jj keeps a ref for each snapshot that it ever took, and those would crowd out the branches.
    let refs = under(repository, "refs/").into_iter().filter(|(name, _)| !name.starts_with("refs/jj/keep/"));
    tips.extend(refs.map(|(_, id)| id));
    tips
}

/// Commits that the reflogs or jj's operations show being made in one of this repository's worktrees.
pub fn made_here(repository: &Repository) -> HashSet<ObjectId> {
    let moves: Vec<Move> = match reftable_logs(repository) {
        Some(logs) => logs
            .iter()
            .filter(|(name, _)| !name.starts_with("refs/"))
            .flat_map(|(_, log)| log.clone())
            .collect(),
        None => {
            git_dirs_in(&repository.common_dir).flat_map(|folder| moves(&folder.join("logs/HEAD"))).collect()
        }
    };
    let by_git = moves.into_iter().filter(Move::made_commit).map(|step| step.to);
    by_git.chain(repository.jj.iter().flat_map(|jj| jj.made_here())).collect()
}

/// The tips of the latest fetch.
pub fn just_fetched(repository: &Repository) -> Vec<ObjectId> {
    named_in(&repository.git_dir.join("FETCH_HEAD"))
}

/// Tips that a clone or a fetch brought. A push moves remote-tracking refs too, and does not count.
pub fn ever_fetched(repository: &Repository) -> Vec<ObjectId> {
    let (folder, table) = (repository.common_dir.join("logs"), reftable_logs(repository));
    let mut tips: Vec<ObjectId> = match table {
        Some(logs) => {
            logs.iter().flat_map(|(name, log)| fetched_in(log, name.starts_with(REMOTES))).collect()
        }
        // Without the logs, a pushed ref would pass for one that never moved.
        None if repository.reftable().is_some() => return Vec::new(),
        None => (logs_under(folder.clone()).iter())
            .flat_map(|log| fetched_in(&moves(log), log.starts_with(folder.join(REMOTES))))
            .collect(),
    };
    let has_moved =
        |name: &str| table.map_or_else(|| folder.join(name).exists(), |logs| logs.contains_key(name));
    let remote = under(repository, REMOTES).into_iter();
    tips.extend(remote.filter(|(name, _)| !name.ends_with("/HEAD") && !has_moved(name)).map(|(_, id)| id));
    tips
}

fn fetched_in(log: &[Move], tracks_remote: bool) -> Vec<ObjectId> {
    // A clone logs nothing for these refs, so its tip is where the first move started.
    let cloned = log.first().filter(|_| tracks_remote).and_then(|step| step.from);
    let is_fetch = |step: &&Move| match step.message.split([' ', ':']).next() {
        Some("clone" | "fetch") => true,
        Some("pull") => tracks_remote,
        _ => false,
    };
    cloned.into_iter().chain(log.iter().rev().filter(is_fetch).take(4).map(|step| step.to)).collect()
}
