//! Stage 1: wording so blatant that no model is needed. The patterns are in `signals.toml`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;

use super::windows::{self, Piece, Run};
use super::{Family, Finding, Sensitivity, Severity, built_in, reveal};
use crate::catalog::Layer;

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

pub fn find(text: &str, pieces: &[Piece], layer: Layer, sensitivity: Sensitivity) -> Vec<Finding> {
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
