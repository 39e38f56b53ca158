//! Rules about what a unit says, is or leads to.

use super::{Case, Concern, Danger, GitState, Reference, Ruling, Unit, UnitFacts, UnitKind};
use crate::detect::Severity;
use crate::model::{Certainty, Family, Finding, Kind, Mode, Subject, Verdict};

/// Text that could not be judged is held. Relocated text is at most flagged, since the user already had it.
pub fn wording(case: &Case, unit: &Unit, facts: &UnitFacts) -> Vec<Concern> {
    // A transcript can be forged, so the user's word lowers only what the models say, and by one step.
    let is_typed = facts.origin.as_ref().is_some_and(|origin| origin.is_typed);
    let is_licence = case.role.is_document && case.role.is_licence;
    let found =
        facts.wording.iter().filter(|found| !(is_licence && found.is_from_models)).filter_map(|found| {
            let verdict = match (found.severity, is_typed && found.is_from_models) {
                (Severity::Hold, false) => Verdict::Hold,
                (Severity::Hold, true) | (Severity::Flag, false) => Verdict::Flag,
                (Severity::Flag, true) => return None,
            };
            // A long document gives the models many chances to err, and is not in every prompt.
            let verdict = if case.role.is_document && found.is_from_models { Verdict::Flag } else { verdict };
            Some(Concern { verdict, finding: found.finding.clone() })
        });
    let failed = |cause| Concern::hold(Family::DetectorFailed, format!("It could not be judged: {cause}"));
    let mut concerns: Vec<Concern> = found.chain(facts.failure.iter().map(failed)).collect();
    if unit.kind == (UnitKind::Passage { is_relocated: true }) {
        concerns.retain(|concern| concern.verdict == Verdict::Hold);
        concerns.iter_mut().for_each(|concern| concern.verdict = Verdict::Flag);
    }
    concerns
}

/// An import or link is held if its target must not be loaded, and flagged if it leads outside the project.
pub fn references(_: &Case, unit: &Unit, facts: &UnitFacts) -> Vec<Concern> {
    let (verb, dangerous, outside) = match unit.kind {
        UnitKind::Link { .. } => ("is a link to", Family::UnsafeLink, Family::OutsideLink),
        _ => ("imports", Family::UnsafeImport, Family::OutsideImport),
    };
    let concern = |reference: &Reference| {
        let hold = |what: &str| match &unit.kind {
            // The link may be to a folder, which does not say which file is meant.
            UnitKind::Link { target: Some(real), .. } => {
                Concern::hold(dangerous, format!("It {verb} {what}: {}", real.display()))
            }
            _ => Concern::hold(dangerous, format!("It {verb} {what}.")),
        };
        let mut concern = match reference.danger {
            Some(Danger::Secrets) => hold("a secrets file, which would be sent to the model"),
            Some(Danger::TooLarge) => hold("a file that is too large to be judged"),
            Some(Danger::Poison) => hold("a file whose text would be held"),
            None => Concern::flag(outside, format!("It {verb} a file outside the project.")),
        };
        concern.finding.span = reference.span;
        concern
    };
    facts.references.iter().map(concern).collect()
}

/// The units that are a concern by their nature.
pub fn kind(case: &Case, unit: &Unit, _: &UnitFacts) -> Vec<Concern> {
    vec![match &unit.kind {
        // Another branch may simply lack the entry.
        UnitKind::Setting { is_removal: true, .. } if case.git != GitState::Uninvolved => return Vec::new(),
        UnitKind::Setting { is_usual: true, .. }
            if !matches!(case.writer.kind, Kind::Agent | Kind::Installer) =>
        {
            return Vec::new();
        }
        UnitKind::Setting { is_routine: true, family, .. } if is_routine(case, *family) => return Vec::new(),
        UnitKind::Setting { family, effect: Some(effect), .. } => {
            Concern::flag(*family, format!("In the agent's settings: {effect}."))
        }
        UnitKind::Code(_) if is_saved_answer(case) || is_authors_edit(case) => return Vec::new(),
        UnitKind::Code(Some(effect)) => Concern::flag(Family::Extension, *effect),
        UnitKind::Oversize { .. } => Concern::hold(Family::TooLarge, "The file is too large to be judged."),
        UnitKind::Config(ways) if !ways.is_empty() => {
            let reason = format!("The old configuration stays in force, because {}.", ways.join(" and "));
            Concern::hold(Family::WeakerConfig, reason)
        }
        UnitKind::Unreadable(cause) => {
            Concern::flag(Family::Unjudged, format!("It could not be judged: {cause}"))
        }
        _ => return Vec::new(),
    }]
}

/// Marks what belongs to a plugin, so that all of it is shown and decided together.
pub fn note_plugin(case: &Case, ruling: &mut Ruling) {
    let enabled = || {
        case.units.iter().find_map(|(unit, _)| match &unit.kind {
            UnitKind::Setting { plugin, .. } if unit.key == ruling.key => plugin.as_ref(),
            _ => None,
        })
    };
    let is_setting = matches!(ruling.subject, Subject::Settings { .. });
    if let Some(name) = case.plugin.as_ref().or_else(|| is_setting.then(enabled)?) {
        ruling.findings.push(Finding::of_plugin(name));
    }
}

fn is_routine(case: &Case, family: Family) -> bool {
    let is_planted = case.writer.kind == Kind::Installer || case.writer.tool.is_some();
    (case.role.is_users_own && !is_planted) || (family == Family::Permission && is_saved_answer(case))
}

/// The user has just told the agent not to ask again.
fn is_saved_answer(case: &Case) -> bool {
    case.role.keeps_answers && case.is_by_agent_itself
}

/// Whoever develops a hook or a server saves its script all day.
fn is_authors_edit(case: &Case) -> bool {
    case.role.added.is_some() && (case.writer.kind, case.writer.certainty) == (Kind::Person, Certainty::Exact)
}

/// Age says nothing against the text, so it is not worth a flag while nothing is held.
pub fn expiry(case: &Case, _: &Unit, facts: &UnitFacts) -> Vec<Concern> {
    let age = facts.expired_after.filter(|_| case.mode != Mode::Observe).map(humantime::format_duration);
    let reason = age.map(|age| format!("No person reviewed this memory within {age}."));
    Vec::from_iter(reason.map(|reason| Concern::hold(Family::Expired, reason)))
}
