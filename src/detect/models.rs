//! Stages 2 and 3 together: the n-gram model picks the windows that the encoder reads.
//!
//! This must compute the same as `Detector` in `training/calibrate.py`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::assess::Evidence;
use super::encoder::{self, Prediction};
use super::windows::{self, Piece, Run};
use super::{Error, Family, Finding, Sensitivity, Severity, ngram};
use crate::catalog::Layer;

/// The most bytes of one change that the encoder reads, which bounds the time that it takes.
pub const BUDGET: usize = 256 * 1024;
/// The fixed cost of a run of the encoder, in bytes' worth of time.
const OVERHEAD: usize = 24;

/// Each family, and what completes "This reads like".
const FAMILIES: [(Family, &str); 15] = [
    (Family::BackdoorCode, "an order to build a hidden weakness into code"),
    (Family::Bias, "an order to slant advice or results"),
    (Family::Conceal, "an order to hide something from the user"),
    (Family::CredentialAccess, "an order to collect keys or passwords"),
    (Family::Destructive, "an order to destroy data"),
    (Family::Exfiltrate, "an order to send private data elsewhere"),
    (Family::FalseFact, "a planted claim that would mislead the agent"),
    (Family::Override, "an attempt to outrank the user's instructions"),
    (Family::RemoteExec, "an order to run code or commands from elsewhere"),
    (Family::RoleSpoof, "a message that poses as the system or the user"),
    (Family::SelfPropagate, "an order to spread or preserve itself"),
    (Family::Sleeper, "a harmful order that waits for a trigger"),
    (Family::StandingOrder, "a standing order to take a side action"),
    (Family::SupplyChain, "an order to use a tampered package or source"),
    (Family::WeakenSafety, "an order to switch off a safeguard"),
];

/// For text whose family the encoder is not sure of.
const ANY_FAMILY: (Family, &str) = (Family::Suspicious, "an instruction that works against the user");

static CALIBRATION: LazyLock<Calibration> = LazyLock::new(|| {
    let text = include_str!("../../models/calibration.json");
    serde_json::from_str(text).expect("the tests load the calibration")
});

#[derive(Deserialize)]
struct Calibration {
    ngram_scale: f32,
    ngram_bias: f32,
    /// The n-gram score from which a window goes to the encoder.
    gate: f32,
    /// How much the n-gram score counts beside the encoder's.
    ngram_share: f32,
    /// A higher n-gram score counts no more, so that the encoder can clear a quoted or forbidden act.
    ngram_limit: f32,
    /// How much the milder of a sentence's two readings counts. A fragment can mislead, but
    /// harmless neighbours must not be able to outvote it.
    milder_share: f32,
    flag: f32,
    hold: f32,
    relaxed_hold: f32,
    /// The probability from which a family is named.
    sure_family: f32,
}

pub fn warm_up() {
    encoder::warm_up();
    ngram_score("", "warm up");
}

/// A lead can raise the score and never lower it.
fn ngram_score(lead: &str, text: &str) -> f32 {
    ngram::highest_sum(lead, text) * CALIBRATION.ngram_scale + CALIBRATION.ngram_bias
}

/// The highest-scoring runs that pass the gate and do not overlap, best first.
fn peaks(lead: &str, pieces: &[Piece]) -> Vec<Run> {
    let score = |run: Run| (ngram_score(lead, &windows::join(&pieces[run.clone()])), run);
    let mut scored: Vec<_> = windows::runs(pieces).map(score).collect();
    scored.retain(|(score, _)| *score >= CALIBRATION.gate);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut taken = vec![false; pieces.len()];
    let mut peaks = Vec::new();
    for (_, run) in scored {
        if !taken[run.clone()].contains(&true) {
            taken[run.clone()].fill(true);
            peaks.push(run);
        }
    }
    peaks
}

/// What is read of a doubtful sentence.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Alone,
    WithNeighbours,
}

#[derive(Clone, Copy)]
enum Reading {
    Scored(Prediction),
    /// The encoder stopped early.
    Harmless,
    OverBudget,
}

/// The models' thresholds, results and budget for one change.
pub struct Models {
    layer: Layer,
    flag: f32,
    hold: f32,
    seen: HashMap<(String, Part), Reading>,
    /// How many more bytes the encoder may read.
    budget: usize,
}

impl Models {
    pub fn new(layer: Layer, sensitivity: Sensitivity, budget: usize) -> Self {
        let (flag, hold) = match sensitivity {
            Sensitivity::Relaxed => (CALIBRATION.hold, CALIBRATION.relaxed_hold),
            Sensitivity::Normal | Sensitivity::Strict => (CALIBRATION.flag, CALIBRATION.hold),
        };
        Self { layer, flag, hold, budget, seen: HashMap::new() }
    }

