//! Follows the system policy. It applies with no prompt, so each change is journalled instead.

use anyhow::Result;

use super::Engine;
use crate::model::{Action, Writer, version_of};

/// What the user was last told is wrong with the policy.
const TOLD_PROBLEMS: &str = "system policy problems";
/// A hash of the policy's approvals when the pending items were last compared with them.
const APPLIED_APPROVALS: &str = "applied system approvals";

impl Engine {
    pub(super) fn follow_system_policy(&self) -> Result<()> {
        self.journal_system_policy()?;
        self.apply_system_approvals()
    }

    pub(super) fn journal_system_policy(&self) -> Result<()> {
        let (journal, policy, file) = (&self.journal, &self.setup.policy, &self.dirs().policy_file);
        let problems = policy.problems().cloned().reduce(|all, next| format!("{all}; {next}"));
        let is_known = || {
            anyhow::Ok(journal.system_policy()? == policy.text && journal.setting(TOLD_PROBLEMS)? == problems)
        };
        // Another process may have journalled a later policy than this handle has read.
        if is_known()? || policy.is_outdated() {
            return Ok(());
        }
        journal.transaction(|| {
            if journal.system_policy()? != policy.text {
                journal.record(file, Action::Configured, &Writer::default(), |tx| {
                    let keys = Vec::from_iter(policy.floor.settings().into_iter().map(|(key, _)| key));
                    tx.entry.detail.note = match &policy.text {
                        Some(_) if keys.is_empty() => "the system policy sets nothing".to_owned(),
                        Some(_) => format!("the system policy sets {}", keys.join(", ")),
                        None => "the system policy was removed".to_owned(),
                    };
                    tx.set_system_policy(policy.text.as_deref())
                })?;
            }
            if let Some(problems) = &problems
                && journal.setting(TOLD_PROBLEMS)?.as_ref() != Some(problems)
            {
                journal.alert(Some(file), Action::Unguarded, &Writer::default(), problems)?;
            }
            Ok(journal.set_setting(TOLD_PROBLEMS, problems.as_deref())?)
        })
    }

    /// Ends the pending items that the policy has come to approve.
    fn apply_system_approvals(&self) -> Result<()> {
        let approved = self.setup.policy.approved();
        let mut keys = Vec::from_iter(approved.0.iter().copied());
        keys.sort_unstable();
        let hash = (!keys.is_empty()).then(|| hex::encode(version_of(keys.as_flattened())));
        if self.journal.setting(APPLIED_APPROVALS)? == hash || self.setup.policy.is_outdated() {
            return Ok(());
        }
        let (_, failures) = self.accept_covered(approved, None, &Writer::default(), &|detail, _| {
            detail.note = "the system policy approves it".to_owned();
        })?;
        // A file that could not be written gets its turn at the next upkeep.
        if failures.is_empty() {
            self.journal.set_setting(APPLIED_APPROVALS, hash.as_deref())?;
        }
        Ok(())
    }
}
