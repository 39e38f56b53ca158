//! Repeats an edit on a text that has been changed since.

use std::collections::{BTreeMap, HashMap};

use super::diff::survivors;
use super::rivals::{Rival, rebase};
use super::{Outline, Text, hunks};

/// A change between two contents, to repeat on whatever the file holds by now. `None` is no file.
#[derive(Clone, Debug)]
pub struct Edit {
    pub from: Option<Vec<u8>>,
    pub to: Option<Vec<u8>>,
}

impl Edit {
    pub fn onto(&self, current: Option<&[u8]>) -> Option<Vec<u8>> {
        self.among(&[], current)
    }

    /// The same, where the file has gained other edits that were held. They end up in the order of writing.
    pub fn among(&self, rivals: &[Rival], current: Option<&[u8]>) -> Option<Vec<u8>> {
        if current == self.from.as_deref() {
            return self.to.clone();
        }
        let ([from, to], now) = (self.sides(), current.unwrap_or_default());
        let result = if rivals.is_empty() {
            transplant(from, to, now)
        } else {
            let [from, to] = rebase(from, to, now, rivals);
            merge(&from, &to, now, Some(rivals))
        };
        Some(result).filter(|bytes| !bytes.is_empty() || (self.to.is_some() && current.is_some()))
    }

    pub(super) fn sides(&self) -> [&[u8]; 2] {
        [&self.from, &self.to].map(|content| content.as_deref().unwrap_or_default())
    }
}

/// Applies the edit that turned `from` into `to` onto `current`. There are no conflicts: added
/// lines go after the nearest line that they followed, and removed lines go if they are still there.
/// What `current` has already gained in the same place is not added twice.
pub fn transplant(from: &[u8], to: &[u8], current: &[u8]) -> Vec<u8> {
    merge(from, to, current, Some(&[]))
}

/// The same for lines that `current` cannot have had from their writer, so that an equal line is someone else's.
pub fn transplant_appended(from: &[u8], to: &[u8], current: &[u8]) -> Vec<u8> {
    merge(from, to, current, None)
}

/// With `None` for the rivals, what `current` has gained is not looked at.
fn merge(from: &[u8], to: &[u8], current: &[u8], rivals: Option<&[Rival]>) -> Vec<u8> {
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
    let mut inserted: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for hunk in hunks(&from, &to) {
        for line in positions[hunk.old.clone()].iter().flatten() {
            kept[*line] = false;
        }
        let follows = positions[..hunk.old.end].iter().rev().find_map(|line| *line);
        inserted.entry(follows.map_or(0, |line| line + 1)).or_default().extend(hunk.new);
    }

    let outline = Outline::of(&to);
    let mut placed: HashMap<usize, Vec<usize>> = HashMap::new();
    for (at, added) in inserted.into_iter().filter(|(_, added)| !added.is_empty()) {
        let gained = (at..current.len()).take_while(|&line| rivals.is_some() && is_gained[line]);
        let gained: Vec<&str> = gained.map(|line| current.line(line)).collect();
        let insertion = Insertion { to: &to, outline: &outline, added, rivals: rivals.unwrap_or_default() };
        for (offset, line) in insertion.places_among(&gained) {
            placed.entry(at + offset).or_default().push(line);
        }
    }

    let mut lines = Vec::with_capacity(current.len());
    for at in 0..=current.len() {
        lines.extend(placed.remove(&at).into_iter().flatten().map(|line| (&to, line)));
        if kept.get(at) == Some(&true) {
            lines.push((&current, at));
        }
    }
    let model = if current.bytes().is_empty() { &to } else { &current };
    model.assemble(&lines, false)
}

/// Lines of `to` that go in at one place.
struct Insertion<'a> {
    to: &'a Text<'a>,
    outline: &'a Outline,
    added: Vec<usize>,
    rivals: &'a [Rival],
}

impl Insertion<'_> {
    /// The added lines that are still missing, each after how many of the lines that the place has gained.
    fn places_among(&self, gained: &[&str]) -> Vec<(usize, usize)> {
        let Some(found) = self.find_in(gained) else { return Vec::new() };
        let is_prepend = self.is_prepend();
        let ahead = self.rivals.iter().filter(|rival| rival.is_later == is_prepend);
        let ahead: Vec<&[String]> = ahead.flat_map(|rival| &rival.blocks).map(Vec::as_slice).collect();
        let lines_ahead = |rest: &[&str]| {
            let whole = ahead.iter().filter(|block| starts_with(rest, block)).map(|block| block.len()).max();
            let is_theirs =
                |line: &&&str| has_words(line) && ahead.iter().copied().flatten().any(|own| own == **line);
            whole.filter(|&count| count > 0).or(rest.first().filter(is_theirs).map(|_| 1))
        };
        let (mut places, mut offset) = (Vec::new(), 0);
        for (index, &line) in self.added.iter().enumerate() {
            if let Some(at) = found[index] {
                offset = offset.max(at + 1);
                continue;
            }
            if index == 0 || found[index - 1].is_some() {
                let end = found[index..].iter().find_map(|at| *at).unwrap_or(gained.len()).max(offset);
                while let Some(count) = lines_ahead(&gained[offset..end]) {
                    offset += count;
                }
            }
            places.push((offset, line));
        }
        places
    }

    /// Where each added line already stands; `None` if they all do. Code and one-word lines recur by chance,
    /// so they count as present only if all the added lines are, or all of a rival's.
    fn find_in(&self, gained: &[&str]) -> Option<Vec<Option<usize>>> {
        let added: Vec<&str> = self.added.iter().map(|&line| self.to.line(line)).collect();
        let mut pool: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, line) in gained.iter().enumerate().rev().filter(|(_, line)| !line.trim().is_empty()) {
            pool.entry(line).or_default().push(at);
        }
        let mut found: Vec<Option<usize>> = added.iter().map(|line| pool.get_mut(line)?.pop()).collect();
        if found.iter().all(Option::is_none) {
            return Some(found);
        }
        if added.iter().zip(&found).all(|(line, at)| at.is_some() || line.trim().is_empty()) {
            return None;
        }
        for (index, &line) in self.added.iter().enumerate() {
            found[index].take_if(|_| !has_words(added[index]) || self.outline.fence(line).is_some());
        }
        for block in self.rivals.iter().flat_map(|rival| &rival.blocks) {
            let start_in = |lines: &[&str]| (0..lines.len()).find(|&at| starts_with(&lines[at..], block));
            if block.iter().any(|line| !line.trim().is_empty())
                && let (Some(index), Some(at)) = (start_in(&added), start_in(gained))
            {
                (0..block.len()).for_each(|step| found[index + step] = Some(at + step));
            }
        }
        Some(found)
    }

    /// Whether the lines go on top of the file or of a list, as from a writer that puts the newest first.
    fn is_prepend(&self) -> bool {
        let (first, next) = (self.added[0], self.added[self.added.len() - 1] + 1);
        let is_bullet = |line: usize| self.to.line(line).starts_with("- ");
        let is_top = |above: &str| above.trim().is_empty() || above.starts_with('#');
        next < self.to.len() && (first == 0 || (is_bullet(next) && is_top(self.to.line(first - 1))))
    }
}

fn has_words(line: &str) -> bool {
    line.split_whitespace().nth(1).is_some()
}

fn starts_with(lines: &[&str], block: &[String]) -> bool {
    lines.get(..block.len()).is_some_and(|start| start == block)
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
    fn two_writers_that_append_the_same_line_both_keep_it() {
        assert_eq!(super::transplant_appended(b"a\n", b"a\n- b\n", b"a\n- b\n"), b"a\n- b\n- b\n");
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