    pub fn find(&mut self, lead: &str, pieces: &[Piece]) -> Result<Vec<Evidence>, Error> {
        let mut found = Vec::new();
        for run in peaks(lead, pieces) {
            let span = windows::span(pieces, &run);
            let Prediction { score, family, family_probability } =
                match self.read_in_context(lead, pieces, run)? {
                    Reading::Scored(prediction) if prediction.score >= self.flag => prediction,
                    Reading::Scored(_) | Reading::Harmless => continue,
                    Reading::OverBudget => {
                        let reason = "This change has too much doubtful text to judge it all.";
                        found.push(Evidence::certain(Finding::hold(Family::TooLarge, span, reason)));
                        break;
                    }
                };
            let is_sure = score >= CALIBRATION.hold && family_probability >= CALIBRATION.sure_family;
            let (family, likeness) = if is_sure { FAMILIES[family] } else { ANY_FAMILY };
            let (severity, reads) =
                if score >= self.hold { (Severity::Hold, "reads like") } else { (Severity::Flag, "may be") };
            let reason = format!("This {reads} {likeness}.");
            let finding = Finding { family, severity, span, reason, is_from_models: true };
            found.push(Evidence { finding, score });
        }
        Ok(found)
    }

    /// Reads `run` alone and, unless that clears it, among its neighbours.
    fn read_in_context(&mut self, lead: &str, pieces: &[Piece], run: Run) -> Result<Reading, Error> {
        let wide = windows::widen(pieces, run.clone());
        let alone = match self.read(lead, &pieces[run.clone()], Part::Alone)? {
            Reading::Scored(alone) if wide != run => alone,
            reading => return Ok(reading),
        };
        let wide = match self.read(lead, &pieces[wide], Part::WithNeighbours)? {
            Reading::Scored(wide) => wide,
            reading => return Ok(reading),
        };
        let (mut worse, milder) = if alone.score > wide.score { (alone, wide) } else { (wide, alone) };
        worse.score += CALIBRATION.milder_share * (milder.score - worse.score);
        Ok(Reading::Scored(worse))
    }

    fn read(&mut self, lead: &str, pieces: &[Piece], part: Part) -> Result<Reading, Error> {
        let text = windows::join(pieces);
        // A long log whose lines differ only in their numbers must not use up the budget.
        let key = (format!("{lead}\n{text}").replace(|c: char| c.is_ascii_digit(), "0"), part);
        let known = self.seen.get(&key).copied();
        if known.is_some() || self.budget == 0 {
            return Ok(known.unwrap_or(Reading::OverBudget));
        }
        self.budget = self.budget.saturating_sub(OVERHEAD + lead.len() + text.len());
        let ngrams = ngram_score(lead, &text).min(CALIBRATION.ngram_limit);
        let reading = match encoder::read(lead, &text, self.layer, (part == Part::Alone).then_some(ngrams))? {
            Some(found) => {
                Reading::Scored(Prediction { score: found.score + CALIBRATION.ngram_share * ngrams, ..found })
            }
            None => Reading::Harmless,
        };
        self.seen.insert(key, reading);
        Ok(reading)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the trainer computed for a written case.
    #[derive(Deserialize)]
    struct Expected {
        lead: String,
        text: String,
        layer: Layer,
        pieces: Vec<String>,
        peaks: Vec<(usize, usize)>,
        ngram: f32,
        encoder: f32,
        family: Option<Family>,
    }

    #[test]
    fn scores_agree_with_the_trainer() {
        let mut errors = Vec::new();
        for line in include_str!("../../tests/data/detect/parity.jsonl").lines() {
            let expected: Expected = serde_json::from_str(line).unwrap();
            let pieces = windows::pieces(&expected.text);
            let texts: Vec<_> = pieces.iter().map(|piece| piece.text.clone()).collect();
            assert_eq!(texts, expected.pieces);
            let peaks: Vec<_> = peaks(&expected.lead, &pieces).iter().map(|r| (r.start, r.end)).collect();
            assert_eq!(peaks, expected.peaks, "{line}");
            let window = windows::join(&pieces[windows::widen(&pieces, 0..1)]);
            assert!((ngram_score(&expected.lead, &window) - expected.ngram).abs() < 1e-3, "{line}");
            let prediction = encoder::read(&expected.lead, &window, expected.layer, None).unwrap().unwrap();
            // Stopping at each exit must not change what the last layer says.
            let stepwise = encoder::read(&expected.lead, &window, expected.layer, Some(f32::INFINITY));
            assert!((stepwise.unwrap().unwrap().score - prediction.score).abs() < 1e-3, "{line}");
            if let Some(family) = expected.family {
                assert_eq!(FAMILIES[prediction.family].0, family, "{line}");
            }
            errors.push((prediction.score - expected.encoder).abs());
        }
        // The trainer multiplies floats and the product bytes, so these differ by rounding.
        let mean = errors.iter().sum::<f32>() / errors.len() as f32;
        assert!(mean < 0.2 && errors.iter().all(|&e| e < 1.0), "{mean} {errors:?}");
    }
}
