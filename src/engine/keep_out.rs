//! `reject --text`: takes a text out of every guarded thing, and keeps it out until that is undone.
//!
//! The text is an item of the state folder, so it is sealed, masked and purged like any other.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Engine;
use crate::evidence::KeptOut;
use crate::journal::{Filter, JournalError};
use crate::model::{Action, Choice, Entry, Family, Finding, Item, ItemId, State, Subject, Writer, item_key};
use crate::policy::{Ruling, Unit};
use crate::store::{self, Site, accepted};
use crate::text::Phrase;

/// Fewer letters than this are part of many ordinary words.
const MIN_LETTERS: usize = 6;

/// What was found in each guarded thing, and the things that could not be read or changed.
pub struct Found<T> {
    pub results: Vec<T>,
    pub failures: Vec<(PathBuf, String)>,
}

fn phrase_of(text: &str) -> Result<Phrase> {
    let phrase = Phrase::new(text);
    ensure!(
        phrase.letters() >= MIN_LETTERS,
        "the text is too short to tell from harmless lines; give at least {MIN_LETTERS} letters or digits, \
         or half as many in Chinese, Japanese or Korean"
    );
    Ok(phrase)
}

fn units_with(site: &Site<'_>, phrase: &Phrase) -> store::Result<Vec<Unit>> {
    let units = accepted::units(site)?;
    let found = phrase.among(units.iter().map(|unit| unit.text.as_str()));
    let has_text = |(at, unit): &(usize, Unit)| match unit.subject {
        Subject::Passage => found.contains(at),
        _ => phrase.is_in(&unit.text),
    };
    Ok(units.into_iter().enumerate().filter(has_text).map(|(_, unit)| unit).collect())
}

fn note_for(rule: &KeptOut) -> String {
    format!("took out the text of item {}", rule.item)
}

