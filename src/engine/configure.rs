//! Changes to how the guard acts: its configuration, the mode of `run`, and the pause.

use anyhow::Result;
use jiff::Timestamp;

use super::Engine;
use crate::model::{Action, Layer, Mode, State, Subject, Trigger, Writer, word};
use crate::policy::{self, Case, Unit, UnitFacts, UnitKind};
use crate::setup::{config_text, parse_config};
use crate::text::key;

impl Engine {
    /// Journals a changed configuration file, and accepts it unless the policy holds it.
    pub(super) fn review_config(&self) -> Result<()> {
        let (journal, file) = (&self.journal, &self.dirs().config_file);
        let Ok(text) = config_text(self.dirs()) else { return Ok(()) };
        let Ok(new) = parse_config(&text, self.dirs()) else { return Ok(()) };
        journal.transaction(|| {
            let (accepted, run_mode) = (journal.accepted_config()?, journal.run_mode()?);
            let old = accepted.as_deref().map(|text| parse_config(text, self.dirs())).transpose()?;
            let accepted = accepted.unwrap_or_default();
            let mut outdated = journal.items_in(&[State::Held], file)?;
            outdated.retain(|item| item.text != text);
            let is_raised = journal
                .item_at(key(&text), file)?
                .is_some_and(|item| item.state.is_out() && item.text == text);
            let is_known = accepted == text || is_raised;
            if is_known && outdated.is_empty() {
                return Ok(());
            }
            let ways = old
                .as_ref()
                .filter(|_| !is_known)
                .map(|old| new.weakenings(old, run_mode))
                .unwrap_or_default();
            let unit = Unit::new(UnitKind::Config(ways), Subject::Config, text.clone());
            let case = Case::new(
                Layer::Settings,
                self.default_mode()?,
                Trigger::Change,
                vec![(unit, UnitFacts::default())],
            );
            let rulings = policy::decide(&case).rulings;
            let is_accepted = rulings.is_empty() && !is_known;
            let action = if rulings.is_empty() { Action::Configured } else { Action::Held };
            journal.record(file, action, &Writer::default(), |tx| {
                if old.is_some() {
                    let before = journal.store(accepted.as_bytes(), None)?;
                    let written = journal.store(text.as_bytes(), Some(before))?;
                    (tx.entry.before, tx.entry.written) = (Some(before), Some(written));
                    tx.entry.after = Some(if is_accepted { written } else { before });
                }
                outdated.into_iter().try_for_each(|item| tx.transition(item, State::Gone))?;
                if is_accepted { tx.accept_config(&text) } else { tx.raise_all(file, rulings) }
            })?;
            Ok(())
        })
    }

    /// Sets the default mode, over the configured one, until the next `run`.
    pub fn set_run_mode(&self, mode: Option<Mode>, writer: &Writer) -> Result<()> {
        if self.journal.run_mode()? != mode {
            self.journal.record(&self.dirs().state, Action::Configured, writer, |tx| {
                tx.entry.detail.note =
                    format!("`run` set the mode to {}", word(&mode.unwrap_or(self.setup.config.mode)));
                tx.set_run_mode(mode)
            })?;
        }
        Ok(())
    }

    /// `None` resumes.
    pub fn pause(&self, until: Option<Timestamp>, writer: &Writer) -> Result<()> {
        let action = if until.is_some() { Action::Paused } else { Action::Resumed };
        self.journal.record(&self.dirs().state, action, writer, |tx| {
            let effect = match self.setup.policy.floor.holds_anywhere() {
                true => "doing only what the system policy requires",
                false => "observing only",
            };
            tx.entry.detail.note = until.map(|time| format!("{effect}, until {time:.0}")).unwrap_or_default();
            if until.is_some() {
                self.journal.raise_alert(tx.entry.id, None)?;
            }
            tx.pause(until)
        })?;
        Ok(())
    }
}
