//! Lays the screen out: a heading, the queue, the selected item, a message and the keys.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Padding, Paragraph, Row, Table, TableState, Wrap};

use super::queue::Queue;
use super::wrap::{revealed, tail, wrap};
use super::{detail, keys};
use crate::inert;
use crate::model::{EntryId, Item, ItemId, State, word};
use crate::words::count;

const MIN_COLUMNS: u16 = 48;
const MIN_ROWS: u16 = 12;

#[derive(Default)]
pub struct View {
    pub shows_help: bool,
    pub shows_writer: bool,
    pub is_too_small: bool,
    /// The item, its entry, the width and the `shows_writer` that `detail` was made for.
    shown: Option<(ItemId, EntryId, u16, bool)>,
    detail: Vec<Line<'static>>,
    top: usize,
    page: usize,
    first_listed: usize,
}

impl View {
    pub fn scroll(&mut self, pages: isize) {
        self.top = self.top.saturating_add_signed(pages * self.page.saturating_sub(1).max(1) as isize);
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, queue: &Queue<'_>) {
        let screen = frame.area();
        self.is_too_small = screen.width < MIN_COLUMNS || screen.height < MIN_ROWS;
        if self.is_too_small {
            let advice = format!("Make the window at least {MIN_COLUMNS}x{MIN_ROWS}, or quit with q.");
            return frame.render_widget(Paragraph::new(advice).wrap(Wrap { trim: true }), screen);
        }
        let message = message_lines(queue, screen.width.into());
        let listed = queue.items.len().min((screen.height / 5).into()) as u16;
        let [heading, list, body, message_area, hints] = screen.layout(&Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(if self.shows_help { 0 } else { listed }),
            Constraint::Fill(1),
            Constraint::Length(message.len().min(3) as u16),
            Constraint::Length(1),
        ]));
        draw_heading(frame, heading, queue);
        self.draw_list(frame, list, queue);
        match queue.current() {
            _ if self.shows_help => draw_help(frame, body),
            Some(item) => self.draw_item(frame, body, queue, item),
            None => {
                frame.render_widget(Paragraph::new("\nNothing is pending.").centered().block(pane()), body)
            }
        }
        frame.render_widget(Paragraph::new(message), message_area);
        let gap = if screen.width < 72 { " " } else { "   " };
        let hint = |(key, what)| [Span::from(key).cyan().bold(), format!(" {what}{gap}").into()];
        frame.render_widget(Line::from_iter(keys::HINTS.into_iter().flat_map(hint)), inset(hints));
    }

    fn draw_list(&mut self, frame: &mut Frame<'_>, area: Rect, queue: &Queue<'_>) {
        let height = usize::from(area.height).max(1);
        let first = self.first_listed.min(queue.items.len().saturating_sub(height));
        self.first_listed = first.clamp(queue.at.saturating_sub(height - 1), queue.at);
        let digits = queue.items.last().map_or(1, |item| item.id.to_string().len()) as u16;
        let (state_columns, path_columns) = (10, area.width * 3 / 10);
        let text_columns = usize::from(area.width.saturating_sub(digits + state_columns + path_columns + 9));
        let row = |item: &Item| {
            let path = inert::short_path(&item.path, &queue.dirs.home);
            let reason = item.findings.first().map_or("", |finding| &finding.reason);
            let text = if item.text.is_empty() { reason } else { &item.text };
            Row::new([
                Line::from(item.id.to_string()).right_aligned(),
                Span::styled(word(&item.state), style_of(item.state)).into(),
                tail(&path.replace('\t', " "), path_columns.into()).into(),
                inert::excerpt(text, text_columns).into(),
            ])
        };
        let rows = queue.items.iter().skip(self.first_listed).take(height).map(row);
        let widths = [digits, state_columns, path_columns].map(Constraint::Length);
        let table = Table::new(rows, widths.into_iter().chain([Constraint::Fill(1)]))
            .highlight_symbol(Line::from("▶ ".cyan()))
            .column_spacing(2)
            .row_highlight_style(Style::new().bold());
        let mut state = TableState::new().with_selected(queue.at - self.first_listed);
        frame.render_stateful_widget(table, Rect { width: area.width - 1, ..area }, &mut state);
    }

    fn draw_item(&mut self, frame: &mut Frame<'_>, area: Rect, queue: &Queue<'_>, item: &Item) {
        let inner = pane().inner(area);
        let shown = Some((item.id, item.entry, inner.width, self.shows_writer));
        if self.shown != shown {
            self.detail = detail::lines(queue, item, inner.width.into(), self.shows_writer)
                .unwrap_or_else(|error| vec![inert::line(&format!("{error:#}")).red().into()]);
            (self.shown, self.top) = (shown, 0);
        }
        self.page = inner.height.into();
        self.top = self.top.min(self.detail.len().saturating_sub(self.page));
        let title = Line::from(vec![
            "─".dim(),
            format!(" Item {} ", item.id).bold(),
            Span::styled(word(&item.state), style_of(item.state).bold()),
            format!(": {} ", detail::text_location(item)).into(),
        ]);
        let mut block = pane().title(title.not_dim());
        let below = self.detail.len().saturating_sub(self.top + self.page);
        if below > 0 {
            let more = format!(" {} below: space ", count(below, "row"));
            block = block.title_bottom(Line::from(more.yellow().not_dim()).right_aligned());
        }
        let rows: Vec<_> = self.detail.iter().skip(self.top).take(self.page).cloned().collect();
        frame.render_widget(Paragraph::new(rows).block(block), area);
    }
}

