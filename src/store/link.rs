//! A guarded name that is a link, or lies below one. The file behind it is checked under its own name.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::error::UNREADABLE;
use super::patch::Step;
use super::{
    Context, Direction, FileError, Handled, Handler, Patch, Plan, Result, Retry, Site, Store, Target,
    VANISH_WAIT, Versions, Write,
};
use crate::catalog::{Format, secrets};
use crate::disk::{self, links};
use crate::journal::{Filter, Reference};
use crate::model::{Action, Item, Layer, Subject, Trigger, version_of};
use crate::policy::{Ruling, Unit, UnitKind};
use crate::text::Change;

pub struct Link;

impl Store for Link {
    fn read(&self, site: &Site<'_>, handle: Handler<'_>) -> Result<Option<Retry>> {
        let (target, journal) = (site.target, site.journal);
        let real = links::resolve(&target.path).context(UNREADABLE)?;
        let is_secret = target.format.is_loaded_whole() && disk::is_secret(&real);
        let mut untrusted = None;
        for link in links::along(&target.path).context(UNREADABLE)?.into_iter().rev() {
            if site.trigger == Trigger::Enrolment && !is_secret {
                journal.set_trusted(&link.at, &link.leads_to, true)?;
            } else if !journal.is_trusted(&link.at, &link.leads_to)? {
                untrusted = Some(link);
            }
        }
        let may_be_edited = target.format != Format::Text
            || secrets::is_document(&real)
            || site.setup.scope.classify(&real).is_some();
        let known = site.former_link()?.filter(|known| known.target == real);
        let is_cleaned = match &untrusted {
            // Worktrees commonly share one, and only a few of its variables are ever read.
            Some(_) if secrets::is_dotenv(&target.name) => true,
            Some(link) if may_be_edited && !is_secret => {
                target.surrounds(&real) || is_cleaned_in_folder(site, link, &real, known.as_ref())?
            }
            _ => false,
        };
        let is_own = is_cleaned || (!is_secret && untrusted.is_none());
        let guarded = is_own || (!is_secret && target.is_guarded_like(&real, site.setup, journal)?);
        let is_new = known.is_none();

        if let Some(link) = untrusted.filter(|_| is_new || !guarded) {
            let kind = UnitKind::Link {
                is_new: is_new && link.at == target.path,
                target: (!is_own).then(|| real.clone()),
            };
            let content = link.destination.as_os_str().as_bytes();
            let unit = Unit::new(
                kind,
                Subject::Link { destination: content.to_vec() },
                format!("link to {}", link.destination.display()),
            );
            let (at, change) =
                (Target { path: link.at.clone(), ..target.clone() }, Change::between(b"", content));
            let handled =
                handle(&Write { content: Some(content), ..Write::new(self, &at, &change, vec![unit]) })?;
            if handled != Handled::Kept {
                return Ok(handled.retry());
            }
        }
        if site.file_record()?.current.is_some() {
            let (change, note) =
                (Change::between(b"", b""), format!("replaced by a link to {}", real.display()));
            let write = Write {
                action: Some(Action::Changed),
                note,
                ..Write::new(self, target, &change, Vec::new())
            };
            if let Some(retry) = handle(&write)?.retry() {
                return Ok(Some(retry));
            }
        }
        let (source, spelling) = (target.path.clone(), std::fs::read_link(&target.path).ok());
        journal.set_references(
            &target.path,
            &[Reference { source, target: real.clone(), is_link: true, is_order: false, guarded, spelling }],
        )?;
        if !guarded {
            disk::read(&real).context(UNREADABLE)?;
        }
        Ok(None)
    }

    fn take_out(&self, site: &Site<'_>, write: &Write<'_>, rulings: Vec<Ruling>) -> Result<Plan> {
        let (at, file) = (write.target.path.clone(), site.file_record()?);
        let Some(held) = rulings.iter().find(|ruling| ruling.is_held()) else {
            let is_replaced = write.action == Some(Action::Changed);
            let versions = is_replaced.then_some(Versions { file, written: None, kept: None });
            return Ok(Plan { versions, rulings, ..Plan::default() });
        };
        let mut patch = patch_for(&at, &held.subject, Direction::Out);
        if let Subject::Link { .. } = held.subject {
            // The link or the file that it had replaced comes back.
            match site.former_link()? {
                Some(Reference { spelling: Some(destination), guarded: true, target, .. })
                    if at == file.path && links::resolve(&at).is_ok_and(|now| now != target) =>
                {
                    patch.0.push(Step::MakeLink { at, destination });
                }
                None if site.target.format != Format::Keys => {
                    let content = site.journal.load(file.current)?;
                    patch.0.extend(Patch::rewrite(&file.path, None, content.as_deref(), file.mode).0);
                }
                _ => {}
            }
        }
        Ok(Plan { patch, rulings, ..Plan::default() })
    }

