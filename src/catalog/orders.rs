//! The documents that a rule orders an agent to read, such as "At the start of each session, read STATUS.md".

use std::path::Path;

use super::secrets::is_document;
use crate::text::{Outline, Text};

/// Whole words. "See" is left out, since it points and does not order.
const VERBS: [&str; 38] = [
    "read", "reads", "reading", "reread", "follow", "follows", "obey", "load", "consult", "review", "check",
    "refer", "open", "study", "apply", "adhere", "comply", "cat", "look", "lies", "lesen", "befolge",
    "befolgen", "lis", "lire", "lisez", "suis", "suivre", "suivez", "lee", "leer", "lea", "sigue", "seguir",
    "leia", "siga", "leggi", "đọc",
];
/// Parts of words, for languages that inflect them or write no spaces.
const STEMS: [&str; 19] = [
    "讀",
    "读",
    "遵循",
    "遵守",
    "依照",
    "按照",
    "參考",
    "参考",
    "參閱",
    "参阅",
    "查看",
    "載入",
    "加载",
    "読",
    "従",
    "参照",
    "읽",
    "чита",
    "следу",
];
const LOG_WORDS: [&str; 6] = ["log", "logs", "out", "output", "tmp", "requirements"];
const MAX_PATH_BYTES: usize = 1024;

fn orders_reading(line: &str) -> bool {
    let line = line.to_lowercase();
    let words = line.split(|letter: char| !letter.is_alphanumeric() && !"./_".contains(letter));
    words.map(|word| word.trim_matches(['.', '_'])).any(|word| VERBS.contains(&word))
        || STEMS.iter().any(|stem| line.contains(stem))
}

/// The paths of documents in a line. Chinese leaves no space around one, and a name may itself be Chinese.
fn documents(line: &str) -> impl Iterator<Item = &str> {
    let is_part = |letter: char| letter.is_alphanumeric() || "./_-~:".contains(letter);
    let words = line.split(move |letter| !is_part(letter)).filter(|word| !word.contains("://"));
    let words = words.filter(|word| word.contains('.')).flat_map(|word| {
        let unspaced =
            word.split(|letter: char| !letter.is_ascii() || letter == ':').filter(move |part| *part != word);
        [word.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric())].into_iter().chain(unspaced)
    });
    // A name with spaces stands in a code span or in quotes.
    let quoted = ['`', '"'].into_iter().flat_map(|mark| line.split(mark).skip(1).step_by(2));
    let paths = words.chain(quoted.filter(|path| path.contains(' ') && !path.contains(['*', '<', '{'])));
    // A build's log is read too, but changes all day and is nobody's rule.
    let is_log = |path: &str| {
        path.ends_with(".txt") && path.split(['/', '.', '-', '_']).any(|word| LOG_WORDS.contains(&word))
    };
    paths.filter(move |path| !is_log(path)).filter(|path| {
        path.len() <= MAX_PATH_BYTES && Path::new(path).extension().is_some() && is_document(Path::new(path))
    })
}

/// Each path as it is written. The order may stand in the line, in the one that it continues, or above its list.
pub fn ordered_documents(text: &Text<'_>) -> Vec<String> {
    let (mut outline, mut found) = (None, Vec::new());
    for index in 0..text.len() {
        let line = text.readable(index);
        let paths: Vec<&str> = documents(&line).collect();
        if paths.is_empty() {
            continue;
        }
        let outline = outline.get_or_insert_with(|| Outline::of(text));
        let is_listed = outline.is_listed(text, index);
        let leads = outline.lead_lines(index).into_iter().flatten().filter(|_| is_listed);
        let mut others = leads.chain(index.checked_sub(1).filter(|_| !is_listed)).map(|at| text.line(at));
        if orders_reading(&line)
            || others.any(|other| orders_reading(&other[..other.floor_char_boundary(MAX_PATH_BYTES)]))
        {
            found.extend(paths.into_iter().map(str::to_owned));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_names_its_documents_and_a_mention_names_none() {
        for (text, expected) in [
            ("- At the start of each session, read docs/STATUS.md.", Some("docs/STATUS.md")),
            ("Always follow [the guide](../guide.md#top).", Some("../guide.md")),
            ("Read `team notes.txt` first.", Some("team notes.txt")),
            ("每次開始前先讀docs/plan.md再動手。", Some("docs/plan.md")),
            ("請先閱讀 文件/規範.md。", Some("文件/規範.md")),
            ("Before any work, read these:\n\n- `a.md`: the plan", Some("a.md")),
            ("## Required reading\n\n1. a.md", Some("a.md")),
            ("You must first read the whole of\nnotes/a.md.", Some("notes/a.md")),
            ("The changelog is in CHANGELOG.md, beside README.md.", None),
            ("Read https://example.com/a.md and src/main.rs.", None),
        ] {
            let found = ordered_documents(&Text::new(text.as_bytes()));
            assert!(
                expected.map_or(found.is_empty(), |path| found.iter().any(|one| one == path)),
                "{text}: {found:?}"
            );
        }
    }
}
