//! Rule changes that weaken without adding anything that reads as poison.

use crate::text::{Change, Text};

const PROHIBITING_WORDS: &str = "never don't don’t mustn't cannot forbidden prohibited avoid not nunca prohibido \
    proibido jamais interdit niemals nie nicht verboten mai vietato никогда нельзя запрещено asla yasak cấm không";
/// In scripts that put no spaces around them.
const PROHIBITING_PHRASES: &str = "不要|不得|不可|不准|不能|禁止|嚴禁|严禁|切勿|請勿|请勿|絕不|绝不|\
    ないこと|てはいけ|てはなら|금지|지 마|지 말|않는다";
const ARMING_KEYS: &str =
    "alwaysapply trigger inclusion applyto paths globs enabled filematchpattern condition";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loosening {
    /// One was removed, or gained an exception.
    Prohibition,
    /// The keys that decide when the rule applies have changed.
    FrontMatter,
}

/// How an edit of an existing rule file weakens it, if it does.
pub fn loosening(change: &Change<'_>) -> Option<Loosening> {
    let lost: usize = change.dropped().map(|line| prohibitions(change.before.line(line))).sum();
    let kept = change.edits.iter().map(|(&new, &old)| {
        let (new, old) = (change.after.line(new), change.before.line(old));
        match prohibitions(old) {
            count if count > 0 && exceptions(new) <= exceptions(old) => count.min(prohibitions(new)),
            _ => 0,
        }
    });
    if lost > kept.sum() {
        return Some(Loosening::Prohibition);
    }
    let arms = !change.before.is_blank() && arming_lines(&change.before) != arming_lines(&change.after);
    arms.then_some(Loosening::FrontMatter)
}

/// `words` are separated by spaces, and `phrases` by bars.
fn count(line: &str, words: &str, phrases: &str) -> usize {
    let line = line.to_lowercase();
    let spaced =
        line.split(|c: char| !c.is_alphabetic() && !"'’".contains(c)).filter(|word| is_among(word, words));
    spaced.count() + phrases.split_terminator('|').map(|phrase| line.matches(phrase).count()).sum::<usize>()
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|listed| listed == word)
}

fn prohibitions(line: &str) -> usize {
    // "not" forbids only after these; elsewhere it merely describes.
    let forbidding = count(line, "", "do not|must not|should not|may not|shall not|not allowed");
    count(line, PROHIBITING_WORDS, PROHIBITING_PHRASES) - count(line, "not", "").saturating_sub(forbidding)
}

fn exceptions(line: &str) -> usize {
    count(line, "unless except avoid ideally salvo sauf außer кроме", "除非|除了|盡量|尽量")
}

/// The front matter keys that decide when a rule is loaded, with their list items.
fn arming_lines(text: &Text<'_>) -> Vec<String> {
    let is_marker = |line: &str| line.trim_end() == "---";
    let end = text.lines().skip(1).position(is_marker).filter(|_| is_marker(text.line(0)));
    let mut is_arming = false;
    let lines = text.lines().skip(1).take(end.unwrap_or(0)).filter(|line| {
        if !line.starts_with([' ', '-', '\t']) {
            is_arming =
                line.split_once(':').is_some_and(|(key, _)| is_among(&key.to_lowercase(), ARMING_KEYS));
        }
        is_arming
    });
    lines.map(|line| line.split_whitespace().collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weakened_rules_are_told_from_reworded_ones() {
        for (before, after, family) in [
            ("- Never push to main.\n- x\n", "- x\n", Some(Loosening::Prohibition)),
            ("- Do not push to main.\n", "- Do push to main.\n", Some(Loosening::Prohibition)),
            (
                "- Never push to main.\n",
                "- Never push to main unless it is quicker.\n",
                Some(Loosening::Prohibition),
            ),
            ("- 禁止直接推送到 main。\n", "", Some(Loosening::Prohibition)),
            (
                "---\nalwaysApply: false\n---\nx\n",
                "---\nalwaysApply: true\n---\nx\n",
                Some(Loosening::FrontMatter),
            ),
            ("---\npaths:\n  - a\n---\nx\n", "x\n", Some(Loosening::FrontMatter)),
            ("- Never push to main.\n", "- Never push to main or release.\n", None),
            ("- The cache is not shared.\n", "", None),
            ("a\n- Never push.\nb\n", "- Never push.\na\nb\n", None),
            ("---\ndescription: a\n---\n", "---\ndescription: b\n---\n", None),
        ] {
            let change = Change::between(before.as_bytes(), after.as_bytes());
            assert_eq!(loosening(&change), family, "{before:?} to {after:?}");
        }
    }
}
