//! HTML comments, which some agents drop, so that the text on either side is joined.

use std::ops::Range;

/// The bytes of each closed comment.
pub fn comments(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find("<!--")?;
        let inside = start + "<!--".len();
        end = inside + text[inside..].find("-->")? + "-->".len();
        Some(start..end)
    })
}

pub fn without_comments(text: &str) -> String {
    let (mut rest, mut done) = (String::new(), 0);
    for comment in comments(text) {
        rest += &text[done..comment.start];
        done = comment.end;
    }
    rest + &text[done..]
}
