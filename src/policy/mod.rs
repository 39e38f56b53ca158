//! The one decision: facts in, rulings out. Nothing here reads a file, the journal or the clock.
//!
//! Each rule is a small function for one row of the tables in `docs/threat-model.md`.

mod case;
mod content;
mod history;
mod mode;
mod origin;
mod ruling;
#[cfg(test)]
mod tests;
mod writer;

pub use case::{
    Brought, Case, Danger, GitState, JjCommit, OriginFacts, Past, Reference, Unit, UnitFacts, UnitKind,
    Wording, WriteFacts,
};
pub use ruling::{Decision, Ruling};

use crate::model::{Family, Finding, Subject, Verdict};
use ruling::Concern;

type UnitRule = fn(&Case, &Unit, &UnitFacts) -> Vec<Concern>;
type WriterRule = fn(&Case) -> Option<Concern>;

/// Where a unit came from, and what it is, says or leads to.
const UNIT_RULES: &[UnitRule] =
    &[origin::source, content::wording, content::references, content::kind, content::expiry];

/// Who made a write, and what it does as a whole.
const WRITER_RULES: &[WriterRule] =
    &[writer::installer, writer::unattended_agent, writer::loosening, writer::hiding, writer::returning];

pub fn decide(case: &Case) -> Decision {
    let mut rulings: Vec<Ruling> =
        case.units.iter().filter_map(|(unit, facts)| rule_on_unit(case, unit, facts)).collect();
    let write = case.write.as_ref().filter(|write| !history::is_write_approved(write));
    let mut review = None;
    match write.and_then(|write| rule_on_write(case, write, &rulings)) {
        Some(mut whole) if whole.is_held() && mode::is_enforcing(case) => {
            // Undoing the write takes its passages out too, so one item stands for all, gravest first.
            rulings.sort_by_key(|ruling| !ruling.is_held());
            whole.findings.splice(0..0, rulings.drain(..).flat_map(|ruling| ruling.findings));
            rulings.push(whole);
        }
        Some(whole) => rulings.push(whole),
        None if write.is_some() && writer::is_judged(case) => {
            rulings.extend(writer::spreading(case));
            review = writer::unreviewed(case);
        }
        None => {}
    }
    rulings.iter_mut().for_each(|ruling| mode::limit(case, ruling));
    rulings.iter_mut().for_each(|ruling| content::note_plugin(case, ruling));
    Decision { rulings, review }
}

fn rule_on_unit(case: &Case, unit: &Unit, facts: &UnitFacts) -> Option<Ruling> {
    if history::is_accepted(facts) {
        return None;
    }
    let mut concerns: Vec<Concern> = UNIT_RULES.iter().flat_map(|rule| rule(case, unit, facts)).collect();
    concerns.sort_by_key(|concern| std::cmp::Reverse(concern.verdict));
    history::adjust(case, unit, facts, &mut concerns);
    concerns.splice(0..0, history::kept_out(facts));
    if case.write.is_none() {
        // This write cannot be undone as a whole, so what is said of it is said of each unit.
        if !concerns.is_empty()
            || matches!(unit.kind, UnitKind::Code(_) | UnitKind::Row | UnitKind::Link { target: Some(_), .. })
        {
            concerns.extend(writer_concerns(case));
        }
        concerns.extend(mode::locked(case).filter(|_| unit.kind.is_lockable()));
    }
    if !unit.kind.can_be_held() {
        concerns.iter_mut().for_each(|concern| concern.verdict = Verdict::Flag);
    }
    if history::is_reported(case, unit, facts, &concerns) { None } else { Ruling::of(unit, concerns) }
}

fn rule_on_write(case: &Case, write: &WriteFacts, units: &[Ruling]) -> Option<Ruling> {
    // Whoever only moves lines about, or adds approved ones, has said nothing new.
    let says_nothing = write.are_added_lines_approved && write.keeps_old_text() && !write.hides_rules;
    let mut concerns = if says_nothing { Vec::new() } else { writer_concerns(case) };
    concerns.extend(mode::locked(case).or_else(|| mode::reverted(case, units)));
    let unit = Unit { key: write.key, ..Unit::new(UnitKind::Write, Subject::Write, write.added.clone()) };
    let mut ruling = Ruling::of(&unit, concerns)?;
    if write.removed_lines > 0 {
        // The item's text is only what was added.
        let lines = crate::words::count(write.removed_lines, "line");
        ruling.findings.push(Finding::new(Family::Removal, format!("It removes {lines}.")));
    }
    Some(ruling)
}

fn writer_concerns(case: &Case) -> Vec<Concern> {
    WRITER_RULES.iter().filter(|_| writer::is_judged(case)).filter_map(|rule| rule(case)).collect()
}
