//! omp's memory database. Each new row is judged like a write to a memory file, and held whole.

mod bank;
mod edits;

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::error::not_cleaned;
use super::patch::Step;
use super::{
    Context, Direction, Error, FileError, Handled, Handler, Patch, Plan, Result, Retry, Site, Store, Target,
    Write,
};
use crate::disk::{self, Stamp};
use crate::inert;
use crate::journal::{StoreRecord, row_name};
use crate::model::{Action, Certainty, Item, Kind, State, Subject, Writer};
use crate::policy::{Ruling, Unit, UnitKind};
use crate::text::{Change, Key, key};
pub(super) use bank::Bank;
pub use bank::log_of;
use bank::{Row, Saved};
use edits::{RowEdit, original_id};

/// A second write within one tick of the file clock can leave the stamp as it was.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// The most that an entry's note shows of a row's source or date.
const NOTE_COLUMNS: usize = 60;

pub struct Mnemopi;

impl Store for Mnemopi {
    fn read(&self, site: &Site<'_>, handle: Handler<'_>) -> Result<Option<Retry>> {
        let path = &site.target.path;
        if Stamp::at(path).is_none_or(|stamp| stamp.size == 0) {
            return Ok(None);
        }
        let known = site.journal.store_record(path)?.unwrap_or_default();
        let (mut record, mut retry) = (known.clone(), None);
        if record.stamp != stamp_of(path) {
            record.problem = None;
            match read_rows(site, &mut record, handle) {
                Ok(unsettled) => retry = unsettled,
                Err(Error::File(error)) if error.kind != ErrorKind::ResourceBusy => {
                    record.problem = Some(error.to_string())
                }
                Err(error) => return Err(error),
            }
            site.journal.save_store_record(path, &record)?;
        }
        record.problem.map_or(Ok(retry), |problem| Err(FileError::new(problem).into()))
    }

    fn take_out(&self, site: &Site<'_>, _: &Write<'_>, rulings: Vec<Ruling>) -> Result<Plan> {
        hide_held(site, rulings)
    }

    fn move_item(&self, site: &Site<'_>, item: &Item, direction: Direction) -> Result<Plan> {
        let (patch, subject) = change_rows(site, item.key, &item.subject, direction)?;
        Ok(Plan { patch, subject: Some(subject), ..Plan::default() })
    }

    fn units(&self, change: &Change<'_>) -> Vec<Unit> {
        let text = String::from_utf8_lossy(change.after.bytes()).into_owned();
        let unit = Unit::new(UnitKind::Row, Subject::Rows { saved: json!(Saved::default()) }, text);
        vec![Unit { lines: 0..change.after.len(), ..unit }]
    }
}

pub(super) fn hide_held(site: &Site<'_>, mut rulings: Vec<Ruling>) -> Result<Plan> {
    let mut patch = Patch::default();
    for ruling in rulings.iter_mut().filter(|ruling| ruling.is_held()) {
        (patch, ruling.subject) =
            not_cleaned(change_rows(site, ruling.key, &ruling.subject, Direction::Out))?;
    }
    Ok(Plan { patch, rulings, ..Plan::default() })
}

/// One unit for each text that omp could recall, with all the rows that have it.
pub(super) fn accepted_units(site: &Site<'_>) -> Result<Vec<Unit>> {
    let path = &site.target.path;
    if Stamp::at(path).is_none_or(|stamp| stamp.size == 0) {
        return Ok(Vec::new());
    }
    let rows = Bank::open(path).and_then(|bank| bank.live_rows()).context("cannot be checked")?;
    let (mut texts, mut places) = (Vec::new(), HashMap::new());
    for row in rows {
        let place = *places.entry(key(&row.text)).or_insert(texts.len());
        if place == texts.len() {
            // Rows that are already hidden under the same item must still be able to come back.
            let earlier = site.journal.item_at(key(&row.text), path)?.filter(|item| item.state.is_out());
            texts.push((row.text, earlier.map_or(Ok(Saved::default()), |item| saved_in(&item.subject))?));
        }
        texts[place].1.rows.push(row.id);
    }
    let unit = |(text, saved)| Unit::new(UnitKind::Row, Subject::Rows { saved: json!(saved) }, text);
    Ok(texts.into_iter().map(unit).collect())
}

/// The text of every row that omp could recall.
pub fn memories(path: &Path) -> Result<Vec<String>> {
    Ok(Bank::open(path)?.live_rows()?.into_iter().map(|row| row.text).collect())
}

/// Where omp keeps the lessons of one working folder. Approvals of its memory last there, whatever the back end.
pub fn omp_lessons(memories: &Path, cwd: &Path) -> PathBuf {
    let cwd = cwd.to_string_lossy();
    let name = cwd.strip_prefix('/').unwrap_or(&cwd).replace(['/', '\\', ':'], "-");
    memories.join(format!("--{name}--/learned.md"))
}

/// Opening the database sends file events of its own, so only a real change may lead to that.
fn stamp_of(path: &Path) -> String {
    let log = Stamp::at(&log_of(path)).filter(|log| log.size > 0);
    format!("{:?} {:?}", Stamp::at(path), log.map(|log| (log.inode, log.size, log.modified)))
}

fn fingerprint(row: &Row) -> Key {
    key(&format!("{} {}\0{}", row.id.table.name(), row.id.id, row.text))
}

