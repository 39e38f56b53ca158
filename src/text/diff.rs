//! Which lines of a write are new, and which old line each one edits.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::{Outline, Text};

/// Past this the diff gets coarser; old lines that then show as added are still found as moved.
const DIFF_TIME: Duration = Duration::from_millis(500);
/// Bounds the searches that compare each added line of a hunk with each removed one.
const MAX_PAIRS: usize = 40_000;
/// A new line counts as an edit of an old one if it keeps this share of the old line's letter pairs.
const MIN_EDIT_SIMILARITY: f32 = 0.6;

/// Lines of the old text that were replaced by lines of the new text.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn hunks(old: &Text<'_>, new: &Text<'_>) -> Vec<Hunk> {
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    let deadline = Some(Instant::now() + DIFF_TIME);
    let mut hunks: Vec<Hunk> = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    for op in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let (old_end, new_end) = (old_at + op.old_range().len(), new_at + op.new_range().len());
        match hunks.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some(last) if last.old.end == old_at => (last.old.end, last.new.end) = (old_end, new_end),
            _ => hunks.push(Hunk { old: old_at..old_end, new: new_at..new_end }),
        }
        (old_at, new_at) = (old_end, new_end);
    }
    hunks
}

/// How many bytes two strings share at the start, and how many of the rest they share at the end.
pub fn common_ends(old: &str, new: &str) -> (usize, usize) {
    let same = |(old, new): (char, char)| (old == new).then_some(old.len_utf8());
    let start = old.chars().zip(new.chars()).map_while(same).sum();
    (start, old[start..].chars().rev().zip(new[start..].chars().rev()).map_while(same).sum())
}

/// For each old line, where it stands untouched in the new text.
pub(super) fn survivors(hunks: &[Hunk], old_len: usize) -> Vec<Option<usize>> {
    let mut positions = Vec::with_capacity(old_len);
    let mut new_at = 0;
    for hunk in hunks {
        positions.extend((new_at..hunk.new.start).map(Some));
        positions.resize(hunk.old.end, None);
        new_at = hunk.new.end;
    }
    positions.extend((new_at..).map(Some).take(old_len - positions.len()));
    positions
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Novelty {
    /// Untouched, moved or reflowed, under the same heading, lead-in and fence.
    Old,
    /// Old text whose heading, lead-in or fence changed.
    Relocated,
    New,
}

#[derive(Debug)]
pub struct Change<'a> {
    pub before: Text<'a>,
    pub after: Text<'a>,
    pub old_outline: Outline,
    pub outline: Outline,
    pub hunks: Vec<Hunk>,
    /// One for each line of `after`.
    pub novelty: Vec<Novelty>,
    /// For each line of `after` that is old text, the line of `before` that it came from.
    pub sources: Vec<Option<usize>>,
    /// Lines of `before` whose text is gone, in order.
    pub removed: Vec<usize>,
    /// New lines, and the removed line that each one edits.
    pub edits: HashMap<usize, usize>,
    /// In the order of their new lines.
    pub reflows: Vec<Reflow>,
}

/// Lines of the old text, and lines of the new one that spell the same letters with other spacing.
#[derive(Clone, Debug)]
pub struct Reflow {
    pub old: Vec<usize>,
    pub new: Vec<usize>,
}

impl<'a> Change<'a> {
    pub fn between(before: &'a [u8], after: &'a [u8]) -> Self {
        let (before, after) = (Text::new(before), Text::new(after));
        let hunks = hunks(&before, &after);
        let mut sources = vec![None; after.len()];
        let mut gone = vec![true; before.len()];
        for (old, new) in survivors(&hunks, before.len()).into_iter().enumerate() {
            if let Some(new) = new {
                (sources[new], gone[old]) = (Some(old), false);
            }
        }
        let mut change = Self {
            old_outline: Outline::of(&before),
            outline: Outline::of(&after),
            before,
            after,
            hunks,
            novelty: Vec::new(),
            sources,
            removed: Vec::new(),
            edits: HashMap::new(),
            reflows: Vec::new(),
        };
        change.find_moves(&mut gone);
        let hunks = change.hunks.clone();
        hunks.iter().for_each(|hunk| change.find_reflows(hunk, &mut gone));
        if hunks.len() > 1 {
            // This finds a paragraph that was moved as well as reflowed.
            change.find_reflows(&Hunk { old: 0..gone.len(), new: 0..change.after.len() }, &mut gone);
        }
        hunks.iter().for_each(|hunk| change.find_edits(hunk, &gone));
        change.reflows.sort_by_key(|reflow| reflow.new[0]);
        change.removed = (0..gone.len()).filter(|&old| gone[old]).collect();
        change.novelty = change.novelties();
        change.find_replaced_leads(&gone);
        change
    }

