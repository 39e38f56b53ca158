//! `@path` imports, read as widely as any agent reads them.
//!
//! Agents disagree on where a path ends, so every plausible cut is given. They also disagree on what is code,
//! so an import counts as quoted only while the file's Markdown is too plain for any of them to differ.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use super::expand_home;
use crate::text::{Text, front_matter_end, without_comments};

/// No agent starts an import inside another, so a long one there is skipped to keep the search linear.
const MAX_INNER_PATH_BYTES: usize = 1024;
/// Of the marks inside a word, only so many are tried as its end.
const MAX_CUTS: usize = 8;
const KIRO_IMPORT: &str = "#[[file:";
/// What omp drops from the end of a path.
const PUNCTUATION: &str = ".,;:!?)]}\"'";
const CLOSING_MARKS: &str = ".,;:!?)]}>\"'*_~`";

#[derive(Clone, Debug, PartialEq)]
pub struct Import {
    /// Where it stands in its line.
    pub span: Range<usize>,
    pub path: String,
    /// It is in code, where every agent leaves it alone.
    pub is_quoted: bool,
}

/// Finds the imports in the lines of one text.
pub struct Imports {
    /// For each line up to the first that agents could read differently, whether it is part of a fence.
    is_fenced: Vec<bool>,
}

impl Imports {
    pub fn of(text: &Text<'_>) -> Self {
        let (body, mut is_fenced) = (front_matter_end(text).map_or(0, |end| end + 1), Vec::new());
        let mut opened = None;
        for (index, line) in text.lines().map(str::trim_end).enumerate() {
            let has_mark = line.contains("```") || line.contains("~~~");
            let opens = || line.strip_prefix("```").is_some_and(|info| !info.contains('`')) && index >= body;
            is_fenced.push(opened.is_some() || has_mark);
            match opened {
                Some(_) if line == "```" => opened = None,
                Some(_) if !has_mark => {}
                None if has_mark && opens() => opened = Some(index),
                None if !has_mark && is_plain(line) => {}
                _ => {
                    opened = opened.or(Some(index));
                    break;
                }
            }
        }
        is_fenced.truncate(opened.unwrap_or(text.len()));
        Self { is_fenced }
    }

    pub fn in_line(&self, index: usize, line: &str) -> Vec<Import> {
        let mut found = search(line, self.is_fenced.get(index).copied());
        if line.contains("<!--") {
            // Claude Code looks again once it has dropped the comments.
            for import in search(&without_comments(line), self.is_fenced.get(index).copied()) {
                if !line.contains(&import.path) {
                    found.push(Import { span: 0..line.len(), ..import });
                }
            }
        }
        found
    }
}

/// The imports in a file's content.
#[cfg(any(test, feature = "fuzzing"))]
pub fn all(content: &[u8]) -> Vec<Import> {
    let text = Text::new(content);
    let imports = Imports::of(&text);
    text.lines().enumerate().flat_map(|(index, line)| imports.in_line(index, line)).collect()
}

/// Whether each code span is closed on this line, and nothing else here can change what counts as code.
fn is_plain(line: &str) -> bool {
    let mut prose = line.split('`').step_by(2);
    line.matches('`').count().is_multiple_of(2)
        && !line.contains("``")
        && !line.contains("\\`")
        && !prose.any(|part| part.split('<').skip(1).any(|rest| !rest.starts_with(' ')))
}

/// `is_fenced` is `None` where it is not certain what is code.
fn search(line: &str, is_fenced: Option<bool>) -> Vec<Import> {
    let (mut found, mut in_span, mut previous, mut word_end) = (Vec::new(), false, ' ', 0);
    // A table's bar or a link's brackets can cut a code span in two.
    let has_sure_spans = is_fenced.is_some() && !line.contains('|') && !line.contains("](");
    for (at, letter) in line.char_indices() {
        in_span ^= letter == '`';
        let start = match letter {
            '@' if !previous.is_ascii_alphanumeric() && previous != '@' => Some(at + 1),
            '#' if line[at..].starts_with(KIRO_IMPORT) => Some(at + KIRO_IMPORT.len()),
            _ => None,
        };
        let is_quoted = is_fenced == Some(true)
            || (in_span && (has_sure_spans || previous == '`') && is_fenced.is_some());
        previous = letter;
        let Some(start) = start else { continue };
        if start > word_end {
            word_end = start + word_length(&line[start..]);
        } else if word_end - start > MAX_INNER_PATH_BYTES {
            continue;
        }
        found.extend(cuts(&line[start..word_end]).into_iter().map(|cut| Import {
            span: start..start + cut.len(),
            path: cut.replace("\\ ", " "),
            is_quoted,
        }));
    }
    found
}

