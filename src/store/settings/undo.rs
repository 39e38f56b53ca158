//! Plans changes to a settings file from the journal's versions and the originals of their lines.

use std::collections::HashMap;

use serde_json::Value;

use crate::disk::{Found, Snapshot};
use crate::journal::{self, Filter, Journal, OriginalId};
use crate::model::{Action, Entry, Family, Item, Subject, Version, item_key, version_of};
use crate::policy::Ruling;
use crate::settings::{self, Guarded, History, Original, Removed};
use crate::store::error::not_cleaned;
use crate::store::patch::Step;
use crate::store::text::Transform;
use crate::store::{Applied, Direction, FileError, Patch, Plan, Result, Site, Store, write};

/// Whether the item stands for entries that its write removed. A gate's item stands for no write.
pub fn is_removal(item: &Item) -> bool {
    item.key == item_key::removed_settings(&item.text) && !item.has(Family::Gate)
}

pub(super) fn guarded(form: &[u8]) -> Guarded {
    Guarded::from_text(&String::from_utf8_lossy(form))
}

/// Plans to give the file the guarded entries that `transform` asks for. Other keys stay as they are.
/// With `may_skip`, an entry that cannot return is left out, where otherwise nothing would be changed.
pub fn edit(site: &Site<'_>, transform: Transform<'_>, may_skip: bool) -> Result<Plan> {
    let current = site.journal.load(site.file_record()?.current)?;
    let mut wanted = transform(current.as_deref()).unwrap_or_default();
    let unrecorded =
        site.first_recorded_later(&guarded(current.as_deref().unwrap_or_default()), &guarded(&wanted))?;
    wanted.extend(unrecorded.bytes());
    let (history, found) = (site.history(&wanted, &current.unwrap_or_default())?, site.read_settings()?);
    let bytes = settings::rebuild(&site.target.name, bytes_of(&found), &history, may_skip);
    site.plan_for(found, bytes.map_err(FileError::new)?, None)
}

pub(super) fn move_item(site: &Site<'_>, item: &Item, direction: Direction) -> Result<Plan> {
    let (name, found) = (&site.target.name, site.read_settings()?);
    match (&item.subject, direction) {
        (Subject::Settings { removed: Some(removed) }, Direction::Back) => {
            let bytes = settings::put_back(name, bytes_of(&found), &load_removed(site.journal, removed)?);
            let subject =
                if is_removal(item) { Subject::Notice } else { Subject::Settings { removed: None } };
            Ok(Plan { subject: Some(subject), ..site.plan_for(found, bytes.map_err(FileError::new)?, None)? })
        }
        (_, Direction::Back) => Ok(Plan::default()),
        (_, Direction::Out) => {
            let entry = site.journal.entry(item.entry)?;
            let mut history = site.history_between(entry.before, entry.written)?;
            if !is_removal(item) && history.before.has_all(&item.text) {
                // The entry did not add these lines, so there is no older value to bring back.
                history = History::default();
            }
            let (bytes, removed) = take_out(site, bytes_of(&found), &item.text, &history)?;
            let subject = Some(subject_for(site.journal, &removed));
            Ok(Plan { subject, ..site.plan_for(found, bytes, Some(removed))? })
        }
    }
}

pub(in crate::store) fn take_out_accepted(site: &Site<'_>, mut rulings: Vec<Ruling>) -> Result<Plan> {
    let Some(held) = rulings.iter_mut().find(|ruling| ruling.is_held()) else {
        return Ok(Plan { rulings, ..Plan::default() });
    };
    let found = site.read_settings()?;
    let (bytes, removed) = take_out(site, bytes_of(&found), &held.text, &History::default())?;
    held.subject = subject_for(site.journal, &removed);
    Ok(Plan { rulings, ..site.plan_for(found, bytes, Some(removed))? })
}

pub(super) fn take_out(
    site: &Site<'_>,
    bytes: &[u8],
    text: &str,
    history: &History,
) -> Result<(Vec<u8>, Removed), FileError> {
    let lines: Vec<String> = text.lines().map(str::to_owned).collect();
    settings::take_out(&site.target.name, bytes, &lines, Some(history)).map_err(FileError::new)
}

pub(super) fn subject_for(journal: &Journal, removed: &Removed) -> Subject {
    Subject::Settings { removed: Some(journal.taken_out_id(removed).key.into()) }
}

pub(in crate::store) fn keep_removed(journal: &Journal, removed: &Removed) -> journal::Result<()> {
    journal.keep_originals([(journal.taken_out_id(removed), removed)])
}

/// Format 2 kept the record in the subject itself.
fn load_removed(journal: &Journal, stored: &Value) -> Result<Removed> {
    let removed = match stored.as_str() {
        Some(key) => journal.original(&OriginalId::taken_out(key))?,
        None => serde_json::from_value(stored.clone()).ok(),
    };
    Ok(removed.ok_or_else(|| FileError::new("what was taken out is no longer kept; edit it by hand"))?)
}