    fn move_item(&self, site: &Site<'_>, item: &Item, direction: Direction) -> Result<Plan> {
        let patch = patch_for(&item.path, &item.subject, direction);
        if matches!(patch.0[..], [Step::MakeLink { .. }]) && is_taken_since(site, item)? {
            let cause = "it was written after the link was taken out; move it away, then try again";
            return Err(FileError::new(cause).into());
        }
        if let Subject::Unlink { .. } = item.subject {
            // Otherwise the next check would take the removal for a new one.
            site.journal.set_references(&item.path, &[])?;
        }
        Ok(Plan { patch, ..Plan::default() })
    }
}

/// Whether a document behind an unapproved link to a folder is guarded, so that a bad line does not cost the folder.
/// That needs a sign that it is the user's: it is memory, or harmless files have been seen through the link.
fn is_cleaned_in_folder(
    site: &Site<'_>,
    link: &links::Link,
    real: &Path,
    known: Option<&Reference>,
) -> Result<bool> {
    if site.target.format != Format::Text || real == link.leads_to || !real.starts_with(&link.leads_to) {
        return Ok(false);
    }
    let is_own = known.is_some()
        || site.target.layer == Layer::Memory
        || site.journal.has_links_between(&link.at, &link.leads_to)?;
    Ok(known.is_some_and(|known| known.guarded) || (is_own && (site.is_poison)(real)))
}

/// Whether making the item's link would replace something other than the file that it replaced before.
fn is_taken_since(site: &Site<'_>, item: &Item) -> Result<bool> {
    if item.path.is_symlink() || !item.path.exists() {
        return Ok(false);
    }
    let since = Filter::at(&item.path).starting_with(item.entry);
    let edits =
        site.journal.entries(&since, 1, |entry| Ok(entry.id > item.entry && entry.before != entry.after))?;
    let found = site.read_file()?.into_snapshot().map(|file| version_of(&file.bytes));
    Ok(!edits.is_empty() || found.is_none() || found != site.file_record()?.current)
}

/// Nothing is at the path, and no file of ours was. A link may have been.
pub(super) fn read_removal(site: &Site<'_>, handle: Handler<'_>) -> Result<Option<Retry>> {
    let Some(link) = site.former_link()? else { return Ok(None) };
    if site.waited < VANISH_WAIT {
        return Ok(Retry::SOON);
    }
    let (target, change) = (site.target, Change::between(b"", b""));
    let note = format!("the link to {} was removed", link.target.display());
    let unit = link.spelling.filter(|_| target.boundary.is_dir()).map(|spelling| {
        let destination = spelling.as_os_str().as_bytes().to_vec();
        Unit::new(UnitKind::Unlink, Subject::Unlink { destination }, note.clone())
    });
    let write = Write::new(&Link, target, &change, Vec::from_iter(unit));
    let handled = handle(&Write { action: Some(Action::Deleted), note, ..write })?;
    if handled == Handled::Kept {
        site.journal.set_references(&target.path, &[])?;
    }
    Ok(handled.retry())
}

/// The content of the link that an item is about.
pub fn destination_of(subject: &Subject) -> Option<PathBuf> {
    let (Subject::Link { destination } | Subject::Unlink { destination }) = subject else { return None };
    Some(OsStr::from_bytes(destination).into())
}

/// Taking out the removal of a link makes the link again.
fn patch_for(at: &Path, subject: &Subject, direction: Direction) -> Patch {
    let is_removed = matches!(subject, Subject::Link { .. }) == (direction == Direction::Out);
    let step = destination_of(subject).map(|destination| match is_removed {
        true => Step::RemoveLink { at: at.to_owned(), destination },
        false => Step::MakeLink { at: at.to_owned(), destination },
    });
    Patch(Vec::from_iter(step))
}
