//! Files past the size limit, which cannot be judged and so must not be loaded.

use std::io::{ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::displaced::{inode_prefix, parked_name};
use super::patch::Step;
use super::write::Splice;
use super::{
    Direction, FileError, Handled, Handler, Patch, Plan, Result, Retry, Site, Store, WRITER_WAIT, Write,
    write,
};
use crate::catalog::Format;
use crate::disk::{self, Found, Stamp};
use crate::journal::Filter;
use crate::model::{Entry, Family, Finding, Item, State, Subject, item_key};
use crate::policy::{Ruling, Unit, UnitKind};
use crate::text::{Change, Text, key, transplant};

/// How far past its old size a parked file is searched for the lines that were edited since.
const MERGED_BYTES: u64 = 1 << 20;

pub struct Oversize;

impl Store for Oversize {
    fn read(&self, site: &Site<'_>, handle: Handler<'_>) -> Result<Option<Retry>> {
        let (journal, path) = (site.journal, &site.target.path);
        let too_large = format!("it is past {}", disk::limits());
        let gap = || match journal.item_at(item_key::too_large(), path)? {
            Some(item) if item.due => {
                Ok(Some(FileError::busy(&format!("{too_large}, and is moved when git has finished"))))
            }
            Some(item) if item.state != State::Gone => {
                Ok(Some(FileError::new(format!("{too_large}, and is not checked until it is made smaller"))))
            }
            _ => Result::<_>::Ok(None),
        };
        if let Some(gap) = gap()?.filter(|gap| gap.kind != ErrorKind::ResourceBusy) {
            return Err(gap.into());
        }
        let Some(stamp) = Stamp::at(path) else { return Ok(Retry::NOW) };
        let has_parked = || Result::<_>::Ok(!parked_names(site)?.is_empty());
        if site.waited < WRITER_WAIT && has_parked()? && disk::is_being_written(path) {
            // Only the whole write can be told to be a repeat.
            return Ok(Retry::SOON);
        }
        let unmoved = unmoved_name(site, stamp)?;
        let twin = if unmoved.is_none() { parked_twin(site, stamp)? } else { None };
        let is_parked = twin.is_some();
        let name = twin.or(unmoved).unwrap_or_else(|| parked_name(stamp));
        // Only the guarded keys of settings are stored, so there is no baseline to bring back. A project may need
        // its code and its documents.
        let can_be_undone =
            !matches!(site.target.format, Format::Keys | Format::Code) && !site.target.role.is_document;
        let kind = UnitKind::Oversize { can_be_undone };
        let (key, change) = (key(&name), Change::between(b"", b""));
        let unit = Unit { key, ..Unit::new(kind, Subject::Oversize { name }, String::new()) };
        let handled = handle(&Write::new(self, site.target, &change, vec![unit]));
        if !matches!(handled, Ok(Handled::TakenOut))
            && !is_parked
            && let Some(item) = journal.item_at(key, path)?
        {
            site.end_item(item, "the file could not be moved, and is where it was")?;
        }
        match (handled?.retry(), gap()?) {
            (None, Some(gap)) => Err(gap.into()),
            (retry, _) => Ok(retry),
        }
    }

    fn take_out(&self, site: &Site<'_>, _: &Write<'_>, mut rulings: Vec<Ruling>) -> Result<Plan> {
        let mut patch = Patch::default();
        for ruling in &mut rulings {
            match (&ruling.subject, Stamp::at(&site.target.path)) {
                (Subject::Oversize { name }, Some(stamp)) if ruling.is_held() => {
                    let (park, baseline) =
                        (site.journal.parked(name)?, site.journal.load(site.file_record()?.current)?);
                    let reason = format!(
                        "It grew past {}, and was moved whole to {}.",
                        disk::limits(),
                        park.display()
                    );
                    ruling.findings.push(Finding::new(Family::TooLarge, reason));
                    patch.0.push(Step::Evict { stamp, baseline, park });
                }
                _ => *ruling = Ruling { due: ruling.due, ..tolerance(State::Flagged) },
            }
        }
        // A file that is waiting for git is judged again and again, but raised once.
        let is_waiting =
            site.journal.item_at(item_key::too_large(), &site.target.path)?.is_some_and(|item| item.due);
        rulings.retain(|ruling| !(ruling.due && is_waiting));
        Ok(Plan { patch, rulings, ..Plan::default() })
    }

    fn move_item(&self, site: &Site<'_>, item: &Item, direction: Direction) -> Result<Plan> {
        let (Subject::Oversize { name }, Direction::Back) = (&item.subject, direction) else {
            let advice = "the file is back whole; `ctxwarden restore` returns it to an earlier version";
            return Err(FileError::new(advice).into());
        };
        let found = match site.read_file()? {
            Found::Oversize => {
                return Err(FileError::new("it is past the size limit; move it away first").into());
            }
            found => found.into_snapshot(),
        };
        let park = site.journal.parked(name)?;
        let splice = match &found {
            Some(found) => later_edits(&park, &left_in_place(site, item)?, &found.bytes)?,
            None => Splice::default(),
        };
        let patch = Patch(vec![Step::BringBack { park, found, splice }]);
        Ok(Plan { patch, rulings: vec![tolerance(State::Approved)], ..Plan::default() })
    }
}

/// What the file held once the item was moved out of it. Empty if that is no longer stored.
fn left_in_place(site: &Site<'_>, item: &Item) -> Result<Vec<u8>> {
    let has_versions = |entry: &Entry| Ok(entry.id < item.entry && entry.before.or(entry.after).is_some());
    let last = site.journal.entries(&Filter::at(&item.path), 1, has_versions)?.pop();
    let content = last.and_then(|entry| entry.after).map(|version| site.journal.kept_content(version));
    Ok(content.transpose()?.flatten().unwrap_or_default())
}

/// Repeats on the parked file what was written since it left. It can be of any size, so only its start is read.
fn later_edits(park: &Path, left: &[u8], now: &[u8]) -> Result<Splice> {
    if left == now {
        return Ok(Splice::default());
    }
    let (file, metadata) = disk::open(park, false)?;
    let mut start = Vec::new();
    (&file).take(2 * left.len() as u64 + MERGED_BYTES).read_to_end(&mut start)?;
    let (text, old) = (Text::new(&start), Text::new(left));
    let is_append = !left.is_empty() && old.is_terminated() && start.starts_with(left);
    if let Some(appended) = now.strip_prefix(left).filter(|_| is_append) {
        // The last bytes follow the old text here, so that they are read in its encoding.
        let mut end = [0; 2];
        file.read_exact_at(&mut end, metadata.len().saturating_sub(2))?;
        let tail = [&Text::new(&[left, &end].concat()).missing_end(), appended].concat();
        return Ok(Splice { tail, ..Splice::default() });
    }
    let whole_lines = text.bytes_before(text.len().saturating_sub(1));
    let mut head = transplant(left, now, whole_lines);
    head.extend(Text::new(&head).missing_end());
    Ok(Splice { head, replaced: whole_lines.len() as u64, tail: Vec::new() })
}

/// A file that is small again may not grow past the limit a second time.
pub(super) fn end_tolerance(site: &Site<'_>) -> Result<()> {
    let tolerance = site.journal.item_at(item_key::too_large(), &site.target.path)?;
    tolerance
        .filter(|item| item.state != State::Gone)
        .map_or(Ok(()), |item| site.end_item(item, "the file is within the size limit again"))
}

/// While this item lasts, the file stays where it is, as a gap.
fn tolerance(state: State) -> Ruling {
    let finding = Finding::new(Family::TooLarge, "The file is too large to be judged.");
    Ruling { state, ..Ruling::notice(item_key::too_large(), finding) }
}

/// The name of a move of this file that was journalled, and then cut short.
fn unmoved_name(site: &Site<'_>, stamp: Stamp) -> Result<Option<String>> {
    for item in site.journal.items_in(&[State::Held], &site.target.path)? {
        let Subject::Oversize { name } = item.subject else { continue };
        let park = site.journal.parked(&name)?;
        let was_moved = Stamp::at(&park).is_some_and(|parked| name.starts_with(&inode_prefix(parked)))
            || matches!(disk::read(&park), Ok(Found::Oversize) | Err(_));
        if name.starts_with(&inode_prefix(stamp)) && !was_moved {
            write::discard(&park);
            return Ok(Some(name));
        }
    }
    Ok(None)
}

/// The name of a parked file that has just what this one has now, so that a repeated write keeps its item.
fn parked_twin(site: &Site<'_>, stamp: Stamp) -> Result<Option<String>> {
    for name in parked_names(site)? {
        let park = site.journal.parked(&name)?;
        if Stamp::at(&park).is_some_and(|parked| parked.size == stamp.size)
            && write::is_copy(&site.target.path, &park)
        {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

fn parked_names(site: &Site<'_>) -> Result<Vec<String>> {
    let items = site.journal.items_in(&[State::Held, State::Rejected], &site.target.path)?;
    let name = |item: Item| if let Subject::Oversize { name } = item.subject { Some(name) } else { None };
    Ok(items.into_iter().filter_map(name).collect())
}
