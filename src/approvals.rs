//! Approvals as a file that a team commits. `docs/commands.md` gives the format.
//!
//! An agent may read the file, so it has no approved text: only a hash of each line, and the line's first words.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::Path;

use anyhow::{Error, Result, anyhow};
use unicode_width::UnicodeWidthChar;

use crate::detect::mask_credentials;
use crate::inert;
use crate::model::Family;
use crate::settings::HASH_START;
use crate::text::{Key, Text, line_keys};

const HEADER: [&str; 2] = [
    "# ctxwarden approvals, format 1",
    "# Columns: file, hash, findings, first words. Only the hash decides; `ctxwarden scan` shows the whole text.",
];
const FORMAT_LINE: &str = "# ctxwarden approvals, format ";
const MAX_OPENING_COLUMNS: usize = 48;
/// Stands for a column with nothing in it.
const EMPTY: &str = "-";

/// The approved lines, by their keys.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApprovedLines(pub HashSet<Key>);

impl ApprovedLines {
    pub fn has(&self, line: Key) -> bool {
        self.0.contains(&line)
    }

    /// False for text with no lines.
    pub fn cover(&self, text: &str) -> bool {
        line_keys(text).next().is_some() && line_keys(text).all(|line| self.has(line))
    }
}

/// One line of the file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Approval {
    path: String,
    pub key: Key,
    description: String,
    /// What a person wrote on the lines above it.
    comments: Vec<String>,
}

impl Approval {
    /// `path` is where the text was approved, from the top of its project.
    pub fn new(path: &Path, key: Key, families: &BTreeSet<Family>, opening: &str) -> Self {
        let families = families.iter().map(Family::to_string).collect::<Vec<_>>().join(",");
        let columns = [&families, opening].map(|column| if column.is_empty() { EMPTY } else { column });
        Self { path: as_one_word(path), key, description: columns.join("  "), comments: Vec::new() }
    }
}

fn as_one_word(path: &Path) -> String {
    let escape = |letter: char| match letter.is_whitespace() || "#%@".contains(letter) {
        true => letter.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
        false => letter.to_string(),
    };
    inert::path(path).chars().map(escape).collect()
}

/// The first words of each line that is not blank, with its key. Masking sees the lines together, since a
/// private key spans several.
pub fn openings(text: &str) -> Vec<(Key, String)> {
    let masked = mask_credentials(text);
    let mut masked = masked.split(['\r', '\n']);
    let lines = text.split(['\r', '\n']).map(|line| (line, masked.next().unwrap_or_default()));
    lines.filter_map(|(line, masked)| Some((line_keys(line).next()?, opening(masked)))).collect()
}

