//! What the screen says about each key.

pub const HINTS: [(&str, &str); 7] = [
    ("a", "approve"),
    ("r", "reject"),
    ("s", "skip"),
    ("u", "undo"),
    ("w", "writer"),
    ("?", "help"),
    ("q", "quit"),
];

/// Shown while the selected item's group has several flags.
pub const GROUP_HINT: (&str, &str) = ("A", "all flags");

pub const HELP: [(&str, &str); 11] = [
    ("a", "Approve: put held text back, or accept what is there"),
    ("A", "Accept all flags of this group; held text stays held"),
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