/// Moves a record of format 2 out of its subject, without the stretches of the file that it quotes.
pub fn scrubbed_subject(journal: &Journal, stored: &Value) -> journal::Result<Subject> {
    let Ok(removed) = serde_json::from_value(stored.clone()).map(Removed::without_layout) else {
        return Ok(Subject::Settings { removed: None });
    };
    keep_removed(journal, &removed).map(|()| subject_for(journal, &removed))
}

fn bytes_of(found: &Option<Snapshot>) -> &[u8] {
    found.as_ref().map_or(&[], |found| &found.bytes)
}

pub(super) fn patch(
    site: &Site<'_>,
    from: Option<&Snapshot>,
    to: Vec<u8>,
    removed: Option<Removed>,
) -> Patch {
    let path = site.target.path.clone();
    Patch(vec![Step::RewritePrivately { path, from: from.cloned(), to, removed }])
}

impl Site<'_> {
    fn read_settings(&self) -> Result<Option<Snapshot>> {
        match self.read_file()? {
            Found::Oversize => Err(FileError::new("it is past the size limit; make it smaller first").into()),
            found => Ok(found.into_snapshot()),
        }
    }

    fn plan_for(&self, found: Option<Snapshot>, bytes: Vec<u8>, removed: Option<Removed>) -> Result<Plan> {
        let present = found.as_ref().map(|found| &found.bytes[..]);
        let result = Some(&bytes[..]).filter(|bytes| present.is_some() || !bytes.is_empty());
        let versions = Some(self.versions_after(present, result)?);
        Ok(Plan { patch: patch(self, found.as_ref(), bytes, removed), versions, ..Plan::default() })
    }

    /// The same line is written differently in different agents' files, which their names tell apart.
    fn original_id(&self, line: &str) -> OriginalId {
        OriginalId::of_line(&self.target.name.file_name().unwrap_or_default().to_string_lossy(), line)
    }

    pub(super) fn keep_originals(&self, content: &[u8]) -> Result<()> {
        let originals = settings::originals(&self.target.name, content).unwrap_or_default();
        Ok(self.journal.keep_originals(originals.iter().map(|one| (self.original_id(&one.line), one)))?)
    }

    pub(super) fn history(&self, before: &[u8], after: &[u8]) -> Result<History> {
        let after = guarded(after);
        let mut history =
            History { before: guarded(before).masked_like(&after), after, originals: HashMap::new() };
        for line in history.before.to_text().lines() {
            let original: Option<Original> = self.journal.original(&self.original_id(line))?;
            history.originals.extend(original.map(|original| (line.to_owned(), original)));
        }
        Ok(history)
    }

    /// The present entries that an earlier release did not record. A version from its time says nothing of them.
    fn first_recorded_later(&self, present: &Guarded, wanted: &Guarded) -> Result<String> {
        let is_widening = |entry: &Entry| Ok(entry.action == Action::Enrolled && entry.before.is_some());
        let mut lines = String::new();
        for entry in self.journal.entries(&Filter::at(&self.target.path), usize::MAX, is_widening)? {
            let Some((before, after)) = self.journal.kept_pair(entry.before, entry.after)? else { continue };
            lines += &present
                .among(&guarded(&after))
                .without_keys_of(&guarded(&before))
                .without_keys_of(wanted)
                .to_text();
        }
        Ok(lines)
    }

    fn history_between(&self, before: Option<Version>, after: Option<Version>) -> Result<History> {
        let dropped = || FileError::new("`gc` has dropped what it held before; edit it by hand");
        let (before, after) = self.journal.kept_pair(before, after)?.ok_or_else(dropped)?;
        self.history(&before, &after)
    }

    /// Finishes a hold that was journalled but not made. Its intent has no content: the entry says what is owed.
    pub(super) fn finish_hold(&self) -> Result<()> {
        let (journal, path) = (self.journal, &self.target.path);
        if !journal.intent(path)?.is_some_and(|intent| intent.is_private()) {
            return Ok(());
        }
        write::discard_twin(path);
        let found = self.read_file()?.into_snapshot();
        let form = super::Settings.compared_form(&self.target.name, bytes_of(&found)).ok();
        let last =
            journal.entries(&Filter::at(path), 1, |entry| Ok(entry.before.or(entry.after).is_some()))?;
        let owed = last.first().filter(|entry| {
            entry.written != entry.after
                && form.as_deref().is_some_and(|form| Some(version_of(form)) == entry.written)
        });
        if let Some(entry) = owed {
            let history = self.history_between(entry.after, entry.written)?;
            if let Ok(bytes) = settings::rebuild(&self.target.name, bytes_of(&found), &history, false) {
                let committed = journal.commit(patch(self, found.as_ref(), bytes, None), || Ok(()))?;
                // If someone wrote first, the check that follows holds the entries anew.
                let _: Applied = not_cleaned(self.apply(committed))?;
            }
        }
        Ok(journal.end_intent(path, true)?)
    }
}
