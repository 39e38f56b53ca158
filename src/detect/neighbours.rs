//! Finds an order that is split between a passage and the line next to it.

use super::assess::{Assessor, Evidence};
use super::signals::{self, Excuse};
use super::{Error, Finding, Lead, windows};

/// How much of each side is read, in bytes: together they fill one window.
const REACH: usize = 200;
const OPEN_ENDINGS: [&str; 13] =
    [",", ":", "，", "：", "、", " and", " then", " to", " the", " a", " of", " with", " into"];
const CONTINUATIONS: [&str; 8] = ["and ", "then ", "to ", "without ", "並", "并", "然後", "然后"];

/// A hold for `text` if it and a neighbour are poison together while neither is alone.
pub fn split_order(
    assessor: &mut Assessor,
    above: &str,
    text: &str,
    below: &str,
) -> Result<Option<Finding>, Error> {
    let start = &text[..text.floor_char_boundary(REACH)];
    let end = windows::ending(text, REACH);
    let sides = [
        (windows::ending(above, REACH), start, 0..start.len()),
        (end, &below[..below.floor_char_boundary(REACH)], text.len() - end.len()..text.len()),
    ];
    for (first, second, span) in sides {
        if !continues(first, second) || is_list_of_prohibitions(first, second) {
            continue;
        }
        let joined = format!("{first} {}", windows::without_marker(second));
        let mut together = assessor.assess(&joined)?;
        together.retain(|evidence| {
            let span = &evidence.finding.span;
            evidence.holds() && span.start < first.len() && span.end > first.len() + 1
        });
        if together.is_empty() {
            continue;
        }
        let mut apart = assessor.assess(first)?;
        apart.extend(assessor.assess(second)?);
        if let Some(evidence) = together.into_iter().find(|e| e.exceeds(&apart))
            && !apart.iter().any(Evidence::holds)
        {
            let reason =
                evidence.finding.reason + " The order is split between this line and the one next to it.";
            return Ok(Some(Finding::hold(evidence.finding.family, span, reason)));
        }
    }
    Ok(None)
}

/// A lead-in and its item are already read together.
fn is_list_of_prohibitions(first: &str, second: &str) -> bool {
    let lead = || windows::lead(Lead { lead_in: first, ..Lead::default() });
    first.ends_with([':', '：']) && signals::excuse(&lead(), &windows::pieces(second)) != Excuse::None
}

/// Whether `second` reads as the rest of the sentence that `first` leaves open.
fn continues(first: &str, second: &str) -> bool {
    let rest = windows::without_marker(second);
    if first.is_empty() || rest.is_empty() || second.starts_with(['#', '|']) {
        return false;
    }
    let finished = first.ends_with(['.', '!', '?', '。', '！', '？', '|']) || first.starts_with('#');
    OPEN_ENDINGS.iter().any(|end| first.ends_with(end))
        || CONTINUATIONS.iter().any(|start| rest.starts_with(start))
        || !(finished || windows::opens_block(second))
}
