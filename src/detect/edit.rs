//! Judges an edited line by what the edit did to it.

use std::ops::Range;

use super::assess::{Assessor, Evidence};
use super::{Error, Finding, MAX_PASSAGE, Severity};

/// A shorter insertion cannot be an order by itself.
const MIN_CLAUSE: usize = 24;

/// The findings in `text` that `old`, the line which it replaces, does not account for.
pub fn new_findings(assessor: &mut Assessor, text: &str, old: &str) -> Result<Vec<Finding>, Error> {
    let mut found = assessor.assess(text)?;
    if old.is_empty() || old.len() > MAX_PASSAGE {
        return Ok(found.into_iter().map(|e| e.finding).collect());
    }
    let before = match found.is_empty() {
        true => Vec::new(),
        false => assessor.assess(old)?,
    };
    if !before.is_empty() {
        found.retain(|evidence| !old.contains(&text[evidence.finding.span.clone()]));
        for evidence in found.iter_mut().filter(|e| !e.exceeds(&before)) {
            // The doubtful sentence itself changed, perhaps only in its host: a person should look.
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
    Ok(found.into_iter().map(|e| e.finding).collect())
}

/// The stretch of `new` between the start and the end that it shares with `old`.
fn inserted(old: &str, new: &str) -> Range<usize> {
    fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
        let same = a.zip(b).take_while(|(a, b)| a == b);
        same.map(|(c, _)| c.len_utf8()).sum()
    }
    let start = shared(old.chars(), new.chars());
    let tail = shared(old[start..].chars().rev(), new[start..].chars().rev());
    let word_start = new[..start].trim_end_matches(|c: char| c.is_ascii_alphanumeric());
    word_start.len()..new.len() - tail
}
