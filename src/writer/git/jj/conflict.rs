//! How jj writes a conflict into a file.

/// What each line stands for in a side of the conflict. A marker stands for nothing, and the lines of a side that
/// is shown as a diff lose their prefix.
pub fn side_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Option<&'a str>> {
    let (mut is_in_conflict, mut is_in_diff) = (false, false);
    let read = |line: &'a str| {
        match (line.get(..7), is_in_conflict) {
            (Some("<<<<<<<"), _) => (is_in_conflict, is_in_diff) = (true, false),
            (Some(">>>>>>>"), true) => (is_in_conflict, is_in_diff) = (false, false),
            (Some("%%%%%%%" | r"\\\\\\\"), true) => is_in_diff = true,
            (Some("+++++++" | "-------" | "|||||||" | "======="), true) => is_in_diff = false,
            _ => return Some(line.strip_prefix([' ', '+', '-']).filter(|_| is_in_diff).unwrap_or(line)),
        }
        None
    };
    lines.map(read).collect()
}
