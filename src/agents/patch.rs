//! Reads the patch languages: Codex's `apply_patch`, and omp's hashline, tagged and diff forms.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::call::text;
use super::edits::{Edit, FileEdit, Replacement, Search};
use super::spelling::{trimmed, unquoted};

const ENDS: [&str; 2] = ["*** End Patch", "*** Abort"];

/// We cannot tell which language the tool speaks, and text in one must not hide a file that another names.
pub fn parse(patch: &str) -> Vec<FileEdit> {
    let lines: Vec<&str> = patch.trim_start_matches('\u{feff}').lines().collect();
    [enveloped(&lines), hashline(&lines), tagged(patch)].concat()
}

/// One of the `edits` of omp's diff form, and the name that the file then gets.
pub fn entry(entry: &Value) -> Option<(Edit, Option<&str>)> {
    text(entry, &["op", "diff", "rename"])?;
    let lines: Vec<&str> = text(entry, &["diff"]).unwrap_or_default().lines().collect();
    let is_marked = |line: &&str| line.is_empty() || line.starts_with([' ', '+', '-', '@']);
    let edit = match entry["op"].as_str() {
        Some("delete") => Edit::Delete,
        Some("create") => Edit::Whole(unmarked(lines.iter().copied()) + "\n"),
        _ if lines.iter().all(is_marked) => Edit::Hunks(hunks(&lines)),
        _ => Edit::Adds(unmarked(lines.iter().copied())),
    };
    Some((edit, text(entry, &["rename"])))
}

fn enveloped(lines: &[&str]) -> Vec<FileEdit> {
    let mut sections: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    for &line in lines {
        // Within an update, a line that starts with a space is the file's own, whatever it looks like.
        let is_context = line.starts_with(' ') && sections.last().is_some_and(|(verb, ..)| *verb == "Update");
        let header = line.trim().strip_prefix("*** ").and_then(|rest| rest.split_once(" File: "));
        match (header.filter(|_| !is_context), sections.last_mut()) {
            (Some((verb, path)), _) => sections.push((verb, path.trim(), Vec::new())),
            (None, Some((.., body))) => body.push(line),
            (None, None) => {}
        }
    }
    let edits = |(verb, path, body): (&str, &str, Vec<&str>)| {
        // In a shell command, more follows the patch.
        let body: Vec<&str> = body.into_iter().take_while(|line| line.trim_end() != ENDS[0]).collect();
        let edit = match verb {
            "Add" => return vec![FileEdit::new(path, Edit::Whole(added_lines(&body) + "\n"))],
            "Delete" => Edit::Delete,
            _ => Edit::Hunks(hunks(&body)),
        };
        let mut before_hunks = body.iter().take_while(|line| !line.starts_with("@@"));
        let moved = before_hunks.find_map(|line| line.trim().strip_prefix("*** Move to: "));
        FileEdit::new(path, edit).sought(Search::ByEnding).moved(moved.map(str::trim))
    };
    sections.into_iter().flat_map(edits).collect()
}

fn hashline(lines: &[&str]) -> Vec<FileEdit> {
    let mut edits = Vec::new();
    for section in lines.chunk_by(|_, next| hashline_header(next).is_none()) {
        let Some(path) = hashline_header(section[0]) else { continue };
        let is_end = |line: &str| !line.starts_with('+') && ENDS.iter().any(|end| line.contains(end));
        let body: Vec<&str> = section[1..].iter().copied().take_while(|line| !is_end(line)).collect();
        let edit = if body.iter().any(|line| line.trim() == "REM") {
            Edit::Delete
        } else {
            // omp forgives a missing `+`, so every line that is no operation may go in.
            let is_text =
                |line: &&str| !["PUT", "CUT", "MV"].iter().any(|verb| operand(line, verb).is_some());
            let brought = || Edit::Adds(unmarked(body.iter().copied().filter(is_text)));
            splices(&body).map_or_else(brought, Edit::Splices)
        };
        let moved = body.iter().rev().find_map(|line| operand(line, "MV")).map(hashline_path);
        // The tag lets omp find a file of that name that it has shown, in any folder.
        edits.extend(FileEdit::new(path, edit).sought(Search::ByName).moved(moved));
    }
    edits
}

