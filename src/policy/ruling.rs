//! What the policy answers.

use std::ops::Range;

use super::Unit;
use crate::model::{Family, Finding, Item, State, Subject, Verdict};
use crate::text::{Cut, Key};

#[derive(Debug)]
#[must_use]
pub struct Decision {
    /// One for each thing that is not simply allowed.
    pub rulings: Vec<Ruling>,
    /// Set if the write waits, quietly, for a person to look at it.
    pub review: Option<Finding>,
}

/// An item that is not yet in the journal.
#[derive(Clone, Debug)]
pub struct Ruling {
    pub key: Key,
    pub subject: Subject,
    pub text: String,
    pub lines: Range<usize>,
    pub state: State,
    /// It is to be held when the git operation ends.
    pub due: bool,
    /// The user knows of an earlier form of the text, so there is no alert.
    pub is_quiet: bool,
    pub findings: Vec<Finding>,
    /// How its lines are taken out, which their store fills in.
    pub cuts: Vec<Cut>,
}

impl Ruling {
    /// A flag with nothing to take out.
    pub fn notice(key: Key, finding: Finding) -> Self {
        Self {
            key,
            subject: Subject::Notice,
            text: String::new(),
            lines: Range::default(),
            state: State::Flagged,
            due: false,
            is_quiet: false,
            findings: vec![finding],
            cuts: Vec::new(),
        }
    }

    /// The strictest concern wins.
    pub(super) fn of(unit: &Unit, concerns: Vec<Concern>) -> Option<Self> {
        let verdict = concerns.iter().map(|concern| concern.verdict).max()?;
        let Unit { key, subject, text, lines, .. } = unit.clone();
        let state = match verdict {
            Verdict::Hold => State::Held,
            Verdict::Flag => State::Flagged,
            Verdict::Allow => State::Unreviewed,
        };
        let findings = concerns.into_iter().map(|concern| concern.finding).collect();
        Some(Self {
            key,
            subject,
            text,
            lines,
            state,
            due: false,
            is_quiet: false,
            findings,
            cuts: Vec::new(),
        })
    }

    pub fn is_held(&self) -> bool {
        self.state == State::Held
    }

    pub fn verdict(&self) -> Verdict {
        match self.state {
            State::Held => Verdict::Hold,
            State::Unreviewed => Verdict::Allow,
            _ => Verdict::Flag,
        }
    }

    pub fn has(&self, family: Family) -> bool {
        self.findings.iter().any(|finding| finding.family == family)
    }
}

impl From<&Item> for Ruling {
    fn from(item: &Item) -> Self {
        let Item { key, subject, text, state, due, findings, .. } = item.clone();
        Self {
            key,
            subject,
            text,
            lines: Range::default(),
            state,
            due,
            is_quiet: false,
            findings,
            cuts: Vec::new(),
        }
    }
}

/// What one rule says. What it allows stays unreviewed, with no alert.
pub(super) struct Concern {
    pub verdict: Verdict,
    pub finding: Finding,
}

impl Concern {
    pub fn flag(family: Family, reason: impl Into<String>) -> Self {
        Self { verdict: Verdict::Flag, finding: Finding::new(family, reason) }
    }

    pub fn hold(family: Family, reason: impl Into<String>) -> Self {
        Self { verdict: Verdict::Hold, finding: Finding::new(family, reason) }
    }
}
