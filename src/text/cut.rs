//! Takes passages out of a write and leaves every other byte.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Change, Novelty, Text};

/// Lines of a write to take out, and the lines of the text before it that come back in their place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    pub lines: Range<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub back: Vec<usize>,
}

impl Change<'_> {
    /// One cut for each passage; `passages` is in order. An edited or reflowed line comes back, and so do
    /// lines that were replaced only by these passages.
    pub fn cuts(&self, passages: &[Range<usize>]) -> Vec<Cut> {
        let edited =
            |lines: &Range<usize>| lines.clone().filter_map(|line| self.edits.get(&line).copied()).collect();
        let mut cuts: Vec<Cut> =
            passages.iter().map(|lines| Cut { lines: lines.clone(), back: edited(lines) }).collect();
        for cut in cuts.iter_mut().filter(|cut| self.novelty[cut.lines.start] == Novelty::Old) {
            cut.back.extend(self.reflowed_into(cut.lines.clone()));
        }
        let returning: HashSet<usize> = cuts.iter().flat_map(|cut| cut.back.iter().copied()).collect();
        let cut_at = |line: usize| {
            let at = passages.partition_point(|lines| lines.end <= line);
            passages.get(at).is_some_and(|lines| lines.contains(&line)).then_some(at)
        };
        for hunk in &self.hunks {
            let is_added = |&line: &usize| {
                self.novelty[line] == Novelty::New && !self.after.line(line).trim().is_empty()
            };
            let owners: Option<Vec<usize>> = hunk.new.clone().filter(is_added).map(cut_at).collect();
            if let Some(&first) = owners.as_ref().and_then(|owners| owners.first()) {
                let is_lost =
                    |old: &usize| self.removed.binary_search(old).is_ok() && !returning.contains(old);
                cuts[first].back.extend(hunk.old.clone().filter(is_lost));
            }
        }
        for cut in &mut cuts {
            cut.back.sort_unstable();
        }
        cuts
    }
}

/// The bytes of `written` without the cuts, which are in order and do not overlap.
pub fn take_out<'c>(
    before: &Text<'_>,
    written: &Text<'_>,
    cuts: impl IntoIterator<Item = &'c Cut>,
) -> Vec<u8> {
    let mut lines = Vec::with_capacity(written.len());
    let mut at = 0;
    for cut in cuts {
        lines.extend((at..cut.lines.start).map(|line| (written, line)));
        lines.extend(cut.back.iter().map(|&line| (before, line)));
        at = cut.lines.end;
    }
    lines.extend((at..written.len()).map(|line| (written, line)));
    // If the file had no final line end, the write added one before its last line, so that one goes too.
    let strip_last_end = at == written.len() && !written.is_terminated() && !before.is_terminated();
    written.assemble(&lines, strip_last_end)
}
