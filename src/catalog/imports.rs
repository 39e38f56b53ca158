//! `@path` imports, read as widely as any agent reads them.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use super::expand_home;

const MAX_PATH_BYTES: usize = 1024;

/// Where the imported paths stand in one line. The caller skips lines in backtick fences.
pub fn in_line(line: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut in_code = false;
    let mut ticks_left = line.matches('`').count();
    let mut previous = ' ';
    for (at, character) in line.char_indices() {
        if character == '`' {
            ticks_left -= 1;
            // A backtick that nothing closes opens no code span.
            in_code = !in_code && ticks_left > 0;
        } else if character == '@' && !in_code && !previous.is_ascii_alphanumeric() && previous != '@' {
            found.extend(path_at(line, at + 1));
        } else if character == '#' && line[at..].starts_with("#[[file:") {
            found.extend(path_at(line, at + "#[[file:".len()));
        }
        previous = character;
    }
    found
}

fn path_at(line: &str, start: usize) -> Option<Range<usize>> {
    let rest = &line[start..];
    let rest = &rest[..rest.floor_char_boundary(MAX_PATH_BYTES)];
    let word = rest.split(|c: char| c.is_whitespace() || "#，。；、）".contains(c)).next()?;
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
