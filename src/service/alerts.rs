//! Connects the alerts to the guard, which they cannot reach themselves.

use anyhow::Result;

use crate::alert;
use crate::config::Alerts;
use crate::dirs::Dirs;
use crate::guard::Guard;
use crate::model::Choice;
use crate::writer::Writer;

impl alert::Host for Guard {
    fn config(&mut self) -> Alerts {
        alert::log_if_failed(self.reload());
        self.setup.config.alerts.clone()
    }

    fn decide_item(&mut self, item: i64, choice: Choice, person: &Writer) -> Result<()> {
        self.reload()?;
        self.decide(item, choice, person).map(drop)
    }
}

pub fn announce_stop(dirs: &Dirs, message: &str) {
    // Without the journal we cannot know that a person approved the configured command.
    let config = Guard::open(dirs).map(|guard| guard.setup.config.alerts.clone()).unwrap_or_default();
    alert::announce_stop(dirs, &config, message);
}
