//! Lays the screen out: a heading, the queue, the selected item, a message and the keys.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Padding, Paragraph, Wrap};
use unicode_width::UnicodeWidthStr;

use super::queue::Queue;
use super::wrap::{revealed, tail, wrap};
use super::{detail, keys};
use crate::inert;
use crate::model::{EntryId, ItemId, State, word};
use crate::pending::{Group, Listed};
use crate::words::count;

const MIN_COLUMNS: u16 = 48;
const MIN_ROWS: u16 = 12;

#[derive(Default)]
pub struct View {
    pub shows_help: bool,
    pub shows_writer: bool,
    pub is_too_small: bool,
    /// The item, its entry, its number of files, the width and the `shows_writer` that `detail` was made for.
    shown: Option<(ItemId, EntryId, usize, u16, bool)>,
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
        let rows = rows(queue);
        let has_headings = rows.iter().any(|(_, listed)| listed.is_none());
        let listed = rows.len().min(usize::from(screen.height / 5) + usize::from(has_headings)) as u16;
        let [heading, list, body, message_area, hints] = screen.layout(&Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(if self.shows_help { 0 } else { listed }),
            Constraint::Fill(1),
            Constraint::Length(message.len().min(3) as u16),
            Constraint::Length(1),
        ]));
        draw_heading(frame, heading, queue);
        self.draw_list(frame, list, queue, &rows);
        match queue.current() {
            _ if self.shows_help => draw_help(frame, body),
            Some((_, listed)) => self.draw_item(frame, body, queue, listed),
            None => {
                frame.render_widget(Paragraph::new("\nNothing is pending.").centered().block(pane()), body)
            }
        }
        frame.render_widget(Paragraph::new(message), message_area);
        let mut keys = keys::HINTS.to_vec();
        if screen.width >= 72 && queue.current().is_some_and(|(group, _)| group.flags().count() > 1) {
            keys.insert(1, keys::GROUP_HINT);
        }
        let gap = " ".repeat(if screen.width < 72 {
            1
        } else if keys.len() > keys::HINTS.len() {
            2
        } else {
            3
        });
        let hint = |(key, what)| [Span::from(key).cyan().bold(), format!(" {what}{gap}").into()];
        frame.render_widget(Line::from_iter(keys.into_iter().flat_map(hint)), inset(hints));
    }

    fn draw_list(&mut self, frame: &mut Frame<'_>, area: Rect, queue: &Queue<'_>, rows: &[Row<'_>]) {
        let (height, columns) = (usize::from(area.height).max(2), usize::from(area.width - 3));
        let mut places = rows.iter().enumerate().filter(|(_, (_, listed))| listed.is_some());
        let Some((selected, (group, _))) = places.nth(queue.at) else { return };
        // The top row is its group's heading however far the list has scrolled, so it is never the selected one.
        let last_top = selected - usize::from(group.0.len() > 1);
        let first = self.first_listed.min(rows.len().saturating_sub(height));
        self.first_listed = first.clamp(selected.saturating_sub(height - 1), last_top);
        let digits = queue.items().map(|(_, listed)| listed.item.id.to_string().len()).max().unwrap_or(1);
        let line = |(at, &(group, listed)): (usize, &Row<'_>)| {
            let mut row = match listed.filter(|_| at > self.first_listed || group.0.len() == 1) {
                Some(listed) => item_row(queue, group, listed, digits, columns),
                None => inert::excerpt(&group.summary(&queue.dirs.home), columns).cyan().into(),
            };
            row.spans.insert(0, if at == selected { "▶ " } else { "  " }.cyan());
            if at == selected { row.bold() } else { row }
        };
        let lines: Vec<_> = rows.iter().enumerate().skip(self.first_listed).take(height).map(line).collect();
        frame.render_widget(Paragraph::new(lines), area);
    }

    fn draw_item(&mut self, frame: &mut Frame<'_>, area: Rect, queue: &Queue<'_>, listed: &Listed) {
        let (item, inner) = (&listed.item, pane().inner(area));
        let shown = Some((item.id, item.entry, listed.paths.len(), inner.width, self.shows_writer));
        if self.shown != shown {
            self.detail = detail::lines(queue, listed, inner.width.into(), self.shows_writer)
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

/// A row of the list: a group's heading, or one of its items.
type Row<'a> = (&'a Group, Option<&'a Listed>);

fn rows<'a>(queue: &'a Queue<'_>) -> Vec<Row<'a>> {
    let of_group = |group: &'a Group| {
        let heading = (group.0.len() > 1).then_some(None);
        heading.into_iter().chain(group.0.iter().map(Some)).map(move |listed| (group, listed))
    };
    queue.groups.iter().flat_map(of_group).collect()
}

fn item_row(
    queue: &Queue<'_>,
    group: &Group,
    listed: &Listed,
    digits: usize,
    columns: usize,
) -> Line<'static> {
    let (item, is_grouped, path_columns) = (&listed.item, group.0.len() > 1, columns * 3 / 10);
    // A group's heading has named the project.
    let mut path = match item.path.strip_prefix(&item.project) {
        Ok(rest) if is_grouped => inert::path(rest),
        _ => inert::short_path(&item.path, &queue.dirs.home),
    };
    if listed.paths.len() > 1 {
        path += &format!(" +{}", listed.paths.len() - 1);
    }
    let path = tail(&path.replace('\t', " "), path_columns);
    let row = Line::from(vec![
        if is_grouped { "│ " } else { "" }.dim(),
        format!("{:>digits$}  ", item.id.0).into(),
        Span::styled(format!("{:<12}", word(&item.state)), style_of(item.state)),
        format!("{path}{}", " ".repeat(path_columns.saturating_sub(path.width()) + 2)).into(),
    ]);
    let rest = columns.saturating_sub(row.width());
    row + Span::from(match item.findings.first().filter(|_| item.text.is_empty()) {
        Some(finding) => inert::excerpt(&finding.reason, rest),
        None => listed.excerpt(queue.journal, rest),
    })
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
    if !queue.groups.is_empty() {
        let place = format!("{} of {} pending", queue.at + 1, queue.items().count());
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
