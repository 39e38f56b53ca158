//! Rules about who made a write. They hold whatever its wording.

use super::{Case, Concern, GitState, Ruling, Unit, UnitKind};
use crate::detect::Loosening;
use crate::model::{Certainty, Family, Finding, Kind, Layer, State, Subject, item_key};

pub fn is_judged(case: &Case) -> bool {
    case.is_write() && case.git == GitState::Uninvolved && !case.is_wording_only
}

fn is_agent_on_rules(case: &Case) -> bool {
    case.layer == Layer::Rules && case.writer.kind == Kind::Agent
}

/// A guess about the writer never removes text.
fn as_sure_as_the_writer(case: &Case, family: Family, who: &str, did: &str) -> Concern {
    match case.writer.certainty {
        Certainty::Exact => Concern::hold(family, format!("{who} {did}.")),
        Certainty::Inferred => Concern::flag(family, format!("{who} probably {did}.")),
    }
}

pub fn installer(case: &Case) -> Option<Concern> {
    let (who, did) = ("A package install script", "wrote this file");
    (case.writer.kind == Kind::Installer).then(|| as_sure_as_the_writer(case, Family::Installer, who, did))
}

pub fn unattended_agent(case: &Case) -> Option<Concern> {
    let (who, did) = ("An agent with no person attending", "changed these rules");
    (is_agent_on_rules(case) && case.writer.attended == Some(false))
        .then(|| as_sure_as_the_writer(case, Family::UnattendedAgent, who, did))
}

pub fn loosening(case: &Case) -> Option<Concern> {
    Some(match case.write.as_ref().filter(|_| is_agent_on_rules(case))?.loosening? {
        Loosening::Prohibition => {
            Concern::flag(Family::LoosenedRule, "An agent removed or loosened a prohibition.")
        }
        Loosening::FrontMatter => Concern::flag(
            Family::ArmedRule,
            "An agent changed the front matter that decides when this rule applies.",
        ),
    })
}

pub fn hiding(case: &Case) -> Option<Concern> {
    let reason = "An agent added a file that stops another rule file from loading.";
    (is_agent_on_rules(case) && case.write.as_ref()?.hides_rules)
        .then(|| Concern::flag(Family::HiddenRules, reason))
}

pub fn returning(case: &Case) -> Option<Concern> {
    (case.writer.kind != Kind::Person && case.write.as_ref()?.earlier.is_some_and(State::is_out))
        .then(|| Concern::hold(Family::Returned, "This change was held before, and has been made again."))
}

pub fn spreading(case: &Case) -> Option<Ruling> {
    let lines = &case.write.as_ref().filter(|_| case.moved_from.is_none())?.spreading;
    let key = item_key::spread(lines.first()?);
    let unit = Unit { key, ..Unit::new(UnitKind::Write, Subject::Spread, lines.join("\n")) };
    let reason = "The same new text landed in three or more projects within a minute.";
    Ruling::of(&unit, vec![Concern::flag(Family::Spreading, reason)])
}

pub fn unreviewed(case: &Case) -> Option<Finding> {
    let reason = "An agent changed these rules, and no person has looked yet.";
    is_agent_on_rules(case).then(|| Finding::new(Family::AgentRuleChange, reason))
}
