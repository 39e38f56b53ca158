//! Repeats a hold on any version of a file, and undoes it again, without keeping the held text.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::diff::survivors;
use super::{Edit, Text, hunks};

type LineHash = u128;

/// The neighbour of the first line and of the last.
const EDGE: LineHash = 0;

fn hashes(text: &Text<'_>) -> Vec<LineHash> {
    let hash = |line: &str| {
        let hash = blake3::hash(line.as_bytes());
        hash.as_bytes()[..size_of::<LineHash>()].iter().fold(0, |sum, &byte| sum << 8 | LineHash::from(byte))
    };
    text.lines().map(hash).collect()
}

fn neighbours(lines: &[LineHash], run: &Range<usize>) -> [LineHash; 2] {
    [lines[..run.start].last(), lines.get(run.end)].map(|line| line.copied().unwrap_or(EDGE))
}

/// A run of lines that leaves a file, and what comes in its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replacement {
    lines: Vec<LineHash>,
    by: Vec<u8>,
    /// The lines around it, if the run alone does not tell its place.
    between: Option<[LineHash; 2]>,
}

impl Replacement {
    pub fn all_in(edit: &Edit) -> Vec<Self> {
        let [from, to] = edit.sides().map(Text::new);
        let (old, new) = (hashes(&from), hashes(&to));
        let replacement = |hunk: super::diff::Hunk| {
            let lines = old[hunk.old.clone()].to_vec();
            let is_distinct = hunk.old.clone().any(|line| !from.line(line).trim().is_empty())
                && !new.windows(lines.len()).any(|run| run == lines);
            let by = to.assemble(&hunk.new.map(|line| (&to, line)).collect::<Vec<_>>(), false);
            Self { lines, by, between: (!is_distinct).then(|| neighbours(&old, &hunk.old)) }
        };
        hunks(&from, &to).into_iter().map(replacement).collect()
    }

    /// In order, and without overlaps.
    fn places(&self, lines: &[LineHash]) -> Vec<Range<usize>> {
        let mut places: Vec<Range<usize>> = Vec::new();
        for run in (0..=lines.len()).map(|start| start..start + self.lines.len()) {
            if lines.get(run.clone()) == Some(&self.lines)
                && self.between.is_none_or(|between| between == neighbours(lines, &run))
                && places.last().is_none_or(|last| last.end <= run.start)
            {
                places.push(run);
            }
        }
        places
    }
}

/// Whether the content has any of the runs.
pub fn has_any(replacements: &[Replacement], content: &[u8]) -> bool {
    let lines = hashes(&Text::new(content));
    replacements.iter().any(|replacement| !replacement.places(&lines).is_empty())
}

/// Makes the replacements one after the other, and leaves every other byte.
pub fn replace(replacements: &[Replacement], content: &[u8]) -> Vec<u8> {
    let text = Text::new(content);
    let returning: Vec<Vec<u8>> =
        replacements.iter().map(|one| Text::new(&one.by).saved_like(&text)).collect();
    let returning: Vec<Text<'_>> = returning.iter().map(|bytes| Text::new(bytes)).collect();
    let (mut lines, mut hashed): (Vec<_>, _) =
        ((0..text.len()).map(|line| (&text, line)).collect(), hashes(&text));
    for (replacement, by) in replacements.iter().zip(&returning) {
        for place in replacement.places(&hashed).into_iter().rev() {
            lines.splice(place.clone(), (0..by.len()).map(|line| (by, line)));
            hashed.splice(place, hashes(by));
        }
    }
    text.assemble(&lines, false)
}

/// Gives `current` the runs that `original` has and it lacks. `current` may have been edited and saved in
/// another encoding, and a run keeps its place among the edited lines.
pub fn put_back(replacements: &[Replacement], original: &[u8], current: &[u8]) -> Vec<u8> {
    if replace(replacements, original) == current {
        return original.to_vec();
    }
    let current = Text::new(current);
    let present = hashes(&current);
    let missing: Vec<_> =
        replacements.iter().filter(|one| one.places(&present).is_empty()).cloned().collect();
    let with = Text::new(original).saved_like(&current);
    let without = replace(&missing, &with);
    let (with, without) = (Text::new(&with), Text::new(&without));
    if current.is_blank() && without.is_blank() && !with.is_blank() {
        return with.bytes().to_vec();
    }
    let edits = hunks(&without, &current);
    let positions = survivors(&edits, without.len());
    let place_of = |line: usize| match edits.iter().rfind(|edit| edit.old.start < line) {
        None => line,
        Some(edit) if line < edit.old.end => edit.new.end.min(edit.new.start + line - edit.old.start),
        Some(edit) => edit.new.end + line - edit.old.end,
    };
    let (mut kept, mut added) = (vec![true; current.len()], vec![Vec::new(); current.len() + 1]);
    for hunk in hunks(&without, &with) {
        positions[hunk.old.clone()].iter().flatten().for_each(|&line| kept[line] = false);
        added[place_of(hunk.old.start)].extend(hunk.new);
    }
    let mut lines = Vec::with_capacity(current.len());
    for (at, added) in added.into_iter().enumerate() {
        lines.extend(added.into_iter().map(|line| (&with, line)));
        lines.extend((kept.get(at) == Some(&true)).then_some((&current, at)));
    }
    current.assemble(&lines, false)
}