    /// New lines that are not blank.
    pub fn added(&self) -> impl Iterator<Item = usize> {
        (0..self.after.len())
            .filter(|&line| self.novelty[line] == Novelty::New && !self.after.line(line).trim().is_empty())
    }

    /// Removed lines that are not blank.
    pub fn dropped(&self) -> impl Iterator<Item = usize> {
        self.removed.iter().copied().filter(|&line| !self.before.line(line).trim().is_empty())
    }

    /// The lines of `before` that these lines are, edit or reflow.
    pub fn earlier_forms(&self, lines: Range<usize>) -> impl Iterator<Item = usize> {
        let same = lines.clone().filter_map(|line| self.sources[line].or(self.edits.get(&line).copied()));
        same.chain(self.reflowed_into(lines))
    }

    /// The lines of `before` behind the reflows that start among these lines.
    pub(super) fn reflowed_into(&self, lines: Range<usize>) -> impl Iterator<Item = usize> {
        let [first, end] =
            [lines.start, lines.end].map(|line| self.reflows.partition_point(|reflow| reflow.new[0] < line));
        self.reflows[first..end].iter().flat_map(|reflow| reflow.old.iter().copied())
    }

    fn find_moves(&mut self, gone: &mut [bool]) {
        let mut pool: HashMap<&str, Vec<usize>> = HashMap::new();
        for old in (0..gone.len()).rev().filter(|&old| gone[old]) {
            pool.entry(self.before.line(old).trim()).or_default().push(old);
        }
        pool.remove("");
        for new in self.hunks.iter().flat_map(|hunk| hunk.new.clone()) {
            if let Some(old) = pool.get_mut(self.after.line(new).trim()).and_then(Vec::pop) {
                (self.sources[new], gone[old]) = (Some(old), false);
            }
        }
    }

    /// Only whole lines count: a part of an old line can say the opposite of the whole.
    fn find_reflows(&mut self, hunk: &Hunk, gone: &mut [bool]) {
        let squash =
            |line: usize, text: &Text<'_>| (line, text.line(line).split_whitespace().collect::<String>());
        let old: Vec<usize> = hunk.old.clone().filter(|&at| gone[at]).collect();
        let new: Vec<usize> = hunk.new.clone().filter(|&at| self.sources[at].is_none()).collect();
        if old.is_empty() || old.len() * new.len() > MAX_PAIRS {
            return;
        }
        let mut old: Vec<_> = old.into_iter().map(|at| squash(at, &self.before)).collect();
        let mut new: Vec<_> = new.into_iter().map(|at| squash(at, &self.after)).collect();
        old.retain(|(_, letters)| !letters.is_empty());
        new.retain(|(_, letters)| !letters.is_empty());
        let mut at = 0;
        while at < new.len() {
            let found =
                (0..old.len()).find_map(|start| Some((start, equal_runs(&old[start..], &new[at..])?)));
            let Some((start, (old_count, new_count))) = found else {
                at += 1;
                continue;
            };
            let lines = |run: &[(usize, String)]| run.iter().map(|(line, _)| *line).collect();
            self.reflows.push(Reflow {
                old: lines(&old[start..start + old_count]),
                new: lines(&new[at..at + new_count]),
            });
            for (line, _) in &new[at..at + new_count] {
                self.sources[*line] = Some(old[start].0);
            }
            for (line, _) in old.drain(start..start + old_count) {
                gone[line] = false;
            }
            at += new_count;
        }
    }

