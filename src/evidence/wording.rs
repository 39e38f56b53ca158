//! Runs the detector over the passages of a change, and finds their imports. It needs no journal.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;

use super::{decoding, embedded_code, leads};
use crate::catalog::Role;
use crate::catalog::imports::{Import, Imports};
use crate::detect::{self, Severity};
use crate::model::{Finding, Layer, Span};
use crate::policy::{Reference, Unit, UnitFacts, UnitKind, Wording};
use crate::store::text::passages_of;
use crate::text::{Change, Novelty, Reflow, Text};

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
    let passages = lines_of_passages(&units);
    let mut examined = examine_units(settings, layer, change, units, vet);
    if layer != Layer::Settings && !change.reflows.is_empty() {
        examined.extend(joined_into_poison(settings, layer, change));
        examined.sort_by_key(|(unit, _)| unit.lines.start);
    }
    if !passages.is_empty() {
        decoding::examine(settings, layer, change, &passages, &mut examined);
    }
    examined
}

/// The same for a file whose role is known, which adds what an agent runs as it loads the text.
/// No agent follows the imports of a document.
pub fn examine_in(
    settings: &detect::Settings,
    layer: Layer,
    role: Role,
    change: &Change<'_>,
    units: Vec<Unit>,
    vet: Vet<'_>,
) -> Vec<(Unit, UnitFacts)> {
    let passages = lines_of_passages(&units);
    let vet: Vet<'_> = if role.is_document { &|_| None } else { vet };
    let mut examined = examine(settings, layer, change, units, vet);
    if layer == Layer::Rules && !role.is_document && !passages.is_empty() {
        embedded_code::examine(change, &passages, &mut examined);
    }
    examined
}

/// The passages that touch these lines, with those that no old line parts taken together.
pub(super) fn new_runs(
    change: &Change<'_>,
    passages: &[Range<usize>],
    lines: &Range<usize>,
) -> Vec<Range<usize>> {
    let first = passages.partition_point(|passage| passage.end <= lines.start);
    let touched = &passages[first..passages.partition_point(|passage| passage.start < lines.end).max(first)];
    let is_new = |lines: Range<usize>| change.novelty[lines].iter().all(|line| *line == Novelty::New);
    let runs = touched.chunk_by(|above, below| is_new(above.start..below.end));
    runs.map(|run| run[0].start..run[run.len() - 1].end).collect()
}

pub fn whole_lines(text: &Text<'_>, lines: &Range<usize>) -> Span {
    let end_column = text.line(lines.end - 1).chars().count().max(1);
    Span { line: lines.start + 1, column: 1, end_line: lines.end, end_column }
}

fn lines_of_passages(units: &[Unit]) -> Vec<Range<usize>> {
    let passages = units.iter().filter(|unit| matches!(unit.kind, UnitKind::Passage { .. }));
    passages.map(|passage| passage.lines.clone()).collect()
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
    let (mut examined, imports) = (Vec::new(), LazyCell::new(|| Imports::of(&change.after)));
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
        if layer == Layer::Rules && passage.text.contains(['@', '[']) {
            for Import { span, path, .. } in imports_in(&imports, &passage) {
                let Some(found) = vet(&path) else { continue };
                let span = span_of(&passage, span);
                // Several cuts of one word are one import.
                let is_same = |known: &Reference| {
                    known.danger == found.danger
                        && known
                            .span
                            .is_some_and(|known| (known.line, known.column) == (span.line, span.column))
                };
                if !facts.references.last().is_some_and(is_same) {
                    facts.references.push(Reference { span: Some(span), ..found });
                }
            }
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

/// Those that an agent may follow, with their place in the passage.
fn imports_in(imports: &Imports, passage: &Unit) -> Vec<Import> {
    let (mut found, mut start) = (Vec::new(), 0);
    for (line, content) in passage.lines.clone().zip(passage.text.split('\n')) {
        for import in imports.in_line(line, content).into_iter().filter(|import| !import.is_quoted) {
            found.push(Import { span: start + import.span.start..start + import.span.end, ..import });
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
