//! Records which session read which file, for `trace`.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;

use super::{Gatekeeper, Loaded, Zone};
use crate::journal::Read;
use crate::model::Writer;
use crate::text::Key;
use crate::trace::prompt_key;

impl Gatekeeper {
    /// `since` is given if the agent may have read the files before they were cleaned.
    pub fn note_read(&self, reader: &Writer, files: &[Loaded], since: Option<Timestamp>) -> Result<()> {
        files.iter().try_for_each(|file| self.save_read(reader, file, since, None))
    }

    /// For an agent that shows us its prompt. `sent` has none of the lines that were withheld.
    pub fn note_sent(
        &self,
        reader: &Writer,
        sent: &[(Zone, &str)],
        memory: &[Loaded],
        rules: &[Loaded],
    ) -> Result<()> {
        let keys = |is_wanted: fn(Zone) -> bool| -> HashSet<Key> {
            let lines = sent.iter().filter(|(zone, line)| is_wanted(*zone) && !line.trim().is_empty());
            lines.map(|(_, line)| prompt_key(line)).collect()
        };
        // A prompt does not say which file or store a memory came from.
        let (all, recalled) = (keys(|_| true), keys(|zone| zone != Zone::Outside));
        self.engine.journal.transaction(|| {
            for file in rules {
                let own = self.accepted_text(&file.path)?.lines().map(prompt_key).collect();
                self.save_read(reader, file, None, Some(&all & &own))?;
            }
            memory.iter().try_for_each(|file| self.save_read(reader, file, None, Some(recalled.clone())))
        })
    }

    fn save_read(
        &self,
        reader: &Writer,
        file: &Loaded,
        since: Option<Timestamp>,
        lines: Option<HashSet<Key>>,
    ) -> Result<()> {
        let [agent, session] =
            [&reader.agent, &reader.session].map(|name| name.as_deref().unwrap_or("unknown").to_owned());
        let time = Timestamp::now();
        Ok(self
            .engine
            .journal
            .save_read(&file.path, &Read { agent, session, since: since.unwrap_or(time), time, lines })?)
    }
}
