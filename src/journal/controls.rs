//! The records that decide how the guard acts: the accepted configuration, the system policy, the mode of `run`, and the pause.

use jiff::Timestamp;

use super::state::CONTROLS;
use super::{Journal, Result, Tx};
use crate::model::{Mode, word};

const ACCEPTED_CONFIG: &str = "accepted config";
const SYSTEM_POLICY: &str = "system policy";
const RUN_MODE: &str = "run mode";
const PAUSED_SINCE: &str = "paused since";
const PAUSED_UNTIL: &str = "paused until";

impl Journal {
    /// `None` until something is guarded, since there is nothing to weaken before that.
    pub fn accepted_config(&self) -> Result<Option<String>> {
        let is_in_use = self.any("SELECT 1 FROM roots", [])?;
        Ok(self.setting(ACCEPTED_CONFIG)?.or(is_in_use.then(String::new)))
    }

    /// The text of the last one that could be used.
    pub fn system_policy(&self) -> Result<Option<String>> {
        self.setting(SYSTEM_POLICY)
    }

    pub fn run_mode(&self) -> Result<Option<Mode>> {
        Ok(self.setting(RUN_MODE)?.and_then(|word| serde_json::from_value(word.into()).ok()))
    }

    pub fn paused_until(&self) -> Result<Option<Timestamp>> {
        let time = |name| self.setting(name).map(|time| time.and_then(|time| time.parse::<Timestamp>().ok()));
        // A clock that is set back ends the pause rather than lengthening it.
        let pause = time(PAUSED_SINCE)?.zip(time(PAUSED_UNTIL)?);
        Ok(pause.filter(|&(since, until)| (since..until).contains(&Timestamp::now())).map(|(_, until)| until))
    }
}

impl Tx<'_> {
    pub fn accept_config(&mut self, text: &str) -> Result<()> {
        self.set_control(ACCEPTED_CONFIG, Some(text))
    }

    pub fn set_system_policy(&mut self, text: Option<&str>) -> Result<()> {
        self.set_control(SYSTEM_POLICY, text)
    }

    pub fn set_run_mode(&mut self, mode: Option<Mode>) -> Result<()> {
        self.set_control(RUN_MODE, mode.as_ref().map(word).as_deref())
    }

    /// `None` resumes.
    pub fn pause(&mut self, until: Option<Timestamp>) -> Result<()> {
        self.entry.detail.until = until;
        self.set_control(PAUSED_SINCE, Some(&self.entry.time.to_string()))?;
        self.set_control(PAUSED_UNTIL, until.map(|time| time.to_string()).as_deref())
    }

    fn set_control(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        self.tracked((CONTROLS, "name = ?"), [name], |journal| journal.set_setting(name, value))
    }
}