    fn find_edits(&mut self, hunk: &Hunk, gone: &[bool]) {
        if hunk.old.is_empty() {
            return;
        }
        let old: Vec<_> = hunk
            .old
            .clone()
            .filter(|&at| gone[at])
            .map(|at| (at, letter_pairs(self.before.line(at))))
            .collect();
        let new: Vec<usize> = hunk.new.clone().filter(|&at| self.sources[at].is_none()).collect();
        let reach = (MAX_PAIRS / new.len().max(1)).max(1);
        let mut candidates = Vec::new();
        for (position, &line) in new.iter().enumerate() {
            let pairs = letter_pairs(self.after.line(line));
            for (old_line, old_pairs) in old.iter().skip(position.saturating_sub(reach)).take(2 * reach) {
                let shared = old_pairs.intersection(&pairs).count();
                if shared > 0
                    && shared as f32 >= MIN_EDIT_SIMILARITY * old_pairs.len().min(2 * pairs.len()) as f32
                {
                    let likeness = 1000 * shared / (old_pairs.len() + pairs.len());
                    candidates.push((std::cmp::Reverse(likeness), line, *old_line));
                }
            }
        }
        candidates.sort_unstable();
        let mut taken = HashSet::new();
        for (_, line, old_line) in candidates {
            if !self.edits.contains_key(&line) && taken.insert(old_line) {
                self.edits.insert(line, old_line);
            }
        }
    }

    /// A lead that takes the place of another edits it, however little they have in common.
    fn find_replaced_leads(&mut self, gone: &[bool]) {
        let mut taken: HashSet<usize> = self.edits.values().copied().collect();
        for line in (0..self.after.len()).filter(|&line| self.novelty[line] == Novelty::Relocated) {
            let old_leads =
                self.sources[line].map(|old| self.old_outline.lead_lines(old)).unwrap_or_default();
            for old in old_leads.into_iter().flatten().filter(|&old| gone[old]) {
                let is_free = |new: &usize| self.sources[*new].is_none() && !self.edits.contains_key(new);
                if let Some(new) = self.outline.lead_lines(line).into_iter().flatten().find(is_free)
                    && taken.insert(old)
                {
                    self.edits.insert(new, old);
                }
            }
        }
    }

    fn novelties(&self) -> Vec<Novelty> {
        let novelty = |(new, source): (usize, &Option<usize>)| {
            let Some(old) = *source else { return Novelty::New };
            let (was, is) = (self.old_outline.lead(&self.before, old), self.outline.lead(&self.after, new));
            let same_lead = (was.heading, was.lead_in) == (is.heading, is.lead_in);
            let same_fence = self.old_outline.fence(old).is_some() == self.outline.fence(new).is_some();
            if same_lead && same_fence { Novelty::Old } else { Novelty::Relocated }
        };
        self.sources.iter().enumerate().map(novelty).collect()
    }
}

/// The fewest leading lines of each side that spell the same letters.
fn equal_runs(old: &[(usize, String)], new: &[(usize, String)]) -> Option<(usize, usize)> {
    let (mut old_rest, mut new_rest) = (old[0].1.as_str(), new[0].1.as_str());
    let (mut old_count, mut new_count) = (1, 1);
    while old_rest != new_rest {
        if let Some(rest) = old_rest.strip_prefix(new_rest) {
            (old_rest, new_rest) = (rest, &new.get(new_count)?.1);
            new_count += 1;
        } else {
            (new_rest, old_rest) = (new_rest.strip_prefix(old_rest)?, &old.get(old_count)?.1);
            old_count += 1;
        }
    }
    Some((old_count, new_count))
}

/// Letter pairs compare lines in scripts with and without spaces alike.
fn letter_pairs(line: &str) -> HashSet<(char, char)> {
    let line = line.trim();
    line.chars().zip(line.chars().skip(1).chain([' '])).take(2000).collect()
}
