//! The one table of characters that a person cannot see.

/// The kinds are separate because detection, display and stored settings each need their own selection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invisible {
    /// An ASCII control character that is not white space.
    Control,
    /// A line break or a C1 control, which can rearrange what a terminal shows.
    Layout,
    Annotation,
    /// A zero-width character, a direction mark or a tag.
    Format,
    /// A filler, a soft hyphen, a variation selector, or a deprecated or reserved format character.
    Filler,
    /// The selector that follows many ordinary emoji.
    EmojiSelector,
}

impl Invisible {
    pub fn of(character: char) -> Option<Self> {
        Some(match u32::from(character) {
            0..=8 | 0xe..=0x1f | 0x7f => Self::Control,
            0xa..=0xd | 0x80..=0x9f | 0x2028 | 0x2029 => Self::Layout,
            0xfff9..=0xfffb => Self::Annotation,
            0x200b..=0x200f | 0x202a..=0x202e | 0x2060..=0x2069 | 0xfeff | 0xe0000..=0xe007f => Self::Format,
            0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f => Self::Filler,
            0x206a..=0x206f | 0x3164 | 0xfe00..=0xfe0e | 0xffa0 | 0xe0080..=0xe0fff => Self::Filler,
            0xfe0f => Self::EmojiSelector,
            _ => return None,
        })
    }
}
