//! A new `deny` pattern flags the text that is already there. That text was accepted, so a person takes it out.

use anyhow::Result;
use regex::Regex;

use super::Engine;
use crate::catalog::Format;
use crate::detect::Settings;
use crate::model::{Action, Entry, Family, Finding, State};
use crate::store::{self, Site, accepted};
use crate::text::line_keys;

/// The patterns against which all accepted text has been checked.
const CHECKED: &str = "checked deny patterns";

impl Engine {
    pub(super) fn apply_new_deny_patterns(&self) -> Result<()> {
        let patterns = [&self.setup.detection.deny[..], &self.setup.detection.system_deny].concat();
        let checked: Vec<String> =
            serde_json::from_str(&self.journal.setting(CHECKED)?.unwrap_or_default()).unwrap_or_default();
        let sources: Vec<String> = patterns.iter().map(Regex::to_string).collect();
        if sources == checked {
            return Ok(());
        }
        let new: Vec<Regex> =
            patterns.iter().filter(|one| !checked.contains(&one.to_string())).cloned().collect();
        let new = Settings { deny: new, ..Settings::default() };
        // A store that could not be read gets its turn at the next upkeep.
        if new.deny.is_empty()
            || self.in_each_guarded(|site| self.flag_denied(site, &new))?.failures.is_empty()
        {
            self.journal.set_setting(CHECKED, Some(&serde_json::to_string(&sources)?))?;
        }
        Ok(())
    }

    fn flag_denied(&self, site: &Site<'_>, new: &Settings) -> store::Result<Vec<Entry>> {
        // Patterns are for wording, which settings and code are not judged by.
        if matches!(site.target.format, Format::Keys | Format::Code) {
            return Ok(Vec::new());
        }
        let raised = self.journal.items_in(&[State::Flagged, State::Approved], &site.target.path)?;
        let mut rulings = Vec::new();
        for unit in accepted::units(site)?.into_iter().filter(|unit| new.denied(&unit.text).is_some()) {
            let is_raised = raised
                .iter()
                .filter(|item| item.has(Family::Denied))
                .any(|item| line_keys(&item.text).any(|line| line_keys(&unit.text).any(|own| own == line)));
            if let Some(found) = self.setup.detection.denied(&unit.text).filter(|_| !is_raised) {
                rulings.push(self.ruling_on_accepted(
                    site,
                    unit,
                    Finding::new(found.family, found.reason),
                )?);
            }
        }
        if rulings.is_empty() {
            return Ok(Vec::new());
        }
        Ok(vec![self.raise_accepted(site, Action::Flagged, "checked against a new deny pattern", rulings)?])
    }
}
