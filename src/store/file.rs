//! Reading a plain file, whatever its format, and telling whether it has changed.

use std::time::Duration;

use super::error::UNREADABLE;
use super::patch::Step;
use super::{Context, Handled, Handler, Patch, Plan, Result, Retry, Site, Store, Versions, Write};
use crate::disk::{self, Found, Snapshot, Stamp};
use crate::model::{Action, Trigger, version_of};
use crate::text::{Change, Edit, Text};

/// Editors and git leave a file missing or empty for a moment.
pub const VANISH_WAIT: Duration = Duration::from_millis(150);
/// For a writer that still has the file open, and for a running git command.
pub const WRITER_WAIT: Duration = Duration::from_secs(2);

pub(super) fn read(store: &dyn Store, site: &Site<'_>, handle: Handler<'_>) -> Result<Option<Retry>> {
    site.recover()?;
    let merging = site.merge_displaced()?;
    let retry = match site.read_file()? {
        Found::Oversize => super::oversize::Oversize.read(site, handle)?,
        found => compare(store, site, found.into_snapshot(), handle)?,
    };
    Ok(if matches!(retry, Some(Retry::Unsettled(_))) { retry } else { merging.or(retry) })
}

fn compare(
    store: &dyn Store,
    site: &Site<'_>,
    found: Option<Snapshot>,
    handle: Handler<'_>,
) -> Result<Option<Retry>> {
    let (target, file) = (site.target, site.file_record()?);
    let content = found.as_ref().map(|found| &found.bytes[..]);
    let written = match content.map(|bytes| store.compared_form(&target.name, bytes)).transpose() {
        // It may be half saved.
        Err(_) if site.trigger == Trigger::Change && site.waited < VANISH_WAIT => return Ok(Retry::SOON),
        written => written.context("cannot be checked")?,
    };
    super::oversize::end_tolerance(site)?;
    content.map_or(Ok(()), |content| store.keep_originals(site, content))?;
    if written.as_deref().map(version_of) == file.current {
        return if written.is_none() { super::link::read_removal(site, handle) } else { Ok(None) };
    }
    let before = site.journal.content(target.baseline(&file))?;
    let written = written.map(|form| store.as_stored(form, &before));
    if written.as_deref().map(version_of) == file.current {
        return Ok(None);
    }
    let change = Change::between(&before, written.as_deref().unwrap_or_default());
    if site.trigger == Trigger::Change && is_mid_save(site, found.as_ref(), &change) {
        return Ok(Retry::SOON);
    }
    let action = match (file.current, &written) {
        (None, _) => Action::Created,
        (_, Some(_)) => Action::Changed,
        (_, None) => Action::Deleted,
    };
    let write = Write::new(store, target, &change, store.units(&change));
    let handled =
        handle(&Write { content, file: Some(&file), found: found.as_ref(), action: Some(action), ..write })?;
    Ok(if handled == Handled::TakenOut && is_as_we_left_it(site)? { None } else { handled.retry() })
}

fn is_mid_save(site: &Site<'_>, found: Option<&Snapshot>, change: &Change<'_>) -> bool {
    let path = &site.target.path;
    let is_empty = found.is_none_or(|found| Text::new(&found.bytes[..found.bytes.len().min(4)]).is_empty());
    let may_be_torn = !change.removed.is_empty() || !change.after.is_terminated();
    let is_open = || disk::is_being_written(path) || Stamp::at(path) != found.map(|found| found.stamp);
    (is_empty && site.waited < VANISH_WAIT) || (may_be_torn && site.waited < WRITER_WAIT && is_open())
}

/// What was appended during a rewrite is a change of its own.
fn is_as_we_left_it(site: &Site<'_>) -> Result<bool> {
    let (path, kept) = (&site.target.path, site.journal.load(site.file_record()?.current)?);
    let size = path.symlink_metadata().ok().map(|metadata| metadata.len() as usize);
    Ok(size == kept.map(|kept| kept.len()) && site.journal.displaced(path)?.is_empty())
}

/// Plans to save a file whole, for installing or removing a gate.
pub fn replace(site: &Site<'_>, from: Option<&[u8]>, to: Option<&[u8]>) -> Result<Plan> {
    let patch =
        Patch(vec![Step::Replace { path: site.target.path.clone(), content: to.map(<[u8]>::to_vec) }]);
    Ok(Plan { patch, versions: Some(site.versions_after(from, to)?), ..Plan::default() })
}

impl Site<'_> {
    pub(super) fn read_file(&self) -> Result<Found> {
        disk::read(&self.target.path).context(UNREADABLE)
    }

    /// What is accepted once we have changed the file. Whatever else arrived since the last check is not
    /// part of that, so the next check still judges it.
    pub(super) fn versions_after(&self, from: Option<&[u8]>, to: Option<&[u8]>) -> Result<Versions> {
        let (file, store) = (self.file_record()?, super::for_format(self.target.format));
        let current = self.journal.load(file.current)?;
        let as_stored = |form| store.as_stored(form, current.as_deref().unwrap_or_default());
        let form = |bytes: Option<&[u8]>| {
            bytes.map(|bytes| store.compared_form(&self.target.name, bytes).map(as_stored)).transpose()
        };
        let kept = Edit { from: form(from)?, to: form(to)? }.onto(current.as_deref());
        Ok(Versions { file, written: kept.clone(), kept })
    }
}
