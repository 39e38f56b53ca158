//! The keys of the items that do not stand for their own text. No text starts with NUL, so none can collide.

use super::version_of;
use crate::text::{Change, Key, Phrase, Text, key};

/// What agents have changed in a file since a person last looked.
pub fn unreviewed() -> Key {
    key("\0unreviewed")
}

/// The notice that a file is known to be too large.
pub fn too_large() -> Key {
    key("\0too large")
}

/// The notice that git passes over the user's own edits of a file.
pub fn edits_skipped_by_git() -> Key {
    key("\0edits skipped by git")
}

pub fn spread(first_line: &str) -> Key {
    key(&format!("\0spread {first_line}"))
}

pub fn kept_out(phrase: &Phrase) -> Key {
    key(&format!("\0kept out {}", phrase.as_str()))
}

pub fn removed_settings(lines: &str) -> Key {
    key(&format!("\0removed {lines}"))
}

/// Code is approved for a team as a whole file. Spacing and line breaks change what it does, so they count.
pub fn code(content: &[u8]) -> Key {
    let lines = Text::new(content).with_line_feeds();
    key(&format!("\0code {}", hex::encode(version_of(lines.as_bytes()))))
}

/// The same change has the same key, whatever else is in the file.
pub fn write(change: &Change<'_>) -> Key {
    match (change.after.join(change.added()), change.before.join(change.dropped())) {
        (added, dropped) if added.is_empty() && dropped.is_empty() => {
            key(&format!("{:?}", version_of(change.after.bytes())))
        }
        (added, dropped) => key(&format!("{added}\0{dropped}")),
    }
}
