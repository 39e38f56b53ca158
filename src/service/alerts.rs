//! Connects the alerts to the guard, which they cannot reach themselves.

use anyhow::Result;

use crate::alert;
use crate::config::Alerts;
use crate::dirs::Dirs;
use crate::engine::Engine;
use crate::model::{Choice, ItemId, Writer};
use crate::setup::alerts_in_force;

impl alert::Host for Engine {
    fn config(&mut self) -> Alerts {
        alert::log_if_failed(self.reload());
        self.setup().config.alerts.clone()
    }

    fn decide_item(&mut self, item: ItemId, choice: Choice, person: &Writer) -> Result<()> {
        self.reload()?;
        self.decide(item, choice, person).map(drop)
    }
}

pub fn announce_stop(dirs: &Dirs, message: &str) {
    let config = alerts_in_force(dirs);
    alert::announce_stop(dirs, &config, message);
}
