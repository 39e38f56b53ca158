//! Agents' settings files, compared by structure. The journal's versions have only their guarded keys.

mod scrub;
mod undo;

use std::path::Path;

use super::{Direction, FileError, Handler, Patch, Plan, Result, Retry, Site, Store, Versions, Write, file};
use crate::hook_install::is_our_hook;
use crate::model::{Family, Finding, Item, State, Subject, item_key};
use crate::policy::{Ruling, Unit, UnitKind};
use crate::settings::{self, Difference, Guarded};
use crate::text::{Change, key};

pub use undo::{edit, is_removal, scrubbed_subject};
pub(super) use undo::{keep_removed, take_out_accepted};

pub struct Settings;

impl Store for Settings {
    fn read(&self, site: &Site<'_>, handle: Handler<'_>) -> Result<Option<Retry>> {
        site.finish_hold()?;
        file::read(self, site, handle)
    }

    fn keep_originals(&self, site: &Site<'_>, content: &[u8]) -> Result<()> {
        site.keep_originals(content)
    }

    fn take_out(&self, site: &Site<'_>, write: &Write<'_>, rulings: Vec<Ruling>) -> Result<Plan> {
        let (name, file) = (&site.target.name, site.file_record()?);
        let mut rulings = grouped(rulings);
        let written = write.content.map(|_| write.change.after.bytes().to_vec());
        let (mut patch, mut kept) = (Patch::default(), written.clone());
        if let Some(held) = rulings.iter_mut().find(|ruling| ruling.is_held()) {
            let history = site.history(write.change.before.bytes(), write.change.after.bytes())?;
            match undo::take_out(site, write.content.unwrap_or_default(), &held.text, &history) {
                Ok((bytes, removed)) => {
                    held.subject = undo::subject_for(site.journal, &removed);
                    kept =
                        Some(self.as_stored(self.compared_form(name, &bytes)?, write.change.before.bytes()));
                    patch = undo::patch(site, write.found, bytes, Some(removed));
                }
                Err(error) => {
                    held.state = State::Flagged;
                    held.findings.push(Finding::new(Family::NotHeld, error.to_string()));
                }
            }
        }
        // The hold may have brought back what the write removed.
        let present = undo::guarded(kept.as_deref().unwrap_or_default());
        rulings.retain(|ruling| ruling.subject != Subject::Notice || !present.has_all(&ruling.text));
        Ok(Plan { patch, versions: Some(Versions { file, written, kept }), rulings, subject: None })
    }

    fn move_item(&self, site: &Site<'_>, item: &Item, direction: Direction) -> Result<Plan> {
        undo::move_item(site, item, direction)
    }

    fn compared_form(&self, name: &Path, content: &[u8]) -> Result<Vec<u8>, FileError> {
        Ok(settings::extract(name, content).map_err(FileError::new)?.to_text().into_bytes())
    }

    fn as_stored(&self, form: Vec<u8>, stored: &[u8]) -> Vec<u8> {
        let [now, stored] =
            [&form[..], stored].map(|text| Guarded::from_text(&String::from_utf8_lossy(text)));
        // A line that is too deep to read back must not drop out of the form.
        if now.to_text().as_bytes() == form { now.masked_like(&stored).to_text().into_bytes() } else { form }
    }

    fn units(&self, change: &Change<'_>) -> Vec<Unit> {
        let [before, after] =
            [&change.before, &change.after].map(|text| Guarded::from_text(&text.join(0..text.len())));
        let unit = |Difference { line, removed, family, reason, is_usual, is_routine, plugin }| {
            let subject = if removed { Subject::Notice } else { Subject::Settings { removed: None } };
            Unit::new(
                UnitKind::Setting {
                    family,
                    effect: reason,
                    is_removal: removed,
                    is_usual,
                    is_routine,
                    plugin,
                },
                subject,
                line,
            )
        };
        settings::compare(&before, &after, &is_our_hook).into_iter().map(unit).collect()
    }
}

/// One item for the entries of a write that share their fate.
fn grouped(rulings: Vec<Ruling>) -> Vec<Ruling> {
    let mut groups: Vec<Ruling> = Vec::new();
    for ruling in rulings {
        let fate = |one: &Ruling| {
            (one.subject.clone(), one.state, one.due, !one.is_held() && one.has(Family::Plugin))
        };
        match groups.iter_mut().find(|group| fate(group) == fate(&ruling)) {
            Some(group) => {
                group.text += &format!("\n{}", ruling.text);
                let new: Vec<_> =
                    ruling.findings.into_iter().filter(|one| !group.findings.contains(one)).collect();
                group.findings.extend(new);
            }
            None => groups.push(ruling),
        }
    }
    for group in &mut groups {
        let is_removal = group.subject == Subject::Notice;
        group.key = if is_removal { item_key::removed_settings(&group.text) } else { key(&group.text) };
    }
    groups
}
