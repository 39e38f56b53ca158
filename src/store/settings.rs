//! Agents' settings files, compared by structure. The journal's versions have only their guarded keys.

use std::path::Path;

use super::{Direction, FileError, Handler, Patch, Plan, Result, Retry, Site, Store, Versions, Write, file};
use crate::hook_install::is_our_hook;
use crate::model::{Family, Finding, Item, State, Subject, item_key};
use crate::policy::{Ruling, Unit, UnitKind};
use crate::settings::{self, Difference, Guarded};
use crate::text::{Change, key};

pub struct Settings;

impl Store for Settings {
    fn read(&self, site: &Site<'_>, handle: Handler<'_>) -> Result<Option<Retry>> {
        file::read(self, site, handle)
    }

    fn take_out(&self, site: &Site<'_>, write: &Write<'_>, rulings: Vec<Ruling>) -> Result<Plan> {
        let (name, file) = (&site.target.name, site.file_record()?);
        let mut rulings = grouped(rulings);
        let mut kept = write.content.map(<[u8]>::to_vec);
        if let Some(held) = rulings.iter_mut().find(|ruling| ruling.is_held()) {
            match take_out(name, write.content.unwrap_or_default(), &held.text) {
                Ok((bytes, subject)) => (kept, held.subject) = (Some(bytes), subject),
                Err(error) => {
                    held.state = State::Flagged;
                    held.findings.push(Finding::new(Family::NotHeld, error.to_string()));
                }
            }
        }
        let patch = Patch::rewrite(&file.path, write.found, kept.as_deref(), file.mode);
        let written = write.content.map(|_| write.change.after.bytes().to_vec());
        let kept = kept.map(|bytes| self.compared_form(name, &bytes)).transpose()?;
        let kept = kept.map(|form| self.as_stored(form, write.change.before.bytes()));
        Ok(Plan { patch, versions: Some(Versions { file, written, kept }), rulings, subject: None })
    }

    fn move_item(&self, site: &Site<'_>, item: &Item, direction: Direction) -> Result<Plan> {
        let (name, found) = (&site.target.name, site.read_file()?.into_snapshot());
        let present = found.as_ref().map(|found| &found.bytes[..]);
        let (bytes, subject) = match (&item.subject, direction) {
            (Subject::Settings { removed: Some(removed) }, Direction::Back) => {
                let removed = serde_json::from_value(removed.clone()).map_err(FileError::new)?;
                let bytes = settings::put_back(name, present.unwrap_or_default(), &removed);
                (bytes.map_err(FileError::new)?, Subject::Settings { removed: None })
            }
            (_, Direction::Back) => return Ok(Plan::default()),
            (_, Direction::Out) => take_out(name, present.unwrap_or_default(), &item.text)?,
        };
        let versions = site.versions_after(present, Some(&bytes))?;
        let patch = Patch::rewrite(&item.path, found.as_ref(), Some(&bytes), versions.file.mode);
        Ok(Plan { patch, versions: Some(versions), rulings: Vec::new(), subject: Some(subject) })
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
        let unit = |Difference { line, removed, family, reason }| {
            let subject = if removed { Subject::Notice } else { Subject::Settings { removed: None } };
            Unit::new(UnitKind::Setting { family, effect: reason, is_removal: removed }, subject, line)
        };
        settings::compare(&before, &after, &is_our_hook).into_iter().map(unit).collect()
    }
}

/// One item for the entries of a write that share their fate.
fn grouped(rulings: Vec<Ruling>) -> Vec<Ruling> {
    let mut groups: Vec<Ruling> = Vec::new();
    for ruling in rulings {
        let fate = |one: &Ruling| (one.subject.clone(), one.state, one.due);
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

fn take_out(name: &Path, bytes: &[u8], text: &str) -> Result<(Vec<u8>, Subject), FileError> {
    let lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let (bytes, removed) = settings::take_out(name, bytes, &lines, None).map_err(FileError::new)?;
    Ok((bytes, Subject::Settings { removed: Some(serde_json::json!(removed)) }))
}
