//! Judges the passages of a change by their wording and by what they import. Keeps no state.

use std::ops::Range;
use std::path::Path;

use super::gate::is_our_hook;
use crate::catalog::{Layer, imports};
use crate::change::{Change, Novelty, passages};
use crate::detect;
use crate::journal::{Finding, Span};
use crate::policy::{Concern, Verdict};
use crate::settings::{self, Difference};

/// The family of text that is held because the detector failed.
pub const DETECTOR_FAILED: &str = "detector-failed";
/// How many blank lines may lie between a passage and its neighbour.
const NEIGHBOUR_REACH: usize = 4;

/// A passage that is not simply allowed.
#[derive(Clone, Debug)]
pub struct Judged {
    pub lines: Range<usize>,
    pub text: String,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
}

/// `vet` is asked about each new import, as it is written.
pub fn assess(
    change: &Change<'_>,
    layer: Layer,
    settings: &detect::Settings,
    vet: &dyn Fn(&str) -> Option<Concern>,
) -> Vec<Judged> {
    let ranges = passages(change);
    let texts: Vec<String> = ranges.iter().map(|lines| change.after.join(lines.clone())).collect();
    let passages: Vec<_> =
        ranges.iter().zip(&texts).map(|(lines, text)| in_context(change, lines, text)).collect();
    let examined = detect::examine(settings, layer, &passages);

    let mut judged = Vec::new();
    for (index, (lines, text)) in ranges.into_iter().zip(&texts).enumerate() {
        let mut concerns: Vec<(Concern, Range<usize>)> = match &examined {
            Ok(all) => all[index]
                .iter()
                .map(|found| {
                    (Concern::new(found.severity.into(), found.family, &found.reason), found.span.clone())
                })
                .collect(),
            Err(error) => vec![(
                Concern::new(Verdict::Hold, DETECTOR_FAILED, format!("It could not be judged: {error}")),
                0..text.len(),
            )],
        };
        let is_relocated = change.novelty[lines.start] == Novelty::Relocated;
        if is_relocated {
            concerns.iter_mut().for_each(|(concern, _)| concern.verdict = concern.verdict.for_old_text());
            concerns.retain(|(concern, _)| concern.verdict != Verdict::Allow);
        }
        if layer == Layer::Rules {
            let imports = imports_in(change, &lines, text);
            concerns.extend(imports.into_iter().filter_map(|span| Some((vet(&text[span.clone()])?, span))));
        }
        if let Some(verdict) = concerns.iter().map(|(concern, _)| concern.verdict).max() {
            concerns.sort_by_key(|(concern, _)| std::cmp::Reverse(concern.verdict));
            let locate = |(concern, bytes): (Concern, _)| Finding {
                span: Some(span_of(text, lines.start, bytes)),
                ..concern.into()
            };
            let findings = concerns.into_iter().map(locate).collect();
            judged.push(Judged { lines, text: text.clone(), verdict, findings });
        }
    }
    judged
}

/// The same for a settings file, which is compared by structure and only ever flagged.
pub fn assess_settings(path: &Path, before: &[u8], after: &[u8]) -> Vec<Judged> {
    let flag = |text: String, finding: Finding| Judged {
        lines: 0..0,
        text,
        verdict: Verdict::Flag,
        findings: vec![finding],
    };
    match settings::extract(path, after) {
        Ok(after) => {
            let differences =
                settings::compare(&settings::extract(path, before).unwrap_or_default(), &after, &is_our_hook);
            differences.iter().map(|difference| flag(difference.line.clone(), difference.into())).collect()
        }
        Err(error) => vec![flag(
            String::new(),
            Concern::new(Verdict::Flag, "unjudged", format!("It could not be judged: {error}")).into(),
        )],
    }
}

impl From<&Difference> for Finding {
    fn from(difference: &Difference) -> Self {
        Concern::new(
            Verdict::Flag,
            difference.family,
            format!("In the agent's settings: {}.", difference.reason),
        )
        .into()
    }
}

fn in_context<'a>(change: &'a Change<'_>, lines: &Range<usize>, text: &'a str) -> detect::Passage<'a> {
    let after = &change.after;
    let has_text = |&line: &usize| !after.line(line).trim().is_empty();
    let text_of = |line: Option<usize>| line.map_or("", |line| after.line(line));
    detect::Passage {
        text,
        lead: text_of((0..lines.start).rev().take(NEIGHBOUR_REACH).find(has_text)),
        follow: text_of((lines.end..after.len()).take(NEIGHBOUR_REACH).find(has_text)),
        replaces: lines
            .clone()
            .find_map(|line| change.edits.get(&line))
            .map_or("", |&old| change.before.line(old)),
    }
}

fn imports_in(change: &Change<'_>, lines: &Range<usize>, text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    for (line, content) in lines.clone().zip(text.split('\n')) {
        if !change.outline.is_code(&change.after, line) {
            found.extend(
                imports::in_line(content).into_iter().map(|span| start + span.start..start + span.end),
            );
        }
        start += content.len() + 1;
    }
    found
}

fn span_of(text: &str, first_line: usize, bytes: Range<usize>) -> Span {
    let position = |byte: usize| {
        let head = &text[..text.floor_char_boundary(byte)];
        let column = head.rsplit('\n').next().unwrap_or_default().chars().count();
        (first_line + 1 + head.matches('\n').count(), column)
    };
    let ((line, column), (end_line, end_column)) = (position(bytes.start), position(bytes.end));
    Span { line, column: column + 1, end_line, end_column: end_column.max(1) }
}
