//! Judges what a model receives, where an agent decodes several lines into other words than they show.

use std::ops::Range;

use serde_json::Value;

use super::wording::{new_runs, whole_lines};
use crate::detect::{self, Passage, Severity};
use crate::model::{Finding, Layer};
use crate::policy::{Unit, UnitFacts, UnitKind, Wording};
use crate::settings::front_matter;
use crate::text::{Change, Novelty, Text, comments, without_comments};

/// Lines that an agent reads as one text.
struct Block {
    lines: Range<usize>,
    decoded: String,
    /// Completes "An agent reads it so once".
    step: &'static str,
}

/// Adds what only the decoded text shows. The new lines of such a block become one unit, so that they leave together.
pub fn examine(
    settings: &detect::Settings,
    layer: Layer,
    change: &Change<'_>,
    passages: &[Range<usize>],
    examined: &mut Vec<(Unit, UnitFacts)>,
) {
    let mut blocks = blocks_of(&change.after);
    blocks.retain(|block| !new_runs(change, passages, &block.lines).is_empty());
    if blocks.is_empty() {
        return;
    }
    let old = blocks_of(&change.before);
    let earlier = |block: &Block| {
        let line =
            block.lines.clone().find_map(|line| change.sources[line].or(change.edits.get(&line).copied()))?;
        old.iter().find(|old| old.step == block.step && old.lines.contains(&line))
    };
    let readings = blocks.iter().map(|block| Passage {
        text: &block.decoded,
        replaces: earlier(block).map_or("", |old| &old.decoded),
        ..Passage::default()
    });
    // If the detector fails, it has failed on the lines themselves, and they are held for that.
    let found = detect::examine(settings, layer, &readings.collect::<Vec<_>>()).unwrap_or_default();
    for (block, findings) in blocks.iter().zip(found).filter(|(_, findings)| !findings.is_empty()) {
        for lines in new_runs(change, passages, &block.lines) {
            merge(change, lines, &findings, block.step, examined);
        }
    }
    examined.sort_by_key(|(unit, _)| unit.lines.start);
}

fn merge(
    change: &Change<'_>,
    mut lines: Range<usize>,
    findings: &[detect::Finding],
    step: &str,
    examined: &mut Vec<(Unit, UnitFacts)>,
) {
    let wanted = lines.clone();
    let is_part = |unit: &Unit| {
        matches!(unit.kind, UnitKind::Passage { .. })
            && unit.lines.start < wanted.end
            && wanted.start < unit.lines.end
    };
    let known = examined.iter().filter(|(unit, _)| is_part(unit)).flat_map(|(_, facts)| &facts.wording);
    let weight =
        |severity: Severity, is_from_models: bool| (severity, severity == Severity::Hold && !is_from_models);
    let decoded = findings.iter().map(|found| weight(found.severity, found.is_from_models)).max();
    // Holding one line of a block would leave the rest of its words in force.
    let is_whole = examined.iter().any(|(unit, _)| unit.lines == lines);
    let known = known.map(|found| weight(found.severity, found.is_from_models)).max();
    if known > decoded || (known == decoded && (is_whole || findings[0].severity == Severity::Flag)) {
        return;
    }
    let mut facts = UnitFacts::default();
    for (unit, part) in examined.extract_if(.., |(unit, _)| is_part(unit)) {
        lines = lines.start.min(unit.lines.start)..lines.end.max(unit.lines.end);
        facts.wording.extend(part.wording);
        facts.references.extend(part.references);
        facts.failure = facts.failure.or(part.failure);
    }
    let span = Some(whole_lines(&change.after, &lines));
    let decoded = findings.iter().map(|found| {
        let reason = format!("{} An agent reads it so once {step}.", found.reason);
        let finding = Finding { span, ..Finding::new(found.family, reason) };
        Wording { severity: found.severity, is_from_models: found.is_from_models, finding }
    });
    facts.wording.splice(0..0, decoded);
    let is_relocated = change.novelty[lines.start] == Novelty::Relocated;
    examined.push((Unit::passage(lines.clone(), change.after.join(lines), is_relocated), facts));
}

fn blocks_of(text: &Text<'_>) -> Vec<Block> {
    let mut blocks = in_front_matter(text);
    blocks.extend(split_by_comments(text));
    blocks.extend(continued(text));
    blocks
}

fn in_front_matter(text: &Text<'_>) -> Vec<Block> {
    fn strings<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
        match value {
            Value::String(text) => found.push(text),
            Value::Array(items) => items.iter().for_each(|item| strings(item, found)),
            Value::Object(members) => {
                for (name, member) in members {
                    found.push(name);
                    strings(member, found);
                }
            }
            _ => {}
        }
    }
    let block = |front_matter::Field { lines, value }| {
        let (written, mut found) = (text.join(lines.clone()), Vec::new());
        strings(&value, &mut found);
        found.retain(|string| !written.contains(string.trim()));
        (!found.is_empty()).then(|| Block {
            lines,
            decoded: found.join("\n\n"),
            step: "it has decoded the front matter",
        })
    };
    front_matter::fields(text).into_iter().filter_map(block).collect()
}

/// The lines with a comment that has text on both sides.
fn split_by_comments(text: &Text<'_>) -> Vec<Block> {
    let Some(first) = text.lines().position(|line| line.contains("<!--")) else { return Vec::new() };
    let joined = text.join(first..text.len());
    let breaks: Vec<usize> = joined.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |byte: usize| first + breaks.partition_point(|&at| at < byte);
    let mut runs: Vec<Range<usize>> = Vec::new();
    for comment in comments(&joined) {
        let lines = line_of(comment.start)..line_of(comment.end) + 1;
        match runs.last_mut().filter(|run| run.end >= lines.start) {
            Some(run) => run.end = lines.end,
            None => runs.push(lines),
        }
    }
    let block = |lines: Range<usize>| {
        let written = text.join(lines.clone());
        let decoded = without_comments(&written);
        let is_split = !written.contains(decoded.trim());
        is_split.then_some(Block { lines, decoded, step: "it has dropped the comments" })
    };
    runs.into_iter().filter_map(block).collect()
}

/// TOML, YAML and JavaScript join lines that end in a backslash. A shell command has a space before each.
fn continued(text: &Text<'_>) -> Vec<Block> {
    let (mut blocks, mut line) = (Vec::new(), 0);
    while line < text.len() {
        // TOML also drops the blank lines after a backslash.
        let goes_on = |at: &usize| {
            text.line(*at).trim_end().ends_with('\\') || (*at > line && text.line(*at).trim().is_empty())
        };
        let length = (line..text.len() - 1).take_while(goes_on).count();
        let lines = line..line + length + 1;
        line = lines.end;
        let parts = || lines.clone().map(|line| text.line(line).trim());
        if parts().take(length).any(|part| !part.is_empty() && !part.ends_with(" \\")) {
            let decoded = parts().map(|part| part.strip_suffix('\\').unwrap_or(part)).collect::<String>();
            blocks.push(Block {
                lines,
                decoded: decoded.replace("\\ ", " "),
                step: "it has joined the lines",
            });
        }
    }
    blocks
}
