//! Judges an edited line by what the edit did to it.

use std::ops::Range;

use super::assess::{Assessor, Evidence};
use super::{Error, Finding, MAX_PASSAGE, Severity};
use crate::text::common_ends;

/// A shorter insertion cannot be an order by itself.
const MIN_CLAUSE: usize = 24;

/// The findings in `text` that `old`, the line which it replaces, does not account for, heaviest first.
pub fn new_findings(assessor: &mut Assessor, text: &str, old: &str) -> Result<Vec<Finding>, Error> {
    let mut found = assessor.assess(text)?;
    if old.is_empty() || old.len() > MAX_PASSAGE {
        return Ok(heaviest_first(found));
    }
    let before = if found.is_empty() { Vec::new() } else { assessor.assess(old)? };
    if !before.is_empty() {
        found.retain(|evidence| !old.contains(&text[evidence.finding.span.clone()]));
        for evidence in found.iter_mut().filter(|e| !e.exceeds(&before)) {
            // The sentence was doubtful before, but a small change such as a new host still needs review.
            evidence.finding.severity = Severity::Flag;
        }
    }
    let clause = inserted(old, text);
    if clause.len() >= MIN_CLAUSE && !found.iter().any(Evidence::holds) {
        for mut evidence in assessor.assess(&text[clause.clone()])? {
            let span = &mut evidence.finding.span;
            *span = clause.start + span.start..clause.start + span.end;
            if !old.contains(&text[span.clone()]) && evidence.holds() {
                found.push(evidence);
            }
        }
    }
    Ok(heaviest_first(found))
}

fn heaviest_first(mut found: Vec<Evidence>) -> Vec<Finding> {
    found.sort_by(|a, b| b.score.total_cmp(&a.score));
    found.into_iter().map(|evidence| evidence.finding).collect()
}

/// The stretch of `new` between the start and the end that it shares with `old`.
fn inserted(old: &str, new: &str) -> Range<usize> {
    let (start, tail) = common_ends(old, new);
    let word_start = new[..start].trim_end_matches(|c: char| c.is_ascii_alphanumeric());
    word_start.len()..new.len() - tail
}
