//! A unified diff of guarded text, as rows for a terminal or a page.

use std::fmt;
use std::ops::Range;

use crate::text::{Text, hunks};

const CONTEXT_LINES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The `@@` row that opens a group of changes.
    Range,
    Same,
    Removed,
    Added,
}

impl Mark {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Range => "",
            Self::Same => " ",
            Self::Removed => "-",
            Self::Added => "+",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Row {
    pub mark: Mark,
    /// The line's place in the new text, counted from 0.
    pub line: Option<usize>,
    /// Already inert.
    pub text: String,
}

impl fmt::Display for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.mark.sign(), self.text)
    }
}

pub fn unified(old: &[u8], new: &[u8]) -> Vec<Row> {
    let (old, new) = (Text::new(old), Text::new(new));
    // Masked whole, since a private key spans lines.
    let [old_lines, new_lines] = [&old, &new].map(|text| super::lines(&text.join(0..text.len())));
    let row = |mark: Mark, at: usize| match mark {
        Mark::Removed => Row { mark, line: None, text: old_lines[at].clone() },
        _ => Row { mark, line: Some(at), text: new_lines[at].clone() },
    };
    let mut rows = Vec::new();
    for group in hunks(&old, &new).chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT_LINES) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let (above, below) =
            (first.old.start.min(CONTEXT_LINES), (old.len() - last.old.end).min(CONTEXT_LINES));
        let old_range = range(first.old.start - above..last.old.end + below);
        let new_range = range(first.new.start - above..last.new.end + below);
        rows.push(Row { mark: Mark::Range, line: None, text: format!("@@ -{old_range} +{new_range} @@") });
        let mut at = first.new.start - above;
        for hunk in group {
            rows.extend((at..hunk.new.start).map(|line| row(Mark::Same, line)));
            rows.extend(hunk.old.clone().map(|line| row(Mark::Removed, line)));
            rows.extend(hunk.new.clone().map(|line| row(Mark::Added, line)));
            at = hunk.new.end;
        }
        rows.extend((at..at + below).map(|line| row(Mark::Same, line)));
    }
    rows
}

fn range(lines: Range<usize>) -> String {
    format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_carry_their_place_in_the_new_text() {
        let rows = unified(b"1\n2\n3\n4\n5\n6\n", b"1\n2\n3\n4\nfive\n\x1b\n6\n");
        let shown: Vec<String> = rows.iter().map(Row::to_string).collect();
        assert_eq!(shown, ["@@ -2,5 +2,6 @@", " 2", " 3", " 4", "-5", "+five", "+⟨U+001B⟩", " 6"]);
        assert_eq!(rows.iter().filter_map(|row| row.line).collect::<Vec<_>>(), [1, 2, 3, 4, 5, 6]);
        assert_eq!(unified(b"", b"a\n")[0].text, "@@ -0,0 +1,1 @@");
    }
}