fn pane() -> Block<'static> {
    let block = Block::new().borders(Borders::TOP | Borders::BOTTOM).border_style(Style::new().dim());
    block.padding(Padding::horizontal(1))
}

fn inset(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

fn style_of(state: State) -> Style {
    match state {
        State::Held => Style::new().red(),
        State::Flagged => Style::new().yellow(),
        _ => Style::new().cyan(),
    }
}

fn draw_heading(frame: &mut Frame<'_>, area: Rect, queue: &Queue<'_>) {
    frame.render_widget(Line::from(" ctxwarden review").bold().reversed(), area);
    if !queue.items.is_empty() {
        let place = format!("{} of {} pending", queue.at + 1, queue.items.len());
        frame.render_widget(Line::from(place).right_aligned(), inset(area));
    }
}

fn draw_help(frame: &mut Frame<'_>, area: Rect) {
    let columns = pane().inner(area).width.into();
    let explain = |key: Span<'static>, what: &str| {
        let padding = " ".repeat(14 - key.width());
        wrap(key + Span::from(padding), " ".repeat(14).into(), &[what.into()], columns)
    };
    let mut lines: Vec<_> =
        keys::HELP.into_iter().flat_map(|(key, what)| explain(key.cyan().bold(), what)).collect();
    lines.push(Line::default());
    for (state, meaning) in [
        (State::Held, "Taken out of its file, and safe in the journal"),
        (State::Flagged, "Still in its file, and worth a look"),
        (State::Unreviewed, "An agent changed rules, and no person has looked"),
    ] {
        lines.extend(explain(Span::styled(word(&state), style_of(state)), meaning));
    }
    for sample in revealed("⟨U+200B⟩", Style::new()) {
        lines.extend(explain(sample, "A character that editors hide and models read"));
    }
    let title = "─".dim() + " Help ".bold().not_dim();
    frame.render_widget(Paragraph::new(lines).block(pane().title(title)), area);
}

fn message_lines(queue: &Queue<'_>, columns: usize) -> Vec<Line<'static>> {
    let message = match &queue.message {
        Some(Ok(done)) => done.as_str().green(),
        Some(Err(cause)) => cause.as_str().red(),
        None => Span::default(),
    };
    wrap(" ".into(), " ".into(), &[message], columns)
}
