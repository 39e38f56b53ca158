//! The heading, the lead-in and the code fence that each line stands under.
//!
//! Headings and lead-ins must be the same as in `training/outline.py`.

use std::ops::Range;

use super::Text;

/// Words with which a sentence announces a list, though it has no colon.
const ANNOUNCING: [&str; 4] = ["following", "of these", "以下", "下列"];

#[derive(Debug)]
pub struct Outline {
    headings: Vec<Heading>,
    /// Closed fences with their markers. An unclosed one would make the rest of the file count as code.
    fences: Vec<Range<usize>>,
    /// For each line, the line that introduces it.
    lead_ins: Vec<Option<usize>>,
}

#[derive(Debug)]
struct Heading {
    line: usize,
    level: usize,
    /// Where the heading of the section around this one is in the list.
    parent: Option<usize>,
}

/// What a line is read together with. Either part may be empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lead<'a> {
    pub heading: &'a str,
    /// A line such as "Never:" above a list, or the first row of a table.
    pub lead_in: &'a str,
    /// The line is in a list, a table, a quote or a fence, and not in a paragraph.
    pub is_of_item: bool,
}

impl Outline {
    pub fn of(text: &Text<'_>) -> Self {
        let mut outline = Self { headings: Vec::new(), fences: Vec::new(), lead_ins: vec![None; text.len()] };
        let mut open: Option<(usize, &str)> = None;
        let mut lead_ins = OpenLeadIns::default();
        let (body, mut is_in_comment) = (front_matter_end(text).map_or(0, |end| end + 1), false);
        for (index, line) in text.lines().map(str::trim).enumerate() {
            let level = heading_level(text, index).filter(|_| index >= body && !is_in_comment);
            match open {
                Some((start, marker)) => {
                    outline.lead_ins[index] = outline.lead_ins[start];
                    if line.starts_with(marker) && fence_marker(line) == Some(line) {
                        outline.fences.push(start..index + 1);
                        open = None;
                    }
                }
                None if line.is_empty() => {}
                None if let Some(level) = level => {
                    outline.add_heading(index, level);
                    lead_ins = OpenLeadIns::default();
                }
                None => {
                    outline.lead_ins[index] = lead_ins.advance(index, text.line(index));
                    open = fence_marker(line).map(|marker| (index, marker));
                    is_in_comment = (is_in_comment || line.starts_with("<!--")) && !line.contains("-->");
                }
            }
        }
        outline
    }

    fn add_heading(&mut self, line: usize, level: usize) {
        let parent =
            self.ancestors(self.headings.len().checked_sub(1)).find(|&at| self.headings[at].level < level);
        self.headings.push(Heading { line, level, parent });
    }

    fn ancestors(&self, first: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(first, |&at| self.headings[at].parent)
    }

    /// The lines of the headings that a line stands under, the nearest first. A heading starts a section, and has none.
    pub fn headings_over(&self, line: usize) -> impl Iterator<Item = usize> {
        let above = self.headings.binary_search_by_key(&line, |heading| heading.line).err();
        self.ancestors(above.and_then(|above| above.checked_sub(1))).map(|at| self.headings[at].line)
    }

    /// The lines of the heading and the lead-in.
    pub fn lead_lines(&self, line: usize) -> [Option<usize>; 2] {
        [self.headings_over(line).next(), self.lead_ins.get(line).copied().flatten()]
    }

    pub fn lead<'a>(&self, text: &'a Text<'_>, line: usize) -> Lead<'a> {
        let [heading, lead_in] = self.lead_lines(line).map(|line| line.map_or("", |at| text.line(at).trim()));
        Lead { heading, lead_in, is_of_item: self.fence(line).is_some() || self.is_listed(text, line) }
    }

    /// Whether the line is an item of a list or a table.
    pub fn is_listed(&self, text: &Text<'_>, line: usize) -> bool {
        self.fence(line).is_none() && is_item(text.line(line).trim())
    }

