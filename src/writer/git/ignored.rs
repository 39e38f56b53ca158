//! Whether git ignores a file. Git itself is asked, since the user's own configuration counts too.

use std::path::Path;

use super::{Error, Repository, reftable};

impl Repository {
    /// False for a file that is tracked.
    pub fn ignores(&self, file: &Path) -> Result<bool, Error> {
        let mut git = reftable::command(&self.git_dir);
        git.envs(std::env::vars_os().filter(|(name, _)| name == "HOME" || name == "XDG_CONFIG_HOME"));
        git.current_dir(&self.worktree).args(["--work-tree=.", "check-ignore", "--quiet", "--"]).arg(file);
        match git.status().map_err(|cause| self.unreadable(format!("git did not start: {cause}")))?.code() {
            Some(0) => Ok(true),
            Some(1) => Ok(false),
            _ => Err(self.unreadable("`git check-ignore` failed")),
        }
    }
}
