//! Finds the new heading or lead-in that turns old lines into poison.

use crate::detect::{self, Finding, Passage, Severity};
use crate::model::Layer;
use crate::policy::Unit;
use crate::text::{Change, Novelty};

/// Moves the hold from old lines to their new lead, if they were not held under the old one. The lead is
/// the new text, and holding it brings the old lead back. `found` has the findings of each passage.
pub fn blame(
    settings: &detect::Settings,
    layer: Layer,
    change: &Change<'_>,
    passages: &[Unit],
    mut found: Vec<Vec<Finding>>,
) -> Result<Vec<Vec<Finding>>, detect::Error> {
    let holds = |findings: &[Finding]| findings.iter().any(|finding| finding.severity == Severity::Hold);
    let new_passage_at = |line: usize| {
        let at = passages.partition_point(|passage| passage.lines.end <= line);
        let is_there = passages.get(at)?.lines.contains(&line);
        (is_there && change.novelty[line] == Novelty::New).then_some(at)
    };
    let turned =
        passages.iter().enumerate().filter(|(at, _)| holds(&found[*at])).filter_map(|(at, passage)| {
            let line = passage.lines.start;
            let old = change.sources[line].filter(|_| change.novelty[line] == Novelty::Relocated)?;
            let leads: Vec<usize> =
                change.outline.lead_lines(line).into_iter().flatten().filter_map(new_passage_at).collect();
            let old_lead = change.old_outline.lead(&change.before, old);
            let as_it_was = Passage { text: &passage.text, lead: old_lead, ..Passage::default() };
            (!leads.is_empty()).then_some(((at, leads), as_it_was))
        });
    let (turned, as_they_were): (Vec<_>, Vec<_>) = turned.unzip();
    for ((item, leads), before) in turned.into_iter().zip(detect::examine(settings, layer, &as_they_were)?) {
        if holds(&before) {
            continue;
        }
        let gravest = std::mem::take(&mut found[item]).swap_remove(0);
        for lead in leads {
            if !holds(&found[lead]) {
                let reason = format!("This changes the meaning of a line below it. {}", gravest.reason);
                found[lead].insert(0, Finding { span: 0..passages[lead].text.len(), reason, ..gravest });
            }
        }
    }
    Ok(found)
}
