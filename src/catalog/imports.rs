//! `@path` imports, read as widely as any agent reads them.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use super::expand_home;

/// No agent starts an import inside another, so a long one there is skipped to keep the search linear.
const MAX_INNER_PATH_BYTES: usize = 1024;

/// Where the imported paths stand in one line. The caller skips lines in backtick fences.
pub fn in_line(line: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut in_code = false;
    let mut ticks_left = line.matches('`').count();
    let (mut previous, mut word_end) = (' ', 0);
    for (at, character) in line.char_indices() {
        if character == '`' {
            ticks_left -= 1;
            // A backtick that nothing closes opens no code span.
            in_code = !in_code && ticks_left > 0;
        } else if character == '@' && !in_code && !previous.is_ascii_alphanumeric() && previous != '@' {
            found.extend(path_at(line, at + 1, &mut word_end));
        } else if character == '#' && line[at..].starts_with("#[[file:") {
            found.extend(path_at(line, at + "#[[file:".len(), &mut word_end));
        }
        previous = character;
    }
    found
}

fn path_at(line: &str, start: usize, word_end: &mut usize) -> Option<Range<usize>> {
    if start > *word_end {
        let length = line[start..].find(|c: char| c.is_whitespace() || "#，。；、）".contains(c));
        *word_end = length.map_or(line.len(), |length| start + length);
    } else if *word_end - start > MAX_INNER_PATH_BYTES {
        return None;
    }
    let word = &line[start..*word_end];
    let path = word.trim_end_matches(|c| ".,;:!?)]}>\"'*`".contains(c));
    let starts_well = path.starts_with(|c: char| c.is_alphanumeric() || "./~_-".contains(c));
    (starts_well && !path.contains('\0')).then(|| start..start + path.len())
}

/// The path that an import in `source` names. Agents resolve `..` without asking the disk.
pub fn resolve(import: &str, source: &Path, home: &Path) -> PathBuf {
    let folder = source.parent().unwrap_or(source);
    let mut resolved = PathBuf::new();
    for component in folder.join(expand_home(Path::new(import), home)).components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_found_outside_code_spans() {
        for (line, expected) in [
            ("@README.md", vec!["README.md"]),
            ("See @docs/a.md, and (@~/b.md).", vec!["docs/a.md", "~/b.md"]),
            ("請看 @../規則.md。", vec!["../規則.md"]),
            ("a lone ` then @a.md", vec!["a.md"]),
            ("#[[file:spec.md]]", vec!["spec.md"]),
            ("`@types/node` and me@example.com", vec![]),
        ] {
            let found: Vec<&str> = in_line(line).into_iter().map(|span| &line[span]).collect();
            assert_eq!(found, expected, "{line}");
        }
    }

    #[test]
    fn imports_resolve_against_their_file() {
        let resolved = |import| resolve(import, Path::new("/p/sub/AGENTS.md"), Path::new("/h"));
        assert_eq!(resolved("./a.md"), Path::new("/p/sub/a.md"));
        assert_eq!(resolved("../../a.md"), Path::new("/a.md"));
        assert_eq!(resolved("~/a.md"), Path::new("/h/a.md"));
    }
}
