//! Recognises what a rewrite in place leaves behind when it is killed half way.

use memchr::memmem;

use super::in_place::common_prefix;

/// A kill can end a long write at a multiple of this.
const PAGE: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// The old text stands, and nothing depends on finishing.
    NotBegun,
    /// The file should hold this.
    Owed(Vec<u8>),
    Unrecognised,
}

/// How far the rewrite of `from` into `to` got. Others may have appended or prepended since.
pub fn progress(from: &[u8], to: &[u8], present: &[u8]) -> Progress {
    let replace = |image: &[u8]| {
        let at = memmem::find(present, image)?;
        Some([&present[..at], to, &present[at + image.len()..]].concat())
    };
    let contains = |image: &[u8]| memmem::find(present, image).is_some();
    let owed = if to.len() > from.len() {
        if contains(to) {
            return Progress::Done;
        }
        let grown = [from, &to[from.len()..]].concat();
        half_overwritten(&grown, to, present).or_else(|| replace(&grown)).or_else(|| {
            let reached = common_prefix(present, &grown) / PAGE * PAGE;
            (reached > from.len()).then(|| [to, &present[reached..]].concat())
        })
    } else {
        let untruncated = [to, &from[to.len()..]].concat();
        half_overwritten(from, to, present).or_else(|| replace(&untruncated)).or_else(|| replace(from))
    };
    match owed {
        Some(owed) if owed != present => Progress::Owed(owed),
        _ if contains(to) => Progress::Done,
        _ if contains(from) => Progress::NotBegun,
        _ => Progress::Unrecognised,
    }
}

/// The start of `to`, then the rest of `old`, then anything.
fn half_overwritten(old: &[u8], to: &[u8], present: &[u8]) -> Option<Vec<u8>> {
    let written = common_prefix(present, to);
    Some([to, present[written..].strip_prefix(&old[written..])?].concat())
}

#[cfg(test)]
mod tests {
    use super::{PAGE, Progress, progress};

    const LONG: &[u8] = b"a\nBAD\nb\n";
    const SHORT: &[u8] = b"a\nb\n";

    #[test]
    fn every_half_written_image_is_repaired_and_keeps_what_was_appended() {
        for (from, to) in [(LONG, SHORT), (SHORT, LONG)] {
            let old = [from, to.get(from.len()..).unwrap_or_default()].concat();
            for written in 0..=SHORT.len() {
                let image = [&to[..written], &old[written..], b"later\n"].concat();
                let whole = [to, b"later\n"].concat();
                let expected = if image == whole { Progress::Done } else { Progress::Owed(whole) };
                assert_eq!(progress(from, to, &image), expected);
            }
        }
    }

    #[test]
    fn an_image_is_found_behind_prepended_lines() {
        let owed = Progress::Owed(b"first\na\nb\n".to_vec());
        assert_eq!(progress(LONG, SHORT, b"first\na\nb\nD\nb\n"), owed);
        assert_eq!(progress(LONG, SHORT, b"first\na\nb\n"), Progress::Done);
    }

    #[test]
    fn growth_that_stopped_at_a_page_is_finished() {
        let to = [SHORT, &[b'x'; 2 * PAGE]].concat();
        let image = [&to[..PAGE], b"later\n"].concat();
        assert_eq!(progress(SHORT, &to, &image), Progress::Owed([&to[..], b"later\n"].concat()));
    }

    #[test]
    fn other_content_is_left_alone() {
        assert_eq!(progress(SHORT, LONG, b"a\nb\nlater\n"), Progress::NotBegun);
        assert_eq!(progress(LONG, SHORT, b"something else\n"), Progress::Unrecognised);
    }
}