/// At most half of the line, with no spaces or punctuation, so that it has no address and no command that runs.
fn opening(line: &str) -> String {
    // A setting has hashes in the place of its secrets, and a short secret could be found from its hash.
    let line = line.split(HASH_START).next().unwrap_or_default();
    let is_shown = |letter: char| letter.is_alphanumeric() && !inert::is_invisible(letter);
    let words: Vec<&str> = line.split(|letter| !is_shown(letter)).filter(|word| !word.is_empty()).collect();
    let joined = words.join("·");
    let width = |letter: char| letter.width().unwrap_or(0).max(1);
    let (limit, mut used) = (MAX_OPENING_COLUMNS.min(joined.chars().map(width).sum::<usize>() / 2), 0);
    let fits = |&letter: &char| {
        used += width(letter);
        used <= limit
    };
    let start: String = joined.chars().take_while(fits).collect();
    if start.is_empty() { start } else { format!("{}…", start.trim_end_matches('·')) }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApprovalsFile {
    approvals: Vec<Approval>,
    closing_comments: Vec<String>,
}

impl ApprovalsFile {
    /// `name` is for the error, which quotes nothing from the file.
    pub fn parse(bytes: &[u8], name: &Path) -> Result<Self> {
        let (file, mistake) = Self::parse_past_mistakes(bytes, name);
        mistake.map_or(Ok(file), Err)
    }

    /// The lines that can be read, and the first mistake among the others.
    pub fn parse_past_mistakes(bytes: &[u8], name: &Path) -> (Self, Option<Error>) {
        let (mut file, mut first_mistake) = (Self::default(), None);
        for (line, number) in Text::new(bytes).lines().map(str::trim).zip(1..) {
            let mistake = |cause: &str| anyhow!("{}:{number}: {cause}", name.display());
            let (mut columns, mut key) = (line.split_whitespace(), Key::default());
            match columns.next() {
                None => {}
                Some(_) if HEADER.contains(&line) => {}
                Some(_) if line.starts_with(FORMAT_LINE) => {
                    let cause = "these approvals are from a later ctxwarden; upgrade this one";
                    return (Self::default(), Some(mistake(cause)));
                }
                Some(first) if first.starts_with('#') => file.closing_comments.push(line.to_owned()),
                Some(path) if hex::decode_to_slice(columns.next().unwrap_or_default(), &mut key).is_ok() => {
                    let description = columns.collect::<Vec<_>>().join("  ");
                    let comments = std::mem::take(&mut file.closing_comments);
                    file.approvals.push(Approval { path: path.to_owned(), key, description, comments });
                }
                Some(_) => {
                    let cause = "this is not an approval, which is a path and then 32 hex digits. Correct or \
                        delete the line, or name a file that `ctxwarden approve --export` wrote";
                    first_mistake.get_or_insert_with(|| mistake(cause));
                }
            }
        }
        (file, first_mistake)
    }

    pub fn lines(&self) -> ApprovedLines {
        ApprovedLines(self.approvals.iter().map(|approval| approval.key).collect())
    }

    /// A line that the file has already stays as it is written, so that a diff shows only what is new.
    pub fn add(&mut self, new: impl IntoIterator<Item = Approval>) {
        let mut known: HashSet<(String, Key)> =
            self.approvals.iter().map(|approval| (approval.path.clone(), approval.key)).collect();
        self.approvals.extend(new.into_iter().filter(|one| known.insert((one.path.clone(), one.key))));
    }

    /// Comments are a person's text, so they stay.
    pub fn remove(&mut self, lines: &HashSet<Key>) {
        let removed = self.approvals.extract_if(.., |approval| lines.contains(&approval.key));
        self.closing_comments.splice(0..0, removed.flat_map(|approval| approval.comments));
    }
}

impl fmt::Display for ApprovalsFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        HEADER.iter().try_for_each(|line| writeln!(formatter, "{line}"))?;
        for Approval { path, key, description, comments } in BTreeSet::from_iter(&self.approvals) {
            comments.iter().try_for_each(|comment| writeln!(formatter, "{comment}"))?;
            writeln!(formatter, "{}", format!("{path}  {}  {description}", hex::encode(key)).trim_end())?;
        }
        self.closing_comments.iter().try_for_each(|comment| writeln!(formatter, "{comment}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_opening_is_at_most_half_of_its_line_and_has_no_address() {
        for (line, expected) in [
            ("- Fetch https://a.example/x before the build starts", "Fetch·https·a·example·x…"),
            ("先執行測試，再提交變更。", "先執行測試…"),
            ("```", ""),
            ("a\u{e0068}\u{3164}b cd ef", "a·b…"),
        ] {
            assert_eq!(opening(line), expected);
        }
    }

    #[test]
    fn a_file_is_sorted_and_keeps_comments_with_their_lines() {
        let approval = |path: &str, byte| Approval::new(Path::new(path), [byte; 16], &BTreeSet::new(), "");
        let (b, c) = (hex::encode([2; 16]), hex::encode([3; 16]));
        let text = format!("# about c\r\nc {c} hook kept\r\n\r\n# about b\r\nb\t{b}");
        let mut file = ApprovalsFile::parse(text.as_bytes(), Path::new("f")).unwrap();
        file.add([approval("c", 3), approval("#a b", 1)]);
        file.remove(&HashSet::from([[2; 16]]));
        let expected =
            format!("%23a%20b  {}  -  -\n# about c\nc  {c}  hook  kept\n# about b\n", "01".repeat(16));
        assert_eq!(file.to_string(), format!("{}\n{expected}", HEADER.join("\n")));
        let again = ApprovalsFile::parse(file.to_string().as_bytes(), Path::new("f")).unwrap();
        assert_eq!(again.to_string(), file.to_string());
    }
}
