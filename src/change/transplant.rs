//! Repeats an edit on a text that has moved on since.

use std::collections::HashMap;

use super::diff::survivors;
use super::{Text, hunks};

/// Applies the edit that turned `from` into `to` onto `current`. There are no conflicts: added
/// lines go after the nearest line that they followed, and removed lines go if they are still there.
pub fn transplant(from: &[u8], to: &[u8], current: &[u8]) -> Vec<u8> {
    if current == from {
        return to.to_vec();
    }
    let (from, to, current) = (Text::new(from), Text::new(to), Text::new(current));
    let drift = hunks(&from, &current);
    let mut positions = survivors(&drift, from.len());
    let mut strays: HashMap<&str, Vec<usize>> = HashMap::new();
    for line in drift.iter().flat_map(|hunk| hunk.new.clone()).rev() {
        strays.entry(current.line(line)).or_default().push(line);
    }
    strays.remove("");
    for (line, position) in positions.iter_mut().enumerate() {
        *position = position.or_else(|| strays.get_mut(from.line(line))?.pop());
    }

    let mut kept = vec![true; current.len()];
    let mut inserted: HashMap<usize, Vec<usize>> = HashMap::new();
    for hunk in hunks(&from, &to) {
        for line in positions[hunk.old.clone()].iter().flatten() {
            kept[*line] = false;
        }
        let follows = positions[..hunk.old.end].iter().rev().find_map(|line| *line);
        inserted.entry(follows.map_or(0, |line| line + 1)).or_default().extend(hunk.new);
    }

    let mut lines = Vec::with_capacity(current.len());
    for at in 0..=current.len() {
        lines.extend(inserted.remove(&at).into_iter().flatten().map(|line| (&to, line)));
        if kept.get(at) == Some(&true) {
            lines.push((&current, at));
        }
    }
    let model = if current.bytes().is_empty() { &to } else { &current };
    model.assemble(&lines, false)
}
