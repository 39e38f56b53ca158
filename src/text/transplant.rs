//! Repeats an edit on a text that has been changed since.

use std::collections::HashMap;

use super::diff::survivors;
use super::{Text, hunks};

/// A change between two contents, to repeat on whatever the file holds by now. `None` is no file.
#[derive(Clone, Debug)]
pub struct Edit {
    pub from: Option<Vec<u8>>,
    pub to: Option<Vec<u8>>,
}

impl Edit {
    pub fn onto(&self, current: Option<&[u8]>) -> Option<Vec<u8>> {
        if current == self.from.as_deref() {
            return self.to.clone();
        }
        let [from, to] = [&self.from, &self.to].map(|content| content.as_deref().unwrap_or_default());
        let result = transplant(from, to, current.unwrap_or_default());
        Some(result).filter(|bytes| !bytes.is_empty() || (self.to.is_some() && current.is_some()))
    }
}

/// Applies the edit that turned `from` into `to` onto `current`. There are no conflicts: added
/// lines go after the nearest line that they followed, and removed lines go if they are still there.
/// What `current` has already gained in the same place is not added twice.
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

    let mut is_gained = vec![true; current.len()];
    positions.iter().flatten().for_each(|&line| is_gained[line] = current.line(line).trim().is_empty());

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
        if let Some(added) = inserted.remove(&at) {
            let gained =
                (at..current.len()).take_while(|&line| is_gained[line]).map(|line| current.line(line));
            lines.extend(still_missing(&to, added, gained).into_iter().map(|line| (&to, line)));
        }
        if kept.get(at) == Some(&true) {
            lines.push((&current, at));
        }
    }
    let model = if current.bytes().is_empty() { &to } else { &current };
    model.assemble(&lines, false)
}

/// The added lines that the current text lacks. A one-word line, such as a fence, recurs by chance,
/// so it counts as present only if all the other added lines are.
fn still_missing<'a>(to: &Text<'_>, added: Vec<usize>, gained: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    gained.filter(|line| !line.trim().is_empty()).for_each(|line| *counts.entry(line).or_default() += 1);
    let mut take = |line: &str| counts.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1);
    let found: Vec<bool> = added.iter().map(|&line| take(to.line(line)).is_some()).collect();
    let words = |line: usize| to.line(line).split_whitespace().count();
    let lines = || added.iter().copied().zip(found.iter().copied());
    if found.contains(&true) && lines().all(|(line, is_found)| is_found || words(line) == 0) {
        return Vec::new();
    }
    lines().filter(|&(line, is_found)| !is_found || words(line) < 2).map(|(line, _)| line).collect()
}

#[cfg(test)]
mod tests {
    fn transplant(from: &str, to: &str, current: &str) -> String {
        String::from_utf8(super::transplant(from.as_bytes(), to.as_bytes(), current.as_bytes())).unwrap()
    }

    #[test]
    fn an_edit_that_is_already_there_is_not_repeated() {
        assert_eq!(transplant("a\n", "a\nb\n", "a\nb\nc\n"), "a\nb\nc\n");
        assert_eq!(transplant("a\n", "- c\n- b\na\n", "- d\n- b\na\n"), "- c\n- d\n- b\na\n");
    }

    #[test]
    fn the_same_line_elsewhere_or_in_another_block_is_no_repeat() {
        assert_eq!(transplant("a\n", "a\n- b\n", "- b\na\n"), "- b\na\n- b\n");
        assert_eq!(
            transplant("a\n", "a\n```\nb\n```\n", "a\n```\nc\n```\n"),
            "a\n```\nb\n```\n```\nc\n```\n"
        );
    }
}
