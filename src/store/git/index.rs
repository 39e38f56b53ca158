//! Changes what the index remembers about a working file. No blob id changes, so nothing is ever staged.

use std::io;

use gix::bstr::ByteSlice;
use gix::index::entry::{Flags, Stage, Stat};
use gix::index::write::{Extensions, Options};

use super::record::Record;
use super::{GitFile, filter, lock};
use crate::disk::{self, Stamp};
use crate::text::Text;
use crate::writer::git::{Operation, Tracked};

impl GitFile {
    pub(super) fn update_index(
        &self,
        record: &Record,
        tracked: &Tracked,
        is_skipped: bool,
        is_file_final: bool,
    ) -> io::Result<()> {
        let (Some(_), [blob]) = (tracked.file_size, &tracked.sides[..]) else { return Ok(()) };
        let stat = if is_file_final && !is_skipped { self.better_stat(record, tracked)? } else { None };
        if stat.is_none() && is_skipped == tracked.is_skipped {
            return Ok(());
        }
        // A rebase lets go of the lock between its steps, and fails if it cannot take it again.
        if self.repository.operation() == Some(Operation::Running) {
            return Err(lock::busy());
        }
        let file = self.repository.git_dir().join("index");
        let (stamp, mut index) = (Stamp::at(&file), self.repository.index().map_err(io::Error::other)?);
        let entry = index.entry_mut_by_path_and_stage(
            self.name.as_os_str().as_encoded_bytes().as_bstr(),
            Stage::Unconflicted,
        );
        let entry = entry.filter(|entry| entry.id == blob.id).ok_or_else(lock::busy)?;
        entry.stat = stat.unwrap_or(entry.stat);
        entry.flags.set(Flags::SKIP_WORKTREE, is_skipped);
        entry.flags.set(Flags::EXTENDED, entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::INTENT_TO_ADD));
        let extensions =
            Extensions::Given { tree_cache: true, untracked_cache: false, end_of_index_entry: false };
        let mut bytes = Vec::new();
        index.write_to(&mut bytes, Options { extensions, skip_hash: false }).map_err(io::Error::other)?;
        lock::replace(&file, stamp, Some(&bytes))
    }

    /// Git calls a file modified if its size is not the recorded one, without running the filter. With a recorded
    /// size of zero it compares the content.
    fn better_stat(&self, record: &Record, tracked: &Tracked) -> io::Result<Option<Stat>> {
        let must_forget = record.is_index_stale || (record.owns_skip_bit && tracked.is_skipped);
        let forgotten = must_forget.then(Stat::default);
        // The file is looked at before it is read, so that a write in between shows as a change.
        let metadata = gix::index::fs::Metadata::from_path_no_follow(&self.path);
        let (Ok(metadata), Some(blob)) = (metadata, &tracked.sides[0].content) else { return Ok(forgotten) };
        let stat = Stat::from_fs(&metadata).map_err(io::Error::other)?;
        if !must_forget && [Some(0), Some(stat.size)].contains(&tracked.file_size) {
            return Ok(None);
        }
        let Some(file) = disk::read(&self.path).ok().and_then(disk::Found::into_snapshot) else {
            return Ok(forgotten);
        };
        let restored = record.is_filtered.then(|| filter::restore(&record.lines(), tracked, &file.bytes));
        let cleaned = restored.flatten().unwrap_or(file.bytes);
        Ok(if cleaned == *blob {
            Some(stat)
        } else if Text::new(&cleaned).lines().eq(Text::new(blob).lines()) {
            // Whether git converts the line ends or the encoding is for git to say.
            Some(Stat::default())
        } else {
            forgotten
        })
    }
}
