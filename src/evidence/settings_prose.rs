//! Judges the prose in a settings file as rules. It is read from the file, since what is stored has parts masked.

use std::path::Path;

use super::wording;
use crate::detect;
use crate::model::{Finding, Layer, Span};
use crate::policy::{Unit, UnitFacts, UnitKind, Wording};
use crate::settings;
use crate::store::text::passages_of;
use crate::text::Change;

/// Adds the findings to the units that are new entries of the file.
pub fn examine(detection: &detect::Settings, name: &Path, content: &[u8], units: &mut [(Unit, UnitFacts)]) {
    let is_added = |unit: &Unit| matches!(unit.kind, UnitKind::Setting { is_removal: false, .. });
    // The user's own patterns are for wording, but the policy's hold a command or a script too.
    for (unit, facts) in
        units.iter_mut().filter(|(unit, _)| is_added(unit) || matches!(unit.kind, UnitKind::Code(_)))
    {
        facts.wording.extend(detection.forbidden(&unit.text).map(|found| Wording {
            severity: found.severity,
            is_from_models: false,
            finding: Finding::new(found.family, found.reason),
        }));
    }
    if !units.iter().any(|(unit, _)| is_added(unit)) {
        return;
    }
    let all = settings::prose::by_entry(name, content);
    for (unit, facts) in units.iter_mut().filter(|(unit, _)| is_added(unit)) {
        let Some(prose) = settings::identity(&unit.text).and_then(|entry| all.get(&entry)) else { continue };
        let change = Change::between(b"", prose.as_bytes());
        for (_, part) in wording::examine(detection, Layer::Rules, &change, passages_of(&change), &|_| None) {
            facts.wording.extend(part.wording);
            facts.failure = part.failure.or(facts.failure.take());
        }
        let span = Span { line: 1, column: 1, end_line: 1, end_column: unit.text.chars().count() };
        facts.wording.iter_mut().for_each(|found| found.finding.span = Some(span));
    }
}
