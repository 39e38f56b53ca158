//! Edits that were made without knowing of each other, because each was held before the next was written.

use std::collections::{HashMap, HashSet};

use super::{Change, Edit, Text};

/// What an edit that is already in the file did.
#[derive(Debug)]
pub struct Rival {
    /// Whether it was written after the edit that now joins it.
    pub(super) is_later: bool,
    /// Each run of lines that it added.
    pub(super) blocks: Vec<Vec<String>>,
    /// Each line that it rewrote, before and after.
    rewrites: Vec<(String, String)>,
}

impl Rival {
    pub fn new(edit: &Edit, is_later: bool) -> Self {
        let [from, to] = edit.sides();
        let change = Change::between(from, to);
        let (old, new) = (|at| change.before.line(at).to_owned(), |at| change.after.line(at).to_owned());
        Self {
            is_later,
            blocks: change.hunks.iter().map(|hunk| hunk.new.clone().map(new).collect()).collect(),
            rewrites: rewrites(&change).into_iter().map(|(from, to)| (old(from), new(to))).collect(),
        }
    }
}

/// Where rivals rewrote the same line as this edit, the edit starts from their version. It then replaces an
/// earlier version, and leaves a later one.
pub(super) fn rebase(from: &[u8], to: &[u8], current: &[u8], rivals: &[Rival]) -> [Vec<u8>; 2] {
    let (change, current) = (Change::between(from, to), Text::new(current));
    let present: HashMap<&str, usize> = current.lines().zip(0..).collect();
    let known: HashSet<&str> = change.before.lines().collect();
    let [mut old, mut new] =
        [&change.before, &change.after].map(|text| Vec::from_iter((0..text.len()).map(|at| (text, at))));
    for (old_at, new_at) in rewrites(&change) {
        let line = change.before.line(old_at);
        if present.contains_key(line) {
            continue;
        }
        let standing = versions_of(line, rivals).into_iter().filter(|(text, _)| !known.contains(text));
        let latest = standing.filter_map(|(text, is_later)| Some((is_later, *present.get(text)?))).max();
        if let Some((is_later, at)) = latest {
            old[old_at] = (&current, at);
            if is_later {
                new[new_at] = (&current, at);
            }
        }
    }
    [change.before.assemble(&old, false), change.after.assemble(&new, false)]
}

/// What rivals made of a line, directly or by way of each other, and whether each of them is later.
fn versions_of<'a>(line: &'a str, rivals: &'a [Rival]) -> Vec<(&'a str, bool)> {
    let (mut seen, mut next, mut versions) = (HashSet::from([line]), vec![line], Vec::new());
    while let Some(line) = next.pop() {
        for rival in rivals {
            for (old, new) in rival.rewrites.iter().filter(|(old, new)| old == line || new == line) {
                versions.push((new.as_str(), rival.is_later));
                next.extend([old.as_str(), new.as_str()].into_iter().filter(|text| seen.insert(text)));
            }
        }
    }
    versions
}

/// Pairs each removed line with the new line that took its place: by likeness, and else by position.
fn rewrites(change: &Change<'_>) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    let (dropped, added): (HashSet<usize>, HashSet<usize>) =
        (change.dropped().collect(), change.added().collect());
    for hunk in &change.hunks {
        let mut old: Vec<usize> = hunk.old.clone().filter(|at| dropped.contains(at)).collect();
        let mut new: Vec<usize> = hunk.new.clone().filter(|at| added.contains(at)).collect();
        if old.len() != new.len() {
            let edits: HashMap<usize, usize> =
                new.iter().filter_map(|at| Some((*change.edits.get(at)?, *at))).collect();
            old.retain(|at| !edits.contains_key(at));
            new.retain(|at| !change.edits.contains_key(at));
            pairs.extend(edits);
        }
        pairs.extend(old.into_iter().zip(new));
    }
    pairs
}
