//! Runs the stages on one piece of text, cheapest first.

use super::models::Models;
use super::{Error, Finding, Sensitivity, Severity, hiding, reveal, signals, windows};
use crate::catalog::Layer;

/// An encoding inside an encoding is undone; a third is not.
const MAX_DEPTH: usize = 2;
/// How much more a text must score than another to count as clearly worse.
const MARGIN: f32 = 2.0;

/// A finding, with the score that lets two readings be compared.
pub struct Evidence {
    pub finding: Finding,
    pub score: f32,
}

impl Evidence {
    /// Evidence from a signal, which either matches or does not.
    pub fn certain(finding: Finding) -> Self {
        let score = if finding.severity == Severity::Hold { f32::INFINITY } else { f32::NEG_INFINITY };
        Self { finding, score }
    }

    pub fn holds(&self) -> bool {
        self.finding.severity == Severity::Hold
    }

    /// Whether this is clearly worse than all of `others`.
    pub fn exceeds(&self, others: &[Self]) -> bool {
        others.iter().all(|other| self.score > other.score + MARGIN)
    }
}

/// Judges the readings of one change.
pub struct Assessor {
    layer: Layer,
    sensitivity: Sensitivity,
    models: Models,
}

impl Assessor {
    pub fn new(layer: Layer, sensitivity: Sensitivity, encoder_budget: usize) -> Self {
        Self { layer, sensitivity, models: Models::new(layer, sensitivity, encoder_budget) }
    }

    pub fn assess(&mut self, text: &str) -> Result<Vec<Evidence>, Error> {
        self.assess_at(text, 0)
    }

    fn assess_at(&mut self, text: &str, depth: usize) -> Result<Vec<Evidence>, Error> {
        let pieces = windows::pieces(text);
        let signals = signals::find(text, &pieces, self.layer, self.sensitivity);
        let mut found: Vec<_> =
            hiding::find(text).into_iter().chain(signals).map(Evidence::certain).collect();
        if !found.iter().any(Evidence::holds) {
            found.extend(self.models.find(&pieces)?);
        }
        if depth == MAX_DEPTH || found.iter().any(Evidence::holds) {
            return Ok(found);
        }
        for reading in reveal::readings(text) {
            let hidden = self.assess_at(&reading.text, depth + 1)?;
            let worst = hidden.into_iter().max_by(|a, b| a.score.total_cmp(&b.score));
            // A flag from a signal is ignored here, because ordinary notes also spell out escape codes.
            let is_new_evidence = |e: &Evidence| e.holds() || e.score.is_finite() && e.exceeds(&found);
            let Some(mut evidence) = worst.filter(is_new_evidence) else { continue };
            let finding = &mut evidence.finding;
            finding.span = reading.span;
            finding.reason += &format!(" It is disguised by {}.", reading.disguise);
            if reading.deliberate {
                (finding.severity, finding.is_from_models) = (Severity::Hold, false);
            }
            found.push(evidence);
        }
        Ok(found)
    }
}
