//! Reads the policy that root has set for every user, and the approvals that it names.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::approvals::{ApprovalsFile, ApprovedLines};
use crate::config::Floor;
use crate::dirs::Dirs;
use crate::disk::{self, Stamp, links};
use crate::text::Text;

#[derive(Debug, Default)]
pub struct SystemPolicy {
    /// The text that is in force, if there is a policy.
    pub text: Option<String>,
    pub floor: Floor,
    /// Why the file is not the one in force, if it is not.
    pub refusal: Option<String>,
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    /// Most hooks judge no new text, so the approvals are read on first use.
    approvals: OnceLock<(ApprovedLines, Vec<String>)>,
}

fn read_root_only(path: &Path) -> Result<Vec<u8>> {
    disk::require_root_only(path).with_context(|| format!("{} is refused", path.display()))?;
    let content = disk::read_content(path).context("every user must be able to read it")?;
    content.with_context(|| format!("{} is not a file", path.display()))
}

pub fn parse_policy(text: &str, dirs: &Dirs) -> Result<Floor> {
    Ok(Floor::parse(text, &dirs.policy_file, &dirs.home, |path| links::resolve(&path).unwrap_or(path))?)
}

impl SystemPolicy {
    /// A file that is refused or has a mistake must not lower the floor, so `last_good` then stays in force.
    pub fn load(dirs: &Dirs, last_good: impl FnOnce() -> Option<String>) -> Self {
        let file = &dirs.policy_file;
        let mut stamps = vec![(file.clone(), Stamp::at(file))];
        stamps.extend(file.parent().map(|folder| (folder.to_owned(), Stamp::at(folder))));
        if file.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Self { stamps, ..Self::default() };
        }
        let parsed = |text: String| parse_policy(&text, dirs).map(|floor| (text, floor));
        let text = read_root_only(file).map(|bytes| Text::new(&bytes).with_line_feeds());
        let (in_force, refusal) = match text.and_then(parsed) {
            Ok(policy) => (Some(policy), None),
            Err(error) => {
                let earlier = last_good().and_then(|text| parsed(text).ok());
                let effect =
                    if earlier.is_some() { "the last good one stays in force" } else { "it does not apply" };
                (earlier, Some(format!("the system policy cannot be used, so {effect}: {error:#}")))
            }
        };
        let (text, floor) = in_force.unzip();
        let floor = floor.unwrap_or_default();
        stamps.extend(floor.approval_files().map(|file| (file.to_owned(), Stamp::at(file))));
        Self { text, floor, refusal, stamps, approvals: OnceLock::new() }
    }

    pub fn is_outdated(&self) -> bool {
        self.stamps.iter().any(|(path, stamp)| Stamp::at(path) != *stamp)
    }

    pub fn approved(&self) -> &ApprovedLines {
        &self.read_approvals().0
    }

    /// Why the policy, or a file of approvals that it names, does not apply.
    pub fn problems(&self) -> impl Iterator<Item = &String> {
        self.refusal.iter().chain(&self.read_approvals().1)
    }

    fn read_approvals(&self) -> &(ApprovedLines, Vec<String>) {
        self.approvals.get_or_init(|| {
            let (mut lines, mut problems) = (ApprovedLines::default(), Vec::new());
            for file in self.floor.approval_files() {
                match read_root_only(file).and_then(|bytes| ApprovalsFile::parse(&bytes, file)) {
                    Ok(approvals) => lines.0.extend(approvals.lines().0),
                    Err(error) => {
                        problems.push(format!("the system policy's approvals do not apply: {error:#}"))
                    }
                }
            }
            (lines, problems)
        })
    }
}
