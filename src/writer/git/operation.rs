//! Whether git or jj is in the middle of something in a working tree.
//!
//! Anyone can create `index.lock` or `rebase-merge`, so a name alone proves nothing.

use std::fs;
use std::time::Duration;

use super::{Repository, refs};
use crate::writer::lineage::Member;
use crate::writer::program::Role;
use crate::writer::{os, small_file};

/// A git process that has touched nothing for this long is waiting, not working.
const IDLE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A live git or jj process is updating the working tree.
    Running,
    /// A `rebase`, `am`, `merge`, `cherry-pick`, `revert` or `bisect` waits for the user.
    Paused(&'static str),
    /// jj would record any change of a file in a commit that has a description, a name or a child.
    Editing,
}

impl Repository {
    pub fn operation(&self) -> Option<Operation> {
        if self.is_being_updated_by_jj() || self.is_git_worktree && self.is_being_updated() {
            return Some(Operation::Running);
        }
        let paused = self.is_git_worktree.then(|| self.paused()).flatten();
        paused.map(Operation::Paused).or_else(|| self.is_editing_commit().then_some(Operation::Editing))
    }

    /// Git records in its index every file that it writes, so a file that is newer was not checked out.
    pub fn may_have_checked_out_since(&self, time: std::time::SystemTime) -> bool {
        let indexed = fs::metadata(self.git_dir.join("index")).and_then(|index| index.modified());
        self.is_git_worktree
            && (indexed.is_ok_and(|indexed| indexed >= time) || self.git_dir.join("index.lock").exists())
    }

    /// jj keeps this lock open from before it writes the first file until it has recorded the checkout.
    fn is_being_updated_by_jj(&self) -> bool {
        let lock = self.jj.as_ref().and_then(|jj| jj.state.join("working_copy.lock").canonicalize().ok());
        let Some(lock) = lock else { return false };
        let is_jj = |pid: &u32| os::executable(*pid).is_some_and(|program| program.ends_with("jj"));
        // On macOS, open files are not inspected.
        let holds_lock = |pid| cfg!(target_os = "macos") || os::open_files(pid).any(|(_, file)| file == lock);
        os::pids().into_iter().rev().filter(is_jj).any(holds_lock)
    }

    fn is_being_updated(&self) -> bool {
        let lock = self.git_dir.join("index.lock");
        // Every step takes a lock in this folder, which changes its time.
        let touched = fs::metadata(&self.git_dir).and_then(|folder| folder.modified());
        let is_active = touched.is_ok_and(|time| time.elapsed().unwrap_or_default() < IDLE);
        if !is_active && !lock.exists() {
            return false;
        }
        let is_git = |pid: &u32| {
            let program = os::executable(*pid).unwrap_or_default();
            let name = program.file_name().unwrap_or_default().to_string_lossy();
            name == "git" || name.starts_with("git-")
        };
        let processes = os::pids().into_iter().rev().filter(is_git);
        processes.filter_map(Member::read).any(|git| {
            let holds_lock = || os::open_files(git.status.id.pid).any(|(_, file)| file == lock);
            git.role() == Role::Git && (is_active && self.is_worked_on_by(&git) || holds_lock())
        })
    }

    /// git moves to the top of a working tree before it writes there.
    fn is_worked_on_by(&self, git: &Member) -> bool {
        let Some(other) = git.cwd.as_deref().and_then(Self::git_worktree_of) else { return false };
        let adds_worktree = git.program.git_subcommand() == Some("worktree");
        other.git_dir == self.git_dir
            || adds_worktree && other.common_dir == self.common_dir
            || self.git_dir.starts_with(other.git_dir.join("modules"))
    }

    fn paused(&self) -> Option<&'static str> {
        let exists = |name: &str| self.git_dir.join(name).is_file();
        let commit_in = |name: &str| {
            let id = *refs::named(self, name).first()?;
            self.store().ok()?.find_commit(id).is_ok().then_some(id)
        };
        let names_commit = |name: &str| commit_in(name).is_some();
        let is_detached = || names_commit("HEAD");
        let is_rebasing = |folder: &str| {
            exists(&format!("{folder}/head-name"))
                && names_commit(&format!("{folder}/onto"))
                && names_commit(&format!("{folder}/orig-head"))
                && is_detached()
        };
        let is_number = |name: &str| {
            let text = small_file::read(&self.git_dir.join(name));
            text.is_some_and(|text| text.trim().parse::<u32>().is_ok())
        };
        let is_applying = || is_number("rebase-apply/next") && is_number("rebase-apply/last");

        if is_rebasing("rebase-merge") && exists("rebase-merge/done")
            || is_rebasing("rebase-apply") && is_applying()
        {
            Some("rebase")
        } else if exists("rebase-apply/applying") && exists("rebase-apply/patch") && is_applying() {
            Some("am")
        } else if exists("MERGE_MSG")
            && exists("MERGE_MODE")
            && commit_in("MERGE_HEAD").is_some_and(|id| Some(id) != refs::head(self))
        {
            Some("merge")
        } else if exists("MERGE_MSG") && names_commit("CHERRY_PICK_HEAD") {
            Some("cherry-pick")
        } else if exists("MERGE_MSG") && names_commit("REVERT_HEAD") {
            Some("revert")
        } else if exists("BISECT_START") && names_commit("BISECT_EXPECTED_REV") && is_detached() {
            Some("bisect")
        } else {
            None
        }
    }
}