fn operand<'a>(line: &'a str, verb: &str) -> Option<&'a str> {
    line.trim().strip_prefix(verb).filter(|rest| rest.starts_with(char::is_whitespace)).map(str::trim)
}

fn hashline_header(line: &str) -> Option<&str> {
    let mut inside = line.trim_end().strip_prefix('[')?.strip_suffix(']')?;
    while let Some(rest) = inside.trim_start().strip_prefix("*** Begin Patch") {
        inside = rest.split_once('[')?.1;
    }
    let is_end = ENDS.contains(&inside.trim());
    (!is_end).then(|| hashline_path(without_tag(inside.trim())))
}

pub fn without_tag(header: &str) -> &str {
    let is_tag = |tag: &str| tag.len() == 4 && tag.chars().all(|digit| digit.is_ascii_hexdigit());
    header.rsplit_once('#').filter(|(_, tag)| is_tag(tag)).map_or(header, |(path, _)| path)
}

/// omp takes off quotes, and what models carry over from the other language, such as `*** Update File:`.
fn hashline_path(written: &str) -> &str {
    let is_padding = |letter: char| letter == '*' || letter.is_whitespace();
    let is_lead = |lead: &str| {
        let word = lead.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "");
        let verb = word.trim_end_matches("file").trim_end_matches("to");
        ["add", "update", "delete", "move"].contains(&verb)
    };
    let path = unquoted(trimmed(written));
    let path = path.split_once(':').filter(|(lead, _)| is_lead(lead)).map_or(path, |(_, path)| path);
    unquoted(path.trim_start_matches(is_padding).trim_end())
}

fn tagged(patch: &str) -> Vec<FileEdit> {
    static OPENER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?im)^\s*<SM:EDIT\b[^\n]*?\b(?:path|file)\s*=\s*("[^"\n]*"|'[^'\n]*'|[^\s>]+)[^>\n]*>?"#,
        )
        .expect("the pattern is valid")
    });
    let bodies = OPENER.split(patch).skip(1);
    let edit = |(opener, body): (regex::Captures, &str)| {
        FileEdit::new(unquoted(&opener[1]).trim(), tagged_edit(body)).sought(Search::ByEnding)
    };
    OPENER.captures_iter(patch).zip(bodies).map(edit).collect()
}

fn tagged_edit(body: &str) -> Edit {
    static STEP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)<SM:FIND>\n(.*?)\n</SM:FIND>\s*<SM:(PUT|AFTER)>\n?(.*?)\n?</SM:(?:PUT|AFTER)>")
            .expect("the pattern is valid")
    });
    let is_tag = |line: &str| {
        let name = line.trim_matches(['<', '/', '>']).strip_prefix("SM:");
        name.is_some_and(|name| name.chars().all(|letter| letter.is_ascii_alphabetic()))
    };
    if !STEP.replace_all(body, "").split_whitespace().all(is_tag) {
        return Edit::Adds(body.lines().filter(|line| !is_tag(line.trim())).collect::<Vec<_>>().join("\n"));
    }
    let step = |found: regex::Captures| Replacement {
        old: found[1].to_owned(),
        new: if &found[2] == "PUT" { found[3].to_owned() } else { format!("{}\n{}", &found[1], &found[3]) },
        is_everywhere: false,
    };
    Edit::Replace(STEP.captures_iter(body).map(step).collect())
}

pub fn unmarked<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| line.strip_prefix('+').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

fn added_lines(body: &[&str]) -> String {
    body.iter().filter_map(|line| line.strip_prefix('+')).collect::<Vec<_>>().join("\n")
}

fn hunks(body: &[&str]) -> Vec<(Vec<String>, Vec<String>)> {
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
            _ if line.trim().is_empty() || line.starts_with("***") || operand(line, "MV").is_some() => {}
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
        assert_eq!((&edits[1].path, &*edits[1].edit), (&"f".into(), &Edit::Delete));
    }
}
