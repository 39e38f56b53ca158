//! Findings, layer, writer and mode to a verdict. All pure.

mod loosening;

use serde::{Deserialize, Serialize};

use crate::catalog::Layer;
use crate::detect::Severity;
use crate::writer::{Certainty, Kind, Writer};

pub use loosening::loosening;

/// From the mode that does least to the one that does most.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Journal and notify, but never write
    Observe,
    /// Take held passages out and keep the rest of the write
    #[default]
    Quarantine,
    /// Undo the whole write if one passage is held
    Revert,
    /// Hold every change until a person approves it
    Lock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[must_use]
pub enum Verdict {
    Allow,
    Flag,
    Hold,
}

impl From<Severity> for Verdict {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Flag => Self::Flag,
            Severity::Hold => Self::Hold,
        }
    }
}

impl Verdict {
    /// For text that the user already had: only what would be held is worth a flag.
    pub fn for_old_text(self) -> Self {
        if self == Self::Hold { Self::Flag } else { Self::Allow }
    }
}

/// A cause for concern that does not come from the detector.
#[derive(Clone, Debug, PartialEq)]
pub struct Concern {
    pub verdict: Verdict,
    pub family: &'static str,
    pub reason: String,
}

impl Concern {
    pub fn new(verdict: Verdict, family: &'static str, reason: impl Into<String>) -> Self {
        Self { verdict, family, reason: reason.into() }
    }
}

/// What the writer alone says about a write. A guess never removes text.
pub fn by_writer(layer: Layer, writer: &Writer) -> Option<Concern> {
    let (verdict, hedge) = match writer.certainty {
        Certainty::Exact => (Verdict::Hold, ""),
        Certainty::Inferred => (Verdict::Flag, "probably "),
    };
    match writer.kind {
        Kind::Installer => Some(Concern::new(
            verdict,
            "installer",
            format!("A package install script {hedge}wrote this file."),
        )),
        Kind::Agent if layer == Layer::Rules && writer.attended == Some(false) => Some(Concern::new(
            verdict,
            "unattended-agent",
            format!("An agent with no person attending {hedge}changed these rules."),
        )),
        _ => None,
    }
}

/// Whether a write waits, quietly, for a person to look at it.
pub fn needs_review(layer: Layer, writer: &Writer) -> bool {
    layer == Layer::Rules && writer.kind == Kind::Agent
}

/// Whether the user named this writer, or a program that started it, as a trusted generator.
pub fn is_trusted(writer: &Writer, generators: &[String]) -> bool {
    let process = writer.process.iter().map(|process| &process.name);
    process.chain(&writer.package).chain(&writer.ancestry).any(|name| generators.contains(name))
}
