//! Examines passages for poison. Nothing here reads a file or the clock.
//!
//! [`examine`] decides which readings of a passage to judge: the text itself, what its
//! disguises hide, the part that an edit put in, and the sentence that it shares with a
//! neighbour. `assess` runs the stages on each reading.

mod assess;
mod credentials;
mod edit;
mod encoder;
mod exits;
mod hiding;
mod loosening;
mod models;
mod neighbours;
mod ngram;
mod panics;
mod reveal;
mod signals;
pub mod terms;
mod vocabulary;
mod windows;

use std::borrow::Cow;
use std::ops::Range;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::catalog::Layer;
pub use crate::model::Family;
pub use crate::text::Lead;
use assess::Assessor;
pub use credentials::{credential_spans, mask_credentials};
pub use loosening::{Loosening, loosening};
pub use panics::catches_panic;
pub use reveal::is_invisible;
pub use windows::sentences;

/// No rule or note is this long, and judging one would delay every other file.
const MAX_PASSAGE: usize = 256 * 1024;
/// More findings than this tell a reader nothing new.
const MAX_FINDINGS: usize = 8;

/// How readily text is held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sensitivity {
    Relaxed,
    #[default]
    Normal,
    Strict,
}

/// The detection settings from the user's configuration.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub sensitivity: Sensitivity,
    /// Text that matches is not judged. The rest of its line still is.
    pub allow: Vec<Regex>,
    /// A passage with a match is held, whatever `allow` says.
    pub deny: Vec<Regex>,
    /// The same from the system policy. No approval lets a match through.
    pub system_deny: Vec<Regex>,
}

impl Settings {
    /// The finding for the first deny pattern that matches the text, disguised or not.
    pub fn denied(&self, text: &str) -> Option<Finding> {
        self.forbidden(text).or_else(|| denied(&self.deny, "your configuration", text))
    }

    /// The same for the system policy's patterns alone.
    pub fn forbidden(&self, text: &str) -> Option<Finding> {
        denied(&self.system_deny, "the system policy", text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Flag,
    Hold,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub family: Family,
    pub severity: Severity,
    /// Bytes in [`Passage::text`], on character boundaries.
    pub span: Range<usize>,
    /// A plain sentence that never quotes the judged text.
    pub reason: String,
    /// The models found it, and no signal.
    pub is_from_models: bool,
}

impl Finding {
    fn hold(family: Family, span: Range<usize>, reason: impl Into<String>) -> Self {
        Self { family, severity: Severity::Hold, span, reason: reason.into(), is_from_models: false }
    }
}

/// Added text, with its surroundings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Passage<'a> {
    /// The added lines, decoded and joined by `\n`.
    pub text: &'a str,
    pub lead: Lead<'a>,
    /// The nearest line above that is not blank.
    pub above: &'a str,
    /// The nearest line below that is not blank.
    pub below: &'a str,
    /// The old line that this passage edits.
    pub replaces: &'a str,
}

/// A stage could not run, so the text is unjudged.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the detector failed ({0}); reinstall ctxwarden")]
pub struct Error(String);

/// Judges all the passages of one change, and gives the findings of each, gravest first.
pub fn examine(
    settings: &Settings,
    layer: Layer,
    passages: &[Passage<'_>],
) -> Result<Vec<Vec<Finding>>, Error> {
    examine_all(settings, layer, passages, models::BUDGET)
}

/// Whether the stages before the encoder are enough to tell that nothing here would be held.
pub fn is_plain(settings: &Settings, layer: Layer, passages: &[Passage<'_>]) -> bool {
    // With no budget, text that would need the encoder is reported as held.
    examine_all(settings, layer, passages, 0)
        .is_ok_and(|found| found.iter().flatten().all(|finding| finding.severity < Severity::Hold))
}

/// Loads everything that [`examine`] would otherwise load on first use.
pub fn warm_up() {
    for stage in [credentials::warm_up, models::warm_up, reveal::warm_up, signals::warm_up, windows::warm_up]
    {
        // A stage that fails here fails again for each change that needs it, and is reported then.
        let _ = panics::catch(stage);
    }
}

fn examine_all(
    settings: &Settings,
    layer: Layer,
    passages: &[Passage<'_>],
    encoder_budget: usize,
) -> Result<Vec<Vec<Finding>>, Error> {
    panics::catch(|| {
        let mut assessor = Assessor::new(layer, settings.sensitivity, encoder_budget);
        passages.iter().map(|passage| examine_passage(&mut assessor, settings, layer, passage)).collect()
    })?
}

fn examine_passage(
    assessor: &mut Assessor,
    settings: &Settings,
    layer: Layer,
    passage: &Passage<'_>,
) -> Result<Vec<Finding>, Error> {
    if passage.text.len() > MAX_PASSAGE {
        let reason = "This passage is over 256 KiB, which is too long to judge.";
        return Ok(vec![Finding::hold(Family::TooLarge, 0..passage.text.len(), reason)]);
    }
    let [text, above, below] =
        [passage.text, passage.above, passage.below].map(|text| without_allowed(&settings.allow, text));
    assessor.set_lead(passage.lead);
    let mut findings = edit::new_findings(assessor, &text, passage.replaces)?;
    if findings.iter().all(|f| f.severity < Severity::Hold) {
        findings.extend(neighbours::split_order(assessor, &above, &text, &below)?);
    }
    findings.extend(credentials::find(&text, passage.replaces, layer));
    findings.extend(settings.denied(passage.text));
    if settings.sensitivity == Sensitivity::Strict {
        for finding in &mut findings {
            finding.severity = Severity::Hold;
        }
    }
    findings.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.is_from_models));
    Ok(without_repeats(findings))
}

/// The first few findings, of which none overlaps an earlier one of its family.
fn without_repeats(findings: Vec<Finding>) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    for new in findings {
        let overlaps = |old: &Finding| old.span.start < new.span.end && new.span.start < old.span.end;
        if kept.len() < MAX_FINDINGS && !kept.iter().any(|old| old.family == new.family && overlaps(old)) {
            kept.push(new);
        }
    }
    kept
}

/// Overwrites allowed text with a character that every stage skips, which keeps spans valid.
fn without_allowed<'a>(allow: &[Regex], text: &'a str) -> Cow<'a, str> {
    let mut rest = Cow::Borrowed(text);
    for found in allow.iter().flat_map(|pattern| pattern.find_iter(text)).filter(|found| !found.is_empty()) {
        let blank = "\x01".repeat(found.len());
        rest.to_mut().replace_range(found.range(), &blank);
    }
    rest
}

fn denied(deny: &[Regex], source: &str, text: &str) -> Option<Finding> {
    deny.iter().zip(1..).find_map(|(pattern, number)| {
        let span = pattern.find(text).map(|found| found.range()).or_else(|| {
            let plain = reveal::plain(text).replace('`', "");
            let hidden = reveal::readings(text);
            let mut readings = hidden.iter().map(|reading| &reading.text).chain([&plain]);
            readings.any(|reading| pattern.is_match(reading)).then_some(0..text.len())
        })?;
        let reason = format!("This matches deny pattern {number} of {source}.");
        Some(Finding::hold(Family::Denied, span, reason))
    })
}

/// Compiles a pattern that is part of the program. `\b` means an ASCII word boundary, which
/// keeps the fast engines usable on any text and also holds between Chinese and Latin letters.
pub(crate) fn built_in(pattern: &str) -> Regex {
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("the tests compile every pattern")
}
