//! One tool that writes many files in many projects raises one item for all the text that it spread.

use std::collections::HashSet;

use super::Engine;
use crate::journal::{Result, Tx};
use crate::model::{Item, Subject};
use crate::pending::arrival::{Arrival, Write};
use crate::policy::Ruling;
use crate::store::Target;
use crate::text::{Key, key, line_keys};

impl Engine {
    /// Adds spreading text to the open item of its arrival, if there is one. Returns the other rulings.
    pub(super) fn join_spread(
        &self,
        tx: &mut Tx<'_>,
        target: &Target,
        is_new_file: bool,
        mut rulings: Vec<Ruling>,
    ) -> Result<Vec<Ruling>> {
        let Some(at) = rulings.iter().position(|ruling| ruling.subject == Subject::Spread) else {
            return Ok(rulings);
        };
        let write =
            Write::new(&target.path, &target.project, tx.entry.time, tx.entry.writer.clone(), is_new_file);
        for item in self.journal.pending()?.into_iter().rev().filter(|item| item.subject == Subject::Spread) {
            let known: HashSet<Key> = line_keys(&item.text).collect();
            let new: Vec<&str> =
                rulings[at].text.lines().filter(|line| !known.contains(&key(line))).collect();
            let arrival = Arrival::new(&Write::of(&item, &self.journal.entry(item.entry)?));
            if new.is_empty() || arrival.fit_in_any_project(&write).is_some() {
                let text = [vec![item.text.as_str()], new].concat().join("\n");
                tx.entry.detail.items.push(item.id);
                tx.save_item(&Item { text, ..item })?;
                rulings.remove(at);
                break;
            }
        }
        Ok(rulings)
    }
}
