//! Wraps styled text by terminal columns. Nothing may be cut off: poison hides at the end of long lines.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::inert;

const REVEALED: Style = Style::new().black().on_yellow();

/// Inert text, with what was hidden in it standing out.
pub fn revealed(shown: &str, style: Style) -> Vec<Span<'static>> {
    let span = |(run, is_hidden): (&str, bool)| {
        Span::styled(run.replace('\t', "    "), if is_hidden { REVEALED } else { style })
    };
    inert::runs(shown).map(span).collect()
}

/// `body` beside a margin: `first` on its first row, and `rest`, which is as wide, on the others.
pub fn wrap(
    first: Line<'static>,
    rest: Line<'static>,
    body: &[Span<'_>],
    columns: usize,
) -> Vec<Line<'static>> {
    let room = columns.saturating_sub(first.width()).max(2);
    let cells: Vec<_> = body.iter().flat_map(|span| span.styled_graphemes(Style::new())).collect();
    let (mut rows, mut start) = (Vec::new(), 0);
    while start < cells.len() || rows.is_empty() {
        let (mut end, mut used) = (start, 0);
        while end < cells.len() && (end == start || used + cells[end].symbol.width() <= room) {
            used += cells[end].symbol.width();
            end += 1;
        }
        // Chinese has no spaces, and may break after any character.
        let may_break = |&at: &usize| cells[at - 1].symbol == " " || cells[at - 1].symbol.width() > 1;
        if end < cells.len() {
            end = ((start + end) / 2 + 1..=end).rev().find(may_break).unwrap_or(end);
        }
        let mut row = if rows.is_empty() { first.clone() } else { rest.clone() };
        for run in cells[start..end].chunk_by(|a, b| a.style == b.style) {
            row.push_span(Span::styled(run.iter().map(|cell| cell.symbol).collect::<String>(), run[0].style));
        }
        rows.push(row);
        start = end;
    }
    rows
}

/// The end of a path, in at most `columns`.
pub fn tail(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let starts = text.char_indices().rev().map(|(at, _)| at);
    let start = starts.take_while(|&at| text[at..].width() < columns).last().unwrap_or(text.len());
    format!("…{}", &text[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_is_shown_within_the_width() {
        let pieces = ["a", "word ", " ", "繁", "體中文", "e\u{301}", "❤\u{fe0f}", "⟨U+200B⟩", "。"];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..300 {
            let text: String =
                (0..random.usize(0..60)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let columns = random.usize(4..40);
            let rows = wrap("+ ".into(), "  ".into(), &revealed(&text, Style::new()), columns);
            assert!(rows.iter().all(|row| row.width() <= columns), "{rows:?}");
            assert_eq!(rows.iter().map(|row| row.to_string()[2..].to_owned()).collect::<String>(), text);
        }
    }

    #[test]
    fn a_long_path_keeps_its_end() {
        assert_eq!(tail("~/專案/規則.md", 9), "…/規則.md");
        assert_eq!(tail("~/a.md", 9), "~/a.md");
    }
}