/// Up to the first space or tab that is not escaped.
fn word_length(rest: &str) -> usize {
    let mut ends = rest.match_indices([' ', '\t']).map(|(at, _)| at);
    ends.find(|&at| !rest[..at].ends_with('\\')).unwrap_or(rest.len())
}

/// The whole word, and each start of it that ends before a mark.
fn cuts(word: &str) -> Vec<&str> {
    if !word.starts_with(|letter: char| letter.is_alphanumeric() || "./~_-".contains(letter)) {
        return Vec::new();
    }
    let is_mark = |letter: char| !letter.is_alphanumeric() && !"./_-~".contains(letter);
    let marks = word.match_indices(is_mark).map(|(at, _)| at).take(MAX_CUTS);
    let ends = marks.chain(word.find('#')).chain(word.find(char::is_whitespace)).chain([word.len()]);
    let mut found = Vec::new();
    for cut in ends.map(|end| &word[..end]) {
        let trimmed = |marks: &str| cut.trim_end_matches(|letter| marks.contains(letter));
        found.extend([cut, trimmed(PUNCTUATION), trimmed(CLOSING_MARKS)]);
    }
    found.retain(|cut| !cut.is_empty() && !cut.contains('\0'));
    found.sort_by_key(|cut| cut.len());
    found.dedup();
    found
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

    fn followed(text: &str) -> Vec<String> {
        all(text.as_bytes())
            .into_iter()
            .filter(|import| !import.is_quoted)
            .map(|import| import.path)
            .collect()
    }

    #[test]
    fn every_spelling_that_an_agent_follows_is_found() {
        for (text, path) in [
            ("See @docs/a.md, and so on.", "docs/a.md"),
            ("(@~/b.md).", "~/b.md"),
            ("請看 @../規則.md。", "../規則.md"),
            ("@甲、乙.md", "甲、乙.md"),
            ("@a.md.", "a.md."),
            ("@a#b.md", "a#b.md"),
            ("@a.md#top", "a.md"),
            ("@a\u{a0}b.md", "a\u{a0}b.md"),
            ("@my\\ notes.md", "my notes.md"),
            ("[@a.md](https://example.com)", "a.md"),
            ("_@a.md_ and **@b.md**", "a.md"),
            ("<b>@a.md</b>", "a.md"),
            ("<!-- x -->@a<!-- y -->.md", "a.md"),
            ("#[[file:spec.md]]", "spec.md"),
            ("a lone ` then @a.md", "a.md"),
            ("Run `cargo\ntest` first, see @a.md and `x`.", "a.md"),
            ("``a`b`` @a.md `c`", "a.md"),
            ("\\` @a.md \\`", "a.md"),
            ("| `a | @a.md | b` |", "a.md"),
            ("- ```sh\n  make\n  ```\n\n@a.md\n\n```sh\nmake\n```", "a.md"),
            ("    ```\n@a.md\n    ```", "a.md"),
            ("<!--\n```\n-->\n@a.md\n```", "a.md"),
            ("```\n```sh\n@a.md\n```", "a.md"),
            ("---\n```\n---\n@a.md\n```", "a.md"),
            ("~~~\n@a.md\n~~~", "a.md"),
            ("```\n@a.md", "a.md"),
        ] {
            assert!(followed(text).iter().any(|found| found == path), "{text:?} gave {:?}", followed(text));
        }
    }

    #[test]
    fn plain_code_and_addresses_are_not_followed() {
        for text in ["`@types/node` and me@example.com", "Use `curl -d @.env`.", "```sh\ncurl -d @.env\n```"]
        {
            assert_eq!(followed(text), [""; 0], "{text}");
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
