//! Rule and memory files, whose unit is the passage.

mod item_edit;

use super::git::GitFile;
use super::patch::Step;
use super::{Direction, FileError, Handler, Patch, Plan, Result, Retry, Site, Store, Versions, Write, file};
use crate::disk::{Found, Snapshot};
use crate::journal::FileRecord;
use crate::model::{Item, State, Subject};
use crate::policy::{Ruling, Unit};
use crate::text::{Change, Edit, Novelty, Text, passages, take_out};

pub use item_edit::edit_for;

/// Gives a file's new content from its accepted one. `None` is no file.
pub type Transform<'a> = &'a dyn Fn(Option<&[u8]>) -> Option<Vec<u8>>;

pub struct TextFile;

pub fn passages_of(change: &Change<'_>) -> Vec<Unit> {
    let unit = |lines: std::ops::Range<usize>| {
        let is_relocated = change.novelty[lines.start] == Novelty::Relocated;
        Unit::passage(lines.clone(), change.after.join(lines), is_relocated)
    };
    passages(change).into_iter().map(unit).collect()
}

impl Store for TextFile {
    fn read(&self, site: &Site<'_>, handle: Handler<'_>) -> Result<Option<Retry>> {
        file::read(self, site, handle)
    }

    fn take_out(&self, site: &Site<'_>, write: &Write<'_>, mut rulings: Vec<Ruling>) -> Result<Plan> {
        let (change, mut file) = (write.change, site.file_record()?);
        add_cuts(change, &file, &mut rulings);
        let held = || rulings.iter().filter(|ruling| ruling.is_held());
        let kept = if held().any(|ruling| ruling.subject == Subject::Write) {
            site.journal.load(file.current)?
        } else if held().next().is_some() {
            // Even an empty file can hide another, so a creation is undone by removing it.
            Some(take_out(&change.before, &change.after, held().flat_map(|ruling| &ruling.cuts)))
                .filter(|kept| file.current.is_some() || !Text::new(kept).is_blank())
        } else {
            write.content.map(<[u8]>::to_vec)
        };
        if kept.as_deref() == write.content || file.current.is_none() {
            file.mode = write.found.map_or(file.mode, |found| found.mode);
        }
        let mut patch = Patch::rewrite(&file.path, write.found, kept.as_deref(), file.mode);
        if !patch.is_empty() && kept.is_none() {
            // The file had taken the place of a link.
            let destination = site.former_link()?.and_then(|link| link.spelling);
            patch
                .0
                .extend(destination.map(|destination| Step::MakeLink { at: file.path.clone(), destination }));
        }
        let versions = Some(Versions { file, written: write.content.map(<[u8]>::to_vec), kept });
        Ok(Plan { patch, versions, rulings, subject: None })
    }

    fn move_item(&self, site: &Site<'_>, item: &Item, direction: Direction) -> Result<Plan> {
        let edit = edit_for(site.journal, item, direction)?;
        let rivals = item_edit::rivals_of(site.journal, item, direction)?;
        let in_git = GitFile::at(&item.path).filter(|_| direction == Direction::Back);
        let hold = Edit { from: edit.to.clone(), to: edit.from.clone() };
        let transform = |current: Option<&[u8]>| {
            let as_in_git =
                in_git.as_ref().zip(current).and_then(|(file, now)| file.with_item(item, &hold, now));
            as_in_git.or_else(|| edit.among(&rivals, current))
        };
        let link = site.former_link()?.and_then(|link| link.spelling).filter(|_| edit.from.is_none());
        let Some(destination) = link else { return self::edit(site, &transform) };
        // The held write had put a file in this link's place.
        let mut plan = edit_of(site, None, &transform)?;
        plan.patch.0.insert(0, Step::RemoveLink { at: item.path.clone(), destination });
        Ok(plan)
    }
}

/// Held and flagged passages leave at different times, so each kind is cut without the other.
fn add_cuts(change: &Change<'_>, file: &FileRecord, rulings: &mut [Ruling]) {
    for kind in
        [(State::Held, false), (State::Flagged, true), (State::Flagged, false), (State::Unreviewed, false)]
    {
        let is_alike =
            |ruling: &&mut Ruling| ruling.subject == Subject::Passage && (ruling.state, ruling.due) == kind;
        let alike: Vec<&mut Ruling> = rulings.iter_mut().filter(is_alike).collect();
        let cuts = change.cuts(&alike.iter().map(|ruling| ruling.lines.clone()).collect::<Vec<_>>());
        for (ruling, mut cut) in alike.into_iter().zip(cuts) {
            if file.current != file.baseline {
                // The old lines had left before this write.
                cut.back.clear();
            }
            ruling.cuts.push(cut);
        }
    }
}

/// Plans a change to the accepted text. Text that arrived since the last check stays in the file, and out
/// of the baseline until it is judged.
pub fn edit(site: &Site<'_>, transform: Transform<'_>) -> Result<Plan> {
    match site.read_file()? {
        Found::Oversize => Err(FileError::new("it is past the size limit; move it away first").into()),
        found => edit_of(site, found.into_snapshot(), transform),
    }
}

fn edit_of(site: &Site<'_>, found: Option<Snapshot>, transform: Transform<'_>) -> Result<Plan> {
    // What we take out must not live on as the baseline of an emptied file.
    let file = FileRecord { baseline: None, ..site.file_record()? };
    let from = site.journal.load(file.current)?;
    let edit = Edit { to: transform(from.as_deref()), from };
    let result = edit.onto(found.as_ref().map(|found| &found.bytes[..]));
    let patch = Patch::rewrite(&file.path, found.as_ref(), result.as_deref(), file.mode);
    Ok(Plan {
        patch,
        versions: Some(Versions { file, written: edit.to.clone(), kept: edit.to }),
        ..Plan::default()
    })
}