fn read_rows(site: &Site<'_>, record: &mut StoreRecord, handle: Handler<'_>) -> Result<Option<Retry>> {
    let path = &site.target.path;
    let bank = Bank::open(path);
    let is_fresh = [path, &log_of(path)]
        .iter()
        .any(|file| Stamp::at(file).is_some_and(|stamp| stamp.size > 0) && !disk::is_quiet(file, CLOCK_TICK));
    record.stamp = if is_fresh { String::new() } else { stamp_of(path) };
    // The lock ends here, so omp never waits for the detector.
    let rows = bank.and_then(|bank| bank.live_rows()).context("cannot be checked")?;
    if site.trigger.is_first_look() {
        site.journal.note(Some(path), Action::Enrolled, &Writer::default(), "")?;
    }
    let mut live: HashSet<Key> = rows.iter().map(fingerprint).collect();
    let (mut retry, restored) = (None, edits::restored(site)?);
    for row in rows.iter().filter(|row| !record.judged.contains(&fingerprint(row))).collect::<Vec<_>>() {
        let edit = RowEdit::find(site, row, &record.judged)?;
        match read_row(site, row, edit.clone(), restored.contains(&original_id(row)), handle)? {
            Handled::Kept => drop(record.judged.insert(fingerprint(row))),
            // The old text is back, and stays judged.
            Handled::TakenOut => live.extend(edit.and_then(|edit| edit.old_among(&record.judged))),
            unsettled => {
                record.stamp.clear();
                retry = unsettled.retry();
                break;
            }
        }
    }
    if retry.is_none() {
        record.judged.retain(|row| live.contains(row));
        end_flags_of_forgotten(site, &rows)?;
    }
    let judged = rows.iter().filter(|row| record.judged.contains(&fingerprint(row)));
    site.journal.keep_originals(judged.map(|row| (original_id(row), row.wording())))?;
    Ok(retry)
}

/// A flag ends when omp can no longer recall its text.
fn end_flags_of_forgotten(site: &Site<'_>, rows: &[Row]) -> Result<()> {
    let mut flagged = site.journal.items_in(&[State::Flagged, State::Unreviewed], &site.target.path)?;
    flagged.retain(|item| !rows.iter().any(|row| row.text == item.text));
    flagged.into_iter().try_for_each(|item| site.end_item(item, "the flagged memory was forgotten"))
}

fn read_row(
    site: &Site<'_>,
    row: &Row,
    edit: Option<RowEdit>,
    is_restored: bool,
    handle: Handler<'_>,
) -> Result<Handled> {
    let store = site.target;
    let earlier = site.journal.item_at(key(&row.text), &store.path)?;
    let mut saved = earlier.as_ref().map_or(Ok(Saved::default()), |item| saved_in(&item.subject))?;
    let (is_known, state) = (saved.rows.contains(&row.id), earlier.map(|item| item.state));
    if (is_known && state == Some(State::Approved)) || (is_restored && !state.is_some_and(State::is_out)) {
        // We put this text back ourselves.
        return Ok(Handled::Kept);
    }
    saved.rows.extend((!is_known).then(|| row.id.clone()));
    if let Some(edit) = edit {
        saved.edits.retain(|other| other.row != row.id);
        saved.edits.push(edit);
    }
    let memories = store.path.ancestors().find(|folder| folder.ends_with("memories"));
    let lessons =
        memories.zip(row.metadata["cwd"].as_str()).map(|(folder, cwd)| omp_lessons(folder, Path::new(cwd)));
    let project = lessons.as_deref().and_then(Path::parent).unwrap_or(&store.project).to_owned();
    let (target, change) = (Target { project, ..store.clone() }, Change::between(b"", row.text.as_bytes()));
    let mut units = Mnemopi.units(&change);
    units[0].subject = Subject::Rows { saved: json!(saved) };
    handle(&Write {
        action: (!site.trigger.is_first_look()).then_some(Action::Changed),
        note: describe(row),
        claim: Some((claimed_writer(row), lessons.unwrap_or_else(|| store.path.clone()))),
        ..Write::new(&Mnemopi, &target, &change, units)
    })
}

/// Makes the change in a transaction that stays open, and returns what the item then stands for.
fn change_rows(
    site: &Site<'_>,
    text: Key,
    subject: &Subject,
    direction: Direction,
) -> Result<(Patch, Subject)> {
    let (mut saved, bank) = (saved_in(subject)?, Bank::open(&site.target.path)?);
    let step = match direction {
        Direction::Out => edits::take_out(site, &bank, &mut saved, text).map(|()| Step::HideRows(bank)),
        Direction::Back => edits::put_back(&bank, &mut saved).map(|()| Step::RestoreRows(bank)),
    };
    Ok((Patch(vec![step?]), Subject::Rows { saved: json!(saved) }))
}

fn saved_in(subject: &Subject) -> Result<Saved, FileError> {
    let Subject::Rows { saved } = subject else { return Ok(Saved::default()) };
    serde_json::from_value(saved.clone()).map_err(FileError::new)
}

/// Whoever wrote the row also wrote its metadata, so that is only a hint.
fn claimed_writer(row: &Row) -> Writer {
    let field = |name: &str| row.metadata[name].as_str().map(str::to_owned);
    let Some(session) = field("session_id") else { return Writer::default() };
    Writer {
        kind: Kind::Agent,
        certainty: Certainty::Inferred,
        evidence: Some("the row's own metadata".to_owned()),
        agent: Some("omp".to_owned()),
        session: Some(session),
        tool: field("tool"),
        cwd: field("cwd"),
        ..Writer::default()
    }
}

fn describe(row: &Row) -> String {
    let [source, date] = [&row.source, &row.date].map(|text| inert::excerpt(text, NOTE_COLUMNS));
    format!("{} source {source}, dated {date}", row_name(&original_id(row).scope))
}
