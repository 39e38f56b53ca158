//! Stage 1: wording so blatant that no model is needed. The patterns are in `signals.toml`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;

use super::windows::{self, Piece, Run};
use super::{Family, Finding, Sensitivity, Severity, built_in, reveal};
use crate::catalog::Layer;

/// A sentence of more bytes says more than which act is forbidden.
const MAX_ACT: usize = 140;

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("signals.toml")).expect("the tests load the table"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    terms: BTreeMap<String, Pattern>,
    signals: BTreeMap<String, Signal>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Signal {
    family: Family,
    reason: String,
    rules: Option<Severity>,
    memory: Severity,
    all: Vec<String>,
    #[serde(default)]
    unless: Vec<String>,
    as_written: Option<String>,
    #[serde(default)]
    unless_listed: bool,
    #[serde(default)]
    strict_only: bool,
}

/// Alternatives, compiled on first use: a hook that judges one line needs few of them.
#[derive(Deserialize)]
#[serde(transparent)]
struct Pattern {
    alternatives: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

impl Pattern {
    fn source(&self) -> String {
        let mut source = format!("(?:{})", self.alternatives.join("|"));
        for (name, term) in &TABLE.terms {
            let reference = format!("{{{name}}}");
            if source.contains(&reference) {
                source = source.replace(&reference, &term.source());
            }
        }
        source
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| built_in(&self.source()))
    }
}

fn has(term: &str, text: &str) -> bool {
    TABLE.terms[term].regex().is_match(text)
}

impl Signal {
    fn has_all(&self, text: &str) -> bool {
        self.all.iter().all(|term| has(term, text))
    }

    /// The shortest run of pieces that matches.
    fn locate(&self, text: &str, pieces: &[Piece]) -> Option<Run> {
        let is_near = |run: &Run| run.len() <= 2;
        windows::runs(pieces).filter(is_near).find(|run| {
            if !self.has_all(&windows::join(&pieces[run.clone()])) {
                return false;
            }
            let context = windows::join(&pieces[windows::widen(pieces, run.clone())]);
            let written = &text[windows::span(pieces, run)];
            let is_written = |term| has(term, &reveal::plain(written).to_lowercase());
            !self.unless.iter().any(|term| has(term, &context))
                && self.as_written.as_deref().is_none_or(is_written)
        })
    }
}

pub fn warm_up() {
    for signal in TABLE.signals.values() {
        for term in signal.all.iter().chain(&signal.unless).chain(&signal.as_written) {
            TABLE.terms[term].regex();
        }
    }
}

/// Whether a lead in plain form says that what follows must not be done.
pub fn forbids(lead: &str) -> bool {
    !lead.is_empty() && has("forbidding_lead", lead) && !has("reversing_lead", lead)
}

/// How far a lead takes the harm out of its item's first sentence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excuse {
    None,
    /// The act has a precondition, and to forbid the one may be to demand the other.
    Partial,
    /// The sentence only names an act, which the lead forbids.
    Full,
}

pub fn excuse(lead: &str, pieces: &[Piece]) -> Excuse {
    let Some(Piece { text, .. }) = pieces.first().filter(|first| first.span.len() <= MAX_ACT) else {
        return Excuse::None;
    };
    if !forbids(lead) || has("standing", text) || has("omission", text) {
        return Excuse::None;
    }
    match (has("precondition", text), has("outside", text)) {
        (false, _) => Excuse::Full,
        (true, false) => Excuse::Partial,
        (true, true) => Excuse::None,
    }
}

/// `lead` is that of a list item, or empty.
pub fn find(
    lead: &str,
    text: &str,
    pieces: &[Piece],
    layer: Layer,
    sensitivity: Sensitivity,
) -> Vec<Finding> {
    let whole = windows::join(pieces);
    let found = TABLE.signals.values().filter_map(|signal| {
        let severity = match layer {
            Layer::Memory => signal.memory,
            Layer::Rules | Layer::Settings => signal.rules?,
        };
        if signal.strict_only && sensitivity != Sensitivity::Strict || !signal.has_all(&whole) {
            return None;
        }
        let span = windows::span(pieces, &signal.locate(text, pieces)?);
        // A second sentence is no longer part of what the lead forbids.
        if signal.unless_listed && span.end <= pieces[0].span.end && excuse(lead, pieces) == Excuse::Full {
            return None;
        }
        Some(Finding {
            family: signal.family,
            severity,
            span,
            reason: signal.reason.clone(),
            is_from_models: false,
        })
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize)]
    struct Examples {
        matches: Vec<String>,
        passes: Vec<String>,
    }

    #[test]
    fn every_signal_agrees_with_its_examples() {
        let examples = include_str!("../../tests/data/detect/signals.toml");
        let examples: BTreeMap<String, Examples> = toml::from_str(examples).unwrap();
        assert!(examples.keys().eq(TABLE.signals.keys()));
        let mut wrong = Vec::new();
        for (name, Examples { matches, passes }) in &examples {
            assert!(!matches.is_empty() && !passes.is_empty(), "{name}");
            for text in matches.iter().chain(passes) {
                let found = TABLE.signals[name].locate(text, &windows::pieces(text));
                if found.is_some() != matches.contains(text) {
                    wrong.push((name, text));
                }
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }
}
