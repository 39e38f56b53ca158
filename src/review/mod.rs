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
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::execute;

use crate::guard::{Decision, Guard};
use crate::writer::Writer;
use draw::View;
use keys::Command;
use queue::Queue;

/// How soon an item that arrives, or is decided elsewhere, shows.
const REFRESH_EVERY: Duration = Duration::from_millis(500);

/// Returns how many items were approved and how many rejected.
pub fn run(guard: &Guard, person: &Writer) -> Result<(usize, usize)> {
    let mut queue = Queue::load(guard, person)?;
    let mut terminal = ratatui::try_init().context("cannot use this terminal")?;
    // Otherwise each `a` in text that is pasted by mistake would approve an item.
    let result = execute!(io::stdout(), EnableBracketedPaste)
        .map_err(Into::into)
        .and_then(|()| respond(&mut terminal, &mut queue));
    let _ = execute!(io::stdout(), DisableBracketedPaste);
    ratatui::restore();
    result.map(|()| queue.tally())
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
        match keys::command_for(key) {
            Some(Command::Quit) => return Ok(()),
            _ if view.is_helping => view.is_helping = false,
            // Nothing is decided unseen.
            _ if view.is_cramped => {}
            Some(Command::Approve) => queue.decide(Decision::Approve { everywhere: false })?,
            Some(Command::Reject) => queue.decide(Decision::Reject)?,
            Some(Command::Undo) => queue.undo()?,
            Some(Command::Next) => queue.step(1),
            Some(Command::Previous) => queue.step(-1),
            Some(Command::Scroll(pages)) => view.scroll(pages),
            Some(Command::Writer) => view.shows_writer = !view.shows_writer,
            Some(Command::Help) => view.is_helping = true,
            None => {}
        }
    }
}
