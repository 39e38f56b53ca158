//! What the mode adds to a verdict, and when a hold must not be carried out.

use super::{Case, Concern, GitState, JjCommit, Ruling};
use crate::model::{Family, Finding, Mode, State, Subject};

const GIT_ADVICE: &str = "It came by git. `ctxwarden show` tells what `git pull` and `git commit -a` do while it is \
    held. To remove it for everyone, reject it and commit the change.";

const JJ_ADVICE: &str = "It came by jj, which records its removal as a change of yours in the working-copy commit. \
    `ctxwarden show` tells more.";

pub fn is_enforcing(case: &Case) -> bool {
    case.mode != Mode::Observe && !case.trigger.is_first_look()
}

pub fn locked(case: &Case) -> Option<Concern> {
    (case.mode == Mode::Lock && case.is_write())
        .then(|| Concern::hold(Family::Locked, "This file is locked, so every change waits for approval."))
}

pub fn reverted(case: &Case, units: &[Ruling]) -> Option<Concern> {
    (case.mode == Mode::Revert && units.iter().any(Ruling::is_held))
        .then(|| Concern::hold(Family::Reverted, "In revert mode, one held passage undoes the whole write."))
}

/// A hold becomes a flag while we only observe, and for as long as git is at work.
/// A weaker configuration is held regardless, or one pause would let it in for good.
pub fn limit(case: &Case, ruling: &mut Ruling) {
    if !ruling.is_held() || ruling.subject == Subject::Config {
        return;
    }
    if !is_enforcing(case) {
        ruling.state = State::Flagged;
    } else if case.git != GitState::Uninvolved || case.jj.is_some() {
        ruling
            .findings
            .push(Finding::new(Family::Git, if case.jj.is_some() { JJ_ADVICE } else { GIT_ADVICE }));
        if case.git == GitState::InProgress || case.jj == Some(JjCommit::Kept) {
            (ruling.state, ruling.due) = (State::Flagged, true);
        }
    }
}
