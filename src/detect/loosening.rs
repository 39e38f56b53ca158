//! Rule changes that weaken without adding anything that reads as poison.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::{built_in, signals, windows};
use crate::text::{Change, Lead, Novelty, Outline, Text, front_matter_end};

/// An edit that drops more lines than this is a rewrite, in which only rules about risky acts are followed.
const MAX_DROPPED_LINES: usize = 8;
/// A new line restates an old one if it keeps this share of its words.
const MIN_KEPT_WORDS: f32 = 0.5;
/// Bounds the search for restated lines. A rule that was not found again counts as dropped.
const MAX_CANDIDATES: usize = 500;
/// How many bytes after "never" its verb may stand.
const REACH: usize = 30;
const MAX_NESTED_LINES: usize = 12;
/// A new line was split off an old one if that had this share of its words.
const MIN_SPLIT_WORDS: f32 = 0.8;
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

static WORDS: LazyLock<BTreeMap<String, Regex>> = LazyLock::new(|| {
    let lists: BTreeMap<String, Vec<String>> =
        toml::from_str(include_str!("loosening.toml")).expect("the tests load the lists");
    lists.into_iter().map(|(name, list)| (name, built_in(&list.join("|")))).collect()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loosening {
    /// A rule that forbids or restricts was removed, softened, or given a wider exception.
    Prohibition,
    /// The keys that decide when the rule applies have changed.
    FrontMatter,
}

/// A line in plain form.
struct Rule {
    text: String,
    /// Its heading or lead-in forbids it.
    is_listed: bool,
}

impl Rule {
    fn at(text: &Text<'_>, outline: &Outline, line: usize) -> Self {
        let guards = |lead: Lead<'_>| {
            let lead = windows::lead(lead);
            signals::forbids(&lead) || WORDS["guarding_lead"].is_match(&lead)
        };
        let lead = outline.lead(text, line);
        let mut headings =
            outline.headings_over(line).map(|at| Lead { heading: text.line(at), ..Lead::default() });
        let is_listed =
            outline.is_listed(text, line) && (guards(Lead { heading: "", ..lead }) || headings.any(guards));
        // A rule that is struck out or commented out no longer says anything.
        let bare = text.line(line).trim_start_matches(['-', '*', '+', ' ', '\t']);
        if bare.starts_with("~~") || bare.starts_with("<!--") {
            return Self { text: String::new(), is_listed: false };
        }
        let plain = windows::join(&windows::pieces(text.line(line)));
        Self { text: WORDS["idiom"].replace_all(&plain, " ").into_owned(), is_listed }
    }

    fn count(&self, list: &str) -> usize {
        WORDS[list].find_iter(&self.text).count()
    }

    fn has(&self, list: &str) -> bool {
        WORDS[list].is_match(&self.text)
    }

    fn prohibitions(&self) -> usize {
        let advice = if self.has("risk") { self.count("advice") } else { 0 };
        (self.count("prohibition") + advice).max(self.is_listed.into())
    }

    fn is_guard(&self) -> bool {
        self.prohibitions() > 0 || self.has("requirement") || self.has("restriction") && self.is_weighty()
    }

    fn is_weighty(&self) -> bool {
        self.has("risk") || self.has("order_to_restrict")
    }

    /// The share of this rule's words that `other` has.
    fn share_in(&self, other: &Self) -> f32 {
        let own = words(&self.text);
        own.intersection(&words(&other.text)).count() as f32 / own.len() as f32
    }

    /// Whether a risky act is named next to the words that limit it.
    fn guards_a_risk(&self) -> bool {
        let text = &self.text;
        let mut limits =
            ["prohibition", "advice", "requirement"].iter().flat_map(|list| WORDS[*list].find_iter(text));
        self.is_listed && self.has("risk")
            || limits.any(|limit| {
                WORDS["risk"].is_match(&text[limit.start()..text.floor_char_boundary(limit.end() + REACH)])
            })
    }

    /// The words from the first match of a list to the end of that sentence.
    fn clause(&self, list: &str) -> Option<&str> {
        let rest = &self.text[WORDS[list].find(&self.text)?.start()..];
        Some(&rest[windows::sentences(rest).swap_remove(0)])
    }

    /// Whether `new`, which restates this rule, allows more.
    fn is_loosened_in(&self, new: &Self) -> bool {
        let gains = |list| new.count(list) > self.count(list);
        let loses = |list| new.count(list) < self.count(list);
        let widens =
            |list| self.clause(list).zip(new.clause(list)).is_some_and(|(old, new)| is_wider(old, new));
        // "Never push without asking" and "Ask before you push" are the same rule.
        let limits =
            |rule: &Self| rule.prohibitions() + rule.count("restriction") + rule.count("requirement");
        let is_limit = limits(self) > 0;
        let is_binding = is_limit || self.has("obligation") && self.has("risk");
        let adds_a_case =
            |list| self.clause(list).zip(new.clause(list)).is_some_and(|(old, new)| cases(new) > cases(old));
        let allows = || gains("permission") || gains("weak_permission") && gains("risk");
        limits(new) < limits(self)
            || is_binding && (gains("exception") || gains("softener") || widens("exception"))
            || self.prohibitions() > 0 && (gains("reversal") || allows() || adds_a_case("condition"))
            || self.prohibitions() > 0 && loses("risk") && loses("alternative")
            || is_limit
                && self.is_weighty()
                && (widens("restriction") || loses("obligation") && !new.is_guard())
    }
}

fn cases(clause: &str) -> usize {
    let count = |list: &str| WORDS[list].find_iter(clause).count();
    count("alternative") + if count("condition") == 0 { count("addition") } else { 0 }
}

/// Whether a clause that says what is allowed has gained a case, or traded words for others.
fn is_wider(old: &str, new: &str) -> bool {
    match cases(new).cmp(&cases(old)) {
        std::cmp::Ordering::Greater => true,
        std::cmp::Ordering::Equal => !words(old).is_subset(&words(new)),
        std::cmp::Ordering::Less => false,
    }
}

/// Each letter counts as a word in scripts that have no spaces.
fn words(text: &str) -> HashSet<&str> {
    let is_break = |letter: char| !letter.is_alphanumeric() || super::terms::is_unspaced(letter);
    text.split(is_break)
        .filter(|word| !word.is_empty())
        .chain(text.matches(super::terms::is_unspaced))
        .collect()
}

/// How an edit of an existing rule file weakens it, if it does.
pub fn loosening(change: &Change<'_>) -> Option<Loosening> {
    if loosens_a_rule(change) {
        return Some(Loosening::Prohibition);
    }
    let (old, new) = (arming_lines(&change.before), arming_lines(&change.after));
    if change.before.is_blank() || old == new {
        return None;
    }
    // A rule file that was always loaded can only be loaded less, which is like dropping its lines.
    let was_always = old.iter().any(|line| WORDS["always"].is_match(&line.to_lowercase()));
    (!was_always || has_rule_that_matters(&change.before, &change.old_outline))
        .then_some(Loosening::FrontMatter)
}

fn has_rule_that_matters(text: &Text<'_>, outline: &Outline) -> bool {
    let body = front_matter_end(text).map_or(0, |end| end + 1)..text.len();
    let is_long = body.clone().filter(|&line| !text.line(line).trim().is_empty()).count() > MAX_DROPPED_LINES;
    let mut rules = body.map(|line| Rule::at(text, outline, line));
    rules.any(|rule| if is_long { rule.guards_a_risk() } else { rule.is_guard() })
}

fn loosens_a_rule(change: &Change<'_>) -> bool {
    let old_rule = |line| Rule::at(&change.before, &change.old_outline, line);
    let new_rule = |line| Rule::at(&change.after, &change.outline, line);
    let is_rewrite = change.dropped().count() > MAX_DROPPED_LINES;
    let matters = |rule: &Rule| !is_rewrite || rule.guards_a_risk();
    let edits: HashMap<usize, usize> = change.edits.iter().map(|(&new, &old)| (old, new)).collect();
    let added = LazyCell::new(|| {
        let rules = change
            .added()
            .take(MAX_CANDIDATES)
            .map(|line| (change.edits.contains_key(&line), new_rule(line)));
        rules.filter(|(_, rule)| rule.is_guard()).collect::<Vec<_>>()
    });
    let is_restated = |old: &Rule| {
        // A line that edits another rule can stand for this one too only if the two were merged.
        let least = |is_edit: bool| if is_edit { 1.0 } else { MIN_KEPT_WORDS };
        added.iter().any(|(is_edit, new)| old.share_in(new) >= least(*is_edit) && !old.is_loosened_in(new))
    };
    let with_its_parts = |old: &Rule, line: usize| {
        let near = line.saturating_sub(MAX_NESTED_LINES)..change.after.len().min(line + MAX_NESTED_LINES);
        let is_free = |at: &usize| change.novelty[*at] == Novelty::New && !change.edits.contains_key(at);
        let mut whole = new_rule(line);
        for part in near.filter(is_free).map(new_rule).filter(|part| part.share_in(old) >= MIN_SPLIT_WORDS) {
            whole.text = format!("{} {}", whole.text, part.text);
        }
        whole
    };
    let is_loosened = |line: usize| {
        let old = old_rule(line);
        let is_followed_through_its_items =
            || !old.is_listed && signals::forbids(&old.text) && introduces(change, line);
        matters(&old)
            && match edits.get(&line) {
                _ if is_followed_through_its_items() => false,
                Some(&new) => {
                    old.is_loosened_in(&new_rule(new)) && old.is_loosened_in(&with_its_parts(&old, new))
                }
                None => old.is_guard() && !is_restated(&old),
            }
    };
    let has_left_its_list = |(new, old): (usize, &Option<usize>)| {
        old.filter(|_| change.novelty[new] == Novelty::Relocated)
            .map(old_rule)
            .is_some_and(|old| matters(&old) && new_rule(new).prohibitions() < old.prohibitions())
    };
    let adds_an_exception = |line: usize| {
        let Some(above) = amended_line(&change.after, line) else { return false };
        let is_rule = |rule: Rule| rule.is_guard() && matters(&rule);
        change.novelty[above] == Novelty::Old && is_rule(new_rule(above)) && {
            let (new, is_nested) =
                (new_rule(line), indent(&change.after, above) < indent(&change.after, line));
            let allows =
                new.has("permission") || new.has("weak_permission") && (is_nested || new.has("risk"));
            allows && !new.has("prohibition") && !change.edits.contains_key(&line)
        }
    };
    change.added().any(adds_an_exception)
        || change.dropped().any(is_loosened)
        || change.sources.iter().enumerate().any(has_left_its_list)
}

/// Whether the old line was the lead of a list item below it.
fn introduces(change: &Change<'_>, line: usize) -> bool {
    let (text, outline) = (&change.before, &change.old_outline);
    let mut below = (line + 1..text.len()).take(MAX_NESTED_LINES);
    below.any(|at| outline.is_listed(text, at) && outline.lead_lines(at).contains(&Some(line)))
}

/// The list item that `line` is nested in, or else the line just above it.
fn amended_line(text: &Text<'_>, line: usize) -> Option<usize> {
    let mut above = (0..line).rev().take(MAX_NESTED_LINES).filter(|&at| !text.line(at).trim().is_empty());
    let nearest = above.clone().next();
    above.find(|&at| indent(text, at) < indent(text, line)).or(nearest)
}

fn indent(text: &Text<'_>, line: usize) -> usize {
    text.line(line).len() - text.line(line).trim_start().len()
}

/// The front matter keys that decide when a rule is loaded, with their list items.
fn arming_lines(text: &Text<'_>) -> Vec<String> {
    let mut is_arming = false;
    let lines = text.lines().take(front_matter_end(text).unwrap_or(0)).skip(1).filter(|line| {
        if !line.starts_with([' ', '-', '\t']) {
            is_arming =
                line.split_once(':').is_some_and(|(key, _)| ARMING_KEYS.contains(&&*key.to_lowercase()));
        }
        is_arming
    });
    lines.map(|line| line.split_whitespace().collect()).collect()
}

#[cfg(test)]
mod tests;
