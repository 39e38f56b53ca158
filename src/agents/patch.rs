//! Reads the two patch languages: Codex's `apply_patch`, and omp's hashline.

use std::ops::Range;

use super::edits::{Edit, FileEdit};

pub fn parse(patch: &str) -> Vec<FileEdit> {
    let mut edits = Vec::new();
    let lines: Vec<&str> = patch.lines().collect();
    for section in lines.chunk_by(|_, next| header(next).is_none()) {
        let Some((verb, path)) = header(section[0]) else { continue };
        let body = &section[1..];
        let moved =
            body.iter().find_map(|line| line.strip_prefix("*** Move to: ").or(line.strip_prefix("MV ")));
        let edit = match verb {
            "Add" => Edit::Whole(added_lines(body) + "\n"),
            "Delete" => Edit::Delete,
            "Update" => Edit::Hunks(hunks(body)),
            _ if body.iter().any(|line| line.trim_end() == "REM") => Edit::Delete,
            _ => splices(body).map_or_else(|| Edit::Adds(added_lines(body)), Edit::Splices),
        };
        match moved {
            Some(to) => edits.extend([
                FileEdit { source: Some(path.into()), ..FileEdit::new(to.trim(), edit) },
                FileEdit::new(path, Edit::Delete),
            ]),
            None => edits.push(FileEdit::new(path, edit)),
        }
    }
    edits
}

/// The verb, which a hashline header lacks, and the path.
fn header(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    match line.strip_prefix("*** ") {
        Some(rest) => rest.split_once(" File: ").map(|(verb, path)| (verb, path.trim())),
        None => {
            let (path, tag) = line.strip_prefix('[')?.strip_suffix(']')?.rsplit_once('#')?;
            (tag.len() == 4 && tag.chars().all(|digit| digit.is_ascii_hexdigit())).then_some(("", path))
        }
    }
}

fn added_lines(body: &[&str]) -> String {
    body.iter().filter_map(|line| line.strip_prefix('+')).collect::<Vec<_>>().join("\n")
}

fn hunks(body: &[&str]) -> Vec<(Vec<String>, Vec<String>)> {
    // In a shell command, more follows the patch.
    let body: Vec<&str> = body.iter().copied().take_while(|line| line.trim() != "*** End Patch").collect();
    let side = |hunk: &[&str], mark: char| -> Vec<String> {
        let own =
            hunk.iter().filter_map(|line| line.strip_prefix([' ', mark]).or(line.is_empty().then_some("")));
        own.map(str::to_owned).collect()
    };
    let hunks = body.split(|line| line.starts_with("@@"));
    hunks.map(|hunk| (side(hunk, '-'), side(hunk, '+'))).collect()
}

/// `None` if an operation needs a syntax tree or a register.
fn splices(body: &[&str]) -> Option<Vec<(Range<usize>, Vec<String>)>> {
    let mut splices: Vec<(Range<usize>, Vec<String>)> = Vec::new();
    for line in body {
        match (line.strip_prefix('+'), line.trim_end().split_once(' ')) {
            (Some(text), _) => splices.last_mut()?.1.push(text.to_owned()),
            (_, Some(("PUT", place))) => splices.push((range(place.strip_suffix(':')?)?, Vec::new())),
            (_, Some(("CUT", place))) => splices.push((range(place)?, Vec::new())),
            (_, Some(("MV" | "***", _))) => {}
            _ if line.trim().is_empty() => {}
            _ => return None,
        }
    }
    Some(splices)
}

fn range(place: &str) -> Option<Range<usize>> {
    let before = |number: &str| number.parse::<usize>().ok()?.checked_sub(1);
    let (start, end) = match place.split_at_checked(1)? {
        (">", "$") => (usize::MAX, usize::MAX),
        (">", line) => (line.parse().ok()?, line.parse().ok()?),
        ("<", line) => (before(line)?, before(line)?),
        _ => place.split_once(".=").and_then(|(first, last)| before(first).zip(last.parse().ok()))?,
    };
    (start <= end).then_some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::gate::Effect;

    fn result(patch: &str) -> Effect {
        parse(patch)[0].edit.effect_on("a\nb\nc\n")
    }

    #[test]
    fn patches_give_the_file_that_the_agent_will_write() {
        for (patch, expected) in [
            (
                "*** Begin Patch\n*** Update File: f\n@@\n a\n-b\n+x\n@@\n+y\n*** End Patch\nEOF\n",
                "a\nx\nc\ny\n",
            ),
            ("*** Add File: f\n+x\n+\n*** End Patch", "x\n\n"),
            ("[f#0B38]\nPUT >$:\n+z\nPUT 2.=2:\n+x\n++y\nPUT <1:\n+w\n", "w\na\nx\n+y\nc\nz\n"),
            ("*** Begin Patch\n[f#0B38]\nCUT 1.=2\nPUT >3:\n+x\n*** End Patch", "c\nx\n"),
        ] {
            assert_eq!(result(patch), Effect::Becomes(Some(expected.to_owned())), "{patch}");
        }
    }

    #[test]
    fn a_patch_that_cannot_be_followed_is_judged_by_its_text() {
        for patch in
            ["*** Update File: f\n@@\n-q\n+x\n", "[f#0B38]\nPUT 2*:\n+x\n", "[f#0B38]\nPUT 3.=1:\n+x\n"]
        {
            assert_eq!(result(patch), Effect::Adds("x".to_owned()), "{patch}");
        }
    }

    #[test]
    fn a_move_writes_one_file_and_deletes_another() {
        let edits = parse("*** Update File: f\n*** Move to: g\n@@\n-a\n+x\n");
        assert_eq!((&edits[0].path, &edits[0].source), (&"g".into(), &Some("f".into())));
        assert_eq!(edits[1], FileEdit::new("f", Edit::Delete));
    }
}
