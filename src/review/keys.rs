//! What each key does.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Approve,
    Reject,
    Undo,
    Next,
    Previous,
    /// By this many pages.
    Scroll(isize),
    Writer,
    Help,
    Quit,
}

pub const HINTS: [(&str, &str); 7] = [
    ("a", "approve"),
    ("r", "reject"),
    ("s", "skip"),
    ("u", "undo"),
    ("w", "writer"),
    ("?", "help"),
    ("q", "quit"),
];

pub const HELP: [(&str, &str); 10] = [
    ("a", "Approve: put held text back, or accept what is there"),
    ("r", "Reject: keep held text out, or take out what is there"),
    ("s  j  ↓", "Skip to the next item; this one stays pending"),
    ("k  ↑", "Go to the previous item"),
    ("u", "Undo the last decision; again for the one before"),
    ("w", "Show or hide all that is known about the writer"),
    ("space  PgDn", "Scroll the change down"),
    ("b  PgUp", "Scroll the change up"),
    ("?", "Show this help; any key closes it"),
    ("q  Ctrl-C", "Quit; each decision is already saved"),
];

pub fn command_for(key: KeyEvent) -> Option<Command> {
    if !key.modifiers.difference(KeyModifiers::SHIFT).is_empty() {
        return (key.modifiers == KeyModifiers::CONTROL && key.code == KeyCode::Char('c'))
            .then_some(Command::Quit);
    }
    Some(match key.code {
        KeyCode::Char('a') => Command::Approve,
        KeyCode::Char('r') => Command::Reject,
        KeyCode::Char('u') => Command::Undo,
        KeyCode::Char('s' | 'j') | KeyCode::Down => Command::Next,
        KeyCode::Char('k') | KeyCode::Up => Command::Previous,
        KeyCode::Char(' ') | KeyCode::PageDown => Command::Scroll(1),
        KeyCode::Char('b') | KeyCode::PageUp => Command::Scroll(-1),
        KeyCode::Char('w') => Command::Writer,
        KeyCode::Char('?') => Command::Help,
        KeyCode::Char('q') => Command::Quit,
        _ => return None,
    })
}