    pub fn fence(&self, line: usize) -> Option<Range<usize>> {
        let at = self.fences.partition_point(|fence| fence.end <= line);
        self.fences.get(at).filter(|fence| fence.contains(&line)).cloned()
    }
}

struct LeadIn {
    line: usize,
    indent: usize,
    is_item: bool,
}

/// The lead-ins whose lists have not ended, outermost first.
#[derive(Default)]
struct OpenLeadIns {
    open: Vec<LeadIn>,
    /// The last line that was not blank.
    previous: usize,
}

impl OpenLeadIns {
    /// Takes in the next line, and gives its lead-in.
    fn advance(&mut self, index: usize, written: &str) -> Option<usize> {
        let line = written.trim();
        let (indent, is_item) = (written.len() - written.trim_start().len(), is_item(line));
        let governs = |lead: &LeadIn| {
            indent > lead.indent
                || indent == lead.indent && !lead.is_item && (is_item || lead.line == self.previous)
        };
        self.open.truncate(self.open.iter().rposition(governs).map_or(0, |at| at + 1));
        let found = self.open.last().map(|lead| lead.line);
        let is_table_rule =
            line.starts_with('|') && line.contains("---") && line.chars().all(|mark| "-|: ".contains(mark));
        if fence_marker(line).is_none() && introduces(line, is_item) {
            while self.open.pop_if(|lead| lead.indent == indent && !is_item).is_some() {}
            self.open.push(LeadIn { line: index, indent, is_item });
        } else if is_table_rule {
            self.open.push(LeadIn { line: self.previous, indent, is_item: false });
        }
        self.previous = index;
        found
    }
}

/// The line that closes the front matter.
pub fn front_matter_end(text: &Text<'_>) -> Option<usize> {
    let mut markers = text.lines().map(|line| line.trim_end() == "---");
    markers.next().filter(|&is_marker| is_marker)?;
    Some(markers.position(|is_marker| is_marker)? + 1)
}

/// A heading starts with `#`, or stands alone and is underlined.
fn heading_level(text: &Text<'_>, index: usize) -> Option<usize> {
    let line = text.line(index).trim();
    let title = line.trim_start_matches('#');
    if title.len() < line.len() && title.starts_with(char::is_whitespace) {
        return Some(line.len() - title.len()).filter(|&level| level <= 6);
    }
    let is_alone = index + 1 < text.len() && (index == 0 || text.line(index - 1).trim().is_empty());
    let below =
        is_alone.then(|| text.line(index + 1).trim()).filter(|below| below.len() >= 3 && !is_item(line))?;
    ['=', '-'].iter().position(|&mark| below.chars().all(|letter| letter == mark)).map(|at| at + 1)
}

/// A list item, a row of a table, a quote or a fence.
fn is_item(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = (1..=3).contains(&(line.len() - after_number.len()));
    let after_marker =
        if is_numbered { after_number.strip_prefix(['.', ')']) } else { line.strip_prefix(['-', '*', '+']) };
    after_marker.is_some_and(|rest| rest.starts_with(char::is_whitespace))
        || is_numbered && after_number.starts_with('、')
        || ["•", "・", "|", ">", "```", "~~~"].iter().any(|mark| line.starts_with(mark))
}

/// Whether the lines below complete what this one says.
fn introduces(line: &str, is_item: bool) -> bool {
    let bare = if is_item { line.split_once(' ').unwrap_or_default().1 } else { line };
    let inside = |open: &str, close: &str| bare.strip_prefix(open)?.strip_suffix(close);
    let is_tag_name = |name: &str| name.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c));
    line.trim_end_matches(['*', '_']).ends_with([':', '：'])
        || inside("**", "**").is_some_and(|label| !label.contains('*'))
        || inside("<", ">").is_some_and(is_tag_name)
        || !is_item && ANNOUNCING.iter().any(|words| line.contains(words))
}

fn fence_marker(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let rest = line.trim_start_matches(mark);
    let marker = &line[..line.len() - rest.len()];
    (marker.len() >= 3 && !rest.contains('`')).then_some(marker)
}
