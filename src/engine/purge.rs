//! Takes one leaked credential out of the state folder, while baselines and pending items keep working.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Engine;
use crate::detect::credential_spans;
use crate::disk;
use crate::inert::Secret;
use crate::journal::{Filter, Journal};
use crate::model::{Action, Detail, Family, Item, ItemId, State, Subject, Version, Writer};
use crate::store::mnemopi::log_of;
use crate::words::count;

#[derive(Debug, Default)]
pub struct Purged {
    pub versions: usize,
    pub items: usize,
    pub commands: usize,
    /// Values of settings and texts of rows that were kept for undo.
    pub originals: usize,
    pub parked_files: usize,
    /// Pending items whose text `reject` can no longer take out.
    pub irreversible: Vec<ItemId>,
    /// Guarded files that have the credential in a part that we never copy, and any of our own that kept it.
    pub still_in: Vec<PathBuf>,
}

impl Engine {
    /// The credentials that are masked when the item is shown.
    pub fn secret_of(&self, id: ItemId) -> Result<Secret> {
        let text = self.journal.item(id)?.text;
        let parts = credential_spans(&text).into_iter().flat_map(|span| text[span].lines());
        let found = parts.map(|part| part.trim_end_matches('.'));
        let found: Vec<&str> = found.filter(|part| !part.contains("****")).collect();
        Secret::new(&found.join("\n")).ok().with_context(|| {
            format!("item {id} has no credential that ctxwarden knows; give it on standard input instead")
        })
    }

    /// Ends the handle, since the last check reads the database as a plain file.
    pub fn purge(self, secret: &Secret, writer: &Writer) -> Result<Purged> {
        let (mut purged, stores) = self.journal.transaction(|| self.purge_journal(secret, writer))?;
        purged.parked_files = self.purge_parked(secret)?;
        self.journal.compact()?;
        for file in self.journal.present_files()? {
            if self.locate(&file.path)?.is_some() && is_on_disk(&file.path, secret) {
                purged.still_in.push(file.path);
            }
        }
        // A held row stays in its database.
        for store in stores {
            if !places(&store, secret)?.is_empty() || !places(&log_of(&store), secret)?.is_empty() {
                purged.still_in.push(store);
            }
        }
        let state = self.dirs().state.clone();
        drop(self);
        for file in files_below(&state)? {
            if !places(&file, secret)?.is_empty() {
                purged.still_in.push(file);
            }
        }
        Ok(purged)
    }

    /// Also returns the memory stores whose rows had the credential.
    fn purge_journal(&self, secret: &Secret, writer: &Writer) -> Result<(Purged, BTreeSet<PathBuf>)> {
        let (versions, damaged) = self.journal.versions_holding(secret)?;
        self.require_out_of_files(secret, &versions)?;
        let commands = self.journal.commands_holding(secret)?;
        ensure!(
            commands.is_empty() || self.journal.verify()?.1.is_empty(),
            "the credential is in the entries, and changing them would hide the damage that \
             `ctxwarden verify` reports. Nothing was purged; move the state folder aside to start afresh"
        );
        let items = self.journal.items_holding(secret)?;
        let mut purged = Purged {
            versions: versions.len(),
            items: items.len(),
            commands: commands.len(),
            ..Purged::default()
        };
        let mut stores = BTreeSet::new();
        purged.originals = self.journal.purge_originals(secret)?;
        if purged.originals > 0 {
            stores.extend(self.journal.store_paths()?);
        }
        let entry = self.journal.record(&self.dirs().state, Action::Collected, writer, |tx| {
            for id in items {
                let mut item = redacted(self.journal.item(id)?, secret)?;
                let is_rows = matches!(item.subject, Subject::Rows { .. });
                stores.extend(is_rows.then(|| item.path.clone()));
                let is_credential = item.findings.iter().all(|finding| finding.family == Family::Credential);
                if item.state == State::Held && (item.subject == Subject::Passage || is_rows) && is_credential
                {
                    tx.entry.detail.items.push(id);
                    item.state = State::Rejected;
                }
                tx.save_item(&item)?;
            }
            let note = &mut tx.entry.detail.note;
            *note = format!(
                "purged a credential from {} and {}",
                count(purged.versions, "version"),
                count(purged.items, "item")
            );
            if !damaged.is_empty() {
                *note += &format!(
                    ", and dropped {} that could not be searched",
                    count(damaged.len(), "damaged version")
                );
            }
            if let Some(first) = commands.first() {
                let lines = count(commands.len(), "journal record");
                *note += &format!(", and from {lines}, so the chain was linked anew from entry {first}");
            }
            anyhow::Ok(())
        })?;
        for item in self.journal.pending()? {
            match item.subject {
                Subject::AgentWrites { first_entry } => {
                    let filter = Filter::at(&item.path).starting_with(first_entry);
                    let lost = self.journal.entries(&filter, 1, |entry| {
                        let named = [entry.before, entry.after];
                        Ok(entry.id <= item.entry && named.iter().flatten().any(|one| versions.contains(one)))
                    })?;
                    purged.irreversible.extend(lost.first().map(|_| item.id));
                }
                Subject::Passage | Subject::Write => self.restate(item, secret, &versions)?,
                _ => {}
            }
        }
        for &version in &versions {
            // What is left are the baselines of files that were deleted or are no longer guarded.
            for path in self.journal.files_relying_on(version)? {
                let Some(mut file) = self.journal.file(&path)? else { continue };
                file.baseline = self.stand_in(file.baseline, secret, &versions)?;
                file.current = self.stand_in(file.current, secret, &versions)?;
                self.journal.save_file(&file)?;
            }
        }
        self.journal.drop_versions(&(&versions | &damaged))?;
        self.journal.empty_indexes()?;
        let mut commands = commands;
        // `restate` copies writers.
        commands.extend(self.journal.commands_holding(secret)?.into_iter().filter(|&id| id > entry.id));
        self.journal.redact_commands(secret, &commands)?;
        Ok((purged, stores))
    }

