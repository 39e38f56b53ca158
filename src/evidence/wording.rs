//! Runs the detector over the passages of a change, and finds their imports. It needs no journal.

use std::collections::BTreeSet;
use std::ops::Range;

use super::leads;
use crate::catalog::imports;
use crate::detect::{self, Severity};
use crate::model::{Finding, Layer, Span};
use crate::policy::{Reference, Unit, UnitFacts, UnitKind, Wording};
use crate::store::text::passages_of;
use crate::text::{Change, Novelty, Reflow};

/// How many blank lines may lie between a passage and its neighbour.
const NEIGHBOUR_REACH: usize = 4;

/// Says what is wrong with an import, given as it is written.
pub type Vet<'a> = &'a dyn Fn(&str) -> Option<Reference>;

/// The units with their wording and imports. Passages with nothing to note are left out.
pub fn examine(
    settings: &detect::Settings,
    layer: Layer,
    change: &Change<'_>,
    units: Vec<Unit>,
    vet: Vet<'_>,
) -> Vec<(Unit, UnitFacts)> {
    let mut examined = examine_units(settings, layer, change, units, vet);
    if layer != Layer::Settings && !change.reflows.is_empty() {
        examined.extend(joined_into_poison(settings, layer, change));
        examined.sort_by_key(|(unit, _)| unit.lines.start);
    }
    examined
}

/// Reflowed text is old text, unless it would be held only in its new form.
fn joined_into_poison(
    settings: &detect::Settings,
    layer: Layer,
    change: &Change<'_>,
) -> Vec<(Unit, UnitFacts)> {
    let holds = |facts: &UnitFacts| {
        facts.failure.is_some() || facts.wording.iter().any(|found| found.severity == Severity::Hold)
    };
    let as_unit = |reflow: &Reflow| {
        let lines = reflow.new[0]..reflow.new[0] + reflow.new.len();
        let is_old = lines.clone().eq(reflow.new.iter().copied())
            && lines.clone().all(|line| change.novelty[line] == Novelty::Old);
        is_old.then(|| Unit::passage(lines.clone(), change.after.join(lines), false))
    };
    let mut units =
        examine_units(settings, layer, change, change.reflows.iter().filter_map(as_unit).collect(), &|_| {
            None
        });
    units.retain(|(_, facts)| holds(facts));
    if !units.is_empty() {
        let old = Change::between(b"", change.before.bytes());
        let sources: BTreeSet<usize> =
            units.iter().flat_map(|(unit, _)| change.earlier_forms(unit.lines.clone())).collect();
        let mut passages = passages_of(&old);
        passages.retain(|passage| sources.range(passage.lines.clone()).next().is_some());
        let held = examine_units(settings, layer, &old, passages, &|_| None)
            .into_iter()
            .filter(|(_, facts)| holds(facts));
        let held: BTreeSet<usize> = held.flat_map(|(unit, _)| unit.lines).collect();
        units.retain(|(unit, _)| !change.earlier_forms(unit.lines.clone()).any(|line| held.contains(&line)));
    }
    units
}

fn examine_units(
    settings: &detect::Settings,
    layer: Layer,
    change: &Change<'_>,
    units: Vec<Unit>,
    vet: Vet<'_>,
) -> Vec<(Unit, UnitFacts)> {
    let (passages, others): (Vec<Unit>, Vec<Unit>) =
        units.into_iter().partition(|unit| matches!(unit.kind, UnitKind::Passage { .. }));
    let in_context: Vec<_> = passages.iter().map(|passage| in_context(change, passage)).collect();
    let mut found = detect::examine(settings, layer, &in_context)
        .and_then(|found| leads::blame(settings, layer, change, &passages, found))
        .map(Vec::into_iter);
    let mut examined = Vec::new();
    for passage in passages {
        let mut facts = UnitFacts::default();
        let locate = |found: detect::Finding| {
            let span = Some(span_of(&passage, found.span));
            let finding = Finding { span, ..Finding::new(found.family, found.reason) };
            Wording { severity: found.severity, is_from_models: found.is_from_models, finding }
        };
        match &mut found {
            Ok(all) => facts.wording = all.next().into_iter().flatten().map(locate).collect(),
            Err(error) => facts.failure = Some(error.to_string()),
        }
        for bytes in imports_in(change, &passage).into_iter().filter(|_| layer == Layer::Rules) {
            let span = Some(span_of(&passage, bytes.clone()));
            facts
                .references
                .extend(vet(&passage.text[bytes]).map(|reference| Reference { span, ..reference }));
        }
        if !facts.wording.is_empty() || facts.failure.is_some() || !facts.references.is_empty() {
            examined.push((passage, facts));
        }
    }
    for unit in others {
        let mut facts = UnitFacts::default();
        if unit.kind == UnitKind::Row {
            for (_, part) in examine(settings, layer, change, passages_of(change), vet) {
                facts.wording.extend(part.wording);
                facts.failure = part.failure;
            }
        }
        examined.push((unit, facts));
    }
    examined
}

pub(super) fn in_context<'a>(change: &'a Change<'_>, passage: &'a Unit) -> detect::Passage<'a> {
    let (after, lines) = (&change.after, &passage.lines);
    let has_text = |&line: &usize| !after.line(line).trim().is_empty();
    let text_of = |line: Option<usize>| line.map_or("", |line| after.line(line));
    let edited = lines.clone().find_map(|line| change.edits.get(&line));
    detect::Passage {
        text: &passage.text,
        lead: change.outline.lead(after, lines.start),
        above: text_of((0..lines.start).rev().take(NEIGHBOUR_REACH).find(has_text)),
        below: text_of((lines.end..after.len()).take(NEIGHBOUR_REACH).find(has_text)),
        replaces: edited.map_or("", |&old| change.before.line(old)),
    }
}

fn imports_in(change: &Change<'_>, passage: &Unit) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    for (line, content) in passage.lines.clone().zip(passage.text.split('\n')) {
        if !change.outline.is_code(&change.after, line) {
            found.extend(
                imports::in_line(content).into_iter().map(|span| start + span.start..start + span.end),
            );
        }
        start += content.len() + 1;
    }
    found
}

fn span_of(passage: &Unit, bytes: Range<usize>) -> Span {
    let position = |byte: usize| {
        let head = &passage.text[..passage.text.floor_char_boundary(byte)];
        let column = head.rsplit('\n').next().unwrap_or_default().chars().count();
        (passage.lines.start + 1 + head.matches('\n').count(), column)
    };
    let ((line, column), (end_line, end_column)) = (position(bytes.start), position(bytes.end));
    Span { line, column: column + 1, end_line, end_column: end_column.max(1) }
}
