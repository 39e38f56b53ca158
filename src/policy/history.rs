//! Rules about text that the user already had, or has already ruled on.

use super::{Case, Concern, Past, Unit, UnitFacts, UnitKind, WriteFacts};
use crate::model::{Family, State, Trigger, Verdict};

/// Nothing is judged twice in a project. An import is the exception, since its target can change.
pub fn is_accepted(facts: &UnitFacts) -> bool {
    let is_judged = facts.past == Past::Judged && facts.earlier.is_none();
    let is_approved = facts.is_approved || facts.past == Past::Approved;
    (is_approved || is_judged) && facts.references.is_empty() && facts.kept_out.is_none()
}

/// What a person rejected everywhere is held, wherever it was before.
pub fn kept_out(facts: &UnitFacts) -> Option<Concern> {
    facts.kept_out.clone().map(|finding| Concern { verdict: Verdict::Hold, finding })
}

/// An approval holds in every mode. It covers the text, but not what else a write with that text does.
pub fn is_write_approved(write: &WriteFacts) -> bool {
    write.is_approved_retry || (write.is_added_text_approved && write.keeps_old_text() && !write.hides_rules)
}

/// Makes the concerns about a unit milder or stricter, by what happened to it before.
pub fn adjust(case: &Case, unit: &Unit, facts: &UnitFacts, concerns: &mut Vec<Concern>) {
    let was_out = facts.earlier.as_ref().is_some_and(|item| item.state.is_out());
    let is_passage = matches!(unit.kind, UnitKind::Passage { .. });
    match &facts.past {
        _ if unit.kind == (UnitKind::Passage { is_relocated: true }) => {}
        _ if case.trigger.is_first_look() => as_old_text(case, concerns),
        _ if was_out => match concerns.first_mut() {
            Some(first) => first.verdict = Verdict::Hold,
            None => {
                concerns.push(Concern::hold(Family::Returned, "This was held before, and has come back."))
            }
        },
        _ if case.moved_from.is_some() && is_passage => as_old_text(case, concerns),
        Past::Old => as_old_text(case, concerns),
        Past::Flagged => as_flags(concerns),
        Past::Judged if facts.references.is_empty() => as_flags(concerns),
        Past::Commit(commit) if !concerns.is_empty() => {
            concerns.push(Concern::flag(Family::Git, format!("It arrived in commit {commit:.12}.")));
        }
        _ => {}
    }
}

/// Of text that the user already had, only what would be held is worth a flag. At first sight nobody has
/// vouched for the folder, so a reference that leads out of it is flagged too.
fn as_old_text(case: &Case, concerns: &mut Vec<Concern>) {
    if concerns.iter().all(|concern| concern.verdict != Verdict::Hold) {
        concerns.retain(|concern| case.trigger == Trigger::FirstSight && concern.finding.family.leads_out());
    }
    as_flags(concerns);
}

fn as_flags(concerns: &mut [Concern]) {
    concerns.iter_mut().for_each(|concern| concern.verdict = Verdict::Flag);
}

/// Links and accepted lines are judged again and again, and an open flag is not repeated unless it got worse.
pub fn is_reported(case: &Case, unit: &Unit, facts: &UnitFacts, concerns: &[Concern]) -> bool {
    let is_repeated = case.trigger == Trigger::Recheck || matches!(unit.kind, UnitKind::Link { .. });
    facts.earlier.as_ref().filter(|item| is_repeated && item.state == State::Flagged).is_some_and(|item| {
        concerns.iter().all(|concern| concern.verdict == Verdict::Flag || item.has(concern.finding.family))
    })
}
