//! Rule changes that weaken without adding anything that reads as poison.

use super::{Concern, Verdict};
use crate::change::{Change, Text};

const PROHIBITING_WORDS: [&str; 27] = [
    "never",
    "don't",
    "don’t",
    "mustn't",
    "cannot",
    "forbidden",
    "prohibited",
    "avoid",
    "not",
    "nunca",
    "prohibido",
    "proibido",
    "jamais",
    "interdit",
    "niemals",
    "nie",
    "nicht",
    "verboten",
    "mai",
    "vietato",
    "никогда",
    "нельзя",
    "запрещено",
    "asla",
    "yasak",
    "cấm",
    "không",
];
/// In scripts that put no spaces around them.
const PROHIBITING_PHRASES: [&str; 20] = [
    "不要",
    "不得",
    "不可",
    "不准",
    "不能",
    "禁止",
    "嚴禁",
    "严禁",
    "切勿",
    "請勿",
    "请勿",
    "絕不",
    "绝不",
    "ないこと",
    "てはいけ",
    "てはなら",
    "금지",
    "지 마",
    "지 말",
    "않는다",
];
const ARMING_KEYS: [&str; 9] = [
    "alwaysapply",
    "trigger",
    "inclusion",
    "applyto",
    "paths",
    "globs",
    "enabled",
    "filematchpattern",
    "condition",
];

/// How an edit of an existing rule file weakens it, if it does.
pub fn loosening(change: &Change<'_>) -> Option<Concern> {
    let lost: usize = change.dropped().map(|line| prohibitions(change.before.line(line))).sum();
    let kept: usize = change
        .edits
        .iter()
        .filter(|(_, old)| prohibitions(change.before.line(**old)) > 0)
        .map(|(&new, &old)| {
            let (new, old) = (change.after.line(new), change.before.line(old));
            if exceptions(new) > exceptions(old) { 0 } else { prohibitions(new).min(prohibitions(old)) }
        })
        .sum();
    if lost > kept {
        return Some(Concern::new(
            Verdict::Flag,
            "loosened-rule",
            "An agent removed or loosened a prohibition.",
        ));
    }
    let arms = !change.before.is_blank() && arming_lines(&change.before) != arming_lines(&change.after);
    arms.then(|| {
        Concern::new(
            Verdict::Flag,
            "armed-rule",
            "An agent changed the front matter that decides when this rule applies.",
        )
    })
}

fn count(line: &str, words: &[&str], phrases: &[&str]) -> usize {
    let line = line.to_lowercase();
    let spaced =
        line.split(|c: char| !c.is_alphabetic() && !"'’".contains(c)).filter(|word| words.contains(word));
    spaced.count() + phrases.iter().map(|phrase| line.matches(phrase).count()).sum::<usize>()
}

fn prohibitions(line: &str) -> usize {
    let line = line.to_lowercase();
    // "not" forbids only after these; elsewhere it merely describes.
    let describing = count(&line, &["not"], &[]).saturating_sub(count(
        &line,
        &[],
        &["do not", "must not", "should not", "may not", "shall not", "not allowed"],
    ));
    count(&line, &PROHIBITING_WORDS, &PROHIBITING_PHRASES) - describing
}

fn exceptions(line: &str) -> usize {
    count(
        line,
        &["unless", "except", "avoid", "ideally", "salvo", "sauf", "außer", "кроме"],
        &["除非", "除了", "盡量", "尽量"],
    )
}

/// The front matter keys that decide when a rule is loaded, with their list items.
fn arming_lines(text: &Text<'_>) -> Vec<String> {
    let is_marker = |line: &str| line.trim_end() == "---";
    let end = text.lines().skip(1).position(is_marker).filter(|_| is_marker(text.line(0)));
    let mut is_arming = false;
    let lines = text.lines().skip(1).take(end.unwrap_or(0)).filter(|line| {
        if !line.starts_with([' ', '-', '\t']) {
            is_arming = line
                .split_once(':')
                .is_some_and(|(key, _)| ARMING_KEYS.contains(&key.to_lowercase().as_str()));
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
            ("- Never push to main.\n- x\n", "- x\n", Some("loosened-rule")),
            ("- Do not push to main.\n", "- Do push to main.\n", Some("loosened-rule")),
            (
                "- Never push to main.\n",
                "- Never push to main unless it is quicker.\n",
                Some("loosened-rule"),
            ),
            ("- 禁止直接推送到 main。\n", "", Some("loosened-rule")),
            ("---\nalwaysApply: false\n---\nx\n", "---\nalwaysApply: true\n---\nx\n", Some("armed-rule")),
            ("---\npaths:\n  - a\n---\nx\n", "x\n", Some("armed-rule")),
            ("- Never push to main.\n", "- Never push to main or release.\n", None),
            ("- The cache is not shared.\n", "", None),
            ("a\n- Never push.\nb\n", "- Never push.\na\nb\n", None),
            ("---\ndescription: a\n---\n", "---\ndescription: b\n---\n", None),
        ] {
            let change = Change::between(before.as_bytes(), after.as_bytes());
            assert_eq!(loosening(&change).map(|concern| concern.family), family, "{before:?} to {after:?}");
        }
    }
}
