//! Reads a jj workspace's own files and its log of operations.
//!
//! The field numbers are those of `simple_op_store.proto` and `local_working_copy.proto` in jj.

use std::cell::OnceCell;
use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gix::ObjectId;

use super::message::Message;
use crate::writer::small_file;

/// How many operations one search reads.
const MAX_OPERATIONS: usize = 1000;

const CHECKOUT_OPERATION: u64 = 2;
const CHECKOUT_WORKSPACE: u64 = 3;
const OPERATION_VIEW: u64 = 1;
const OPERATION_PARENTS: u64 = 2;
const OPERATION_METADATA: u64 = 3;
const OPERATION_NEW_COMMITS: u64 = 4;
const METADATA_IS_SNAPSHOT: u64 = 7;
const METADATA_WORKSPACE: u64 = 8;
const VIEW_HEADS: u64 = 1;
const VIEW_BOOKMARKS: u64 = 5;
const VIEW_TAGS: u64 = 6;
const VIEW_WORKING_COMMITS: u64 = 8;
const KEY: u64 = 1;
const VALUE: u64 = 2;
/// From a bookmark or tag to its commit, through the first side of a possible conflict.
const TARGET: &[u64] = &[VALUE, 3, 2, 1];

pub struct Workspace {
    /// The folder `.jj/working_copy`.
    pub state: PathBuf,
    /// The folder `.jj/repo` that all workspaces share, with links resolved.
    pub shared: PathBuf,
    /// The git folder that has the commits.
    pub git_dir: PathBuf,
    checkout: OnceCell<Message>,
    view: OnceCell<View>,
}

/// The visible commits and their names after one operation.
#[derive(Default)]
pub struct View(Message);

fn commit(field: Message) -> Option<ObjectId> {
    ObjectId::try_from(&field.0[..]).ok()
}

fn hex(field: Message) -> String {
    hex::encode(field.0)
}

impl View {
    /// The commits that have no children.
    pub fn heads(&self) -> impl Iterator<Item = ObjectId> {
        self.0.all(VIEW_HEADS).filter_map(commit)
    }

    /// The bookmarks and tags, which jj need not have told git of.
    pub fn names(&self) -> impl Iterator<Item = (Vec<u8>, ObjectId)> {
        let named = self.0.all(VIEW_TAGS).chain(self.0.all(VIEW_BOOKMARKS));
        named.filter_map(|named| Some((named.get(&[KEY]).0, commit(named.get(TARGET))?)))
    }

    fn working_commit(&self, workspace: &[u8]) -> Option<ObjectId> {
        let entry = self.0.all(VIEW_WORKING_COMMITS).find(|entry| entry.get(&[KEY]).0 == workspace)?;
        commit(entry.get(&[VALUE]))
    }
}

impl Workspace {
    pub fn at(folder: &Path) -> Option<Self> {
        let own = folder.join(".jj");
        let mut shared = own.join("repo");
        if fs::metadata(&shared).ok()?.is_file() {
            shared = own.join(small_file::read(&shared)?);
        }
        let shared = shared.canonicalize().ok()?;
        let git_dir = shared.join("store").join(small_file::read(&shared.join("store/git_target"))?);
        let (checkout, view) = Default::default();
        Some(Self { state: own.join("working_copy"), shared, git_dir, checkout, view })
    }

    fn checkout(&self) -> &Message {
        self.checkout.get_or_init(|| Message::read(&self.state.join("checkout")).unwrap_or_default())
    }

    /// jj writes this file once, when it makes the workspace.
    pub fn age(&self) -> Option<Duration> {
        fs::symlink_metadata(self.state.join("type")).ok()?.modified().ok()?.elapsed().ok()
    }

    /// Whether the file was written after jj last recorded the state of the files.
    pub fn is_older_than(&self, file: &Path) -> bool {
        let time = |file: &Path| fs::metadata(file).and_then(|file| file.modified()).ok();
        time(&self.state.join("tree_state")) < time(file)
    }

    fn name(&self) -> Vec<u8> {
        self.checkout().get(&[CHECKOUT_WORKSPACE]).0
    }

    /// The operation that the files on disk belong to.
    fn checked_out(&self) -> String {
        hex(self.checkout().get(&[CHECKOUT_OPERATION]))
    }

    /// Another workspace may have gone further than this one.
    fn latest(&self) -> String {
        let heads = fs::read_dir(self.shared.join("op_heads/heads")).into_iter().flatten().flatten();
        match &heads.take(2).collect::<Vec<_>>()[..] {
            [only] => only.file_name().to_string_lossy().into_owned(),
            _ => self.checked_out(),
        }
    }

    fn operation(&self, id: &str) -> Option<Message> {
        Message::read(&self.shared.join("op_store/operations").join(id))
    }

    fn view_after(&self, operation: &Message) -> View {
        let file = self.shared.join("op_store/views").join(hex(operation.get(&[OPERATION_VIEW])));
        View(Message::read(&file).unwrap_or_default())
    }

    pub fn view(&self) -> &View {
        self.view.get_or_init(|| self.view_after(&self.operation(&self.latest()).unwrap_or_default()))
    }

    /// The commit that jj calls `@`, into which it records every change of the files.
    pub fn working_commit(&self) -> Option<ObjectId> {
        self.view().working_commit(&self.name())
    }

    /// The commits that the latest operations made, as opposed to those that they fetched.
    pub fn made_here(&self) -> HashSet<ObjectId> {
        let (mut queue, mut seen) = (VecDeque::from([self.latest()]), HashSet::new());
        let mut made = HashSet::new();
        while let Some(id) = queue.pop_front().filter(|_| seen.len() < MAX_OPERATIONS) {
            let Some(operation) = self.operation(&id).filter(|_| seen.insert(id)) else { continue };
            made.extend(operation.all(OPERATION_NEW_COMMITS).filter_map(|new| commit(new.get(&[KEY]))));
            queue.extend(operation.all(OPERATION_PARENTS).map(hex));
        }
        made
    }

    /// Whether the working-copy commit passes the test, and came to do so by a checkout and not by a snapshot.
    pub fn has_checked_out(&self, has: &dyn Fn(ObjectId) -> bool) -> bool {
        let name = self.name();
        let passing = |id: String| {
            self.operation(&id).filter(|found| self.view_after(found).working_commit(&name).is_some_and(has))
        };
        let earlier = |operation: &Message| operation.all(OPERATION_PARENTS).map(hex).find_map(passing);
        let operations = std::iter::successors(passing(self.checked_out()), earlier);
        match operations.take(MAX_OPERATIONS + 1).enumerate().last() {
            None | Some((MAX_OPERATIONS, _)) => false,
            Some((_, first)) => {
                // A snapshot in another workspace can rebase this one. Older releases of jj do not say where it was.
                let metadata = first.get(&[OPERATION_METADATA]);
                let was_elsewhere = metadata.all(METADATA_WORKSPACE).any(|place| place.0 != name);
                was_elsewhere || !metadata.is_set(METADATA_IS_SNAPSHOT)
            }
        }
    }
}
