//! The terminal screen for going through what is pending.

mod detail;
mod draw;
mod keys;
mod queue;
mod wrap;

use std::io;
use std::time::Duration;

use anyhow::{Context, Result};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{
    self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyModifiers,
};
use ratatui::crossterm::execute;

use crate::dirs::Dirs;
use crate::journal::Journal;
use crate::model::{Choice, Item};
use draw::View;
use queue::Queue;

/// How soon an item that arrives, or is decided elsewhere, appears on the screen.
const REFRESH_EVERY: Duration = Duration::from_millis(500);

/// What the screen asks of its caller, since it changes no file itself.
pub trait Host {
    /// Fails if the item is no longer what the person was shown.
    fn decide(&self, shown: &Item, choice: Choice) -> Result<Decided<'_>>;
    /// Passes over each item that is held by now, or has changed.
    fn accept_flags(&self, shown: &[Item]) -> Result<Decided<'_>>;
    /// The file without the item's text, and with it.
    fn sides(&self, item: &Item) -> Result<(Vec<u8>, Vec<u8>)>;
    fn reload_daemon(&self) -> Result<()>;
}

pub struct Decided<'a> {
    /// The item as it was before the decision.
    pub item: Item,
    /// How many items were decided, of which that is the first.
    pub number: usize,
    pub choice: Choice,
    pub is_rewritten: bool,
    pub undo: Box<dyn FnOnce() -> Result<()> + 'a>,
}

/// Returns how many items were approved and how many rejected.
pub fn run(dirs: &Dirs, journal: &Journal, host: &dyn Host) -> Result<(usize, usize)> {
    let mut queue = Queue::load(dirs, journal, host)?;
    let mut terminal = ratatui::try_init().context("cannot use this terminal")?;
    // Otherwise each `a` in text that is pasted by mistake would approve an item.
    let result = execute!(io::stdout(), EnableBracketedPaste)
        .map_err(Into::into)
        .and_then(|()| respond(&mut terminal, &mut queue));
    let _ = execute!(io::stdout(), DisableBracketedPaste);
    ratatui::restore();
    result.map(|()| queue.count_decisions())
}

fn respond(terminal: &mut DefaultTerminal, queue: &mut Queue<'_>) -> Result<()> {
    let mut view = View::default();
    loop {
        terminal.draw(|frame| view.draw(frame, queue))?;
        if !event::poll(REFRESH_EVERY)? {
            queue.refresh()?;
            continue;
        }
        let Event::Key(key) = event::read()? else { continue };
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => return Ok(()),
            _ if !key.modifiers.difference(KeyModifiers::SHIFT).is_empty() => view.shows_help = false,
            KeyCode::Char('q') => return Ok(()),
            _ if view.shows_help => view.shows_help = false,
            // The window is too small to show the item, so it cannot be decided.
            _ if view.is_too_small => {}
            KeyCode::Char('a') => queue.decide(Choice::Approve { everywhere: false })?,
            KeyCode::Char('A') => queue.accept_group()?,
            KeyCode::Char('r') => queue.decide(Choice::Reject)?,
            KeyCode::Char('u') => queue.undo()?,
            KeyCode::Char('s' | 'j') | KeyCode::Down => queue.step(1),
            KeyCode::Char('k') | KeyCode::Up => queue.step(-1),
            KeyCode::Char(' ') | KeyCode::PageDown => view.scroll(1),
            KeyCode::Char('b') | KeyCode::PageUp => view.scroll(-1),
            KeyCode::Char('w') => view.shows_writer = !view.shows_writer,
            KeyCode::Char('?') => view.shows_help = true,
            _ => {}
        }
    }
}