    /// We must keep a copy of what a guarded file holds now, so such a credential cannot be purged.
    fn require_out_of_files(&self, secret: &Secret, versions: &HashSet<Version>) -> Result<()> {
        let mut paths = BTreeSet::from_iter(self.journal.intents_holding(secret)?);
        for file in self.journal.present_files()? {
            if file.current.is_some_and(|now| versions.contains(&now)) && self.locate(&file.path)?.is_some() {
                paths.insert(file.path);
            }
        }
        paths.extend(Some(self.dirs().config_file.clone()).filter(|file| is_on_disk(file, secret)));
        if !paths.is_empty() {
            let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            bail!(
                "the credential is still in {}, so nothing was purged. Take it out with your editor or \
                 `ctxwarden edit FILE`, then purge again",
                names.join(" and ")
            );
        }
        Ok(())
    }

    /// Moves a pending item to a copy of its entry that names redacted versions, so that it can still be decided.
    fn restate(&self, item: Item, secret: &Secret, versions: &HashSet<Version>) -> Result<()> {
        let old = self.journal.entry(item.entry)?;
        let is_kept_write = item.subject == Subject::Write && old.after != old.before;
        let written = if is_kept_write { old.after } else { old.written };
        if ![old.before, written].iter().flatten().any(|version| versions.contains(version)) {
            return Ok(());
        }
        let entry = self.journal.record(&old.path, Action::Collected, &old.writer, |tx| {
            let (before, written) =
                (self.stand_in(old.before, secret, versions)?, self.stand_in(written, secret, versions)?);
            // It changes no file, so `rollback` finds nothing in it to undo.
            (tx.entry.before, tx.entry.written, tx.entry.after) = (before, written, before);
            let note = format!("a copy of entry {} without the purged credential", old.id);
            tx.entry.detail = Detail { items: vec![item.id], note, ..old.detail };
            Ok(tx.save_item(&Item { entry: tx.entry.id, ..item })?)
        });
        entry.map(drop)
    }

    fn stand_in(
        &self,
        version: Option<Version>,
        secret: &Secret,
        versions: &HashSet<Version>,
    ) -> Result<Option<Version>> {
        if !version.is_some_and(|version| versions.contains(&version)) {
            return Ok(version);
        }
        Ok(Some(self.journal.store(&secret.redacted(&self.journal.content(version)?), version)?))
    }

    /// Redacts files where they lie: a program may still be writing to a displaced one.
    fn purge_parked(&self, secret: &Secret) -> Result<usize> {
        let mut redacted = 0;
        for path in self.journal.displaced_holding(secret)? {
            // Both sides change under one lock, or the difference would be merged into the guarded file.
            let _lock = self.journal.lock(&path)?;
            for file in self.journal.displaced(&path)? {
                if redact_file(&self.journal.parked(&file.name)?, secret)? {
                    self.journal.redact_displaced(&file.name, &secret.redacted(&file.seen))?;
                    redacted += 1;
                }
            }
        }
        for file in files_below(&self.dirs().state)?.into_iter().filter(|file| !Journal::owns(file)) {
            redacted += usize::from(redact_file(&file, secret)?);
        }
        Ok(redacted)
    }
}

fn redacted(mut item: Item, secret: &Secret) -> Result<Item> {
    secret.redact(&mut item.text);
    item.findings.iter_mut().for_each(|finding| secret.redact(&mut finding.reason));
    let mut subject = serde_json::to_value(&item.subject)?;
    let fields = subject.as_object_mut().into_iter().flatten();
    fields.filter(|(name, _)| *name != "kind").for_each(|(_, value)| secret.redact_strings(value));
    Ok(Item { subject: serde_json::from_value(subject)?, ..item })
}

fn is_on_disk(path: &Path, secret: &Secret) -> bool {
    disk::read_content(path).ok().flatten().is_some_and(|content| secret.is_in(content))
}

fn files_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for child in fs::read_dir(folder)? {
        let child = child?;
        match child.file_type()? {
            kind if kind.is_dir() => files.extend(files_below(&child.path())?),
            kind if kind.is_file() => files.push(child.path()),
            _ => {}
        }
    }
    Ok(files)
}

fn places(file: &Path, secret: &Secret) -> Result<Vec<(u64, usize)>> {
    match File::open(file).and_then(|file| secret.places_in(file)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        found => found.with_context(|| format!("cannot read {}", file.display())),
    }
}

/// Returns whether it changed the file. One with a second name is also someone else's, and is left alone.
fn redact_file(path: &Path, secret: &Secret) -> Result<bool> {
    let places = places(path, secret)?;
    if places.is_empty() || fs::metadata(path)?.nlink() > 1 {
        return Ok(false);
    }
    let redact = || {
        let file = File::options().read(true).write(true).open(path)?;
        for &(start, length) in &places {
            let mut bytes = vec![0; length];
            file.read_exact_at(&mut bytes, start)?;
            file.write_all_at(&secret.redacted(&bytes), start)?;
        }
        file.sync_all()
    };
    redact().map(|()| true).with_context(|| format!("cannot write {}", path.display()))
}
