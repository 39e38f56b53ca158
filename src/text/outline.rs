//! The heading and the code fence that each line stands under.

use std::ops::Range;

use super::Text;

#[derive(Debug)]
pub struct Outline {
    headings: Vec<usize>,
    /// Closed fences with their markers. An unclosed one would make the rest of the file count as code.
    fences: Vec<Range<usize>>,
}

impl Outline {
    pub fn of(text: &Text<'_>) -> Self {
        let mut outline = Self { headings: Vec::new(), fences: Vec::new() };
        let mut open: Option<(usize, &str)> = None;
        for (index, line) in text.lines().map(str::trim).enumerate() {
            match open {
                Some((start, marker)) if line.starts_with(marker) && fence_marker(line) == Some(line) => {
                    outline.fences.push(start..index + 1);
                    open = None;
                }
                Some(_) => {}
                None if line.starts_with('#') && line.trim_start_matches('#').starts_with(' ') => {
                    outline.headings.push(index);
                }
                None => open = fence_marker(line).map(|marker| (index, marker)),
            }
        }
        outline
    }

    /// The nearest heading above the line.
    pub fn heading<'a>(&self, text: &'a Text<'_>, line: usize) -> &'a str {
        let above = self.headings.partition_point(|&heading| heading < line);
        above.checked_sub(1).map_or("", |at| text.line(self.headings[at]).trim())
    }

    pub fn fence(&self, line: usize) -> Option<Range<usize>> {
        let at = self.fences.partition_point(|fence| fence.end <= line);
        self.fences.get(at).filter(|fence| fence.contains(&line)).cloned()
    }

    /// Whether every agent ignores an import on this line; tilde fences do not stop them all.
    pub fn is_code(&self, text: &Text<'_>, line: usize) -> bool {
        self.fence(line).is_some_and(|fence| text.line(fence.start).trim_start().starts_with('`'))
    }
}

fn fence_marker(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let rest = line.trim_start_matches(mark);
    let marker = &line[..line.len() - rest.len()];
    (marker.len() >= 3 && !rest.contains('`')).then_some(marker)
}
