//! Makes guarded text safe to show: credentials masked, and nothing invisible or able to steer a terminal.

mod secret;
mod unified;

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use serde_json::{Value, json};
use unicode_width::UnicodeWidthChar;

use crate::detect::mask_credentials;
use crate::model::{Origin, Process, Writer};
use crate::text::Invisible;

pub use secret::Secret;
pub use unified::{Mark, Row, unified};

/// Keeps line breaks and tabs.
pub fn text(untrusted: &str) -> String {
    lines(untrusted).join("\n")
}

/// One result for each line. Masking sees them together, since a private key spans lines.
pub fn lines(untrusted: &str) -> Vec<String> {
    mask_credentials(untrusted).split('\n').map(visible).collect()
}

/// As one line, with line breaks shown like any other control character.
pub fn line(untrusted: &str) -> String {
    visible(&mask_credentials(untrusted))
}

pub fn path(path: &Path) -> String {
    visible(&path.to_string_lossy())
}

/// One line of at most `columns` terminal columns.
pub fn excerpt(untrusted: &str, columns: usize) -> String {
    let masked = mask_credentials(untrusted);
    let words: Vec<&str> = masked.split_whitespace().take(columns).collect();
    let mut excerpt = String::new();
    let mut used = 0;
    for character in visible(&words.join(" ")).chars() {
        used += character.width().unwrap_or(0);
        if used >= columns {
            excerpt.push('…');
            break;
        }
        excerpt.push(character);
    }
    excerpt
}

/// The same for a part of the text, with a mark on each side where words are left out.
pub fn excerpt_at(untrusted: &str, part: Range<usize>, columns: usize) -> String {
    let (before, after) = (&untrusted[..part.start], &untrusted[part.end..]);
    let (whole, part) = (mask_credentials(untrusted), mask_credentials(&untrusted[part]));
    // A credential may be known only by a label or a first line that lies outside the part.
    if !whole.contains(&*part) {
        return excerpt(untrusted, columns);
    }
    let mark = |left_out: &str| if left_out.trim().is_empty() { "" } else { "…" };
    excerpt(&format!("{} {part} {}", mark(before), mark(after)), columns)
}

/// For JSON. A command line that was stored earlier may have a credential that was not known then.
pub fn masked_writer(writer: &Writer) -> Writer {
    let mut writer = writer.clone();
    if let Some(process) = &mut writer.process {
        process.command = mask_credentials(&process.command).into_owned();
    }
    writer
}

pub fn origins_json<'a>(origins: impl IntoIterator<Item = &'a Origin>) -> Value {
    let fields = |origin: &Origin| {
        json!({
            "kind": origin.kind,
            "source": mask_credentials(&origin.source),
            "time": origin.time,
            "session": origin.session,
            "untrusted_excerpt": mask_credentials(&origin.excerpt),
        })
    };
    origins.into_iter().map(fields).collect()
}

/// What is known about a writer, each fact under its name.
pub fn writer_facts(writer: &Writer) -> Vec<(&'static str, String)> {
    let described = |process: &Process| format!("{} (pid {}) {}", process.name, process.pid, process.command);
    let facts = [
        ("writer", Some(writer.to_string())),
        ("evidence", writer.evidence.clone()),
        ("process", writer.process.as_ref().map(described)),
        ("script", writer.process.as_ref().and_then(|process| process.script.clone())),
        ("ancestry", Some(writer.ancestry.join(" < ")).filter(|names| !names.is_empty())),
        ("folder", writer.cwd.clone()),
        ("session", writer.session.clone()),
        ("transcript", writer.transcript.clone()),
    ];
    facts.into_iter().filter_map(|(name, fact)| Some((name, line(&fact?)))).collect()
}

/// The path with `~` for the home folder.
pub fn short_path(full: &Path, home: &Path) -> String {
    full.strip_prefix(home).map_or_else(|_| path(full), |rest| format!("~/{}", path(rest)))
}

/// Splits text that is already inert into runs, each with whether it spells out something hidden.
pub fn runs(shown: &str) -> impl Iterator<Item = (&str, bool)> {
    let pieces = shown.split_inclusive('⟩').flat_map(|piece| {
        let start = piece.rfind('⟨').filter(|_| piece.ends_with('⟩')).unwrap_or(piece.len());
        [(&piece[..start], false), (&piece[start..], true)]
    });
    pieces.filter(|(run, _)| !run.is_empty())
}

fn visible(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    let mut in_tags = false;
    for character in line.chars() {
        // Tag characters spell ASCII that only a model can read.
        let tag =
            matches!(character, '\u{e0020}'..='\u{e007e}').then(|| (character as u32 & 0x7f) as u8 as char);
        if tag.is_some() != in_tags {
            shown.push_str(if in_tags { "⟩" } else { "⟨hidden: " });
            in_tags = !in_tags;
        }
        match tag {
            Some(letter) => shown.push(letter),
            None if is_invisible(character) => drop(write!(shown, "⟨U+{:04X}⟩", character as u32)),
            None => shown.push(character),
        }
    }
    if in_tags {
        shown.push('⟩');
    }
    shown
}

/// The emoji selector is shown as it is, because spelling it out would clutter ordinary emoji.
pub fn is_invisible(character: char) -> bool {
    Invisible::of(character).is_some_and(|kind| kind != Invisible::EmojiSelector)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_and_steering_characters_are_spelled_out() {
        assert_eq!(text("a\u{200b}b\n\x1b[2J繁體"), "a⟨U+200B⟩b\n⟨U+001B⟩[2J繁體");
        assert_eq!(line("ok\u{e0068}\u{e0069}\nx"), "ok⟨hidden: hi⟩⟨U+000A⟩x");
        assert_eq!(excerpt("一二三四\n五", 6), "一二…");
    }

    #[test]
    fn a_part_never_shows_what_the_whole_masks() {
        let text = "One. Two. The password is: hunter2Xk93-Lm77qq";
        assert_eq!(excerpt_at(text, 4..9, 80), "… Two. …");
        assert_eq!(excerpt_at(text, text.len() - 18..text.len(), 80), "One. Two. The password is: [masked]");
    }

    #[test]
    fn runs_single_out_what_was_hidden() {
        let shown = line("a\u{200b}b⟩⟨");
        let expected = [("a", false), ("⟨U+200B⟩", true), ("b⟩", false), ("⟨", false)];
        assert_eq!(runs(&shown).collect::<Vec<_>>(), expected);
    }
}
