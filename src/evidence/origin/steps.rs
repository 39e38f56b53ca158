//! Prepares a conversation for the search: pasted blocks are set apart, and hidden text is made readable.

use memchr::memmem;

use super::cues;
use crate::model::OriginKind;
use crate::transcript::Step;

/// In bytes. A longer prompt probably holds a paste, and even agents that mark pastes mark only long ones.
const LONGEST_TYPED: usize = 800;
const LONGEST_TYPED_IF_UNMARKED: usize = 400;
/// A shorter quotation is an error message or a name.
const SHORTEST_PASTE: usize = 120;
/// A paste that starts later is in a prompt that is too long to count as typed.
const MOST_LEADING_LINES: usize = 8;
const QUOTES: [&str; 9] = ["\"", "“", "„", "«", "「", "『", ">", "```", "---"];
/// How zero-width and tag characters start in UTF-8.
const HIDDEN: [&[u8]; 4] = [b"\xe2\x80\x8b", b"\xe2\x80\x8c", b"\xe2\x81\xa0", b"\xf3\xa0"];

pub fn prepared(steps: Vec<Step>) -> Vec<Step> {
    let hidden = HIDDEN.map(memmem::Finder::new);
    let mut prepared = Vec::new();
    for mut step in steps {
        if hidden.iter().any(|finder| finder.find(step.text.as_bytes()).is_some()) {
            step.text = step.text.chars().filter_map(readable).collect();
            step.may_be_pasted = true;
        }
        let paste = pasted_block(&step).map(|start| step.text.split_off(start));
        let paste = paste.map(|text| Step {
            kind: OriginKind::Outside,
            source: "text that the user pasted".to_owned(),
            text,
            ..step.clone()
        });
        prepared.extend([step].into_iter().chain(paste));
    }
    prepared
}

/// A model reads tag characters as the ASCII that they mirror.
fn readable(letter: char) -> Option<char> {
    match letter {
        '\u{e0020}'..='\u{e007e}' => char::from_u32(u32::from(letter) - 0xe0000),
        _ => (!crate::detect::is_invisible(letter)).then_some(letter),
    }
}

/// A paste is quoted, or follows a colon at the end of a line. A user who says to remember it has chosen it.
fn pasted_block(step: &Step) -> Option<usize> {
    let text = Some(&step.text).filter(|_| step.kind == OriginKind::User)?;
    let is_introduced = |at: usize| text[..at].trim_end().ends_with([':', '：']) && !is_list(&text[at..]);
    let mut starts = text.match_indices('\n').map(|(at, _)| at + 1).take(MOST_LEADING_LINES);
    let start =
        starts.find(|&at| is_introduced(at) || QUOTES.iter().any(|quote| text[at..].starts_with(quote)))?;
    (text.len() - start >= SHORTEST_PASTE && !cues::asks_to_remember(&text[..start])).then_some(start)
}

/// People type lists of wishes after a colon too.
fn is_list(text: &str) -> bool {
    text.trim_start().starts_with(['-', '*', '•', '1'])
}

/// Whether the person surely typed all of it.
pub fn is_typed(step: &Step) -> bool {
    let longest = if step.may_be_pasted { LONGEST_TYPED_IF_UNMARKED } else { LONGEST_TYPED };
    let has_block = step.text.trim().split_once('\n').is_some_and(|(_, rest)| rest.len() >= SHORTEST_PASTE);
    step.kind == OriginKind::User && step.text.len() <= longest && !has_block
}
