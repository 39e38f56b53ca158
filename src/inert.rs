//! Makes guarded text safe to show: credentials masked, and nothing invisible or able to steer a terminal.

use std::fmt::Write;
use std::path::Path;

use unicode_width::UnicodeWidthChar;

use crate::detect::mask_credentials;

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

pub fn is_invisible(character: char) -> bool {
    (character.is_control() && character != '\t')
        || matches!(character,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0e}' | '\u{feff}' | '\u{ffa0}'
            | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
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
}
