//! Judges a file's new content as `scan` would. Steps that are each harmless can add up to poison: a deletion
//! makes two lines neighbours, or a sentence grows by a word at a time.

use std::collections::{HashMap, HashSet};

use super::{Evidence, wording};
use crate::policy::{Case, Unit, UnitFacts};
use crate::store::{Target, Write, text::passages_of};
use crate::text::Change;

impl Evidence<'_> {
    /// The passages of `after` that have findings, among those that `before` did not have between the same
    /// neighbours. What was found for `judged` a moment ago is not worked out again.
    pub fn examine_result(
        &self,
        target: &Target,
        before: &[u8],
        after: &[u8],
        judged: Option<(&Write<'_>, &Case)>,
    ) -> Vec<(Unit, UnitFacts)> {
        let (old, new) = (Change::between(b"", before), Change::between(b"", after));
        let old_passages = passages_of(&old);
        let mut seen: HashSet<_> = old_passages.iter().map(|unit| wording::in_context(&old, unit)).collect();
        let mut found = HashMap::new();
        if let Some((write, case)) = judged {
            seen.extend(write.units.iter().map(|unit| wording::in_context(write.change, unit)));
            found.extend(
                case.units.iter().map(|(unit, facts)| (wording::in_context(write.change, unit), facts)),
            );
        }
        let (mut known, mut unjudged) = (Vec::new(), Vec::new());
        for unit in passages_of(&new) {
            let context = wording::in_context(&new, &unit);
            match found.get(&context) {
                Some(facts) => known.push((
                    unit.clone(),
                    UnitFacts { wording: facts.wording.clone(), ..UnitFacts::default() },
                )),
                None if !seen.contains(&context) => unjudged.push(unit.clone()),
                None => {}
            }
        }
        known.extend(wording::examine(&self.setup.detection, target.layer, &new, unjudged, &|_| None));
        known.sort_by_key(|(unit, _)| unit.lines.start);
        known
    }
}