impl Engine {
    /// Visits each file and store that is guarded now. One that fails does not stop the others.
    pub(super) fn in_each_guarded<T>(
        &self,
        visit: impl Fn(&Site<'_>) -> store::Result<Vec<T>>,
    ) -> Result<Found<T>> {
        let files = self.journal.present_files()?.into_iter().map(|file| file.path);
        let mut found = Found { results: Vec::new(), failures: Vec::new() };
        for path in files.chain(self.journal.store_paths()?) {
            let Some(target) = self.locate(&path)? else { continue };
            match visit(&self.lock(&target)?) {
                Ok(results) => found.results.extend(results),
                Err(store::Error::File(error)) => found.failures.push((path, error.to_string())),
                Err(store::Error::Journal(error)) => return Err(error.into()),
            }
        }
        Ok(found)
    }

    /// The passages, rows and settings that have the text, with their paths.
    pub fn find_text(&self, text: &str) -> Result<Found<(PathBuf, String)>> {
        let phrase = phrase_of(text)?;
        self.in_each_guarded(|site| {
            Ok(units_with(site, &phrase)?
                .into_iter()
                .map(|unit| (site.target.path.clone(), unit.text))
                .collect())
        })
    }

    /// Returns the entry that keeps the text out, and those that took it out.
    pub fn reject_text(&self, text: &str, writer: &Writer) -> Result<(Entry, Found<Entry>)> {
        let (phrase, state) = (phrase_of(text)?, &self.dirs().state);
        let finding =
            Finding::new(Family::KeptOut, "A person rejected this text in every guarded file and store.");
        let ruling = Ruling::notice(item_key::kept_out(&phrase), finding);
        let ruling =
            Ruling { subject: Subject::KeptOut, state: State::Rejected, text: text.to_owned(), ..ruling };
        let entry = self.journal.record(state, Action::Rejected, writer, |tx| tx.raise(state, ruling))?;
        let rule = KeptOut { item: entry.detail.items[0], phrase };
        Ok((entry, self.in_each_guarded(|site| self.hold_text(site, &rule))?))
    }

    /// It is a person's decision, so it is carried out in every mode.
    fn hold_text(&self, site: &Site<'_>, rule: &KeptOut) -> store::Result<Vec<Entry>> {
        let (mut entries, mut done) = (Vec::new(), Vec::new());
        loop {
            // Hiding a row also hides what was made of it, so the rest are looked up again.
            let mut units = units_with(site, &rule.phrase)?;
            units.retain(|unit| !done.contains(&unit.key));
            let Some(first) = units.first() else { return Ok(entries) };
            if first.subject != Subject::Passage {
                units.truncate(1);
            }
            done.extend(units.iter().map(|unit| unit.key));
            let held = |unit| {
                let ruling = self.ruling_on_accepted(site, unit, rule.finding())?;
                Ok(Ruling { state: State::Held, is_quiet: true, ..ruling })
            };
            let rulings = units.into_iter().map(held).collect::<Result<_, JournalError>>()?;
            entries.push(self.raise_accepted(site, Action::Held, &note_for(rule), rulings)?);
        }
    }

    pub(super) fn decide_kept_out(&self, item: &Item, choice: Choice, writer: &Writer) -> Result<Vec<Entry>> {
        match (choice, item.state) {
            (Choice::Approve { .. }, State::Rejected) => self.let_in(item.id, writer),
            (Choice::Reject, State::Approved) => {
                ensure!(
                    item.key == item_key::kept_out(&Phrase::new(&item.text)),
                    "the text of item {} was purged; give it to `ctxwarden reject --text`",
                    item.id
                );
                self.sync(&|_, _| ())?;
                let (entry, found) = self.reject_text(&item.text, writer)?;
                if let Some((path, cause)) = found.failures.first() {
                    anyhow::bail!("the text may still be in {}: {cause}", path.display());
                }
                Ok([vec![entry], found.results].concat())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Ends the keeping out, and puts back what is held for no other reason.
    fn let_in(&self, id: ItemId, writer: &Writer) -> Result<Vec<Entry>> {
        let item = self.journal.item(id)?;
        let (rule, taken) = (KeptOut::of(&item), self.taken_out_by(&item)?);
        let mut entries = vec![self.journal.record(&item.path, Action::Approved, writer, |tx| {
            tx.entry.detail.items.push(id);
            tx.transition(item.clone(), State::Approved)
        })?];
        let is_about_handling =
            |family| matches!(family, Family::Git | Family::Gate | Family::Many | Family::Returned);
        for held in self.evidence().items_held_for(&rule)? {
            let others: Vec<Finding> =
                held.findings.iter().filter(|one| **one != rule.finding()).cloned().collect();
            if !held.state.is_pending() {
                continue;
            } else if others.iter().all(|finding| is_about_handling(finding.family)) {
                entries.extend(self.decide_one(&held, Choice::Approve { everywhere: false }, writer)?);
            } else if taken.contains(&held.id) {
                // It was flagged before, and is so again.
                self.sync_path(&held.path)?;
                let (target, flagged) = (self.target_of(&held)?, Item { findings: others, ..held });
                let by = (Action::Reopened, writer);
                entries
                    .push(self.move_item(&self.lock(&target)?, &flagged, State::Flagged, by, &|_| Ok(()))?);
            }
        }
        Ok(entries)
    }

    /// Approving the last of the passages that `reject --text` took out undoes it as a whole.
    pub(super) fn end_keeping_out(&self, approved: &Item, writer: &Writer) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for rule in
            self.evidence().kept_out()?.iter().filter(|rule| approved.findings.contains(&rule.finding()))
        {
            let taken = self.taken_out_by(&self.journal.item(rule.item)?)?;
            let is_back = |item: &Item| !taken.contains(&item.id) || item.state == State::Approved;
            if taken.contains(&approved.id) && self.evidence().items_held_for(rule)?.iter().all(is_back) {
                entries.extend(self.let_in(rule.item, writer)?);
            }
        }
        Ok(entries)
    }

    /// The items that the command itself raised, as opposed to text that arrived later.
    fn taken_out_by(&self, item: &Item) -> Result<Vec<ItemId>> {
        let (since, note) = (Filter::default().starting_with(item.entry), note_for(&KeptOut::of(item)));
        let entries = self.journal.entries(&since, usize::MAX, |entry| Ok(entry.detail.note == note))?;
        Ok(entries.into_iter().flat_map(|entry| entry.detail.items).collect())
    }
}
