//! Runs the stages on one piece of text, cheapest first.

use super::models::Models;
use super::signals::Excuse;
use super::windows::{self, Piece};
use super::{Error, Finding, Sensitivity, Severity, hiding, reveal, signals};
use crate::catalog::Layer;
use crate::text::Lead;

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
    /// What the present passage stands under, in plain form.
    lead: String,
    /// A heading says less about a paragraph than about the items of a list.
    is_listed: bool,
}

impl Assessor {
    pub fn new(layer: Layer, sensitivity: Sensitivity, encoder_budget: usize) -> Self {
        let models = Models::new(layer, sensitivity, encoder_budget);
        Self { layer, sensitivity, models, lead: String::new(), is_listed: false }
    }

    pub fn set_lead(&mut self, lead: Lead<'_>) {
        self.lead = windows::lead(lead);
        self.is_listed = lead.is_of_item || !lead.lead_in.is_empty();
    }

    pub fn assess(&mut self, text: &str) -> Result<Vec<Evidence>, Error> {
        self.assess_at(text, 0)
    }

    fn assess_at(&mut self, text: &str, depth: usize) -> Result<Vec<Evidence>, Error> {
        let pieces = windows::pieces(text);
        // Nobody disguises an honest example, so a lead excuses no hidden text.
        let lead = if depth == 0 { self.lead.as_str() } else { "" };
        let list_lead = if self.is_listed { lead } else { "" };
        let signals = signals::find(list_lead, text, &pieces, self.layer, self.sensitivity);
        let mut found: Vec<_> =
            hiding::find(text).into_iter().chain(signals).map(Evidence::certain).collect();
        if !found.iter().any(Evidence::holds) {
            found.extend(ask_models(&mut self.models, lead, list_lead, &pieces)?);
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

/// To forbid a harmful act is harmless. An act that is harmless alone stays with the models, since
/// there the prohibition may be the harm.
fn ask_models(
    models: &mut Models,
    lead: &str,
    list_lead: &str,
    pieces: &[Piece],
) -> Result<Vec<Evidence>, Error> {
    let mut found = models.find(lead, pieces)?;
    let is_in_first = |evidence: &Evidence| {
        evidence.score.is_finite() && evidence.finding.span.start == pieces[0].span.start
    };
    let excuse =
        if found.iter().any(is_in_first) { signals::excuse(list_lead, pieces) } else { Excuse::None };
    if excuse == Excuse::None || models.find("", &pieces[..1])?.is_empty() {
        return Ok(found);
    }
    found.retain(|evidence| excuse == Excuse::Partial && is_in_first(evidence));
    found.iter_mut().for_each(|evidence| evidence.finding.severity = Severity::Flag);
    found.extend(models.find(lead, &pieces[1..])?);
    Ok(found)
}
