//! What is held of one file, kept in git's own folder. The filter reads only this and the repository, so it
//! waits for no lock and needs neither the journal nor the user's home.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use gix::hash::Kind;
use serde::{Deserialize, Serialize};

use super::GitFile;
use crate::disk;
use crate::model::{EntryId, Version};
use crate::store::write;
use crate::text::{Key, Replacement, replacement};
use crate::writer::git::{Blob, Tracked};

pub const FOLDER: &str = "ctxwarden";
pub const FALLBACK: &str = "clean.sh";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub name: OsString,
    /// The name under which HEAD has a file that was moved since.
    pub former_name: Option<PathBuf>,
    /// In the order in which they were held.
    pub items: Vec<HeldItem>,
    pub is_filtered: bool,
    pub skip_reason: Option<SkipReason>,
    /// The user's own skip-worktree bit is never cleared.
    pub owns_skip_bit: bool,
    /// The file on disk when it got our skip-worktree bit.
    pub skipped_version: Option<Version>,
    /// The index may call the file unchanged because of a filter that it no longer has.
    pub is_index_stale: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldItem {
    pub key: Key,
    /// `None` while the hold has no entry yet.
    pub entry: Option<EntryId>,
    pub text: HeldText,
}

/// How to know a version of the file that has the held text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum HeldText {
    Lines(Vec<Replacement>),
    /// The id of the blob, for what is not lines that we can read there.
    Blob(String),
}

/// Why the filter is not enough for a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SkipReason {
    /// All of the file is held, and a filter cannot stand in for a missing file.
    Missing,
    /// It is a link, an entry of a settings file or an oversize file.
    NotLines,
    OtherFilter(String),
    /// The filter could not be set, with the cause.
    NoFilter(String),
}

impl HeldText {
    pub fn lines(&self) -> &[Replacement] {
        match self {
            Self::Lines(lines) => lines,
            Self::Blob(_) => &[],
        }
    }

    pub fn is_in(&self, blob: &Blob) -> bool {
        match self {
            Self::Lines(lines) => {
                blob.content.as_ref().is_some_and(|content| replacement::has_any(lines, content))
            }
            Self::Blob(id) => id.parse::<gix::ObjectId>().is_ok_and(|id| id == blob.id),
        }
    }

    pub fn is_in_index(&self, tracked: &Tracked) -> bool {
        tracked.sides.iter().any(|blob| self.is_in(blob))
    }
}

impl Record {
    pub fn lines(&self) -> Vec<Replacement> {
        self.items.iter().flat_map(|item| item.text.lines()).cloned().collect()
    }

    fn read(file: &Path) -> Option<Self> {
        serde_json::from_slice(&disk::read(file).ok()?.into_snapshot()?.bytes).ok()
    }

    /// The records of the worktree that has this folder.
    pub fn all_in(git_dir: &Path) -> Vec<Self> {
        let files =
            fs::read_dir(git_dir.join(FOLDER)).into_iter().flatten().flatten().map(|file| file.path());
        files
            .filter(|file| file.extension() == Some("json".as_ref()))
            .filter_map(|file| Self::read(&file))
            .collect()
    }
}

/// Writes only what differs. No link is followed, since an unpacked archive can bring its own git folder.
fn save(file: &Path, content: Option<&[u8]>) -> io::Result<()> {
    if file.ancestors().take(2).any(Path::is_symlink) {
        return Err(io::Error::other(format!("{} is behind a link", file.display())));
    }
    let is_saved = disk::read(file)?.into_snapshot().map(|file| file.bytes).as_deref() == content;
    if is_saved { Ok(()) } else { write::replace(file, content) }
}

impl GitFile {
    /// Named by git's hash of the file's name, which the fallback script can work out too.
    fn own_file(&self, kind: Kind, extension: &str) -> PathBuf {
        let name = self.name.as_os_str().as_encoded_bytes();
        let hash = gix::objs::compute_hash(kind, gix::objs::Kind::Blob, name);
        let hash = hash.map(|hash| hash.to_string()).unwrap_or_default();
        self.repository.git_dir().join(FOLDER).join(format!("{hash}.{extension}"))
    }

    /// The script does not read this one, so finding it need not open the repository.
    fn record_file(&self) -> PathBuf {
        self.own_file(Kind::Sha1, "json")
    }

    pub(super) fn record(&self) -> Option<Record> {
        Record::read(&self.record_file())
    }

    pub(super) fn save_record(&self, record: &Record) -> io::Result<()> {
        save(&self.record_file(), Some(&serde_json::to_vec(record)?))
    }

    /// Gives the script that stands in for a missing binary one version with the held lines, and the same without.
    pub(super) fn save_fallback(&self, record: &Record, tracked: &Tracked) -> io::Result<()> {
        let (lines, kind) = (record.lines(), self.repository.hash_kind().map_err(io::Error::other)?);
        let (with, without) = (self.own_file(kind, "with"), self.own_file(kind, "without"));
        if !record.is_filtered {
            return save(&with, None).and_then(|()| save(&without, None));
        }
        let blob = tracked.side_that(|blob| record.items.iter().any(|item| item.text.is_in(blob)));
        let Some(Blob { id, content: Some(content) }) = blob else { return Ok(()) };
        save(&with.with_file_name(FALLBACK), Some(include_bytes!("../../../packaging/git/clean.sh")))?;
        save(&without, Some(&replacement::replace(&lines, content)))?;
        save(&with, Some(id.to_string().as_bytes()))
    }

    pub(super) fn remove_record(&self) -> io::Result<()> {
        save(&self.record_file(), None)?;
        let git_dir = self.repository.git_dir();
        if Record::all_in(git_dir).is_empty() { fs::remove_dir_all(git_dir.join(FOLDER)) } else { Ok(()) }
    }
}
